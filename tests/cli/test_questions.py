"""`filter`, `schema` and `convert --records`."""

import csv
import gzip
import io
import json
import os
import random
import subprocess
import sys
from compression import zstd
from pathlib import Path

import pytest

import streamfold
import streamfold.reference
from support import commands, wrappers
from support.commands import HOSTILE
from support.tables import changing_log, is_object, loaded, valid

run = commands.run

COMMAND = [sys.executable, "-m", "streamfold"]
LINES = [
    '{"level":"info", "http":{"status":200},"id":123,"t":"2027-01-04T23:00:00Z","tags":["a"],"ms":1.50}\n',
    '{"level":"\\u0065rror","http":{"status":503},"id":"123","t":"2027-01-05 10:30:00 +0100","msg":"timed out"}\n',
    '{"level":"error","http":{"status":404},"id":true,"t":1799143200,"tags":["b",7]}\n',
]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_log(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log("".join(LINES).encode())


@pytest.fixture
def run_on(sf, run, monkeypatch):
    """As `run`, on each engine."""
    monkeypatch.setattr(streamfold, "_loaded", streamfold._loaded if sf is streamfold else sf.engine)
    return run


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([], [0, 1, 2]),
        (["level = error"], [1, 2]),
        (["level==error", "http.status>=500"], [1]),
        (["level = fatal"], []),
        (["id = 123"], [0, 1]),
        (['id = "123"'], [1]),
        (["id != 123"], [2]),
        (["id in [123, true]"], [0, 2]),
        (['level not in ["error"]'], [0]),
        (["msg = null"], [0, 2]),
        (["msg contains timed out"], [1]),
        (["tags contains 7"], [2]),
        (["tags not contains a"], [1, 2]),
        (["t < 2027-01-05"], [0]),
        (["t >= 2027-01-05T11:00+01:00"], [2]),
        (["@record contains 1.50"], [0]),
    ],
)
def test_filter_prints_the_matching_lines_as_they_stand(run_on, tests, expected):
    options = [word for test in tests for word in ("--where", test)]
    assert run_on("filter", *options, "log") == (0, "".join(LINES[at] for at in expected), "")
    assert run_on("filter", "--count", *options, "log") == (0, f"{len(expected)}\n", "")


def test_filter_with_columns_and_a_limit(run_on, log):
    log(gzip.compress(LINES[0].encode()), name="log.1.gz")
    status, output, _ = run_on("filter", "--columns", "@path,@line,http.status,ms", "--limit", 3, "log*")
    assert (status, output.splitlines()) == (
        0,
        [
            '{"@path":"log.1.gz","@line":1,"http.status":200,"ms":1.50}',
            '{"@path":"log","@line":1,"http.status":200,"ms":1.50}',
            '{"@path":"log","@line":2,"http.status":503}',
        ],
    )


def test_filter_unwraps_standard_input(run_on, monkeypatch):
    pieces = [piece for n, line in enumerate(LINES) for piece in wrappers.cri(line.strip().encode(), n, size=30)]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(pieces))))
    assert run_on("filter", "--unwrap", "--where", "@time > 2027-01-05T10:00:01") == (0, "".join(LINES[1:]), "")


def test_filter_answers_each_line_of_a_pipe_as_it_comes():
    with subprocess.Popen(
        [*COMMAND, "filter", "--where", "level = error", "--limit", "2"], stdin=-1, stdout=-1
    ) as child:
        for line in LINES[1:]:
            child.stdin.write((LINES[0] + line).encode())
            child.stdin.flush()
            assert child.stdout.readline() == line.encode()
        assert child.wait(30) == 0


@pytest.mark.parametrize("command", ["filter", "schema", "convert --records -o out.csv"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "level"], "'level = error'"),
        (["--where", "level =~ e"], "'level = error'"),
        (["--where", "level in error"], "a JSON list"),
        (["--where", "id = [1]"], "use in"),
        (["--where", "id < null"], "ms < 250"),
        (["--where", "t < 2027-13-01"], "no time such as"),
        (["--where", "levle = error"], "did you mean 'level'"),
        (["--limit", "-1"], "negative"),
        (["--types", "absent.json"], "cannot read absent.json"),
        (["absent"], "No file matches"),
    ],
)
def test_a_wrong_call_exits_with_2(run, command, options, message):
    status, output, errors = run(*command.split(), *options, "log")
    assert (status, output, message in errors, os.listdir()) == (2, "", True, ["log"]), errors


@pytest.mark.parametrize("command", ["filter", "schema", "convert --records -o -", "convert --records -o out.parquet"])
def test_bad_lines_are_listed_and_kept(run_on, log, command):
    log(LINES[0].encode(), b"\xffx\n", b'{"id":"no"}\n', b'{"torn', name="bad")
    log({"id": "int"}, name="types.json")
    status, output, errors = run_on(*command.split(), "--types", "types.json", "--rejects", "rejects", "bad")
    rejects = [json.loads(line) for line in Path("rejects").read_text().splitlines()]
    assert [(each["path"], each["line"], each["record"].encode(errors="surrogateescape")) for each in rejects] == [
        ("bad", 2, b"\xffx\n"),
        ("bad", 3, b'{"id":"no"}\n'),
        ("bad", 4, b'{"torn'),
    ]
    assert errors.splitlines()[:3] == [f"bad:{each['line']}: {each['error']}" for each in rejects]
    assert (status, "3 bad lines" in errors, "level" in output or "1 record " in errors) == (1, True, True)


