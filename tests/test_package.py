"""The shape of the package: what it loads, and what may know of what."""

import ast
import importlib.util
import re
from collections import Counter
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


ROOT = Path(tallfit.__file__).parent
MODULES = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for path in ROOT.rglob("*.py")
    if path.name != "__init__.py"
}


def test_a_name_has_one_meaning():
    classes = [
        node.name
        for tree in MODULES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    ]
    for names in ([path.name for path in MODULES], classes):
        assert [name for name, count in Counter(names).items() if count > 1] == []


def test_no_folder_is_crowded():
    assert max(Counter(path.parent for path in MODULES).values()) <= 15


def test_only_the_engine_knows_a_states_shifts_and_scales():
    hidden = {
        "shift",
        "weight_scale",
        "root_weight_scale",
        "column_scale",
        "target_scale",
        "scaled_spreads",
    }
    for path, tree in MODULES.items():
        if path.parts[0] not in ("_kernels", "_engine"):
            used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
            assert not used & hidden, path
            assert "state.scale" not in ast.unparse(tree), path


def test_one_module_knows_formulaic():
    knowing = [
        path.name
        for path, tree in MODULES.items()
        if re.search(r"formulaic\.|'formulaic'", ast.unparse(tree))
    ]
    assert sorted(knowing) == ["_extras.py", "library.py"]


def test_every_kernel_states_its_cost_and_what_it_touches():
    kernels = [
        node
        for tree in MODULES.values()
        for node in tree.body
        if any(
            re.match("kernel|vectorized", ast.unparse(each))
            for each in getattr(node, "decorator_list", [])
        )
    ]
    assert len(kernels) > 50
    for kernel in kernels:
        text = ast.get_docstring(kernel) or ""
        marked = " ".join(
            re.findall(r"^([\w, ]+?)  +(?:in/out|in|out|scratch)\b", text, re.MULTILINE)
        )
        buffers = [
            each.arg for each in kernel.args.args if ast.unparse(each.annotation)[0].isupper()
        ]
        assert "Cost:" in text, kernel.name
        assert set(buffers) <= set(re.findall(r"\w+", marked)), kernel.name
