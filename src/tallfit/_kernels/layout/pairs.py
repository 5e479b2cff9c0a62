"""Double-double arithmetic in emitted code: a number is the unevaluated sum hi + lo."""

from typing import Any, NamedTuple

from ..._jit import Var, fma, halves, select, splat


class Pair(NamedTuple):
    hi: Any
    lo: Any

    def plus(self, other: "Pair") -> "Pair":
        """The sum, not normalised. Its error is about 2^-105 of the larger term."""
        total = two_sum(self.hi, other.hi)
        return Pair(total.hi, self.lo + (total.lo + other.lo))

    def plus_float(self, value: Any) -> "Pair":
        total = two_sum(self.hi, value)
        return Pair(total.hi, self.lo + total.lo)

    def times(self, other: "Pair") -> "Pair":
        product = two_product(self.hi, other.hi)
        return Pair(product.hi, fma(self.lo, other.hi, fma(self.hi, other.lo, product.lo)))

    def times_float(self, value: Any) -> "Pair":
        product = two_product(self.hi, value)
        return Pair(product.hi, fma(self.lo, value, product.lo))

    def negated(self) -> "Pair":
        return Pair(-self.hi, -self.lo)

    def normalised(self) -> "Pair":
        """The same number with lo below hi's last bit, as `times` needs."""
        hi = self.hi + self.lo
        return Pair(hi, self.lo - (hi - self.hi))

    def reciprocal(self) -> "Pair":
        hi = 1.0 / self.hi
        return Pair(hi, hi * fma(-self.lo, hi, fma(-self.hi, hi, 1.0)))

    def where(self, condition: Any) -> "Pair":
        """Zero in the lanes where the condition fails."""
        return Pair(select(condition, self.hi, 0.0), select(condition, self.lo, 0.0))

    def folded(self) -> "Pair":
        """The sum of the lanes."""
        total = self
        while total.hi.lanes > 1:
            first, second = zip(*map(halves, total), strict=True)
            total = Pair(*first).plus(Pair(*second))
        return Pair(total.hi.lane(0), total.lo.lane(0))

    def rounded(self) -> Any:
        return self.hi + self.lo


def two_sum(a: Any, b: Any) -> Pair:
    hi = a + b
    from_b = hi - a
    return Pair(hi, (a - (hi - from_b)) + (b - from_b))


def two_product(a: Any, b: Any) -> Pair:
    hi = a * b
    return Pair(hi, fma(a, b, -hi))


class BiasedSum:
    """A sum of products that keeps every rounding error, in four operations for each.

    It starts at a bias at least four times any partial sum. The total then moves little
    enough for each step to be an exact difference, and one fma recovers what the step lost.
    """

    def __init__(self, bias: Any) -> None:
        self._total, self._error = Var(splat(bias)), Var(splat(0.0))

    def add(self, a: Any, b: Any, a_lo: Any = None, b_lo: Any = None) -> None:
        before = self._total.value
        after = self._total.value = fma(a, b, before)
        lost = fma(a, b, before - after)
        lost = lost if a_lo is None else fma(a_lo, b, lost)
        self._error.value += lost if b_lo is None else fma(a, b_lo, lost)

    def less(self, bias: Any) -> Pair:
        """The sum. The bias is passed again, so that it need hold no register meanwhile."""
        return Pair(self._total.value - bias, self._error.value)
