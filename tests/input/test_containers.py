"""Stored arrays, tensors and columns of lists give the results of the same values in NumPy."""

import gc
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary
from results_alike import assert_results_alike

import tallfit
from tallfit import InputError, InputTypeError
from tallfit._input.sources.dispatch import as_batches


class Sliced:
    """It has only a shape and slices, and counts the values that it gives."""

    def __init__(self, values, chunks=None):
        self._values, self.shape, self.chunks, self.reads = values, values.shape, chunks, []

    def __getitem__(self, key):
        part = self._values[key].copy()
        self.reads.append(part.size)
        return part


class Tensor:
    """It has only DLPack."""

    def __init__(self, values, device=1):
        self._values, self._device, self.shape = values, device, values.shape

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device, 0


class BFloat16Tensor(Tensor):
    dtype = "bfloat16"

    def __dlpack__(self, **options):
        from tallfit._input.columns.tensors import _head_of

        capsule = self._values.view(np.uint16).__dlpack__()
        _head_of(capsule, b"dltensor").contents.code = 4
        return capsule


def in_lists(values):
    return pa.FixedSizeListArray.from_arrays(
        pa.array(values.ravel(), from_pandas=True), values.shape[1]
    )


def in_chunks(values):
    lists = in_lists(values)
    return pa.chunked_array([lists[:7], lists[7:7], lists[7:]])


@pytest.fixture(
    params=[
        "sliced",
        "hdf5",
        "zarr",
        "dlpack",
        "torch",
        "arrow",
        "polars",
        "pandas",
        "arrow tensor",
    ]
)
def hold(request, tmp_path):
    """Makes the container of a matrix."""
    if request.param == "hdf5":
        with pytest.importorskip("h5py").File(tmp_path / "data.h5", "w") as file:
            yield lambda values: file.create_dataset(
                str(len(file)), data=values, chunks=(min(len(values), 37), 2)
            )
    elif request.param == "zarr":
        yield lambda values: pytest.importorskip("zarr").array(values, chunks=(370, 2))
    elif request.param == "torch":
        torch = pytest.importorskip("torch")
        yield lambda values: torch.tensor(values, requires_grad=values.dtype.kind == "f")
    else:
        yield {
            "sliced": Sliced,
            "dlpack": Tensor,
            "arrow": in_chunks,
            "polars": lambda values: pl.Series(np.vstack([values, values]))[len(values) :],
            "pandas": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(in_chunks(values))),
            "arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray,
        }[request.param]


@pytest.mark.parametrize("dtype", [float, np.float32, np.float16, np.int8])
def test_every_array_call(rng, hold, dtype):
    X, Y = ((9 * rng.normal(size=(900, p))).astype(dtype) for p in (4, 3))
    y, groups, held = rng.normal(size=900), np.arange(900) % 7, hold(X)
    fit, truth = tallfit.fit(held, y), tallfit.fit(X, y)
    assert_results_alike(fit, truth)
    assert_allclose(fit.predict(hold(X[:40])), truth.predict(X[:40]))
    assert_allclose(pickle.loads(pickle.dumps(fit)).on(held, y).fitted(), truth.fitted())
    for call in (
        lambda X, Y: tallfit.fit(X, Y, absorb=groups).stderr,
        lambda X, Y: tallfit.fit_chunks([(X, Y), (X, Y)]).stderr,
        lambda X, Y: tallfit.fit_groups(X, Y, groups).robust().stderr,
        lambda X, Y: tallfit.fit_rolling(X, Y, 30).coef,
        lambda X, Y: tallfit.fit_each(X, Y).member(1).residuals(),
        lambda X, Y: tallfit.fit_scan(X, y, covariates=Y).stderr,
        lambda X, Y: tallfit.ridge_cv(X, Y, [1, 9], folds=groups).cv_mse,
        lambda X, Y: tallfit.leverage(X),
        lambda X, Y: tallfit.qr(X)[0],
        lambda X, Y: tallfit.lm("y ~ X", {"X": X, "y": y}).predict({"X": X}),
    ):
        assert_allclose(call(held, hold(Y)), call(X, Y), 1e-9, 1e-12)


def test_float32_is_aliased_to_its_own_precision(rng, hold):
    X, y = ordinary(rng)
    X = np.column_stack([X, X @ [1, 0.3, 0.7]]).astype(np.float32)
    for call in (
        lambda: tallfit.fit(hold(X), y),
        lambda: tallfit.lm("y ~ X:z", {"X": hold(X), "y": y, "z": y**2}),
    ):
        with pytest.warns(tallfit.RankWarning):
            assert call().aliased.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("chunks", [None, (1000, 10), (400_000, 1)])
