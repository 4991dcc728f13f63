"""Logs whose lines wrap their records."""

import gzip
import json
import pickle
import random
import re
from collections import Counter
from itertools import islice

import pytest

import streamfold
import streamfold.reference
from benchmarks import inputs, wire
from streamfold import Envelope
from support.cases import TESTS, assert_log_matches, listed
from support.streams import DONE, KEYED, MESSAGE, NOON, REST, START, answer, chat, kinds, lines, read


def brief(responses):
    return [(response.key, response.status, response.text) for response in responses]


@pytest.mark.parametrize(("data", "case"), list(listed("wrapped/expected.jsonl")))
def test_logs_as_tools_write_them(sf, data, case):
    responses = read(sf, data, Envelope(**case["envelope"]) if "envelope" in case else None)
    assert_log_matches(responses, case)
    assert case.get("message_names", "") in repr(responses[0].problems)


def test_keys_keep_equal_ids_apart(sf):
    data = lines(*(line for pair in zip(answer("x"), answer(7), strict=True) for line in pair))
    assert brief(read(sf, data, KEYED)) == [("x", "complete", "Low tide."), ("7", "complete", "Low tide.")]


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-02T13:00:00+01:00",
        "2027-01-02 12:00:00,000",
        "2027-01-02T07:00:00-0500",
        NOON.timestamp(),
        f"{NOON.timestamp():.3f}",
        *(int(NOON.timestamp()) * 1000**power for power in range(4)),
    ],
)
def test_the_time_stands_in_where_records_have_none(sf, time):
    dated = json.loads(chat("Hi", "stop", role="assistant")) | {"created": 100}
    undated, own = read(sf, lines({"ts": time, "chunk": MESSAGE}, {"ts": time, "chunk": dated}), KEYED)
    assert (undated.started_at, own.started_at.timestamp()) == (NOON, 100)


def test_meta_may_come_from_any_line_of_its_key(sf):
    data = lines({"rid": "x", "user": "ü"}, *answer("x"), *answer("y"), {"rid": "y", "user": [1], "status": 200})
    assert [(r.meta, r.http_status) for r in read(sf, data, KEYED)] == [({"user": "ü"}, None), ({"user": [1]}, 200)]


def test_without_a_key_each_response_has_its_first_lines_meta(sf):
    written = [line | {"user": number} for number in range(200) for line in answer(None, f"id{number}")]
    responses = read(sf, lines(*written, {"chunk": MESSAGE}), Envelope(body="chunk", keep=["user"]))
    assert [response.meta for response in responses] == [*({"user": number} for number in range(200)), None]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ({"status": 502, "chunk": "<title>Bad Gateway</title>"}, ("error", 502, "Bad Gateway")),
        ({"status": "429", "chunk": {"error": {"message": "Slow down"}}}, ("error", 429, "Slow down")),
        ({"status": 504, "chunk": ""}, ("error", 504, "HTTP 504")),
        ({"error": "reset"}, ("error", None, "reset")),
        ({"error": "too late", "chunk": MESSAGE}, ("error", None, "too late")),
        ({"error": "", "status": 200, "chunk": MESSAGE}, ("complete", 200, None)),
    ],
)
@pytest.mark.parametrize("key", [None, "x"])
def test_statuses_and_errors(sf, line, expected, key):
    data = lines({"chunk": MESSAGE}, {"status": 304}, {"level": "info"}, line | {"rid": key}, {"chunk": MESSAGE})
    first, response, last = read(sf, data, KEYED)
    assert (response.status, response.http_status, response.error, response.key) == (*expected, key)
    assert first.status == last.status == "complete"


def test_paths_are_those_of_fields(sf):
    data = lines({"a.b": {"c": [0, MESSAGE]}, "x": {"y": 1}})
    [response] = read(sf, data, Envelope(body="a.b.c.1", keep=[("x", "y"), "absent"]))
    assert (response.text, response.meta) == ("Hi", {"x.y": 1})


def test_an_envelope_may_follow_a_prefix(sf):
    [response] = read(sf, b"2027-01-02T12:00:00Z " + lines({"rid": "x", "chunk": MESSAGE}), KEYED)
    assert (response.key, response.text, response.started_at) == ("x", "Hi", NOON)


@pytest.mark.parametrize("envelope", [None, Envelope(body="chunk"), Envelope(body="level")])
@pytest.mark.parametrize("body", [MESSAGE, [MESSAGE], START.decode()])
def test_a_refusal_names_the_field_and_the_option(sf, envelope, body):
    [response] = read(sf, lines({"level": "info"}, *[{"level": "info", "reply": {"body": body}}] * 3), envelope)
    assert (response.status, kinds(response)) == ("malformed", ["unknown_envelope"])
    assert 'Envelope(body="reply.body"), or --body' in response.problems[0].message
    assert "--error" in response.problems[0].message


