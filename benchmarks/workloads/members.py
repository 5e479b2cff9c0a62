"""Many fits in one call."""

from functools import partial

import numpy as np

import tallfit

from .. import data, member_peers
from ..data import polars_table
from ..race import Peer, Race, read, workload


@workload("fit_groups, 1M x 5, {:,} groups", count=[10_000, 100_000])
def groups(scale, count):
    X, y = data.million(scale, 5)
    g = data.labels(len(y), len(y) * count // 1_000_000)
    frame, names = polars_table(X, y, g=g)
    theirs = Peer(
        "polars-ds",
        partial(member_peers.polars_ds_groups, frame, names),
        8 if count == 10_000 else 2,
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
            Peer("loop of normal equations", partial(member_peers.loop_over_targets, X, Y), 10),
            Peer(
                "loop of np.linalg.lstsq",
                partial(member_peers.lstsq_for_each_target, X, Y),
                None,
                None,
            ),
        ],
    )


@workload("fit_rolling, 1M x 5, window {:,}", window=[250, 25_000])
def rolling(scale, window):
    X, y = data.million(scale, 5)
    frame, names, window = *polars_table(X, y), min(window, len(y) // 2)

    def ours(window):
        return lambda: read(tallfit.fit_rolling(X, y, window))[-1]

    rivals = {
        "polars-ds": member_peers.polars_ds_rolling,
        "polars-ols": member_peers.polars_ols_rolling,
    }
    rivals = [
        Peer(name, partial(peer, frame, names, window), 8 if window == 250 else 4)
        for name, peer in rivals.items()
    ]
    yield Race(
        ours(window),
        rivals + [Peer("ours, window 250", partial(ours, 250), 1, None)] * (window > 250),
    )


@workload("fit_rolling by time, 1M x 5, {} times", kind=["even", "irregular"])
def by_time(scale, kind):
    X, y = data.million(scale, 5)
    steps = np.ones(len(y)) if kind == "even" else np.random.default_rng(1).exponential(size=len(y))
    times = np.datetime64("2026-01-01") + np.cumsum(steps * 1e9).astype("m8[ns]")
    by_rows = Peer(
        "ours, by rows", lambda: lambda: read(tallfit.fit_rolling(X, y, 250)), 0.67, None
    )
    yield Race(
        lambda: read(tallfit.fit_rolling(X, y, np.timedelta64(250, "s"), times=times))[-1],
        [by_rows],
    )


@workload("fit_rolling with a half-life, 1M x 5")
def halflife(scale):
    X, y = data.million(scale, 5)
    length = min(250, len(y) // 50)
    theirs = partial(member_peers.polars_ols_recursive, *polars_table(X, y), length)
    yield Race(
        lambda: read(tallfit.fit_rolling(X, y, None, halflife=length))[-1],
        [Peer("polars-ols", theirs, 3)],
    )


@workload("rolling betas of 1,000 targets, 2,520 rows")
def betas(scale):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2520)
    Y = x[:, None] + rng.normal(size=(2520, data.rows(1000, scale, 10)))
    yield Race(
        lambda: read(tallfit.fit_rolling(x, Y, 250))[-1, 1],
        [Peer("pandas", partial(member_peers.pandas_betas, x, Y, 250), 3)],
    )


@workload("residuals of 200 targets in 250 groups of 2,000 x 10")
def residuals(scale):
    count = data.rows(250, scale, 2)
    X, g = data.regression(2000 * count, 10)[0], np.arange(count).repeat(2000)
    Y = np.random.default_rng(1).standard_normal((len(X), 200))
    theirs = partial(member_peers.residuals_by_group, X, Y, range(0, len(X) + 1, 2000))
    yield Race(
        lambda: tallfit.fit_groups(X, Y, g).residuals()[-1], [Peer("loop over NumPy", theirs, 2)]
    )


@workload("fit_groups and HC3, 1M x 5, 10,000 groups")
def robust_groups(scale):
    X, y = data.million(scale, 5)
    g = data.labels(len(y), len(y) // 100)
    classical = Peer(
        "ours, classical", lambda: lambda: read(tallfit.fit_groups(X, y, g)), None, None
    )
    yield Race(lambda: tallfit.fit_groups(X, y, g).robust().stderr, [classical])


@workload("lm_groups, 1M x 5, 10,000 groups, {}", kind=["one table", "ten tables"])
def formula_groups(scale, kind):
    X, y = data.million(scale, 5)
    frame, names = polars_table(X, y, g=data.labels(len(y), len(y) // 100))
    given = frame if kind == "one table" else [*frame.iter_slices(len(y) // 10)]
    theirs = Peer("polars-ds", partial(member_peers.polars_ds_groups, frame, names))
    yield Race(lambda: read(tallfit.lm_groups(data.formula(5), given, "g")), [theirs])


@workload("fit_scan, 10,000 x 20,000 int8, {}", kind=["by row", "by column", "1% missing"])
def scan(scale, kind):
    rng, (X, y) = np.random.default_rng(1), data.regression(data.rows(10_000, scale), 10, r2=0.3)
    G = rng.integers(0, 3, (len(y), data.rows(20_000, scale)), np.int8)
    G = np.asfortranarray(G) if kind == "by column" else G

    def ours(candidates):
        return lambda: tallfit.fit_scan(candidates, y, covariates=X).stderr[:, 0]

    if kind == "1% missing":
        gappy = np.ma.masked_array(G, rng.integers(0, 100, G.shape, np.int8) == 0)
        yield Race(ours(gappy), [Peer("ours, with none", partial(ours, G), 0.5, None)])
    else:
        yield Race(ours(G), [Peer("NumPy", partial(member_peers.scan_in_blocks, G, y, X), 5)])