def test_a_stored_array_is_read_about_once_and_in_pieces(rng, chunks):
    X, y = ordinary(rng, 1_600_000, 10)
    held = Sliced(X, chunks)
    assert_allclose(
        tallfit.fit(held, Sliced(y), weights=Sliced(np.ones(len(y)))).coef, tallfit.fit(X, y).coef
    )
    assert max(held.reads) <= X.size / 4
    assert sum(held.reads) < 1.6 * X.size


def test_a_scan_reads_stored_candidates_in_bands(rng):
    G, y = rng.integers(0, 3, (2000, 9000), np.int8), rng.normal(size=2000)
    held = Sliced(G, (500, 1000))
    assert_allclose(tallfit.fit_scan(held, y).coef, tallfit.fit_scan(G, y).coef, atol=1e-13)
    assert max(held.reads) < G.size / 2
    assert sum(held.reads) < 2 * G.size


def test_a_dict_of_stored_columns_is_not_loaded(rng):
    X, y = ordinary(rng, 1_000_000, 1)
    data = {"x": Sliced(X[:, 0]), "y": Sliced(y)}
    fit = tallfit.lm("y ~ x + I(x**2)", data)
    assert_allclose(fit.coef, tallfit.fit(np.hstack([X, X**2]), y).coef)
    assert max(data["x"].reads) < len(y) / 2