def test_a_log_without_the_given_envelope_is_refused(sf):
    assert [kinds(response) for response in read(sf, START + REST + DONE, KEYED)] == [["unknown_envelope"]]
    assert read(sf, b"\n", KEYED) == []


def test_a_key_that_no_line_has_is_a_fault_if_streams_could_mix(sf):
    mistyped = Envelope(body="chunk", key="id")
    assert [kinds(response) for response in read(sf, lines(*answer("x")), mistyped)] == [["missing_key"]]
    assert [response.status for response in read(sf, lines({"chunk": MESSAGE}), mistyped)] == ["complete"]


def test_a_batch_job_that_never_ran_is_an_error(sf):
    [response] = read(sf, lines({"custom_id": "job", "result": {"type": "expired"}}))
    assert (response.key, response.status, response.error) == ("job", "error", "expired")


def test_litellm_times_the_first_token(sf):
    first = read(sf, (TESTS / "wrapped/litellm-standard.ndjson").read_bytes())[0]
    assert (first.timings.first_token_seconds, first.meta) == (0.3, {"response_cost": 1e-05})


def test_docker_cuts_long_lines_and_holds_the_programs_own(sf):
    pieces = [START[:30], START[30:], b'Listening on "0.0.0.0"\n', REST, DONE]
    data = lines(*({"log": piece.decode(), "stream": "stdout", "time": "2027-01-02T12:00:00Z"} for piece in pieces))
    [response] = read(sf, data)
    assert (response.status, response.text, response.started_at) == ("complete", "Low tide.", NOON)


@pytest.mark.parametrize(("between", "status"), [(list(b"\x1b[32mready"), "complete"), (None, "malformed")])
def test_journalctl_writes_bytes_as_lists_and_leaves_long_lines_out(sf, between, status):
    messages = [list(START.strip()), between, *(REST + DONE).decode().split("\n\n")]
    [response] = read(sf, lines(*({"__REALTIME_TIMESTAMP": "1", "MESSAGE": message} for message in messages)))
    assert (response.status, response.text) == (status, "Low tide.")
    assert ("--all" in repr(response.problems)) == (between is None)


@pytest.mark.parametrize("line_end", [b"", b"\n"])
def test_a_line_torn_anywhere_costs_its_response(sf, line_end):
    x, y = ([lines({"ts": 1} | line) for line in answer(key)] for key in "xy")
    for length in range(1, len(x[1]) - 1):
        data = b"".join([x[0], y[0], x[1][:length], line_end, y[1], x[2], y[2]])
        found = {response.key: response for response in read(sf, data, KEYED)}
        assert found["x"].status == "malformed", data
        assert found["y"].text == "Low tide."
        if b'"x"' in x[1][:length]:
            assert (found["y"].status, len(found)) == ("complete", 2), data


def test_any_number_of_keys_may_be_open_at_once(sf):
    answers = [answer(key) for key in range(4200)]
    data = lines(*(line for turn in zip(*answers, strict=True) for line in turn))
    assert Counter((r.status, r.text) for r in sf.iter_responses(data, envelope=KEYED)) == {
        ("complete", "Low tide."): 4200
    }


