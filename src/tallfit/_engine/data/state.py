"""A State: all that a fit needs to know of some rows, in a form that can be merged."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from ..._kernels.layout import state_layout as layout
from ..._kernels.layout.precision import FLOAT64_PRECISION
from ..._kernels.methods import WAYS
from ..._kernels.sums.merge import merge, merge_words
from .aligned import empty_words
from .schema import Schema
from .tally import Tally

_FIELDS = layout.RawState.offsets
_REPEATS = [_FIELDS["repeats"], _FIELDS["dropped_repeats"]]
_state_size = cache(layout.state_size)


class State:
    """Weighted sums of products of [1 X Y], in double-double. `state_layout` has the layout."""

    __slots__ = ("data", "k", "method", "q", "schema")

    def __init__(self, schema: Schema, method: int, data: np.ndarray | None = None) -> None:
        """With no `data`, the memory is not initialised."""
        self.schema, self.method = schema, method
        self.k = schema.p + 1
        self.q = self.k + schema.m
        self.data = empty_words(_state_size(self.k, self.q)) if data is None else data

    @classmethod
    def empty(cls, schema: Schema, method: int) -> "State":
        state = cls(schema, method)
        layout.reset(layout.SINGLE, state.data, state.k, state.q)
        return state

    def under(self, method: int) -> "State":
        """The same sums, vouched for only as this method's."""
        return State(self.schema, method, self.data)

    def copy(self) -> "State":
        return State(self.schema, self.method, self.data.copy())

    def __add__(self, other: "State") -> "State":
        total = State(self.schema, min(self.method, other.method), self.data.copy())
        spare = np.empty(len(total.data))  # not touched unless the scales differ
        scratch = np.empty(merge_words(self.q))
        merge(layout.SINGLE, total.data, total.data, other.data, spare, scratch)
        return total

    @property
    def nobs(self) -> int:
        return int(self.data[layout.NOBS_WORD])

    @property
    def dropped(self) -> int:
        return int(self.data.view(np.int64)[_FIELDS["dropped"]])

    @property
    def repeats(self) -> int:
        """The copies that the used rows stand for, less `nobs`."""
        return int(self.data[_FIELDS["repeats"]])

    @property
    def copies(self) -> int:
        return self.nobs + self.repeats

    @property
    def dropped_copies(self) -> int:
        return self.dropped + int(self.data[_FIELDS["dropped_repeats"]])

    @property
    def log_weight(self) -> float:
        return float(self.data[_FIELDS["log_weight"]])

    @property
    def rows_by_way(self) -> dict[str, int]:
        """How many rows were summed in each way that was used. A checkpoint does not keep it."""
        counts = self.data.view(np.int64)[layout.WAYS_WORD : layout.NOBS_WORD].tolist()
        return {way: count for way, count in zip(WAYS, counts, strict=False) if count}

    @property
    def tally(self) -> Tally:
        return Tally.read(self.data)

    @property
    def _table(self) -> np.ndarray:
        return self.data[layout.HEADER :].reshape(-1, layout.row_length(self.q))[:, : self.q]

    @property
    def shift(self) -> np.ndarray:
        return self._table[layout.SHIFT]

    @property
    def scale(self) -> np.ndarray:
        """Each column's multiplier, but first that of the weights."""
        return self._table[layout.SCALE]

    @property
    def precision(self) -> np.ndarray:
        return self._table[layout.PRECISION]

    @property
    def weight_scale(self) -> float:
        return float(self.scale[0])

    @property
    def root_weight_scale(self) -> float:
        return math.sqrt(self.weight_scale)

    @property
    def target_scale(self) -> np.ndarray:
        return self.scale[self.k :]

    @property
    def column_scale(self) -> np.ndarray:
        return np.concatenate([[1.0], self.scale[1:]])

    @property
    def _pairs(self) -> np.ndarray:
        """(hi, lo) x (k rows and the diagonal) x q."""
        return self._table[layout.GRAM :].reshape(self.k + 1, 2, self.q).swapaxes(0, 1)

    @property
    def weight(self) -> float:
        return float(self._pairs[0, 0, 0])

    def exact_weight(self) -> Fraction:
        return sum(map(Fraction, self._pairs[:, 0, 0]), Fraction())

    @property
    def mean(self) -> np.ndarray:
        """Of the scaled and shifted columns; 1 for the ones."""
        return self._pairs[0, 0] / self.weight

    def centred_products(self) -> np.ndarray:
        """The first k rows of the scaled Gram matrix about the mean."""
        products = symmetric(self._pairs[0, : self.k])
        return products - np.outer(products[0, : self.k], self.mean)

    def scaled_spreads(self) -> np.ndarray:
        """The norms of the scaled columns about their means."""
        squares = self._pairs[0, self.k] - self.mean * self._pairs[0, 0]
        return np.sqrt(np.maximum(squares, 0.0))

    def shifted_norms(self) -> np.ndarray:
        return np.sqrt(np.abs(self._pairs[0, self.k]))

    # In the user's units

    @property
    def is_weighted(self) -> bool:
        """Only if they are all 1 do the weights have both a mean and a geometric mean of 1."""
        mean = self.weight / self.weight_scale / self.copies
        return abs(mean - 1) > 1e-12 or abs(self.log_weight) > 1e-12 * self.copies

    def means(self) -> np.ndarray:
        """Of X's columns and the targets."""
        return (self.shift + self.mean)[1:] / self.scale[1:]

    def means_from(self, other: "State") -> np.ndarray:
        """Those less another State's, with no loss to a shared offset."""
        own, others = (
            np.array([each.shift, each.mean])[:, 1:] / each.scale[1:] for each in (self, other)
        )
        return (own - others).sum(axis=0)

    def centred_gram(self) -> np.ndarray:
        """The products of X's columns with those and the targets, about the means."""
        products = self.centred_products()[1:, 1:] / self.weight_scale
        return products / self.scale[1:] / self.scale[1 : self.k, None]

    def spreads(self) -> np.ndarray:
        """Their weighted norms about those means."""
        return self.scaled_spreads()[1:] / self.scale[1:] / self.root_weight_scale

    @property
    def root_total_weight(self) -> float:
        return math.sqrt(self.weight) / self.root_weight_scale

    def norms(self, origin: Any = 0.0) -> np.ndarray:
        """Their weighted norms about an origin."""
        return np.hypot(self.spreads(), (self.means() - origin) * self.root_total_weight)

    def summed_norms(self) -> np.ndarray:
        """Their weighted norms as they were summed, which the sums' rounding goes by."""
        return self.shifted_norms()[1:] / self.scale[1:] / self.root_weight_scale

    def are_targets_in_range(self) -> np.ndarray:
        """Whether each one's sums are clear of overflow and underflow."""
        return np.abs(np.log2(self.shifted_norms()[self.k :])) < 250

    def is_below(self, squares: float) -> np.ndarray:
        """For the ones and each of X's columns, whether it is unshifted and has less than this."""
        return ((self._pairs[0, self.k] <= squares) & (self.shift == 0))[: self.k]

    def weight_roots(self, weights: np.ndarray) -> np.ndarray:
        """What a row of forms is multiplied by, for its products to be in the units of the sums."""
        return np.sqrt(weights * self.weight_scale)

    def without(self, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each set of rows, of which these are the sums and squares in the State's own units:

        the largest share of a column that they hold; and X's `spreads` and `norms` in the others.
        """
        all_sums, all_squares = self._pairs[0, [0, self.k], : self.k]
        left, unit = all_sums - sums, 1 / self.scale[1 : self.k] / self.root_weight_scale
        weight, means = left[:, :1], left / left[:, :1]
        spreads = np.sqrt(all_squares - squares - left * means)[:, 1:]
        norms = np.hypot(spreads, (means + self.shift[: self.k])[:, 1:] * np.sqrt(weight))
        return (squares / all_squares).max(axis=1), spreads * unit, norms * unit

    def left_of(self, raw: "State", given: "State") -> "State":
        """These sums, as what is left of `raw`'s columns, whose rounding they keep.

        Its dropped rows are those of `given`.
        """
        left, own = self.copy(), self.norms()[: self.k - 1]
        with np.errstate(all="ignore"):
            gains = np.where(own > 0, raw.norms()[: self.k - 1] / own, 1.0).clip(1.0, 1e100)
        left.precision[1 : self.k] = raw.precision[1 : self.k] * gains
        dropped = [_FIELDS["dropped"], _FIELDS["dropped_repeats"]]
        left.data.view(np.int64)[dropped] = given.data.view(np.int64)[dropped]
        return left

    def column_form(self, column: int) -> np.ndarray:
        """The form that gives one of X's columns back."""
        form = np.zeros((self.k, 1))
        form[[0, column + 1], 0] = self.shift[column + 1], 1.0
        return form / self.scale[column + 1]

    def slope_form(self, slopes: np.ndarray, at_mean: np.ndarray | None) -> np.ndarray:
        """The form of X @ slopes, moved to take any given values at the mean."""
        own = slice(1, self.k)
        scaled = slopes / self.scale[own, None]
        first = self.shift[own] @ scaled if at_mean is None else at_mean - self.mean[own] @ scaled
        return np.vstack([first, scaled])

    def widen_form(self, form: np.ndarray, columns: list[int]) -> np.ndarray:
        """A form of `take(columns, ...)`, for this State's rows."""
        wide = np.zeros((self.k, form.shape[1]))
        wide[[0, *(column + 1 for column in columns)]] = form
        return wide

    def apply_form(self, form: np.ndarray, X: np.ndarray) -> np.ndarray:
        """rows x columns, in NumPy. Not by BLAS, whose rounding depends on where a row falls."""
        shifted = X * self.scale[1 : self.k] - self.shift[1 : self.k]
        total = np.zeros((form.shape[1], len(X)))
        for column, factors in zip(shifted.T, form[1:], strict=True):
            for number in np.flatnonzero(factors):
                total[number] += column * factors[number]
        return (total + form[:1].T).T

    def take(self, columns: Sequence[int], targets: Sequence[int], schema: Schema) -> "State":
        """The State of the same rows, over some of X's columns and of the targets."""
        columns = [0, *(column + 1 for column in columns)]
        part = State.empty(schema, self.method)
        chosen = [*columns, *(self.k + target for target in targets)]
        counts = slice(_FIELDS["rows"], layout.HEADER)
        part.data.view(np.int64)[counts] = self.data.view(np.int64)[counts]
        part._table[: layout.GRAM] = self._table[: layout.GRAM, chosen]
        rows, others = np.ix_(columns, chosen)
        part._pairs[:, : part.k] = self._pairs[
            :, np.minimum(rows, others), np.maximum(rows, others)
        ]
        part._pairs[:, part.k] = self._pairs[:, self.k, chosen]
        return part

    def widened(
        self, schema: Schema, method: int, places: np.ndarray, precision: np.ndarray
    ) -> "State":
        """A State with these counts and targets, which awaits its Gram matrix.

        places     of the ones and this State's first columns among its own
        precision  of its other columns
        """
        wide, others = State.empty(schema, method), np.ones(schema.k, bool)
        counts, others[places] = slice(_FIELDS["rows"], layout.HEADER), False
        wide.data.view(np.int64)[counts] = self.data.view(np.int64)[counts]
        wide._table[: layout.GRAM, places] = self._table[: layout.GRAM, : len(places)]
        wide._table[: layout.GRAM, wide.k :] = self._table[: layout.GRAM, self.k :]
        wide._pairs[:, wide.k, wide.k :] = self._pairs[:, self.k, self.k :]
        wide.precision[: wide.k][others] = precision
        return wide

    def with_blank_targets(self, m: int) -> "State":
        """These sums of X, beside those of m targets that are all zero."""
        wide = State.empty(Schema(self.schema.p, m, flat_target=False), self.method)
        wide.data[layout.NOBS_WORD] = self.nobs
        wide._table[:, : self.k] = self._table[:, : self.k]
        return wide

    def narrowed(self, schema: Schema, places: np.ndarray) -> "State":
        """The inverse of `widened`, but with only the shifts and scales, as forms need."""
        narrow = State.empty(schema, self.method)
        narrow._table[: layout.GRAM, : len(places)] = self._table[: layout.GRAM, places]
        narrow._table[: layout.GRAM, narrow.k :] = self._table[: layout.GRAM, self.k :][
            :, : schema.m
        ]
        return narrow

    def unrounded(self) -> "State":
        """With its values taken as given, even if they came as float32."""
        state = self.copy()
        np.minimum(state.precision, FLOAT64_PRECISION, out=state.precision)
        return state

    def penalised(self, alpha: float) -> "State":
        """With alpha more in each of X's squares, as from p rows that have nothing else."""
        penalty, columns = State.empty(self.schema, self.method), np.arange(1, self.k)
        powers = np.frexp(self.scale)[1] - 1
        # The merge scales a column down if its penalty would overflow.
        powers[columns] = powers[columns].clip(max=(400 - math.frexp(alpha)[1] - powers[0]) // 2)
        penalty.scale[:] = np.ldexp(1.0, powers)
        values = np.ldexp(alpha, powers[0] + 2 * powers[columns])
        penalty._pairs[0, columns, columns] = penalty._pairs[0, self.k, columns] = values
        penalty.data[layout.NOBS_WORD] = len(columns)
        return self + penalty

    def near_mean(self) -> "State":
        """The same sums, shifted as a merge would shift them."""
        if not self.nobs or (2 * self.scaled_spreads() >= self.shifted_norms())[1:].all():
            return self
        return self + State.empty(self.schema, self.method)

    @property
    def is_scaled(self) -> bool:
        return bool((self.scale != 1).any())

    def with_tally(self, tally: Tally) -> "State":
        state = self.copy()
        for name, value in tally._asdict().items():
            state.data.view(np.uint64)[_FIELDS[name]] = value
        return state

    def offsets(self) -> np.ndarray:
        """For each column but the ones, its shift over its spread; zero if it has no spread."""
        spreads = self.scaled_spreads()[1:]
        return (
            np.abs(self.shift[1:]) * math.sqrt(self.weight) / np.where(spreads > 0, spreads, np.inf)
        )

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The State as plain values and arrays, with none of its slack."""
        counts = {"nobs": self.nobs, "dropped": self.dropped, "log_weight": self.log_weight}
        if self.data[_REPEATS].any():
            counts |= {"copies": self.copies, "dropped_copies": self.dropped_copies}
        arrays = {
            "shift": self.shift,
            "scale": self.scale,
            "precision": self.precision,
            "gram": self._pairs[:, : self.k][:, _upper(self.k, self.q)],
            "diagonal": self._pairs[:, self.k],
        }
        return counts | self.tally._asdict(), {
            name: np.array(array, order="C") for name, array in arrays.items()
        }

    @classmethod
    def restore(
        cls, schema: Schema, method: int, counts: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "State":
        state = cls.empty(schema, method)
        for name in [*Tally._fields, "dropped"]:
            state.data.view(np.uint64)[_FIELDS[name]] = counts[name]
        state.data[layout.NOBS_WORD] = counts["nobs"]
        copies = counts.get("copies", state.nobs), counts.get("dropped_copies", state.dropped)
        book_copies(state.data, *copies, counts["log_weight"])
        state._table[: layout.GRAM] = arrays["shift"], arrays["scale"], arrays["precision"]
        state._pairs[:, : state.k][:, _upper(state.k, state.q)] = arrays["gram"]
        state._pairs[:, state.k] = arrays["diagonal"]
        return state

    def __reduce__(self) -> tuple[Any, ...]:
        return State.restore, (self.schema, self.method, *self.export())


def book_copies(states: np.ndarray, used: Any, dropped: Any, log_weight: Any) -> None:
    """In one State's memory, or in a table of them: what its rows stand for, in all."""
    states[..., _FIELDS["repeats"]] = used - states[..., layout.NOBS_WORD]
    states[..., _FIELDS["dropped_repeats"]] = (
        dropped - states.view(np.int64)[..., _FIELDS["dropped"]]
    )
    states[..., _FIELDS["log_weight"]] = log_weight


def repeats_in(states: np.ndarray) -> np.ndarray:
    """Of each State in a table."""
    return states[:, _FIELDS["repeats"]]


def _upper(k: int, q: int) -> np.ndarray:
    return np.arange(k)[:, None] <= np.arange(q)


def symmetric(upper: np.ndarray) -> np.ndarray:
    """k x q rows that are valid from the diagonal on, with their k x k square filled in."""
    k = len(upper)
    full = np.triu(upper)
    full[:, :k] += np.triu(upper[:, :k], 1).T
    return full
