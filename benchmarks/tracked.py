"""The asv suite. TALLFIT_BENCH_SCALE shrinks every input, to check that it runs."""

import os
import re
from contextlib import ExitStack

from . import data
from .figures import digits_of
from .measure import first_call_seconds, true_coefficients
from .race import fitting
from .suites import LARGEST
from .workloads import WORKLOADS
from .workloads.start_up import COLD_START

SCALE = float(os.environ.get("TALLFIT_BENCH_SCALE", 1))
METHODS = ["auto", "compensated", "qr", "cholesky"]


class _Timed:
    timeout = 600
    rounds = 1

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        """Of the whole process, inputs included."""
        self.call()


class Shapes(_Timed):
    """`fit` on about 80 MB and 800 MB, by method and condition number."""

    params = ([10**7, 10**8], [4, 30, 200], [1, 10**8], METHODS)
    param_names = ("values", "p", "cond", "method")

    def setup(self, values, p, cond, method):
        if method == "cholesky" and cond > 1:
            raise NotImplementedError  # it refuses such data; this tells asv to skip
        X, y = data.regression(data.rows(values // p, SCALE, 4 * p), p, cond)
        self.call = fitting(X, y, method=method)
        self.call()


class EntryPoints(_Timed):
    """The workloads that Shapes does not cover."""

    params = (
        [
            name
            for name in WORKLOADS
            if (", p=" not in name or name.endswith(("p=13", "p=10")))
            and not re.search(LARGEST, name)
        ],
    )
    param_names = ("workload",)

    def setup(self, name):
        self.stack = ExitStack()
        self.call = self.stack.enter_context(WORKLOADS[name](SCALE)).ours
        self.call()

    def teardown(self, _):
        self.stack.close()


class Accuracy:
    params = ([1, 10**4, 10**8, 10**12], METHODS)
    param_names = ("cond", "method")
    timeout = 300

    def track_lost_digits(self, cond, method):
        """16 less the correct digits, as asv takes a rise for a regression."""
        X, y = data.regression(data.rows(5000, SCALE), 8, cond)
        return 16 - digits_of(fitting(X, y, method=method), true_coefficients(X, y))

    track_lost_digits.unit = "digits"


class StartUp:
    timeout = 300

    def timeraw_import_and_fit(self):
        return COLD_START

    def track_first_fit_with_compiling(self):
        return first_call_seconds()

    track_first_fit_with_compiling.unit = "seconds"