def test_a_key_at_rest_is_given_out_once_many_others_have_come(sf):
    counted = {"rid": "x", "chunk": {"id": "a", "choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}}
    events = [{"rid": "y", "chunk": f"data: {json.dumps(line['chunk'])}"} for line in [*answer("y"), counted]]
    assembler = sf.LogAssembler(envelope=KEYED)
    assert assembler.feed(lines(*answer("x"), counted, *events, *answer("z"))) == []
    assert brief(assembler.feed(lines(*({"rid": key} for key in range(4096))))) == [("x", "complete", "Low tide.")]
    assert [response.key for response in assembler.close()] == ["y", "z"]


def test_a_key_that_was_given_up_does_not_come_back_complete(sf):
    start, *rest = ({"rid": "x", "chunk": {"response": text, "done": not text}} for text in ("Low", " tide.", ""))
    data = lines(start, *({"rid": key} for key in range(5000)), *rest)
    responses = sf.iter_responses(data, envelope=KEYED, max_response_bytes=4000)
    assert brief(responses) == [("x", "truncated", "Low"), ("x", "malformed", " tide.")]


def test_an_assembler_takes_an_envelope(sf):
    assembler = sf.LogAssembler(envelope=KEYED)
    assert brief(assembler.feed({"rid": "x", "chunk": MESSAGE}) + assembler.close()) == [("x", "complete", "Hi")]


def test_envelopes_are_checked_values(sf):
    assert pickle.loads(pickle.dumps(KEYED)) == KEYED
    assert repr(Envelope("a", keep="b")) == "Envelope(body='a', keep=('b',))"
    for wrong in (lambda: Envelope(None), lambda: Envelope("a", key=1), lambda: sf.iter_responses(b"", envelope="a")):
        with pytest.raises(TypeError):
            wrong()


def generated(seed, count):
    """Eight streams of mixed formats at a time, some cut off and some with a torn line, and the truth of each."""
    rng, out, truth, open_now = random.Random(seed), [], {}, []

    def any_writer(inner, answer):
        return rng.choice(list(wire.WRITERS.values()))(inner, answer)

    def line_of(key, chunk):
        body = json.loads(chunk) if chunk.startswith(b"{") and chunk.endswith(b"\n") else chunk.decode(errors="replace")
        return lines({"ts": 1798900000 + len(truth), "rid": key, "user": f"u{key}", "chunk": body})

    def drain(down_to):
        while len(open_now) > down_to:
            stream = rng.choice(open_now)
            out.append(stream.pop(0))
            open_now[:] = filter(None, open_now)

    for number, written in enumerate(islice(inputs.responses(any_writer, seed, 12, 0.1), count)):
        key = str(number)
        stream, truth[key] = [line_of(key, chunk) for chunk in written.chunks if chunk], (written.status, written.text)
        if written.status == "complete" and len(stream) > 6 and rng.random() < 0.1:
            torn = rng.randrange(len(stream) - 4)
            length = rng.randrange(stream[torn].index(b'"user"'), len(stream[torn]) - 2)
            # What follows it is whole, so that each tear shows whose it is.
            stream[torn : torn + 2] = [stream[torn][:length] + rng.choice([b"", b"\n"]) + stream[torn + 1]]
            truth[key] = "malformed", None
        open_now.append(stream)
        drain(7)
    drain(0)
    return b"".join(out), truth


@pytest.mark.parametrize(("seed", "threads"), [(1, 1), (2, 2), (3, 5)])
def test_generated_logs_rotated_at_random(sf, tmp_path, seed, threads):
    pyarrow = pytest.importorskip("pyarrow")
    (data, truth), rng = generated(seed, 600 if sf.ENGINE == "native" else 80), random.Random(seed)
    all_lines = data.splitlines(keepends=True)
    first, second = sorted(rng.sample(range(len(all_lines)), 2))
    parts = {"llm.log.2.gz": all_lines[:first], "llm.log.1": all_lines[first:second], "llm.log": all_lines[second:]}
    for name, own in parts.items():
        (tmp_path / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(b"".join(own)))

    rows = pyarrow.table(sf.scan(tmp_path, envelope=KEYED, threads=threads)).to_pylist()
    assert len(rows) == len(truth)
    assert {row["key"]: (row["status"], None if row["status"] == "malformed" else row["text"]) for row in rows} == truth
    for row in rows:
        own = parts[row["path"].removeprefix(str(tmp_path))[1:]]
        assert f'"rid": "{row["key"]}"'.encode() in own[row["line"] - 1]
        assert b"".join(own).startswith(b'{"ts"', row["byte_offset"])
        assert json.loads(row["meta"]) == {"user": f"u{row['key']}"}


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("is_key_last", [False, True])
def test_no_tear_leaves_a_wrong_answer_complete(seed, is_key_last):
    (data, truth), rng = generated(seed, 40), random.Random(seed)

    def torn(line):
        if is_key_last and (key := re.fullmatch(rb'(\{"ts": \d+)(, "rid": "\d+")([^\n]*)\}\n', line)):
            line = key.expand(rb"\1\3\2}\n")
        at = rng.randrange(1, len(line) - 1)
        return rng.choice([line[:at], line[:at] + b"\n", line[at:]]) if rng.random() < 0.01 else line

    # Far enough behind the last tear, a response is in no doubt.
    later = b"{}\n" * 70 + lines(*answer("later"))
    data = b"".join(map(torn, data.splitlines(keepends=True))) + b"\n" + later
    responses = list(streamfold.iter_responses(data, envelope=KEYED))
    complete = {response.key: response.text for response in responses if response.status == "complete"}
    assert {response.key for response in responses} >= truth.keys()
    assert complete.pop("later") == "Low tide."
    assert {key: ("complete", text) for key, text in complete.items()}.items() <= truth.items()


@pytest.mark.parametrize("seed", range(6))
def test_engines_agree_on_damaged_logs(seed):
    rng = random.Random(seed)
    samples = [(param.values[0], param.values[1].get("envelope")) for param in listed("wrapped/expected.jsonl")]
    samples += [(generated(seed, 4)[0], {"body": "chunk", "key": "rid", "keep": "ts"})] * 4
    samples += [((TESTS / "recording-1.ndjson").read_bytes(), None)] * 4
    for data, fields in samples * 3:
        for _ in range(rng.randrange(4)):
            start, other = rng.randrange(len(data)), rng.choice(samples)[0].splitlines(keepends=True)
            added = rng.choice([b"", b"\n", bytes(9), rng.choice(other)])
            data = data[:start] + added + data[start + rng.choice([0, 1, 30, 300]) :]
        envelope = fields and Envelope(**fields)
        assert read(streamfold, data, envelope) == read(streamfold.reference, data, envelope) != [], data
