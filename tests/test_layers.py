"""Imports run one way, in both engines."""

import ast
import re

import pytest

from support.cases import TESTS

NATIVE, REFERENCE = TESTS.parent / "src", TESTS.parent / "python/streamfold/reference"
ENGINES = pytest.mark.parametrize("engine", [NATIVE, REFERENCE], ids=["native", "reference"])
SHARED_BY_FORMATS = {"__init__", "mod", "errors", "partial_arguments", "reading", "rules", "value"}


def _python_imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = ((start + alias.name).split(".") for alias in node.names)
            yield from (path[2:] for path in paths if path[:2] == ["streamfold", "reference"])
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "formats":
            yield ["formats", node.attr]


def _rust_imports(file):
    code = re.sub(r"//.*", "", file.read_text(encoding="utf-8"))
    depth = len(file.relative_to(NATIVE).parts) - (file.name == "mod.rs")
    code = code.replace("super::" * depth, "crate::") if depth > 1 else code
    for group in re.findall(r"crate::\{([^;]*);", code):
        yield from ([name] for name in re.findall(r"\w+", group))
    yield from ([layer] for layer in re.findall(r"crate::(\w+)", code))
    for names in re.findall(r"\bformats::(\{[^;]*|\w+)", code):
        yield from (["formats", name] for name in re.findall(r"\w+", names))


def imports_of(engine, layer):
    """What a folder or a module imports from its engine, each as the names that lead there."""
    suffix, read = (".rs", _rust_imports) if engine == NATIVE else (".py", _python_imports)
    files = [*engine.glob(layer + suffix), *engine.glob(f"{layer}/**/*{suffix}")]
    return [path for file in files if file.name != "tests.rs" for path in read(file)]


def reached_from(engine, layer):
    reached, waiting = set(), [layer]
    while waiting:
        # The checks that the fuzzer shares with Rust's tests are in no build of the package.
        new = {path[0] for path in imports_of(engine, waiting.pop())} - reached - {"agreement"}
        reached |= new
        waiting += new
    return reached


@ENGINES
@pytest.mark.parametrize("layer", ["unwrap", "query", "table"])
def test_plain_records_know_no_model(engine, layer):
    reached = reached_from(engine, layer)
    assert "time" in reached
    assert "formats" not in reached


@ENGINES
@pytest.mark.parametrize("layer", ["response", "log"])
def test_folding_and_routing_import_no_single_format(engine, layer):
    formats = {file.stem for file in (engine / "formats").iterdir()} - SHARED_BY_FORMATS
    imported = {name for path in imports_of(engine, layer) if path[0] == "formats" for name in path[1:2]}
    assert {"chat", "ollama"} <= formats
    assert imported
    assert not imported & formats
