"""Accumulator.save and load."""

import errno
import io
import json
import os
import pickle
import stat
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_WEIGHTS, SMALL_X, SMALL_Y, ordinary, python

import tallfit
from tallfit import Accumulator, StateFileError

#: Written by format version 1, and never to be regenerated.
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "state_v1.npz"


def test_version_1_opens_whole():
    loaded = Accumulator.load(VERSION_1)
    fit = loaded.fit()
    assert loaded.meta == {"offset": 7, "files": ["größe.csv"]}
    assert (fit.names, fit.targets, fit.method, fit.nobs, fit.n_dropped) == (
        ["Intercept", "size"],
        ["price"],
        "compensated",
        5,
        1,
    )
    assert_allclose(
        [*fit.coef, *fit.stderr, fit.aic],
        [0.09939394, 0.94333333, 0.25212206, 0.05826042, 3.0348665],
        atol=5e-8,
    )
    loaded.update({"size": [*SMALL_X, np.nan]}, [*SMALL_Y, 1], [*SMALL_WEIGHTS, 1])
    assert (loaded.nobs, loaded.fit().n_dropped) == (10, 2)
    assert_allclose(loaded.fit().coef, fit.coef, rtol=1e-15)


@pytest.mark.parametrize("size", [3, 2000])
@pytest.mark.parametrize("m", [1, 3])
def test_a_loaded_or_unpickled_accumulator_resumes_bit_for_bit(rng, method, tmp_path, size, m):
    chunks = [
        (
            rng.normal(size=(size, 9)) * 1e160 + 1e163 * i,
            rng.normal(size=(size, m)),
            rng.random(size),
        )
        for i in range(8)
    ]
    straight = Accumulator(method=method, intercept=False)
    stopped = Accumulator(method=method, intercept=False)
    for chunk in chunks[:4]:
        straight.update(*chunk)
        stopped.update(*chunk)
    stopped.save(tmp_path / "state", {"offset": np.int64(4)})
    resumed = [Accumulator.load(tmp_path / "state"), pickle.loads(pickle.dumps(stopped))]
    for chunk in chunks[4:]:
        for each in (straight, *resumed):
            each.update(*chunk)
    assert resumed[0].meta == {"offset": 4}
    assert os.listdir(tmp_path) == ["state"]
    for each in resumed:
        assert pickle.dumps(each.fit()) == pickle.dumps(straight.fit())


def test_an_empty_accumulator_keeps_its_settings(tmp_path):
    Accumulator(method="qr", missing="drop").save(tmp_path / "state")
    loaded = Accumulator.load(tmp_path / "state")
    assert (loaded.nobs, loaded.meta) == (0, None)
    assert loaded.update([1, 2, np.nan], [1, 2, 3]).fit().method == "qr"


def test_the_file_is_an_npz_that_numpy_reads():
    with np.load(VERSION_1, allow_pickle=False) as members:
        assert json.loads(members["header"].tobytes())["version"] == 1
        assert members["gram"].shape == (2, 5)


@pytest.mark.parametrize("meta", [{"when": pd.Timestamp(0)}, {1: 2}, [1]])
def test_meta_that_would_not_come_back_is_refused(tmp_path, meta):
    with pytest.raises(tallfit.TallfitError, match="meta"):
        Accumulator().save(tmp_path / "state", meta)
    assert not os.listdir(tmp_path)


def test_a_full_disk_leaves_the_earlier_file(rng, tmp_path, monkeypatch):
    accumulator = Accumulator().update(*ordinary(rng))
    accumulator.save(tmp_path / "state")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        accumulator.update(*ordinary(rng)).save(tmp_path / "state")
    assert Accumulator.load(tmp_path / "state").nobs == 200
    assert os.listdir(tmp_path) == ["state"]


def test_a_kill_during_save_leaves_a_whole_file(tmp_path):
    code = """
        import sys, numpy as np, tallfit
        accumulator = tallfit.Accumulator()
        while True:
            accumulator.update(np.ones(600), 1.0).save(sys.argv[1], {"rows": accumulator.nobs})
            print(flush=True)
    """
    for delay in (0, 0.003, 0.011):
        with python(code, tmp_path / "state") as process:
            process.stdout.readline()
            time.sleep(delay)
            process.kill()
        loaded = Accumulator.load(tmp_path / "state")
        assert loaded.nobs == loaded.meta["rows"] > 0


@pytest.mark.skipif(os.name != "posix", reason="needs file modes and links")
def test_saving_keeps_the_permissions_and_follows_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    Accumulator().save(link, {"a": 1})
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode), Accumulator.load(real).meta) == (
        True,
        0o600,
        {"a": 1},
    )


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 255)), min_size=1, max_size=3))
@settings(max_examples=max(400, settings().max_examples))
def test_changed_bytes_are_refused_or_harmless(tmp_path_factory, changes):
    content = bytearray(VERSION_1.read_bytes())
    for place, bits in changes:
        content[place % len(content)] ^= bits
    path = tmp_path_factory.getbasetemp() / "mutated"
    path.write_bytes(content)
    try:
        loaded = Accumulator.load(path)
    except StateFileError:
        return
    assert pickle.dumps(loaded) == pickle.dumps(Accumulator.load(VERSION_1))


def rewritten(path, name, content):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.namelist():
            new.writestr(member, content if member == name else old.read(member))
    return path


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_each_kind_of_bad_file_is_told_apart(tmp_path):
    path, content, trap = tmp_path / "state.npz", VERSION_1.read_bytes(), Trap(tmp_path / "ran")
    with np.load(VERSION_1) as members:
        newer = json.loads(members["header"].tobytes()) | {"version": 3}
        gram = members["gram"]
    huge = npy(gram).replace(b"(2, 5), }" + b" " * 12, b"(2, 5000000000000), }")
    cases = [
        *(
            (lambda size=size: path.write_bytes(content[:size]), "truncated")
            for size in (0, 3, 100, len(content) - 1)
        ),
        (lambda: path.write_bytes(pickle.dumps(trap)), "not a tallfit state file"),
        (lambda: np.savez(path, a=np.ones(3)), "not a tallfit state file"),
        (lambda: rewritten(path, "gram.npy", npy(gram * 2)), "altered.*checksum"),
        (lambda: rewritten(path, "gram.npy", huge), "altered"),
        (lambda: rewritten(path, "gram.npy", npy(np.array([trap]))), "altered"),
        (
            lambda: rewritten(
                path, "header.npy", npy(np.frombuffer(json.dumps(newer).encode(), np.uint8))
            ),
            "version 3, from a newer",
        ),
    ]
    for write, message in cases:
        write()
        with pytest.raises(StateFileError, match=message):
            Accumulator.load(path)
    assert not trap.path.exists()
    assert_array_equal(
        Accumulator.load(rewritten(path, "", b"")).xtx, Accumulator.load(VERSION_1).xtx
    )
