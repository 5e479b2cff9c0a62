"""Threads, forks, interrupts, the compile cache and imports."""

import ast
import importlib.util
import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary, output_of, python

import tallfit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
SMALL_FIT = "import tallfit; print(round(tallfit.fit([1, 2, 3, 4], [2, 4, 6, 9]).coef[1], 9))"


def test_the_thread_count_changes_no_bit(rng, method):
    X, y = ordinary(rng, 400_000, 9)
    X[200_000:, 3] = X[200_000:, 2]
    groups = rng.integers(0, 50, len(y))

    def results(threads):
        fit = tallfit.fit(X, y, method=method, threads=threads)
        return np.concatenate(
            [fit.coef, fit.stderr, fit.leverage(), fit.robust("cluster", groups=groups).stderr]
        )

    for threads in (2, 3, 8):
        assert_array_equal(results(threads), results(1))


def test_fits_from_eight_threads_at_once(rng):
    problems = [ordinary(rng, n, p) for n in (50, 200_000) for p in range(1, 9)] * 2
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda problem: tallfit.fit(*problem).residuals(), problems))
    for residuals, problem in zip(together, problems, strict=True):
        assert_array_equal(residuals, tallfit.fit(*problem).residuals())


def test_updates_from_eight_threads_lose_no_rows(rng):
    X, y = ordinary(rng, 200_000)
    cuts = np.unique([0, *rng.integers(0, 20_000, 2000), 60_000, 120_000, 200_000])
    accumulator = tallfit.Accumulator()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda a, b: accumulator.update(X[a:b], y[a:b]), cuts[:-1], cuts[1:]))
    assert accumulator.nobs == 200_000
    assert_allclose(accumulator.fit().coef, tallfit.fit(X, y).coef, rtol=1e-13)


@posix_only
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_fit_in_a_child_after_one_in_the_parent(start_method):
    code = """
        import multiprocessing, sys, numpy as np, tallfit
        X = np.random.default_rng(0).random((500_000, 4))
        parent = tallfit.fit(X[:, 1:], X[:, 0])
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            children = pool.starmap_async(tallfit.fit, [(X[:, 1:], X[:, 0])] * 2).get(200)
        print(all((child.coef == parent.coef).all() for child in children))
    """
    assert output_of(python(code, start_method)) == "True"


def test_a_fit_while_python_exits():
    code = """
        import atexit, numpy as np, tallfit
        X = np.random.default_rng(0).random((500_000, 4))
        tallfit.fit(X, X[:, 0])
        atexit.register(lambda: print(tallfit.fit(X, X[:, 0]).nobs))
    """
    assert output_of(python(code)) == "500000"


