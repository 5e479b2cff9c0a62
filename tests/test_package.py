"""The shape of the package: what it loads, and what may know of what."""

import ast
import importlib.util
from pathlib import Path

from problems import SMALL_FIT, output_of, python

import tallfit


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
    "_jit",
    "_kernels",
    "_engine",
    "_estimators _input",
    "_results _checkpoint",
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
                assert parts[0] == "_jit", path
