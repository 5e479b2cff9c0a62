"""Race tallfit against the installed peers: python -m benchmarks.compare --help"""

import argparse
import importlib.metadata
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallfit._jit import W

from . import figures
from .measure import Machine, best_times, first_call_seconds, stream_megabytes
from .peers import prepared
from .workloads import WORKLOADS

HEADER = (
    "| work | tallfit | peer | its time | ratio | target | over the limit |\n" + "| --- " * 7 + "|"
)
VERSIONS = (
    "numpy scipy numba statsmodels pyfixest polars-ds polars-ols scikit-learn "
    "scikit-learn-intelex dask pyarrow tabmat within-py"
)
_ALL_BUT_LARGEST = "^(?!three effects, 10M)"
_CLOSING = "<!-- end measured -->"


class Result(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float | None
    target: float | None
    limit: float | None

    @property
    def misses(self):
        return bool(self.theirs and self.target and self.theirs / self.ours < self.target)

    def row(self):
        ratio = f"{self.theirs / self.ours:.2f}" if self.theirs else ""
        cells = [
            self.work,
            duration(self.ours),
            self.peer,
            duration(self.theirs) if self.theirs else "not installed",
            f"**{ratio}, missed**" if self.misses else ratio,
            f"{self.target:.2g}" if self.target else "",
            f"{self.ours / self.limit:.2f}" if self.limit else "",
        ]
        return "| " + " | ".join(cells) + " |"


def duration(seconds):
    unit, size = next(
        (each for each in [("s", 1), ("ms", 1e-3)] if seconds >= each[1]), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def check_same(name, peer, ours, theirs):
    error = np.abs(np.asarray(theirs, float) - ours).max() / np.abs(ours).max()
    if not error <= peer.tolerance:
        raise AssertionError(f"{name}: {peer.name} differs from tallfit by {error:.1e}")


def race(name, machine, scale, seconds):
    with (
        WORKLOADS[name](scale) as (ours, peers, work, calls),
        warnings.catch_warnings(action="ignore"),
    ):
        answer, rivals = ours(), {}
        for peer in peers:
            if call := prepared(peer.prepare):
                rivals[peer.name] = call
            if peer.name in rivals and peer.tolerance:
                check_same(name, peer, answer, rivals[peer.name]())
        our_time, *others = best_times([ours, *rivals.values()], seconds)
        times = {each: time / calls for each, time in zip(rivals, others, strict=True)}
        limit = work and machine.least_time(*work)
        return [
            Result(name, our_time / calls, peer.name, times.get(peer.name), peer.target, limit)
            for peer in peers
        ]


def versions():
    installed = {
        each.name.lower().replace("_", "-"): each.version
        for each in importlib.metadata.distributions()
    }
    return ", ".join(f"{name} {installed[name]}" for name in VERSIONS.split() if name in installed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        help="run the workloads that this regular expression finds",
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
        help="write the table into FOLDER/performance.md, and the pictures beside it",
    )
    arguments = parser.parse_args()
    scale, seconds = (0.001, 0) if arguments.tiny else (1, 0.6)

    machine = Machine.measure(scale, seconds)
    lines = [machine.describe(), "", versions() + ".", "", HEADER]
    print(*lines, sep="\n")
    results = []
    for name in filter(re.compile(arguments.pattern or _ALL_BUT_LARGEST).search, WORKLOADS):
        for result in race(name, machine, scale, seconds):
            results.append(result)
            print(result.row(), flush=True)
    targets = [result for result in results if result.target and result.theirs]
    closing = f"\n{sum(not result.misses for result in targets)} of {len(targets)} targets met."
    if absent := sum(not result.theirs for result in results):
        closing += f" {absent} comparisons were skipped, as their peer is not installed."
    if not arguments.pattern:
        closing += f" The first import and fit, which compiles, took {first_call_seconds():.1f} s."
    if not arguments.pattern and sys.platform == "linux":
        closing += f" A process that streamed 20 GB peaked at {stream_megabytes(scale):.0f} MB."
    print(closing)

    if arguments.docs:
        table = "\n".join([*lines, *(result.row() for result in results), closing])
        publish(arguments.docs / "performance.md", table)
    if arguments.docs and not arguments.pattern:
        figures.draw(arguments.docs / "images", scale, seconds)


def publish(page, table):
    """Replace the page's table for this vector width."""
    opening = f"<!-- measured, {64 * W}-bit -->\n"
    before, found, rest = page.read_text("utf-8").partition(opening)
    if not found:
        sys.exit(f"{page} has no place for this table. Add {opening.strip()} and {_CLOSING}.")
    page.write_text(f"{before}{opening}{table}\n{rest[rest.index(_CLOSING) :]}", "utf-8")


if __name__ == "__main__":
    main()
