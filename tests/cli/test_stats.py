import gzip
import io
import json
import shlex
import sys

import pytest

from streamfold.cli import census, plot
from support import commands
from support.cases import CAPTURES, TESTS, capture
from support.commands import HOSTILE, chat, ndjson

run = commands.run

RECORDING = TESTS / "recording-1.ndjson"
INCIDENT = range(14 * 60 + 10, 15 * 60 + 20)
CUT = [minute for minute in INCIDENT if minute % 5 < 2]


@pytest.fixture
def day(tmp_path):
    """A response a minute. For 70 minutes, two in five are cut off."""
    (path := tmp_path / "day.sse").write_text("".join(chat(at, at, cut=at in CUT) for at in range(24 * 60)))
    return path


@pytest.fixture
def stats(run):
    return lambda *arguments: json.loads(run("stats", "--json", *arguments)[1])


@pytest.fixture
def drawn(run, tmp_path, monkeypatch):
    """The panels of the plot, by their titles."""
    pytest.importorskip("matplotlib")
    figures, draw = [], plot.draw
    monkeypatch.setattr(plot, "draw", lambda census: figures.append(draw(census)) or figures[-1])

    def drawn(*arguments):
        assert run("stats", *arguments, "--plot", tmp_path / "plot.svg")[0] == 0
        return {axes.get_title("left"): axes for axes in figures[-1].axes}

    return drawn


def suggested(run, *arguments):
    """The responses that the last line of `stats` leads to."""
    _, *command = shlex.split(run("stats", *arguments)[1].splitlines()[-1])
    return list(map(json.loads, run(*command, "--json")[1].splitlines()))


def test_an_incident_shows_in_its_hours(run, stats, day):
    document = stats(day, "--by", "hour")
    assert [row["hour"] for row in document["groups"]] == [f"2026-10-05T{hour:02}:00Z" for hour in range(24)]
    assert [row["outcomes"]["truncated"] for row in document["groups"]] == [0] * 14 + [20, 8] + [0] * 8
    assert document["total"] == {key: value for key, value in stats(day)["models"][0].items() if key != "model"}
    assert "2026-10-05T14:00Z: 20 of 60 responses failed (33.3%)" in run("stats", day, "--by", "hour")[1]


@pytest.mark.parametrize(
    ("options", "minutes"),
    [("", CUT), ("--by hour", CUT[:20]), ("--by hour --since 2026-10-05T14:55 --where model=m", CUT[20:])],
)
def test_one_command_leads_to_the_failures(run, day, options, minutes):
    assert [response["id"] for response in suggested(run, day, *options.split())] == [f"r{at}" for at in minutes]


def test_the_suggested_command_quotes_a_name(run, tmp_path):
    name = "a'; $(echo b) `c` d=e"
    (path := tmp_path / "my log").write_text(chat(1) + chat(2, model=name, cut=True))
    assert [response["model"] for response in suggested(run, path)] == [name]


def test_the_plot_shows_the_incident(drawn, day):
    panels = drawn(day, "--by", "hour")
    assert list(panels) == ["Failed responses, by hour", "Responses"]
    truncated = panels["Failed responses, by hour"].containers[0]
    assert [round(bar.get_height()) for bar in truncated] == [0] * 14 + [33, 13] + [0] * 8


def test_the_plot_shows_cancelled_calls_as_traffic(drawn, log):
    line = {"streamfold": 1, "id": "a", "time": 1_800_000_000}
    path = log(
        line | {"n": 0}, line | {"n": 1, "body": chat(1, cut=True)}, line | {"n": 2, "end": True, "cause": "cancelled"}
    )
    failures, traffic, *_ = drawn(path, "--by", "hour").values()
    assert [[bar.get_height() for bar in axes.patches] for axes in (failures, traffic)] == [[0, 0, 0], [1, 1]]


def test_a_wrong_clock_does_not_squeeze_the_plot(drawn, day):
    day.write_text(day.read_text() + chat("old", minute=-20_000_000))
    panels = drawn(day, "--by", "hour")
    assert len(panels["Responses (not drawn: 1 with no time, or one far from these)"].patches) == 24


def test_a_plot_has_a_panel_for_speeds_only_if_there_are_any(drawn, day):
    assert list(drawn(day)) == ["Outcomes"]
    assert list(drawn(CAPTURES / "ollama-chat-append-3.ndjson")) == ["Outcomes", "Generation speed"]
    assert len(drawn(CAPTURES / "ollama-chat-append-3.ndjson", "--by", "day")) == 3


@pytest.mark.parametrize(
    ("options", "status"),
    [("2", 0), ("1.9%", 1), ("0", 1), ("30 --by hour", 1), ("34 --by hour", 0), ("101", 2), ("nan", 2)],
)
def test_fail_over(run, day, options, status):
    assert run("stats", day, "--fail-over", *options.split())[0] == status


def test_a_share_just_at_the_limit_passes(run, day):
    window = ["--since", "2026-10-05T14:10", "--until", "2026-10-05T15:20"]
    assert [run("stats", day, *window, "--fail-over", limit)[0] for limit in ("40", "39.99")] == [0, 1]


