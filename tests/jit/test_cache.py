"""The compile cache, and compiling under trouble."""

from problems import SMALL_FIT, output_of, posix_only, python


def test_several_processes_compile_into_one_empty_cache(tmp_path):
    racers = [python(SMALL_FIT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [output_of(each) for each in racers] == ["2.3"] * 3
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert written
    assert not [path for path in written if "householder" in path.name or "map_rows" in path.name]
    assert output_of(python(SMALL_FIT, NUMBA_CACHE_DIR=str(tmp_path))) == "2.3"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")} == written


def test_a_damaged_cache_is_compiled_afresh(tmp_path):
    code = "from tallfit._engine.data.labels import *; print(number_keys(np.array([7, 5, 7]))[0])"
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
        from tallfit._engine.data import labels
        compiling, compile = threading.Event(), labels.kernels.number_small_keys._compile
        def slowly(*variant):
            compiling.set(); time.sleep(0.5); return compile(*variant)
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
    kernel = "from tallfit._jit import kernel\nfrom .{} import N\n"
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
        from tallfit._kernels.sums.merge import merge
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
