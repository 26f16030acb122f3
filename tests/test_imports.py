"""What import-linter cannot say: no cycle, no engine at start-up, and no import in a function without a reason."""

import ast
import re
from graphlib import TopologicalSorter

import grimp
import pytest

from kernel_support import CHECKOUT, Place

PACKAGES = [CHECKOUT / "kernel", *CHECKOUT.glob("plugins/*/src/kernel_*")]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 200


def imports_in_functions(path):
    functions = ast.walk(ast.parse(path.read_text("utf-8")))
    for function in (each for each in functions if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)):
        for node in ast.walk(function):
            if isinstance(node, ast.Import):
                yield node.names[0].name
            elif isinstance(node, ast.ImportFrom):
                name = f"{node.module}.{node.names[0].name}"
                yield name if is_module(name) else node.module


def is_module(name):
    places = (package.parent / name.replace(".", "/") for package in PACKAGES)
    return any(place.is_dir() or place.with_suffix(".py").exists() for place in places)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """The modules that a command imports as it starts."""
    done = Place(tmp_path_factory.mktemp("imports")).cli("tools", env={"PYTHONPROFILEIMPORTTIME": "1"})
    names = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "pluggy" in names
    return names


def test_a_command_loads_neither_the_server_nor_any_packs_engine(loaded):
    assert not loaded & {"mcp", "sqlalchemy", "tantivy", "tree_sitter", "httpx2", "numpy", "rich", "yaml"}


@pytest.mark.slow
def test_an_import_is_in_a_function_only_to_keep_it_out_of_start_up(loaded):
    deferred = {
        (name, path.name)
        for package in PACKAGES
        for path in package.rglob("*.py")
        for name in imports_in_functions(path)
    }
    assert ("chardet", "_encoding.py") in deferred
    on_one_system_only = ("fcntl", "resource")
    assert [each for each in deferred if each[0] in loaded and each[0] not in on_one_system_only] == []
