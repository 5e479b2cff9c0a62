"""The summary, laid out as R's `summary.lm`."""

import math
from typing import Any, NamedTuple

from . import statistics
from .conditioning import is_perfect
from .covariance import Covariance
from .layout import html_table, html_text, one_line, text_table
from .model import Model

_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_MARKS = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")]

#: Targets shown before the rest are left to `target(j)`.
MOST_TARGETS = 20


class Summary(str):
    """Text that also shows itself, unquoted, at a prompt and as a table in a notebook."""

    html: str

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


def _probability(value: float) -> str:
    return "< 2e-16" if value < 2e-16 else _number(value, 3)


def _coefficient_rows(fit: Any) -> list[list[str]]:
    rows = [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", ""]]
    for name, aliased, coef, stderr, t, p in zip(
        fit.names, fit.aliased, fit.coef, fit.stderr, fit.tvalues, fit.pvalues, strict=True
    ):
        mark = next((mark for limit, mark in _MARKS if p < limit), "")
        cells = [
            _number(coef, 7),
            _number(stderr, 5),
            f"{t:.3f}" if abs(t) < 1e6 else _number(t, 4),
            _probability(p),
            mark,
        ]
        rows.append([name, *(["NA"] * 4 + [""] if aliased else cells)])
    return rows


def section(fit: Any, model: Model, covariance: Covariance) -> Section:
    """The summary of a Fit with one flat target."""
    target, formula = model.state.schema.targets[0], model.design.formula
    above = [f"Formula: {formula}"] if formula else []
    if not formula or model.origin:
        above.append(f"Response: {target}")
    gone = int(fit.aliased.sum())
    above += [
        "",
        "Coefficients:" + (f" ({gone} not defined because of singularities)" if gone else ""),
    ]

    below = ["---", _LEGEND, ""]
    if covariance.meat is not None:
        below.append(
            f"Standard errors: {covariance.label}; tests on {covariance.df:.0f} degrees of freedom"
        )
    below.append(
        f"Residual standard error: {_number(fit.sigma, 5)} on {fit.df_resid} degrees of freedom"
    )
    if fit.n_dropped:
        plural = "s" if fit.n_dropped > 1 else ""
        below.append(f"  ({fit.n_dropped} observation{plural} deleted due to missingness)")
    note = "" if model.solution.centred else " (uncentred)"
    below.append(
        f"Multiple R-squared{note}: {_number(fit.r2, 4)},  Adjusted R-squared: "
        f"{_number(fit.adj_r2, 4)}"
    )
    tested = int(statistics.df_model(model.solution))
    if tested:
        below.append(
            f"F-statistic{note}: {_number(fit.fvalue, 5)} on {tested} and {covariance.df:.0f} DF,  "
            f"p-value: {_probability(fit.f_pvalue)}"
        )
    if is_perfect(model)[0]:
        below.append("Essentially perfect fit: the standard errors and tests may be unreliable.")
    return Section(above, _coefficient_rows(fit), below)


def render(sections: list[Section], targets: int) -> Summary:
    rest = targets - len(sections)
    more = [f"... and {rest} more targets: see fit.target(j).summary()"] if rest else []
    texts = [
        "\n".join([*map(one_line, each.above), text_table(each.table, left=(0, 5)), *each.below])
        for each in sections
    ]
    summary = Summary("\n\n".join(texts + more))

    def paragraph(lines: list[str]) -> str:
        return (
            "<p>"
            + "<br>".join(html_text(line) for line in lines if line not in ("", "---"))
            + "</p>"
        )

    parts = [
        paragraph(each.above) + html_table(each.table) + paragraph(each.below) for each in sections
    ]
    summary.html = f'<div class="tallfit">{"".join(parts)}{paragraph(more) if more else ""}</div>'
    return summary