@pytest.mark.parametrize("command", ["filter", "schema", "convert --records -o out.jsonl"])
def test_a_file_that_is_cut_short_is_no_bad_line(run, log, command):
    status, _, errors = run(*command.split(), log(gzip.compress(LINES[0].encode())[:-4], name="cut.gz"))
    assert (status, "1 file not read to the end" in errors, "bad line" in errors) == (1, True, False)


def test_schema_lists_each_path(run_on):
    status, output, _ = run_on("schema", "log")
    listed = {words[0]: words[1:] for words in map(str.split, output.splitlines()) if words}
    assert (status, listed["http.status"], listed["msg"], listed["tags"], listed["3"]) == (
        0,
        ["int", "3", "100%", "200"],
        ["string", "1", "33%", '"timed', 'out"'],
        ["[text]", "2", "67%", '"a"'],
        ["records"],
    )


def test_the_types_of_schema_serve_convert(run_on):
    parquet, types = pytest.importorskip("pyarrow.parquet"), json.loads(run_on("schema", "--json", "log")[1])
    assert types == streamfold.read_ndjson("log").types
    Path("types.json").write_text(json.dumps(types | {"t": "timestamp"}))
    options = ["--types", "types.json", "--where", "level = error", "--columns", "@line,t,http", "--limit", 1]
    assert run_on("convert", "--records", *options, "log", "-o", "out.parquet")[0] == 0
    assert parquet.read_table("out.parquet").to_pylist() == [
        {"@line": 2, "t": wrappers.START.replace(hour=9, minute=30), "http": {"status": 503}}
    ]


@pytest.mark.parametrize(("suffix", "unpack"), [("", bytes), (".gz", gzip.decompress), (".zst", zstd.decompress)])
def test_jsonl_has_each_records_own_values(run_on, suffix, unpack):
    assert run_on("convert", "--records", "log", "-o", f"out.jsonl{suffix}")[0] == 0
    assert unpack(Path(f"out.jsonl{suffix}").read_bytes()).decode() == "".join(LINES)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_an_empty_input_gives_an_empty_table(run_on, log, name):
    status, _, errors = run_on("convert", "--records", log(), "-o", name)
    assert (status, "Wrote 0 records" in errors, os.path.exists(name)) == (0, True, True)


@pytest.mark.parametrize(("data", "status"), [(b'[{"0":1,"a":2},{"0":3}]', 0), (b'{"0":1,"a":2}\n[5]\n{"0":3}\n', 1)])
def test_a_key_of_digits_is_no_index_in_csv(run_on, log, data, status):
    assert run_on("convert", "--records", log(data), "-o", "-", "--format", "csv")[:2] == (
        status,
        "0,a\r\n1,2\r\n3,\r\n",
    )


def test_a_reader_that_leaves_is_no_failure(log):
    log(LINES[0].encode() * 20_000)
    with subprocess.Popen([*COMMAND, "convert", "--records", "log", "-o", "-"], stdout=-1, stderr=-1) as child:
        assert child.stdout.readline() == LINES[0].encode()
        child.stdout.close()
        assert (child.stderr.read(), child.wait(30)) == (b"", 0)


CELLS = {
    **{formula: "'" + formula for formula in ("=1+1", "+a", "-1", "@a", " =a", "\tx", "\rx", "\uff1da")},
    **{text: text for text in ('say "hi", twice', "two\nlines\r\n", "a=b", " ", "é🙂", "\\")},
    "a\0b": "a\\x00b",
    "\0=a": "'\\x00=a",
    "\ud800x\udc00": "\ufffdx\ufffd",
}


@pytest.mark.parametrize("seed", range(8))
def test_both_engines_write_the_same_text(run, log, steps, monkeypatch, seed):
    rng, outputs = random.Random(seed), []
    odd = [{"cell": text, "in": [text, -1], "n": -1} for text in CELLS]
    records = loaded(log(changing_log(rng, 60), *odd).read_bytes(), is_object)[0]
    for engine in (streamfold._loaded, streamfold.reference.engine):
        monkeypatch.setattr(streamfold, "_loaded", engine)
        for name, columns in [("a.jsonl", "*"), ("b.jsonl", "@line,*"), ("c.csv", "*"), ("d.csv", "cell")]:
            steps(rng)
            status, _, errors = run("convert", "--records", "log", "--columns", columns, "-o", name)
            outputs.append((status, errors, Path(name).read_bytes()))
    assert outputs[:4] == outputs[4:]
    whole, numbered, table, _ = (data for *_, data in outputs[:4])
    assert loaded(whole) == (records, [])
    assert [{key: each[key] for key in each if key != "@line"} for each in loaded(numbered)[0]] == records
    found = list(csv.DictReader(io.StringIO(table.decode(), newline="")))
    assert len(found) == len(records)
    assert [(row["cell"], json.loads(row["in"]), row["n"]) for row in found[-len(odd) :]] == [
        (cell, [valid(text), -1], "-1") for text, cell in CELLS.items()
    ]


@pytest.mark.parametrize(
    "command", ["filter", "filter --columns *,@path", "schema", "schema --json", "convert --records -o -"]
)
def test_a_records_text_cannot_act_on_the_terminal(run_on, log, monkeypatch, command):
    log(json.dumps({HOSTILE: HOSTILE}, ensure_ascii=False, separators=(",", ":\r")).encode(), b"\n", HOSTILE.encode())
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, output, errors = run_on(*command.split(), "log")
    for style in ("\x1b[0m", "\x1b[1m", "\x1b[2m"):
        output = output.replace(style, "")
    assert (status, "evil" in output, (output + errors).replace("\n", "").isprintable()) == (1, True, True)
    assert "schema" in command or json.loads(output)[HOSTILE] == HOSTILE
