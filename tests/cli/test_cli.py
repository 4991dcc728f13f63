import csv
import gzip
import json
import os
import shlex
import subprocess
import sys

import pytest

import streamfold
from benchmarks import inputs
from streamfold._tables.columns import COLUMNS
from support import commands
from support.cases import CAPTURES, TESTS, capture
from support.commands import HOSTILE, chat, ndjson
from support.logs import cuts_apart, written

run = commands.run

COMMAND = [sys.executable, "-m", "streamfold"]


@pytest.fixture
def saying(tmp_path):
    def write(*texts, model="m"):
        end = {"done": True, "done_reason": "stop"}
        records = ({"model": model, "message": {"role": "assistant", "content": text}, **end} for text in texts)
        (path := tmp_path / "said.ndjson").write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture
def log(tmp_path):
    responses = cuts_apart(written("ollama-chat", 200, cut_share=0.1))
    (path := tmp_path / "log.gz").write_bytes(gzip.compress(inputs.joined(responses)))
    return path


def test_the_report_shows_the_figures(run):
    status, out, _ = run("inspect", TESTS / "vectors/basics/chat-figures.ndjson")
    assert status == 0
    for figure in ("7 chunks", "10.4 tokens/s", "64.1 tokens/s", "4.923 s", "6.310 s", "0.675 s", "Next message"):
        assert figure in out


@pytest.mark.parametrize("form", [[], ["--json"], ["--messages"], ["--text"]], ids=str)
def test_exit_statuses(run, form, tmp_path):
    (tmp_path / "empty").touch()
    files = [CAPTURES / "ollama-chat-stop.ndjson", CAPTURES / "ollama-chat-server-killed.ndjson", tmp_path / "empty"]
    assert [run("inspect", file, *form)[0] for file in [*files, tmp_path / "missing"]] == [0, 1, 1, 2]


def test_json_and_messages(run):
    path = CAPTURES / "ollama-chat-append-3.ndjson"
    for flag, form in [("--json", streamfold.Response.to_dict), ("--messages", streamfold.Response.to_messages)]:
        lines = run("inspect", path, flag)[1].splitlines()
        assert list(map(json.loads, lines)) == list(map(form, streamfold.iter_responses(path)))


@pytest.mark.parametrize("command", ["inspect", "inspect --json", "inspect --messages", "inspect --text", "stats"])
def test_a_models_text_stays_text(run, saying, command):
    out = run(*command.split(), saying(HOSTILE, model=HOSTILE))[1]
    assert "[bold red]x[/] :smile:" in out
    assert not set(out) & set("\x1b\x9b\u202e\x07")


def test_a_repeated_problem_is_one_row(run, tmp_path):
    lines = capture("ollama-chat-stop.ndjson").splitlines(keepends=True)
    (path := tmp_path / "noisy").write_bytes(b"oops\n".join(lines[:4]) + b"".join(lines[4:]))
    out = run("inspect", path)[1]
    assert out.count("stray_text") == 1
    assert "lines 2, 4, 6" in out


def _ids(run, *arguments):
    return sorted(json.loads(line)["id"] or "" for line in run("inspect", "--json", *arguments)[1].splitlines())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.sse").write_text(chat(1, minute=10) + chat(2, minute=60, cut=True) + chat(3, minute=70, model="n"))
    (tmp_path / "b.sse").write_text(chat(4, minute=120, reason="length") + chat(5, minute=130, reason="error"))
    return tmp_path


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("", "12345"),
        ("--status complete", "134"),
        ("--status at_limit", "4"),
        ("--status failed", "25"),
        ("--status error,at_limit --status truncated", "245"),
        ("--id r3 --id r5", "35"),
        ("--since 2026-10-05T01:00 --until 2026-10-05T02:00Z", "23"),
        ("--since 2026-10-05T03:05+02:00", "345"),
        ("--until 2026-10-06 --where model=m --where hour=2026-10-05T01:00Z", "2"),
    ],
)
def test_inspect_chooses_among_several_files(run, folder, options, numbers):
    assert _ids(run, folder, *options.split()) == [f"r{number}" for number in numbers]


def test_an_id_may_be_a_key(run):
    status, out, _ = run("inspect", TESTS / "recording-1.ndjson", "--id", "00000000000000a1")
    assert (status, out.count("Response ")) == (0, 1)
    assert all(fact in out for fact in ("00000000000000a1", '{"user": "u1"}', "First token  ", "0.250 s"))