def test_responses_without_a_time_are_never_lost_in_silence(run, stats, day):
    untimed = CAPTURES / "ollama-v1messages-stop.sse"
    assert [(row["day"], row["responses"]) for row in stats(day, untimed, "--by", "day")["groups"]] == [
        ("2026-10-05", 1440),
        (None, 1),
    ]
    assert "left out 1 response without a time" in run("stats", day, untimed, "--since", "2026-10-05")[2]
    assert len(run("inspect", day, untimed, "--json", "--where", "day=")[1].splitlines()) == 1


def test_a_window_without_responses_is_no_failure(run, day):
    assert run("stats", day, "--until", "2026-01-01", "--fail-over", "0") == (0, "No response matches.\n", "")


def test_costs_add_up_exactly(run, stats, tmp_path):
    (path := tmp_path / "log").write_text(chat(1, cost=0.1) + chat(2, cost=0.2) + chat(3, model="free"))
    document = stats(path)
    assert [row["cost"] for row in [*document["models"], document["total"]]] == [0.3, None, 0.3]
    assert "0.300000" in run("stats", path)[1]


def test_files_without_a_response_are_listed_apart(run, stats, tmp_path):
    files = {
        "app.log": ndjson({"user": 1}, {"error": "timeout"}),
        "empty": "",
        "notes.txt": "Dear reader\n",
        "refused.json": ndjson({"error": "model not found"}),
        "stream.sse": chat(1),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    document = stats(tmp_path, "--by", "path")
    paths = [str(tmp_path / name) for name in files]
    assert [file["path"] for file in document["files_without_responses"]] == paths[:3]
    assert [(row["path"], row["outcomes"]["error"]) for row in document["groups"]] == [(paths[3], 1), (paths[4], 0)]
    assert (document["files"], document["responses"]) == (5, 2)
    assert "empty: it is empty" in run("stats", tmp_path)[1]


def test_errors_before_the_first_answer_count(stats, tmp_path):
    (path := tmp_path / "log").write_bytes(b'{"error": "busy"}\n' * 3 + capture("ollama-chat-stop.ndjson"))
    assert stats(path)["total"]["shares"]["error"] == 0.75


def test_input_without_a_response_is_refused(run, tmp_path):
    (path := tmp_path / "app.log").write_text(ndjson({"user": 1}))
    status, out, errors = run("stats", path, "--json")
    assert (status, out, "streamfold check" in errors, "convert --records" in errors) == (2, "", True, True)


def test_standard_input(stats, day, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(day.read_bytes()))))
    assert stats("-") == stats(day)


def test_the_number_of_rows_is_bounded(run, stats, day, tmp_path, monkeypatch):
    monkeypatch.setattr(census, "MAX_NAMES", 2)
    monkeypatch.setattr(census, "MAX_PERIODS", 100)
    (path := tmp_path / "log").write_text("".join(chat(number, model=f"m{number}") for number in range(5)))
    assert {row["model"]: row["responses"] for row in stats(path)["models"]} == {"(other models)": 3, "m0": 1, "m1": 1}
    status, _, errors = run("stats", day, "--by", "minute")
    assert (status, "over 100 minutes" in errors) == (2, True)


@pytest.mark.parametrize("width", [40, 80, 200])
def test_the_tables_fit_the_terminal(run, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    out = run("stats", CAPTURES / "ollama-chat-prompt-cached.ndjson", "--by", "hour")[1]
    assert max(map(len, out.splitlines())) <= width
    assert all(heading in out for heading in ("Malformed", "Output", "p95"))


def test_a_name_stays_text_in_every_line(run, tmp_path):
    (path := tmp_path / "log").write_text(chat(1) + chat(2, model=HOSTILE, cut=True))
    _, out, errors = run("stats", path, "--by", "model", "--fail-over", "1")
    assert "[bold red]x[/]" in errors
    assert not set(out + errors) & set("\x1b\x9b\u202e\x07")


def test_a_kept_field_and_the_time_to_first_token(run, stats, drawn):
    document = stats(RECORDING, "--by", "meta.user")
    waits = {row["meta.user"]: row["first_token_seconds"]["p50"] for row in document["groups"]}
    assert waits == {"u1": 0.25, "u3": 0.5, None: None}
    assert document["total"]["first_token_seconds"] == {"p50": 0.375, "p95": 0.488, "responses": 2}
    assert "Time to first token" in drawn(RECORDING)
    assert [response["meta"] for response in suggested(run, RECORDING, "--by", "meta.user")] == [{"user": "u3"}]


def test_the_suggested_command_has_the_envelope(run, tmp_path):
    lines = [{"request": at, "who": {"team": at % 2}, "text": chat(at, cut=at == 3)} for at in range(4)]
    (path := tmp_path / "log").write_text(ndjson(*lines))
    assert '--body "text"' in run("stats", path)[2]
    [response] = suggested(run, path, "--body", "text", "--key", "request", "--by", "meta.who.team")
    assert (response["key"], response["meta"]) == ("3", {"who.team": 1})


def test_rotated_files_are_judged_as_one_log(run, stats, tmp_path):
    lines = capture("ollama-chat-stop.ndjson").splitlines(keepends=True)
    for name, own in {"log.2": lines[:3], "log.1": lines[3:], "log": []}.items():
        (tmp_path / name).write_bytes(b"".join(own))
    document = stats(tmp_path)
    assert (document["total"]["shares"]["complete"], document["files_without_responses"]) == (1, [])
    status, out, _ = run("inspect", tmp_path, "--json")
    assert (status, out.count("\n")) == (0, 1)
