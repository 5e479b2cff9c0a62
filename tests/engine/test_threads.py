"""Threads, forks and interrupts."""

import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary, output_of, posix_only, python

import tallfit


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


@posix_only
@pytest.mark.parametrize(
    ("module", "lock"),
    [
        ("_input.columns.numeric_columns", "_pandas_lock"),
        ("_engine.sparse.sparse_map", "_planning"),
    ],
)
def test_a_forked_child_does_not_inherit_a_held_lock(module, lock):
    code = f"""
        import os
        from tallfit.{module} import {lock} as lock
        lock.acquire()  # as another thread might have
        if not os.fork():
            print(lock.acquire(blocking=False), flush=True)
            os._exit(0)
        os.wait()
        print(lock.locked())
    """
    assert output_of(python(code)).split() == ["True", "True"]
