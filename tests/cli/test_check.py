"""`streamfold check`, and what `convert` does with plain records, standard streams and signals."""

import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from support import commands
from support.commands import HOSTILE, chat, ndjson

run = commands.run

RECORDS = [{"n": 1, "http": {"status": 200}, "=x": "=1"}, {"n": 2.5, "ok": True, "http": {"path": "\ud800"}}]
ROWS = [
    {"n": 1.0, "http": {"status": 200, "path": None}, "=x": "=1", "ok": None},
    {"n": 2.5, "http": {"status": None, "path": "\ufffd"}, "=x": None, "ok": True},
]


@pytest.fixture(params=["file", "gzip", "standard input"])
def given(request, tmp_path, monkeypatch):
    """Makes an input of some text, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def give(text):
        if request.param == "standard input":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
            return "-"
        (tmp_path / "log").write_bytes(gzip.compress(text.encode()) if request.param == "gzip" else text.encode())
        return "log"

    return give


@pytest.mark.parametrize(
    ("text", "bad_lines"),
    [
        ("", []),
        ('{"a":1}\n\n[2]\n3', []),
        ('oops\n{"a":1}\n{"a":}\n{"a"', [1, 3, 4]),
        (chat(1), []),
        (':1}\n{"a":1}\n', [1]),
        ("HTTP/1.1 200 OK\r\n\r\n" + chat(1), [1]),
        (json.dumps(RECORDS, indent=1), [1]),
        ("data: plain\n\n: comment\ndata: [words]\n\n", []),
        ('data: {"a"\n\ndata: {"a":1}\n\nstray\n\ndata: oops\n\ndata: {', [1, 5, 7, 9]),
    ],
)
def test_check_lists_each_bad_line(run, given, text, bad_lines):
    status, output, errors = run("check", name := given(text))
    assert [line.split(": ")[0] for line in output.splitlines()] == [f"{name}:{number}" for number in bad_lines]
    assert (status, errors.split()[0]) == (bool(bad_lines), str(len(bad_lines) or "No"))


@pytest.mark.skipif(sys.platform == "win32", reason="such a name is not allowed")
def test_check_keeps_a_name_as_text(run, tmp_path):
    (tmp_path / HOSTILE.replace("/", "")).write_text(HOSTILE)
    status, output, _ = run("check", tmp_path)
    assert (status, output.rstrip("\n").isprintable()) == (1, True)


def test_records_as_jsonl_and_csv(run, given):
    status, output, errors = run("convert", "--records", given(ndjson(*RECORDS)), "-o", "-")
    assert (status, list(map(json.loads, output.splitlines())), "2 records" in errors) == (0, RECORDS, True)
    run("convert", "--records", "--columns", "=x, http.status,ok", given(ndjson(*RECORDS)), "-o", "out.csv")
    with open("out.csv", newline="") as file:
        assert list(csv.reader(file)) == [["'=x", "http.status", "ok"], ["'=1", "200", ""], ["", "", "true"]]


def test_records_as_parquet_without_their_bad_lines(run, given):
    parquet = pytest.importorskip("pyarrow.parquet")
    status, _, errors = run("convert", "--records", name := given("oops\n" + ndjson(*RECORDS)), "-o", "out.parquet")
    assert (status, parquet.read_table("out.parquet").to_pylist()) == (1, ROWS)
    assert errors.startswith(f"{name}:1: ")
    assert errors.endswith("Wrote 2 records to out.parquet (1 bad line left out)\n")


@pytest.mark.parametrize("output", ["-", "out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ndjson(*RECORDS, {"error": "no"}), [], "add --records"),
        (json.dumps(RECORDS, indent=1).replace(":", "", 1), ["--records"], "indented JSON"),
        (chat(1), ["--records"], "no line holds a JSON object"),
        (ndjson(*RECORDS), ["--records", "--columns", "m"], "no record has the column 'm'"),
    ],
)
def test_the_wrong_kind_of_input_is_refused(run, given, output, text, options, message):
    if output.endswith("parquet"):
        pytest.importorskip("pyarrow")
    status, written, errors = run("convert", *options, given(text), "-o", output)
    assert (status, written, message in errors, set(os.listdir()) - {"log"}) == (2, "", True, set())


def test_chosen_columns_of_responses(run, given):
    status, output, _ = run("convert", "--columns", "text,id", given(chat(1)), "-o", "-")
    assert (status, output) == (0, '{"text": "answer 1", "id": "r1"}\n')


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("options", [[], ["--records"]])
def test_a_terminated_convert_leaves_no_draft(tmp_path, options):
    os.mkfifo(tmp_path / "in")
    command = [sys.executable, "-m", "streamfold", "convert", *options, "in", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path) as process, open(tmp_path / "in", "wb"):
        assert len(os.listdir(tmp_path)) == 2
        time.sleep(0.05)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
@pytest.mark.parametrize("command", ["check", "convert --records -o out.csv", "filter --count", "schema"])
def test_progress_shows_on_a_terminal(tmp_path, command):
    (tmp_path / "log").write_text(ndjson(*RECORDS) * 20)
    screen, terminal = os.openpty()
    arguments = [sys.executable, "-m", "streamfold", *command.split(), "log"]
    subprocess.run(arguments, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"1.9/1.9 kB" in os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