@pytest.mark.parametrize(("n", "m"), [(4000, 3000), (600_000, 20)])
@pytest.mark.parametrize("masked", [True, False])
def test_fit_each_does_not_load_its_targets(rng, n, m, masked):
    X, Y = rng.normal(size=(n, 2)), rng.normal(size=(n, m))
    Y[rng.integers(0, n, 2 * m), rng.integers(0, m, 2 * m)] = np.nan
    held, truth = np.ma.masked_invalid(Y) if masked else Sliced(Y), tallfit.fit_each(X, Y)
    tallfit.fit_each(X, held, threads=2)
    gc.collect()
    tracemalloc.start()
    fits = tallfit.fit_each(X, held, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.nbytes / 2
    assert_array_equal(fits.nobs, truth.nobs)
    assert_allclose([fits.coef, fits.stderr], [truth.coef, truth.stderr], 1e-9, 1e-13)


@pytest.mark.parametrize("kind", ["ml_dtypes", "dlpack", "torch"])
def test_bfloat16(rng, kind):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    X, y = ordinary(rng)
    X = np.column_stack([X, X.sum(axis=1), np.arange(200) + 56]).astype(bfloat16)
    wide = X.astype(np.float32)
    if kind == "torch":
        held = pytest.importorskip("torch").tensor(wide).bfloat16()
    else:
        held = BFloat16Tensor(X) if kind == "dlpack" else X
    with pytest.warns(tallfit.RankWarning, match="'x4'"):
        fit = tallfit.fit(held, y)
    assert_allclose(np.delete(fit.coef, 4), tallfit.fit(np.delete(wide, 3, 1), y).coef)
    assert_allclose(fit.predict(held), fit.fitted())
    if kind != "dlpack":
        assert_allclose(fit.predict(held[3]), fit.fitted()[3])


def test_a_tensor_on_an_accelerator_is_refused(rng):
    X, y = ordinary(rng)
    with pytest.raises(InputTypeError, match=r"accelerator.*\.cpu\(\)"):
        tallfit.fit(Tensor(X, device=2), y)


def as_table(library, columns):
    table = pa.table(columns)
    if library == "pandas":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    return pl.from_arrow(table, rechunk=False) if library == "polars" else table


@pytest.mark.parametrize("library", ["pyarrow", "polars", "pandas"])
def test_lists_in_tables_and_their_nulls(rng, library):
    X, y = ordinary(rng, 300, 4)
    X[5, 1] = np.nan
    lists = pa.concat_arrays(
        [in_lists(X[:9, :3]), pa.nulls(1, pa.list_(pa.float64(), 3)), in_lists(X[10:, :3])]
    )
    X[9, :3] = np.nan
    table, truth = (
        as_table(library, {"e": lists, "x": X[:, 3], "y": y}),
        tallfit.fit(X, y, missing="drop"),
    )
    names = ["Intercept", "e[0]", "e[1]", "e[2]", "x"]
    for fit in (
        tallfit.fit(as_table(library, {"e": lists, "x": X[:, 3]}), y, missing="drop"),
        tallfit.lm("y ~ e + x", table),
        tallfit.lm("y ~ .", ds.dataset(as_table("pyarrow", {"e": lists, "x": X[:, 3], "y": y}))),
    ):
        assert fit.names == names
        assert_results_alike(fit, truth)
        assert_allclose(fit.predict(table[3:]), truth.fitted()[3:])
        chosen = fit.select(["x", "e[2]", "e[0]"])
        assert_allclose(chosen.predict(table[10:]), truth.select([4, 3, 1]).fitted()[10:])
    assert fit.terms["e"] == names[1:4]
    assert tallfit.fit_scan(table[10:], y[10:] ** 2).keys.tolist() == [*names[1:], "y"]
    with pytest.raises(tallfit.MissingValueError, match=r"row 5, column 'e\[1\]'"):
        tallfit.lm("y ~ e", table, missing="raise")
    with pytest.raises(InputError, match="3 columns at first, and now gives 2"):
        fit.predict(as_table(library, {"e": in_lists(X[:, :2]), "x": y}))
    with pytest.raises(InputError, match="3 values in each row"):
        tallfit.lm("y ~ np.abs(e)", table)
    with pytest.raises(InputTypeError, match="fixed size"):
        tallfit.fit(as_table(library, {"e": X.tolist()}), y)


@pytest.mark.parametrize("kind", ["sliced", "dlpack", "zarr"])
def test_labels_times_and_single_columns(rng, kind):
    hold = {"sliced": Sliced, "dlpack": Tensor}.get(kind) or pytest.importorskip("zarr").array
    (X, y), g, h = ordinary(rng), np.arange(200) % 7, np.arange(200) // 20
    for call in (
        lambda own: tallfit.fit(X, y, absorb=[own(g), own(h)]).stderr,
        lambda own: tallfit.fit(X, y).robust("cluster", groups=(own(g), own(h))).stderr,
        lambda own: tallfit.fit_groups(X, y, own(g)).predict(X, own(g)),
        lambda own: tallfit.fit_rolling(X, y, 2, times=own(h)).coef,
        lambda own: tallfit.ridge_cv(X, y, [1, 2], folds=own(g)).cv_mse,
        lambda own: tallfit.lm("y ~ C(g)", {"y": own(y), "g": own(g)}).predict(own(g)),
    ):
        assert_allclose(call(hold), call(np.asarray))


def test_the_estimators_take_every_container(rng, hold):
    X, y = ordinary(rng)
    expected = tallfit.sklearn.Ridge().fit(X, y).predict(X)
    for held in (hold(X), pl.DataFrame({"e": X[:, :2], "x": X[:, 2]})):
        assert_allclose(tallfit.sklearn.Ridge().fit(held, y).predict(held), expected)


def test_the_masks_of_slices_count_everywhere(rng):
    X, y = ordinary(rng, 50, 1)
    held = Sliced(np.ma.masked_equal(np.arange(50.0), 7))
    assert tallfit.fit(held, y, missing="drop").n_dropped == 1
    for call in (
        lambda: tallfit.sklearn.LinearRegression().fit(X, held),
        lambda: tallfit.fit_rolling(X, y, 9, times=held),
    ):
        with pytest.raises(InputError, match="row 7"):
            call()


def test_a_tensor_whose_sign_is_pending(rng):
    X, y = ordinary(rng)
    held = pytest.importorskip("torch").tensor(X * 1j).conj().imag
    assert_allclose(tallfit.fit(held, y).coef, tallfit.fit(-X, y).coef)


def test_batches_of_long_lists_have_few_rows(tmp_path):
    values = np.zeros((40_000, 500), np.float32)
    pq.write_table(pa.table({"e": in_lists(values)}), tmp_path / "e.parquet")
    sizes = as_batches(ds.dataset(tmp_path)).reduce(["e"], lambda table: table.rows, max, None)
    assert sizes < 10_000


@pytest.mark.parametrize("lengths", [[30_000, 1, 45_000, 24_999], [1000] * 100])
def test_columns_in_chunks_that_do_not_line_up(rng, lengths):
    X, y = ordinary(rng, 100_000, 5)
    cuts = np.cumsum(lengths)[:-1]
    table = pa.table(
        {f"x{j + 1}": pa.chunked_array(np.split(X[:, j], cuts // (j + 1))) for j in range(5)}
    )
    assert_results_alike(tallfit.fit(table, y), tallfit.fit(X, y))