def test_the_exit_status_is_about_the_chosen_responses(run, folder):
    assert [run("inspect", folder, "--id", name)[0] for name in ("r1", "r2")] == [0, 1]
    assert run("inspect", folder, "--id", "r9") == (1, "", "streamfold: no response matches\n")


def test_choosing_passes_over_the_files_that_stats_does_not_count(run, folder):
    (folder / "notes.txt").write_text("Dear reader\n")
    (folder / "empty").touch()
    assert _ids(run, folder, "--status", "failed") == ["r2", "r5"]


def test_a_report_names_its_file_among_several(run, folder):
    assert "b.sse" in run("inspect", folder, "--id", "r4")[1]


@pytest.mark.parametrize("options", ["--status cut", "--since soon", "--where model", "--since 1h --until 2h"])
def test_a_wrong_choice_is_refused(run, folder, options):
    status, out, errors = run("inspect", folder, *options.split())
    assert (status, out, options.split()[0] in errors) == (2, "", True)


def test_plain_records_get_one_line_that_names_check(run, tmp_path):
    (path := tmp_path / "app.log").write_text(ndjson(*[{"error": "timeout"}, {"user": 1}] * 50))
    status, out, errors = run("inspect", path)
    assert (status, out, errors.count("\n"), "streamfold check" in errors) == (2, "", 1, True)


def test_plain_records_hide_no_response_behind_them(run, tmp_path):
    (path := tmp_path / "log").write_bytes(capture("ollama-create-progress.ndjson") + chat(1).encode())
    assert "r1" in _ids(run, path)


def _started(*arguments):
    return subprocess.Popen([*COMMAND, *arguments], bufsize=0, stdin=-1, stdout=-1, stderr=-1)


def test_text_comes_as_it_is_generated_and_an_interruption_is_marked():
    with _started("inspect", "--text") as process:
        process.stdin.write(b'{"model":"m","response":"Hello","done":false}\n')
        assert process.stdout.read(5) == b"Hello"
        _, errors = process.communicate()
    assert (process.returncode, b"truncated" in errors) == (1, True)


def test_a_growing_log_is_reported_as_each_response_ends():
    with _started("inspect", "--json") as process:
        for name in ("ollama-chat-stop.ndjson", "ollama-v1chat-stop.sse", "ollama-v1messages-stop.sse"):
            process.stdin.write(capture(name))
            assert json.loads(process.stdout.readline())["status"] == "complete"
    assert process.returncode == 0


@pytest.mark.parametrize("form", [[], ["--json"], ["--text"]], ids=str)
def test_a_closed_pipe_ends_quietly(saying, form):
    with _started("inspect", saying(*["word " * 100] * 2000), *form) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_redirected_errors_are_utf8(tmp_path):
    result = subprocess.run([*COMMAND, "inspect", str(tmp_path / "潮.log")], capture_output=True)
    assert (result.returncode, "潮.log".encode() in result.stderr) == (2, True)


def test_the_null_device_is_no_terminal():
    result = subprocess.run([*COMMAND, "inspect", "--json"], stdin=subprocess.DEVNULL, capture_output=True)
    assert (json.loads(result.stdout)["status"], b"Paste" in result.stderr) == ("truncated", False)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_unbuffered_output_that_is_taken_in_part_is_a_failure(tmp_path):
    (log := tmp_path / "log").write_text(ndjson(*[{"a": "b" * 100}] * 100))
    command = shlex.join([sys.executable, "-u", "-m", "streamfold", "filter", str(log)])
    result = subprocess.run(f"ulimit -f 2; {command} >out", shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "File too large" in result.stderr) == (2, True)


def test_plain_records_in_a_pipe_are_named_before_it_ends():
    with _started("inspect") as process:
        process.stdin.write(ndjson(*[{"user": 1}] * 10).encode())
        assert b"streamfold check" in process.stderr.readline()
        assert (*process.communicate(), process.returncode) == (b"", b"", 2)


