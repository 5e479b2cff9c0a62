"""The kernel tests again, compiled for each vector width and with bounds checks."""

from pathlib import Path

import pytest
from llvmlite import binding
from problems import output_of, python

HOST = binding.get_host_cpu_features()
TARGETS = {
    8: ("avx512f", {}),
    4: ("avx2", {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}),
    2: (
        None,
        {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
    ),  # on x86, no hardware fma either
}
PYTEST = "import sys, pytest; sys.exit(pytest.main(['-qx', '-pno:cacheprovider', *sys.argv[1:]]))"


@pytest.mark.parametrize("width", TARGETS)
def test_kernels_with_bounds_checks(width):
    feature, environment = TARGETS[width]
    if feature and not HOST.get(feature):
        pytest.skip(f"this processor has no {feature}")
    here = Path(__file__).parent
    files = [here / "test_directly.py", here / "test_through_fits.py"]
    files += [
        f"{here.parent}/estimators/test_scan.py::test_candidates_as_people_hold_them",
        f"{here.parent}/estimators/test_many_targets.py::test_many_targets_are_each_as_if_alone",
    ]
    files += [f"{here}/test_wide.py::test_whole_numbers_are_summed_exactly"]
    files += [
        here.parent / "effects" / "test_absorbed.py",
        f"{here.parent}/effects/test_convergence.py::test_poorly_connected_graphs",
    ]
    files += [
        here.parent / "engine" / "test_plain_solve.py",
        f"{here.parent}/sparse_columns/test_coded_factors.py::test_every_result",
    ]
    files += [here.parent / "input" / "test_arrays.py"] * (width == 2)
    process = python(
        PYTEST, *files, NUMBA_BOUNDSCHECK="1", EXPECTED_WIDTH=str(width), **environment
    )
    assert " passed" in output_of(process)