def test_several_processes_compile_into_one_empty_cache(tmp_path):
    racers = [python(SMALL_FIT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [output_of(each) for each in racers] == ["2.3"] * 3
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert written
    assert not [path for path in written if "householder" in path.name or "map_rows" in path.name]
    assert output_of(python(SMALL_FIT, NUMBA_CACHE_DIR=str(tmp_path))) == "2.3"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")} == written


def test_a_damaged_cache_is_compiled_afresh(tmp_path):
    code = "from tallfit._engine.labels import *; print(number_keys(np.array([7, 5, 7]))[0])"
    assert output_of(python(code, NUMBA_CACHE_DIR=str(tmp_path))) == "[0 1 0]"
    (file,) = tmp_path.rglob("*.nbc")
    whole, middle = file.read_bytes(), file.stat().st_size // 2
    for damaged in (b"", whole[:middle], whole[:200] + bytes(middle) + whole[200 + middle :]):
        file.write_bytes(damaged)
        assert output_of(python(code, NUMBA_CACHE_DIR=str(tmp_path))) == "[0 1 0]"
        assert file.read_bytes() != damaged


@posix_only
def test_a_full_disk_under_the_cache(tmp_path):
    code = f"""
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        {SMALL_FIT}
    """
    process = python(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert output_of(process) == "2.3"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@posix_only
def test_a_fork_while_another_thread_compiles(tmp_path):
    code = """
        import os, signal, threading, time, numpy as np
        from tallfit._engine import labels
        compiling, compile = threading.Event(), labels.kernels.number_small_keys._compile
        def slowly(variant):
            compiling.set(); time.sleep(0.5); return compile(variant)
        labels.kernels.number_small_keys._compile = slowly
        threading.Thread(target=labels.number_keys, args=[np.arange(3)]).start()
        compiling.wait()
        if not os.fork():
            signal.alarm(200)
            print(labels.number_keys(np.array([7, 10**12, 7]))[0], flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(python(code, NUMBA_CACHE_DIR=str(tmp_path))) == "[0 1 0]"


def test_a_kernels_cache_follows_the_files_that_it_imports(tmp_path):
    package = tmp_path / "example"
    package.mkdir()
    kernel = "from tallfit._kernels.simd import kernel\nfrom .{} import N\n"
    kernel += "@kernel\ndef get() -> int: return N"
    sources = {"__init__": "", "a": kernel.format("between"), "b": kernel.format("other")}
    for name, text in (
        sources | {"between": "from .far import N", "far": "N = 1", "other": "N = 5"}
    ).items():
        (package / f"{name}.py").write_text(text)

    def run():
        code = "from example import a, b; print(a.get(), b.get())"
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        printed = output_of(python(code, PYTHONPATH=str(tmp_path), **settings))
        return printed, sorted(
            (path.name, path.stat().st_mtime_ns) for path in tmp_path.rglob("*.nbc")
        )

    printed, before = run()
    (package / "far.py").write_text("N = 2")
    printed_after, after = run()
    assert (printed, printed_after, len(after)) == ("1 5", "2 5", 2)
    assert (after[0] == before[0], after[1] == before[1]) == (False, True)


def test_a_disabled_compiler_is_named():
    code = """
        import tallfit
        try: tallfit.fit([1, 2, 3], [1, 2, 4])
        except tallfit.TallfitError as error: print(error)
    """
    assert output_of(python(code, NUMBA_DISABLE_JIT="1")).startswith("NUMBA_DISABLE_JIT is set")


@pytest.mark.parametrize("variable", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_the_environment_limits_the_default_threads(variable):
    code = """
        import threading, numpy as np, tallfit
        X = np.random.default_rng(0).random((500_000, 4))
        for threads in (None, 2):
            tallfit.fit(X[:, 1:], X[:, 0], threads=threads).leverage()
            print(threading.active_count() > 1)
    """
    assert output_of(python(code, **{variable: "1"})).split() == ["False", "True"]


def test_an_install_with_no_writable_folder():
    # Permissions do not bind root, so refuse the writes where Numba tries them.
    code = f"""
        import tempfile
        def refuse(*args, **kwargs): print("refused"); raise PermissionError
        tempfile.TemporaryFile = refuse
        {SMALL_FIT}
    """
    assert output_of(python(code)).split()[-2:] == ["refused", "2.3"]


def test_an_interrupt_while_a_kernel_loads_reaches_the_caller():
    code = f"""
        from tallfit._kernels.merge import merge
        def interrupt(variant): raise KeyboardInterrupt
        merge.load = interrupt
        try:
            {SMALL_FIT}
        except KeyboardInterrupt:
            del merge.load
            print("interrupted")
        {SMALL_FIT}
    """
    assert output_of(python(code)).split() == ["interrupted", "2.3"]


@posix_only
@pytest.mark.parametrize("shape", [(10**12, 3), (10**7, 3000)])
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_update_and_leaves_the_accumulator_as_it_was(shape, threads):
    code = f"""
        import signal, numpy as np, tallfit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.broadcast_to(np.arange({shape[1]}.0), {shape})
        accumulator = tallfit.Accumulator(threads={threads}, method="compensated")
        accumulator.update(X[:1100], X[:1100, 0])
        try:
            print("started", flush=True)
            accumulator.update(X, X[:, 0])
        except KeyboardInterrupt:
            print(accumulator.nobs, flush=True)
    """
    process = python(code)
    assert process.stdout.readline() == "started\n"
    time.sleep(0.7)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "1100"  # left alone, it would run for hours


def test_a_pickle_predicts_in_another_process(rng, tmp_path):
    fit = tallfit.fit(*ordinary(rng))
    (tmp_path / "fit").write_bytes(pickle.dumps(fit))
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).predict([1, 2, 3])[0])"
    assert float(output_of(python(code, tmp_path / "fit"))) == fit.predict([1, 2, 3])[0]


def test_importing_and_fitting_load_no_optional_library():
    code = f"{SMALL_FIT}; import sys; print(list(sys.modules))"
    loaded = ast.literal_eval(output_of(python(code)).splitlines()[1])
    heavy = {
        "pandas",
        "polars",
        "pyarrow",
        "formulaic",
        "dask",
        "matplotlib",
        "sklearn",
        "scipy.stats",
        "narwhals",
        "tqdm",
    }
    assert not heavy & set(loaded)


LAYERS = [
    "_errors _progress _lazy _wording",
    "_caller _extras",
    "_kernels",
    "_engine",
    "_estimators _input",
    "_results",
    "_fitting",
    "sklearn plot",
    "__init__",
]


def imported_modules(path, package):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    rank = {name: number for number, layer in enumerate(LAYERS) for name in layer.split()}
    root = Path(tallfit.__file__).parent
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        for module in imported_modules(path, ".".join(["tallfit", *parts[:-1]])):
            library, layer, *_ = *module.split("."), ""
            if library == "tallfit" and layer != parts[0]:
                assert rank[layer] < rank[parts[0]], (path, module)
            if library in ("numba", "llvmlite"):
                assert parts[:2] == ("_kernels", "simd"), path
