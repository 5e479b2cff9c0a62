"""Factors, sparse X and absorbed effects."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import scipy.sparse

import tallfit

from .. import data, labour_market, panel_peers
from ..race import Peer, Race, fitting, read, workload

EFFECTS = ["worker", "firm", "year"]


def tabmat(X, y, target, rows=slice(None)):
    def prepare(blas_threads):
        call = panel_peers.tabmat(X, y, blas_threads)
        return lambda: call()[rows]

    names = {"tabmat": None, "tabmat, one BLAS thread": 1}
    return [Peer(name, partial(prepare, threads), target) for name, threads in names.items()]


@workload("lm, 1M x 5 and factors of {} levels", levels=["300", "300, 100, 30", "1000"])
def coded(scale, levels):
    X, y = data.regression(data.rows(1_000_000, scale, 5000), 5)
    factors = {
        f"f{seed}": pd.Categorical(data.labels(len(y), int(count), seed))
        for seed, count in enumerate(levels.split(","))
    }
    frame = pd.DataFrame(data.columns(X, **factors, y=y))
    formula = " + ".join([data.formula(5), *factors])
    theirs = tabmat(
        frame.drop(columns="y").assign(one=1.0), y, 1 if levels == "1000" else 2, slice(5)
    )
    yield Race(lambda: read(tallfit.lm(formula, frame))[1:6], theirs)


@workload("sparse 1M x 1,000, ten values a row")
def sparse(scale):
    rng, n = np.random.default_rng(0), data.rows(1_000_000, scale, 5000)
    places = np.repeat(np.arange(n), 10), rng.integers(1000, size=10 * n)
    X = scipy.sparse.csr_matrix((rng.normal(size=10 * n), places), (n, 1000))
    y = X @ np.ones(1000) + rng.normal(size=n)
    theirs = [*tabmat(X, y, 4)[1:], Peer("SciPy", partial(panel_peers.scipy_sparse, X, y), 4)]
    yield Race(fitting(X, y), theirs)


def three_effects(scale, design, millions, p, order):
    n = data.rows(millions * 1_000_000, scale, 5000)
    columns = labour_market.panel(design, n, p, order == "shuffled")
    frame, formula = pd.DataFrame(columns), f"{data.formula(p)} | {' + '.join(EFFECTS)}"
    theirs = [Peer("within", partial(panel_peers.within, columns, EFFECTS), 2, 1e-6)]
    # On the poorly connected graphs it is many times slower than that, and would take minutes.
    if design == "random" or (millions == 1 and p == 1):
        theirs.append(Peer("fixest", partial(panel_peers.fixest, formula, columns), 2, 1e-4))
    yield Race(lambda: read(tallfit.lm(formula, frame)), theirs)


for millions, p, design, order in product(
    [1, 10], [1, 10], labour_market.DESIGNS, ["sorted", "shuffled"]
):
    case = partial(three_effects, design=design, millions=millions, p=p, order=order)
    workload(f"three effects, {millions}M x {p}, {design}, {order}")(case)


def clustered_on_workers(formula, frame):
    return read(tallfit.lm(formula, frame).robust("cluster", groups="worker"))


@workload("one effect and its clusters, 1M x 10, {}", order=["sorted", "shuffled"])
def one_effect(scale, order):
    columns = labour_market.panel(
        "random", data.rows(1_000_000, scale, 5000), 10, order == "shuffled"
    )
    formula = f"{data.formula(10)} | worker"
    theirs = Peer("fixest", partial(panel_peers.fixest, formula, columns, "~worker"), 8)
    yield Race(partial(clustered_on_workers, formula, pd.DataFrame(columns)), [theirs])


@workload("text labels, 1M rows, {}", case=["one effect and its clusters", "random", "1% movers"])
def text_labels(scale, case):
    is_one = case not in labour_market.DESIGNS
    n, p = data.rows(1_000_000, scale, 5000), 10 if is_one else 1
    frame = pd.DataFrame(labour_market.panel("random" if is_one else case, n, p, True))
    frame[EFFECTS] = "id " + frame[EFFECTS].astype(str)
    formula = f"{data.formula(p)} | {' + '.join(EFFECTS[: 1 if is_one else 3])}"
    vcov = {"CRV1": "worker"} if is_one else "iid"
    theirs = [
        Peer(
            f"pyfixest, {name}", partial(panel_peers.pyfixest, formula, frame, vcov, name), 4, 1e-4
        )
        for name in ["lsmr" if "movers" in case else "map"]  # its faster back end
    ]
    ours = clustered_on_workers if is_one else lambda *given: read(tallfit.lm(*given))
    yield Race(partial(ours, formula, frame), theirs)
