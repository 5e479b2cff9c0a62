"""Summaries of points that are too many to draw. Each point stands for some `copies`."""

import numpy as np


def _bins(values: np.ndarray, count: int) -> tuple[np.ndarray, float, float]:
    low, high = float(values.min()), float(values.max())
    if not high > low:
        low, high = low - 0.5 - abs(low) / 100, high + 0.5 + abs(low) / 100
    return (
        np.minimum(((values - low) * (count / (high - low))).astype(np.int32), count - 1),
        low,
        high,
    )


def density(
    x: np.ndarray, y: np.ndarray, copies: np.ndarray | None, bins: int
) -> tuple[np.ndarray, tuple[float, ...]]:
    """Counts on a grid, y by x, and its extent."""
    (across, *x_range), (up, *y_range) = _bins(x, bins), _bins(y, bins)
    counts = np.bincount(up * bins + across, copies, bins * bins)
    return counts.reshape(bins, bins), (*x_range, *y_range)


def isolated(counts: np.ndarray, extent: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the filled cells that have no filled neighbour."""
    filled = np.pad(counts > 0, 1)
    neighbourhood = np.lib.stride_tricks.sliding_window_view(filled, (3, 3)).sum(axis=(2, 3))
    up, across = (np.array(np.nonzero((counts > 0) & (neighbourhood == 1))) + 0.5) / len(counts)
    return extent[0] + across * (extent[1] - extent[0]), extent[2] + up * (extent[3] - extent[2])


def binned_means(x: np.ndarray, y: np.ndarray, copies: np.ndarray | None) -> list[np.ndarray]:
    """The mean of x and of y in each bin of x that has enough rows to trust."""
    bins = _bins(x, int(np.clip(len(x) ** (1 / 3), 2, 40)))[0]
    counts = np.bincount(bins, copies)
    enough = counts >= min(counts.sum() / 20, 30) + 1
    sums = [np.bincount(bins, each if copies is None else each * copies) for each in (x, y)]
    return [each[enough] / counts[enough] for each in sums]


def normal_quantiles(
    values: np.ndarray, copies: np.ndarray | None, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` of the sorted values, with the normal quantiles at R's plotting positions."""
    from scipy.special import ndtr, ndtri

    n = len(values) if copies is None else int(copies.sum())
    ranks = np.arange(min(n, most))
    if n > most:
        tail = np.arange(most // 5)
        evenly = ndtr(np.linspace(-1, 1, most // 2) * ndtri(1 - 1 / n)) * n
        ranks = np.unique(np.concatenate([tail, evenly.astype(int).clip(0, n - 1), n - 1 - tail]))
    offset = 3 / 8 if n <= 10 else 1 / 2
    quantiles = ndtri((ranks + 1 - offset) / (n + 1 - 2 * offset))
    if copies is None:
        return quantiles, np.sort(values)[ranks]
    order = np.argsort(values)
    return quantiles, values[order[np.searchsorted(np.cumsum(copies[order]), ranks, "right")]]
