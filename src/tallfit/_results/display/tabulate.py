"""Tables: for a terminal, for a notebook, and as long columns."""

from html import escape

import numpy as np


def one_line(text: str) -> str:
    """A user's text, with control characters spelled out so that they cannot act."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def text_table(rows: list[list[str]], left: tuple[int, ...] = (0,)) -> str:
    """Columns are aligned right, except those in `left`."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if j in left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def html_text(text: str) -> str:
    # Notebooks typeset what lies between two dollar signs of one text node.
    return escape(text).replace("$", "<span>$</span>")


def html_table(rows: list[list[str]]) -> str:
    header = "".join(f"<th>{html_text(cell)}</th>" for cell in rows[0])
    body = "".join(
        f'<tr><th style="text-align:left">{html_text(name)}</th>'
        + "".join(f'<td style="text-align:right">{html_text(cell)}</td>' for cell in cells)
        + "</tr>"
        for name, *cells in rows[1:]
    )
    return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def long_table(names: list[str], *values: np.ndarray) -> dict[str, np.ndarray]:
    """coef, stderr, t, p and any limits, each with the coefficients last, as 1-D columns."""
    headings = ["coef", "stderr", "tvalue", "pvalue", "lower", "upper"]
    columns = {heading: each.flatten() for heading, each in zip(headings, values, strict=False)}
    return {"term": np.tile(names, values[0].size // len(names))} | columns


def by_target_columns(
    targets: list[str], shared: dict[str, np.ndarray], own: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """As 1-D columns, one target after another. Only `own` ones may have an axis of targets."""
    rows, *by_target = next(iter(own.values())).shape
    columns = {"target": np.repeat(targets, rows)} if by_target else {}
    columns |= {name: np.tile(each, len(targets)) for name, each in shared.items()}
    return columns | {name: each.T.flatten() for name, each in own.items()}
