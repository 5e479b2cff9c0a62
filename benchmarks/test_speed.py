"""The pytest-benchmark suite: pytest benchmarks -k fit_groups --benchmark-autosave"""

import numpy as np

from .tracked import SCALE
from .workloads import WORKLOADS


def pytest_generate_tests(metafunc):  # in place of a decorator, so that asv needs no pytest
    metafunc.parametrize("name", WORKLOADS)


def test_speed(benchmark, name):
    with WORKLOADS[name](SCALE) as race:
        race.ours()
        assert np.isfinite(benchmark(race.ours)).all()
