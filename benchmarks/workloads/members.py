"""Many fits in one call."""

from functools import partial

import numpy as np

import tallfit

from .. import data, peers
from ..data import polars_table
from ..race import Peer, Race, read, workload


@workload("fit_groups, 1M x 5, {:,} groups", count=[10_000, 100_000])
def groups(scale, count):
    X, y = data.million(scale, 5)
    g = data.labels(len(y), len(y) * count // 1_000_000)
    frame, names = polars_table(X, y, g=g)
    theirs = Peer(
        "polars-ds", partial(peers.polars_ds_groups, frame, names), 4 if count == 10_000 else 2
    )
    yield Race(lambda: read(tallfit.fit_groups(X, y, g)), [theirs])


@workload("fit_groups on all threads, {}", kind=["1M groups of 3", "one huge group"])
def uneven_groups(scale, kind):
    X, y = data.regression(
        data.rows(3_000_000, scale) // 3 * 3, 1 if kind == "1M groups of 3" else 10
    )
    g = (
        np.arange(len(y)) // 3
        if kind == "1M groups of 3"
        else np.minimum(np.arange(len(y)) // 15, len(y) // 3000)
    )

    def on(threads):
        return lambda: read(tallfit.fit_groups(X, y, g, threads=threads))

    yield Race(on(None), [Peer("ours, one thread", partial(on, 1))])


@workload("fit_each, 5,000 x 5, 3,000 targets")
def each(scale):
    X, rng = data.regression(5000, 5)[0], np.random.default_rng(1)
    Y = rng.standard_normal((5000, data.rows(3000, scale, 10)))
    Y[rng.random(Y.shape) < 0.01] = np.nan
    yield Race(
        lambda: tallfit.fit_each(X, Y).stderr,
        [
            Peer("loop of normal equations", partial(peers.loop_over_targets, X, Y), 10),
            Peer("loop of np.linalg.lstsq", partial(peers.lstsq_for_each_target, X, Y), None, None),
        ],
    )


@workload("fit_rolling, 1M x 5, window {:,}", window=[250, 25_000])
def rolling(scale, window):
    X, y = data.million(scale, 5)
    frame, names, window = *polars_table(X, y), min(window, len(y) // 2)

    def ours(window):
        return lambda: read(tallfit.fit_rolling(X, y, window))[-1]

    rivals = {"polars-ds": peers.polars_ds_rolling, "polars-ols": peers.polars_ols_rolling}
    rivals = [Peer(name, partial(peer, frame, names, window), 4) for name, peer in rivals.items()]
    yield Race(
        ours(window),
        rivals + [Peer("ours, window 250", partial(ours, 250), 1, None)] * (window > 250),
    )
