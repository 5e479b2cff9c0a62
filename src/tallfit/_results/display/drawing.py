"""What the plots share: points, and text that neither overprints nor is taken for mathematics."""

import datetime
import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from . import binning
from .tabulate import one_line

MOST_POINTS, _BINS = 5000, 160
FAINT, POINTS, LINE, GUIDE = "#8ab4d8", "#2b6a9f", "#c8401e", "0.45"
#: For the user's text, in which $ must not start mathematics.
AS_TEXT = {"parse_math": False, "usetex": False}
_SIDES = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]


def shortened(text: Any, most: int) -> str:
    """By its middle: names and levels differ at their ends."""
    text = one_line(str(text))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def scatter(ax: Any, x: np.ndarray, y: np.ndarray, copies: np.ndarray | None = None) -> None:
    if len(x) <= MOST_POINTS:
        size = 14 if len(x) < 500 else 7
        sizes = size if copies is None else (size * copies / np.median(copies)).clip(2, 200)
        ax.scatter(x, y, s=sizes, color=POINTS, alpha=0.6, linewidths=0)
        return
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    counts, extent = binning.density(x, y, copies, _BINS)
    shades = LinearSegmentedColormap.from_list("rows", [FAINT, POINTS, "#0b2740"])
    image = ax.imshow(
        np.ma.masked_equal(counts, 0),
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=shades,
        norm=LogNorm(1, max(counts.max(), 2)),
    )
    ax.figure.colorbar(image, ax=ax, label="rows")
    ax.scatter(*binning.isolated(counts, extent), s=7, color=FAINT, linewidths=0)
    ax.use_sticky_edges = False
    ax.autoscale()


def emptiest_corner(ax: Any, x: np.ndarray, y: np.ndarray) -> str:
    """For a legend. matplotlib's own choice does not see a density."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    across, up = (x - left) / (right - left), (y - bottom) / (top - bottom)
    corners = product(
        [("upper", up > 0.75), ("lower", up < 0.25)],
        [("left", across < 0.4), ("right", across > 0.6)],
    )
    counts = {f"{a} {b}": int(np.count_nonzero(in_a & in_b)) for (a, in_a), (b, in_b) in corners}
    return min(counts, key=counts.__getitem__)


def label_points(ax: Any, labels: Sequence[str], x: np.ndarray, y: np.ndarray) -> None:
    """Each goes in the nearest free place. Call it last, once the picture has its layout."""
    from matplotlib.transforms import Bbox

    ax.get_figure().figure.draw_without_rendering()
    frame, centres = ax.get_window_extent(), ax.transData.transform(np.column_stack([x, y]))
    taken = [Bbox([centre - 2, centre + 2]) for centre in centres]
    taken += [ax.get_legend().get_window_extent()] if ax.get_legend() else []
    style = {"textcoords": "offset points", "fontsize": 8, "in_layout": False} | AS_TEXT
    line = {"arrowstyle": "-", "color": GUIDE, "linewidth": 0.5, "shrinkA": 0}
    backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    for label, *point in zip([shortened(each, 28) for each in labels], x, y, strict=True):
        for distance, (across, up) in product(range(6, 90, 12), _SIDES):
            sides = {
                "ha": ["center", "left", "right"][across],
                "va": ["center", "bottom", "top"][up],
            }
            place = label, point, (across * distance, up * distance)
            trial = ax.annotate(*place, **sides, **style)
            box = trial.get_window_extent().padded(1)
            trial.remove()
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                break
        leader = line | {"relpos": (0.5 - across / 2, 0.5 - up / 2)} if distance > 6 else None
        ax.annotate(
            *place, arrowprops=leader, bbox=backing, zorder=4 - distance / 100, **sides, **style
        )
        taken.append(box)


def label_places(ax: Any, axis: Any, labels: Sequence[Any]) -> None:
    """At 0, 1, 2 and so on. If there is no room for them all, evenly spaced ones are shown."""
    is_across = axis is ax.xaxis
    frame, dpi = ax.get_window_extent(), ax.figure.dpi
    room = 0.8 * (frame.width if is_across else frame.height) * 72 / dpi
    places = range(0, len(labels), math.ceil(len(labels) / max(room // 11, 1)))
    texts = [shortened(labels[each], 20 if is_across else 40) for each in places]
    is_turned = is_across and 5.5 * (max(map(len, texts)) + 1) * len(texts) > room
    axis.set_ticks(places, texts, fontsize=9, rotation=90 * is_turned, **AS_TEXT)


def label_scale(ax: Any, example: Any, places: np.ndarray) -> None:
    """For places across the picture that are numbers or dates, as `example` is."""
    from matplotlib import dates, ticker

    if isinstance(example, datetime.date):
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=not (places % 1).any()))
        ax.ticklabel_format(axis="x", useOffset=False)


def legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Beside the picture, where it hides nothing."""
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small", "frameon": False}
    for text in ax.legend(handles, [shortened(each, 24) for each in labels], **place).get_texts():
        text.set(**AS_TEXT)