def _in_a_shell(line):
    command = shlex.join(COMMAND) + " " + line.format(shlex.quote(str(CAPTURES / "ollama-chat-stop.ndjson")))
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a Unix shell")
@pytest.mark.parametrize("command", ["inspect", "stats", "check", "convert -o -"])
def test_closed_standard_streams(command):
    assert _in_a_shell(command + " - <&-") == (2, "", "streamfold: standard input is closed; name a file to read\n")
    status, _, errors = _in_a_shell(command + " {} <&- >&-")
    assert (status, "Error" in errors) == (0, False)
    assert _in_a_shell(command + " missing 2>&-") == (2, "", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["inspect", "inspect --json", "stats", "convert -o -"])
def test_a_full_disk_is_named_once(command):
    assert _in_a_shell(command + " {} >/dev/full") == (2, "", "streamfold: [Errno 28] No space left on device\n")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_paste_with_a_line_longer_than_a_terminal_keeps():
    keyboard, terminal = os.openpty()
    with subprocess.Popen([*COMMAND, "inspect", "--json"], stdin=terminal, stdout=-1, stderr=-1) as process:
        assert b"Paste" in process.stderr.readline()
        for byte in b'{"model":"m","response":"%b","done":true}\n' % (b"x" * 9000):
            os.write(keyboard, bytes([byte]))
            os.read(keyboard, 99)
        os.write(keyboard, b"\x04")
        assert json.loads(process.stdout.read())["text"] == "x" * 9000
    os.close(keyboard)
    os.close(terminal)


def test_stats(run, log):
    responses = list(streamfold.iter_responses(log))
    document = json.loads(run("stats", log, CAPTURES / "ollama-generate-load.json", "--json")[1])
    models = {model["model"]: model for model in document["models"]}
    assert document["responses"] == len(responses) + 1
    assert models.pop("smol")["tokens_per_second"]["responses"] == 0
    for name, model in models.items():
        own = [response for response in responses if response.model == name]
        whole = [response for response in own if response.status == "complete"]
        tokens = sum(response.usage.completion_tokens for response in whole)
        seconds = sum(response.timings.generation_seconds for response in whole)
        assert (model["outcomes"]["complete"], model["outcomes"]["truncated"]) == (len(whole), len(own) - len(whole))
        assert model["completion_tokens"] == tokens
        assert model["tokens_per_second"]["mean"] == pytest.approx(tokens / seconds, abs=0.06)
        assert name in run("stats", log)[1]


def test_a_plot_shows_a_name_as_text(run, saying, tmp_path):
    pytest.importorskip("matplotlib")
    assert run("stats", saying("a", model=r"$\nonsense{$"), "--plot", tmp_path / "plot.png")[0] == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def _read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


READERS = {
    "csv": _read_csv,
    "jsonl": lambda path: list(streamfold.iter_ndjson(path)),
    "parquet": lambda path: pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist(),
}


@pytest.mark.parametrize("suffix", READERS)
def test_convert(run, log, tmp_path, suffix):
    status, _, errors = run("convert", log, "-o", output := tmp_path / f"table.{suffix}")
    rows, responses = READERS[suffix](output), list(streamfold.iter_responses(log))
    assert (status, list(rows[0])) == (0, list(COLUMNS))
    assert f"{len(responses)} responses" in errors
    for row, response in zip(rows, responses, strict=True):
        assert row["status"] == response.status
        assert row["text"].removeprefix("'" * (suffix == "csv")) == response.text


def test_csv_runs_no_formula(run, saying, tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " \n=1"]
    run("convert", saying(*formulas, "a=1"), "-o", tmp_path / "table.csv")
    assert [row["text"] for row in _read_csv(tmp_path / "table.csv")] == [*("'" + text for text in formulas), "a=1"]


def test_convert_never_writes_over_an_input(run, tmp_path):
    (path := tmp_path / "log.jsonl").write_bytes(data := capture("ollama-chat-stop.ndjson"))
    status, _, errors = run("convert", tmp_path, "-o", path)
    assert (status, "one of the inputs" in errors, path.read_bytes()) == (2, True, data)


def test_a_missing_extra_names_the_command_and_spoils_no_file(run, log, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (output := tmp_path / "table.parquet").write_text("earlier")
    status, _, errors = run("convert", log, "-o", output)
    assert (status, 'pip install ".[parquet]"' in errors, output.read_text()) == (2, True, "earlier")
    assert set(tmp_path.iterdir()) == {log, output}
