"""Choosing products for the terms so that none repeats what the earlier ones span."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ..._errors import FormulaError
from ..sources.arguments import MAX_COLUMNS, check_width
from .coding import Product
from .terms import Operand, Term, full_width

#: More factors than this in one term would pass the column limit with two levels each.
_MOST_FACTORS = MAX_COLUMNS.bit_length() - 1


def full_rank_products(terms: Sequence[Term], intercept: bool) -> list[Product]:
    """For each term, the products that add what it spans beyond the earlier terms.

    A factor spans a constant plus its reduced coding, so a term spans one product for each
    subset of its factors. Those that are new are joined again, wherever one is another times a
    reduced factor, into the same times the whole factor.
    """
    covered: set[frozenset[Operand]] = {frozenset()} if intercept else set()
    products: list[Product] = []
    width = 0
    for term in terms:
        if sum(each.spans_constant for each in term.variables) > _MOST_FACTORS:
            raise FormulaError(
                f"{term.spelling()} joins over {_MOST_FACTORS} factors, which is the limit. "
                "Combine some into one column first."
            )
        choices = [
            [Operand(each, True), None] if each.spans_constant else [Operand(each)]
            for each in term.variables
        ]
        subsets = [tuple(filter(None, chosen)) for chosen in itertools.product(*choices)]
        new = [subset for subset in subsets if frozenset(subset) not in covered]
        covered.update(map(frozenset, new))
        width += sum(math.prod(full_width(each) - less for each, less in subset) for subset in new)
        check_width(width, "The formula")
        products += [Product(term, operands) for operands in _joined(new)]
    return [product for product in products if product.width]


def _joined(products: list[tuple[Operand, ...]]) -> Iterator[tuple[Operand, ...]]:
    done: dict[frozenset[Operand], tuple[int, tuple[Operand, ...]]] = {}
    for age, product in enumerate(sorted(products, key=len)):
        while partners := [
            (done[rest][0], rest, extra)
            for extra in product
            if extra.reduced and (rest := frozenset(product) - {extra}) in done
        ]:
            _, oldest, joining = min(partners, key=lambda partner: partner[0])
            del done[oldest]
            product = tuple(Operand(each.variable) if each == joining else each for each in product)
        done[frozenset(product)] = age, product
    return (product for _, product in done.values())
