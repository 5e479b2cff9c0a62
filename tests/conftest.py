import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")

# A kernel may compile inside any example, so there is no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def reference_data():
    """The folder of published data sets, which are not part of the repository."""
    folder = Path(os.environ.get("TALLFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the reference data is not at {folder}; set TALLFIT_DATA")
    return folder


@pytest.fixture(scope="session")
def saratoga(reference_data):
    import pandas as pd

    return pd.read_csv(reference_data / "saratoga.csv")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture(params=["auto", "compensated", "qr", "cholesky"])
def method(request):
    return request.param


@pytest.fixture(params=["auto", "compensated", "qr"])
def stable_method(request):
    """The methods that accept dependent columns."""
    return request.param


@pytest.fixture(params=["auto", "compensated"])
def exact_method(request):
    """The methods that make the accuracy promise."""
    return request.param


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def table(request):
    """Makes a dict of columns into one library's table."""
    library = pytest.importorskip(request.param)
    return library.table if request.param == "pyarrow" else library.DataFrame
