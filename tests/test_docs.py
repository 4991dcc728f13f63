"""The docs' examples run, and their tables are true."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamfold._problems import KINDS
from streamfold._tables.columns import COLUMNS
from support.cases import TESTS, capture
from support.server import Reply

ROOT = TESTS.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
NEEDS = {"--plot": "matplotlib", ".parquet": "pyarrow", "streamfold.dask": "dask.dataframe"}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


@pytest.fixture
def localised(server, tmp_path, monkeypatch):
    """Points an example at the loopback server, in a folder that has `examples`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def localise(example):
        for module in [*re.findall(r"(?m)^import (\w+)", example), *(NEEDS[word] for word in NEEDS if word in example)]:
            pytest.importorskip(module, minversion="3" if module == "pandas" else None)
        server.replies.append(
            Reply([capture("ollama-v1chat-stop.sse" if "/v1" in example else "ollama-chat-stop.ndjson")])
        )
        return example.replace("http://localhost:11434", server.url)

    return localise


@pytest.mark.parametrize("example", blocks("python"), ids=range(len(blocks("python"))))
def test_python_examples(localised, example, capsys):
    exec(localised(example), {})
    assert bool(capsys.readouterr().out) == ("print(" in example)


@pytest.mark.skipif(sys.platform == "win32", reason="they are written for a Unix shell")
@pytest.mark.parametrize(
    "line", [line for block in blocks("sh") for line in block.splitlines() if "streamfold " in line]
)
def test_shell_examples(localised, line):
    if line.startswith("curl") and not shutil.which("curl"):
        pytest.skip("needs curl")
    result = subprocess.run(localised(line), shell=True, capture_output=True, text=True)
    assert (result.returncode, bool(result.stdout or result.stderr)) == (0, True), result.stderr


def test_the_table_of_problems():
    rows = [
        f"| `{name}` | {kind.severity} | {f'`{kind.error.__name__}`' if kind.error else ''} | {kind.template} |"
        for name, kind in KINDS.items()
    ]
    assert PAGES[ROOT / "docs/problems.md"].splitlines()[-len(rows) - 1 :] == [
        "|---|---|---|---|",
        *(row.replace("{}", "…") for row in rows),
    ]


def test_every_column_is_listed():
    assert set(COLUMNS) <= set(re.findall(r"`(\w+)`", PAGES[ROOT / "docs/logs.md"]))


def test_links_lead_somewhere():
    links = [path.parent / link for path, text in PAGES.items() for link in re.findall(r"\]\(([^)#:]+)[)#]", text)]
    assert [link for link in links if not link.exists()] == []
