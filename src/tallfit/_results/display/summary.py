"""The summary, laid out as R's `summary.lm`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._wording import listing
from .. import statistics
from ..inference.covariance import Covariance
from ..model import Model
from .tabulate import html_table, html_text, one_line, text_table

_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_MARKS = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")]

#: Targets shown before the rest are left to `target(j)`.
_MOST_TARGETS = 20

#: A column is all but dependent if its residual on the others is within rounding to six digits
#: of its size, and its spread is not to blame: a timestamp's is small too.
_ROUNDED_INFLATION, _INVOLVED_INFLATION = 1e10, 1e4


class Summary(str):
    """Text that also shows itself, unquoted, at a prompt and as a table in a notebook."""

    html: str

    def __new__(cls, text: str, html: str = "") -> "Summary":
        summary = super().__new__(cls, text)
        summary.html = html
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class Section(NamedTuple):
    above: list[str]
    table: list[list[str]]
    below: list[str]


def _number(value: float, digits: int) -> str:
    return "NaN" if math.isnan(value) else f"{value:.{digits}g}"


def _freedom(df: float) -> str:
    return "NaN" if math.isnan(df) else f"{df:.2f}".removesuffix(".00")


def _probability(value: float) -> str:
    return "< 2e-16" if value < 2e-16 else _number(value, 3)


def _coefficient_rows(fit: Any, own: Callable[[Any], Any]) -> list[list[str]]:
    rows = [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", ""]]
    columns = map(own, (fit.coef, fit.stderr, fit.tvalues, fit.pvalues))
    for name, aliased, coef, stderr, t, p in zip(fit.names, fit.aliased, *columns, strict=True):
        mark = next((mark for limit, mark in _MARKS if p < limit), "")
        tvalue = f"{t:.3f}" if abs(t) < 1e6 else _number(t, 4)
        cells = [_number(coef, 7), _number(stderr, 5), tvalue, _probability(p), mark]
        rows.append([name, *(["NA"] * 4 + [""] if aliased else cells)])
    return rows


def _dependence_note(fit: Any, model: Model) -> list[str]:
    basis = model.basis
    involved = basis.variance_inflation(model.options.intercept) > _INVOLVED_INFLATION
    if not np.any(involved & (basis.variance_inflation(False) > _ROUNDED_INFLATION)):
        return []
    names = np.array(model.state.schema.names, object)[involved]
    return [
        f"Nearly dependent columns (cond = {fit.cond:.2g}): {listing(names)}. If only rounding "
        "tells them apart, as in a text file, their coefficients mean nothing: leave one out."
    ]


def _section(fit: Any, model: Model, covariance: Covariance, notes: list[str], j: int) -> Section:
    def own(values: Any) -> Any:
        return values if model.state.schema.flat_target else values[..., j]

    estimate, formula = model.estimate, model.design.formula
    above = [f"Formula: {formula}"] if formula else []
    if not formula or model.whole.state.schema.m > 1:
        above.append(f"Response: {fit.targets[j]}")
    if model.state.is_weighted:
        above.append("Fitted by weighted least squares")
    if model.state.repeats:
        above.append(f"Counts: {fit.nobs:,} observations in {model.state.nobs:,} rows")
    if model.within:
        absorption = model.within.absorption
        sizes = zip(absorption.names, absorption.connections.levels, strict=True)
        above.append(
            "Absorbed: " + ", ".join(f"{name} ({count:,} levels)" for name, count in sizes)
        )
    gone = int(fit.aliased.sum())
    singular = f" ({gone} not defined because of singularities)" if gone else ""
    above += ["", f"Coefficients:{singular}"]

    below = ["---", _LEGEND, ""]
    if covariance.meat is not None:
        below.append(
            f"Standard errors: {covariance.label}; tests on {_freedom(covariance.df)} "
            "degrees of freedom"
        )
    below.append(
        f"Residual standard error: {_number(own(fit.sigma), 5)} "
        f"on {_freedom(fit.df_resid)} degrees of freedom"
    )
    if fit.n_dropped:
        plural = "s" if fit.n_dropped > 1 else ""
        below.append(f"  ({fit.n_dropped} observation{plural} deleted due to missingness)")
    if fit.n_singletons:
        plural = "s" if fit.n_singletons > 1 else ""
        below.append(f"  ({fit.n_singletons} singleton{plural} deleted)")
    kind = "" if estimate.centred or model.within else " (uncentred)"
    below.append(
        f"Multiple R-squared{kind}: {_number(own(fit.r2), 4)},  Adjusted R-squared: "
        f"{_number(own(fit.adj_r2), 4)}"
    )
    if model.within:
        below.append(f"Within R-squared: {_number(own(fit.r2_within), 4)}")
        kind = " (within)"
    if tested := int(statistics.df_model(estimate)):
        below.append(
            f"F-statistic{kind}: {_number(own(fit.fvalue), 5)} on {tested} and "
            f"{_freedom(covariance.df)} DF,  p-value: {_probability(own(fit.f_pvalue))}"
        )
    if own(statistics.is_exact_fit(estimate)):
        below.append(
            "Essentially perfect fit: the residuals, and so the errors, are only rounding."
        )
    return Section(above, _coefficient_rows(fit, own), below + notes)


def summarise_fit(fit: Any, model: Model, covariance: Covariance) -> Summary:
    m, notes = model.state.schema.m, _dependence_note(fit, model)
    sections = [_section(fit, model, covariance, notes, j) for j in range(min(m, _MOST_TARGETS))]
    return _render(sections, m)


def _render(sections: list[Section], targets: int) -> Summary:
    rest = targets - len(sections)
    more = [f"... and {rest} more targets: see fit.target(j).summary()"] if rest else []
    texts = [
        "\n".join(
            [
                *map(one_line, each.above),
                text_table(each.table, left=(0, 5)),
                *map(one_line, each.below),
            ]
        )
        for each in sections
    ]

    def paragraph(lines: list[str]) -> str:
        return (
            "<p>"
            + "<br>".join(html_text(line) for line in lines if line not in ("", "---"))
            + "</p>"
        )

    parts = [
        paragraph(each.above) + html_table(each.table) + paragraph(each.below) for each in sections
    ]
    html = f'<div class="tallfit">{"".join(parts)}{paragraph(more) if more else ""}</div>'
    return Summary("\n\n".join(texts + more), html)
