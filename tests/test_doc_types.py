"""The docs' examples pass mypy as written, and wrong sources do not."""

import re

import pytest

from support.cases import TESTS

ROOT = TESTS.parent
MISTAKES = """import streamfold as sf
sf.collect(["a line"])  # type: ignore[list-item]
sf.stream(5)  # type: ignore[arg-type]
sf.iter_ndjson([{"a": 1}])  # type: ignore[list-item]
sf.PartialJSON().feed(b"1")  # type: ignore[arg-type]
sf.collect(b"").status == "finished"  # type: ignore[comparison-overlap]
"""


def test_the_examples_pass_mypy(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    programs = {"mistakes": MISTAKES}
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        for number, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8"))):
            programs[f"{page.stem}_{number}"] = block
    for name, program in programs.items():
        (tmp_path / f"{name}.py").write_text(program, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(ROOT / "python"))
    options = ["--check-untyped-defs", "--strict-equality", "--warn-unused-ignores", "--ignore-missing-imports"]
    report, errors, status = mypy.run(
        [*options, "--follow-imports=silent", f"--cache-dir={ROOT}/.mypy_cache/docs", "."]
    )
    assert status == 0, report + errors
