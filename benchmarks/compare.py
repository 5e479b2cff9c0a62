"""Race tallfit against the installed peers: python -m benchmarks.compare --help"""

import argparse
import importlib.metadata
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from tallfit._jit import W

from . import figures
from .measure import Machine, best_times, first_call_seconds, stream_megabytes
from .memory import peak_table
from .peers import prepared
from .report import HEADER, Result, headlines, publish
from .suites import SUITES
from .workloads import WORKLOADS

VERSIONS = (
    "numpy scipy numba statsmodels pyfixest polars-ds polars-ols scikit-learn "
    "scikit-learn-intelex dask pyarrow tabmat within-py duckdb h5py zarr"
)


def check_same(name, peer, ours, theirs):
    error = np.abs(np.asarray(theirs, float) - ours).max() / np.abs(ours).max()
    if not error <= peer.tolerance:
        raise AssertionError(f"{name}: {peer.name} differs from tallfit by {error:.1e}")


def race(name, machine, scale, seconds):
    with (
        WORKLOADS[name](scale) as (ours, peers, work, calls, most),
        warnings.catch_warnings(action="ignore"),
    ):
        answer, rivals = ours(), [(peer, call) for peer in peers for call in prepared(peer.prepare)]
        for peer, call in rivals:
            if peer.tolerance:
                check_same(name, peer, answer, call())
        our_time, *others = best_times([ours, *(call for _, call in rivals)], seconds)
        times = {}
        for (peer, _), taken in zip(rivals, others, strict=True):
            times[peer.name] = min(taken / calls, times.get(peer.name, np.inf))
        limit = work and machine.least_time(*work)
        results = [
            Result(
                name,
                our_time / calls,
                peer.name,
                times.get(peer.name),
                peer.target,
                limit,
                bool(peer.tolerance),
            )
            for peer in peers
        ]
        return results + [
            Result(name, our_time, "the limit", limit, most and 1 / most, limit, False)
        ] * bool(most)


def versions():
    installed = {
        each.name.lower().replace("_", "-"): each.version
        for each in importlib.metadata.distributions()
    }
    return ", ".join(f"{name} {installed[name]}" for name in VERSIONS.split() if name in installed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite",
        nargs="?",
        default="main",
        help=f"one of {', '.join(SUITES)}; or a regular expression that finds some workloads",
    )
    parser.add_argument(
        "--tiny",
        action="store_true",
        help="tiny inputs: checks the results, and the times mean nothing",
    )
    parser.add_argument(
        "--docs",
        type=Path,
        metavar="FOLDER",
        help="write the table into FOLDER/results.md; for main, the headlines and pictures too",
    )
    arguments = parser.parse_args()
    suite, docs, start = arguments.suite, arguments.docs, time.monotonic()
    scale, seconds = (0.001, 0) if arguments.tiny else (1, 0.6)

    machine = Machine.measure(scale, seconds)
    lines = [machine.describe(), "", versions() + ".", "", HEADER]
    print(*lines, sep="\n")
    results = []
    for name in filter(re.compile(SUITES.get(suite, suite)).search, WORKLOADS):
        for result in race(name, machine, scale, seconds):
            results.append(result)
            print(result.row(), flush=True)
    targets = [result for result in results if result.target and result.theirs]
    closing = f"\n{sum(not result.misses for result in targets)} of {len(targets)} targets met."
    if absent := sum(not result.theirs for result in results):
        closing += f" {absent} comparisons were skipped, as their peer is not installed."
    if suite == "main":
        closing += f" The first import and fit, which compiles, took {first_call_seconds():.1f} s."
    if suite == "main" and sys.platform == "linux":
        closing += f" A process that streamed 20 GB peaked at {stream_megabytes(scale):.0f} MB."
    closing += f" The run took {(time.monotonic() - start) / 60:.1f} minutes."
    if suite == "sources" and sys.platform == "linux":
        closing += "\n\n" + peak_table(scale)
    print(closing)

    if docs:
        table = "\n".join([*lines, *(result.row() for result in results), closing])
        publish(docs / "results.md", f"{suite}, {64 * W}-bit", table)
    if docs and suite == "main":
        for page in (docs / "performance.md", docs.parent / "README.md"):
            publish(page, "headlines", headlines(results))
        figures.draw(docs / "images", scale, seconds)


if __name__ == "__main__":
    main()
