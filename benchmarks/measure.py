"""Timing, and the machine's own limits."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from decimal import Decimal, localcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .peak import multiply_adds
from .race import Destructive
from .workloads.start_up import COLD_START, new_process


def best_times(calls, seconds):
    """The least time of each call, over about `seconds` for each.

    They take three turns, so that a busy spell on the machine hurts none of them alone.
    """
    best = [float("inf")] * len(calls)
    for number, call in [*enumerate(calls)] * (3 if seconds else 1):
        time.sleep(min(seconds, 0.15))  # OpenBLAS's threads spin for a while after its last call
        start = end = time.perf_counter()
        deadline = start + seconds / 3
        while end <= deadline:
            if isinstance(call, Destructive):
                call.refill()
            start = time.perf_counter()
            call.run() if isinstance(call, Destructive) else call()
            end = time.perf_counter()
            best[number] = min(best[number], end - start)
    return best


def best_time(call, seconds):
    return best_times([call], seconds)[0]


class Machine(NamedTuple):
    bytes_per_second: float
    dgemm_flops: float
    peak_flops: float

    @classmethod
    def measure(cls, scale, seconds):
        values, side = np.ones(int(40_000_000 * scale)), int(3000 * scale ** (1 / 3))
        square = np.ones((side, side))
        peak, flops = multiply_adds(int(10_000_000 * scale))
        return cls(
            values.nbytes / best_time(lambda: values @ values, 2 * seconds),
            2 * side**3 / best_time(lambda: square @ square, 4 * seconds),
            flops / best_time(peak, seconds),
        )

    def least_time(self, size, flops):
        return max(size / self.bytes_per_second, flops / max(self.dgemm_flops, self.peak_flops))

    def describe(self):
        import threadpoolctl

        from tallfit._engine.passes.threads import default_threads
        from tallfit._jit import W
        from tallfit._jit.target import TARGET

        blas = {
            f"{each['internal_api']} {each.get('architecture')}"
            for each in threadpoolctl.threadpool_info()
            if each["user_api"] == "blas"
        }
        return (
            f"{_processor()}, {default_threads()} cores; Numba target {TARGET[1]}, {64 * W}-bit "
            "vectors; "
            f"BLAS kernels {', '.join(sorted(blas))}. "
            f"Reading memory: {self.bytes_per_second / 1e9:.0f} GB/s. "
            f"`dgemm`: {self.dgemm_flops / 1e9:.0f} GFLOP/s; multiply-adds alone: "
            f"{self.peak_flops / 1e9:.0f}."
        )


def _processor():
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if line.startswith("model name")]
        if info.exists()
        else []
    )
    return names[0].partition(": ")[2] if names else platform.processor()


def first_call_seconds():
    """A new process that imports and fits with nothing in the compile cache."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        new_process(COLD_START, env=os.environ | {"NUMBA_CACHE_DIR": cache})()
        return time.perf_counter() - start


_STREAM = """
import sys, numpy as np, tallfit
A = np.random.rand(100_000, 25)  # 20 MB
tallfit.fit_chunks((chunk[:, 1:], chunk[:, 0]) for chunk in map(np.copy, [A] * int(sys.argv[1])))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def stream_megabytes(scale):
    """The peak memory of a whole process that streams 20 GB. Linux only."""
    command = [sys.executable, "-c", _STREAM, str(max(1, int(1000 * scale)))]
    return int(subprocess.check_output(command)) * 1024 / 1e6


def true_coefficients(X, y):
    """From the normal equations in 120-digit decimal arithmetic."""
    with localcontext(prec=120):
        A = np.frompyfunc(Decimal, 1, 1)(np.column_stack([X, y]))
        rows = A[:, :-1].T @ A
        for i in range(len(rows)):
            rows[i] /= rows[i, i]
            others = np.arange(len(rows)) != i
            rows[others] -= np.outer(rows[others, i], rows[i])
        return rows[:, -1].astype(float)


def correct_digits(coef, truth):
    """Of the worst coefficient, from 0 to 16."""
    error = np.max(np.abs(np.nan_to_num(coef) / truth - 1))
    return float(np.clip(-np.log10(max(error, 1e-16)), 0, 16))
