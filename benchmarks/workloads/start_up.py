"""A new process."""

import subprocess
import sys

from ..race import Peer, Race, workload

_SMALL_DATA = "import numpy as np; A = np.random.rand(5000, 6); X, y = A[:, 1:], A[:, 0]\n"


COLD_START = _SMALL_DATA + "import tallfit; tallfit.fit(X, y).stderr"


_THEIR_START = (
    _SMALL_DATA + "from statsmodels.regression.linear_model import OLS; OLS(y, X).fit().bse"
)


def new_process(code, **options):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, **options).returncode


@workload("new process: import and fit")
def start_up(scale):
    def theirs():
        import statsmodels  # noqa: F401 (to be skipped where it is absent)

        return new_process(_THEIR_START)

    yield Race(new_process(COLD_START), [Peer("statsmodels", theirs, 1, None)])
