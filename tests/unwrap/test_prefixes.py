"""What loggers put before lines, and the lines that programs log for themselves."""

import json
import random

import pytest

import streamfold
import streamfold.reference
from benchmarks import inputs, wire
from support.logs import truth, written
from support.streams import DONE, MESSAGE, NOON, REST, START, outcomes, read

PREFIXES = [
    b"2027-01-02T12:00:00.000000000Z ",
    b"2027-01-02T13:00:00.000+01:00 stdout F ",
    b"gateway-1  | 2027-01-02T12:00:00.000000000Z ",
    b"[2027-01-02 12:00:00,000] [DEBUG] gw: ",
    b"2027/01/02 12:00:00 ",
    b"\x1b[36mgateway-1  |\x1b[0m ",
    b"[pod/gw-7d9f/app] ",
    b"INFO:root:",
    b"Jan  2 12:00:00 host gw[41]: ",
]
OWN_LINES = [
    b'INFO:     127.0.0.1:5000 - "POST /v1/chat/completions HTTP/1.1" 200 OK',
    b'127.0.0.1 - - [02/Jan/2027 12:00:00] "GET / HTTP/1.1" 200 -',
    b'time=2027-01-02T12:00:00Z level=WARN msg="retrying" error="Post \\"http://x\\": EOF"',
    b'[GIN] 2027/01/02 - 12:00:00 | 200 | 1.2s | POST "/api/chat"',
    b"2027-01-02 12:00:00,000 ERROR gw: error: the cache is gone",
    b"2027-01-02 12:00:00,000 INFO loading data: 5 rows [DONE]",
    b"DEBUG got {'model': 'm'}",
    b'INFO config {"port": 80} and tools [{"name": "a"}, {"name": "b"}] loaded',
]


def prefixed(prefix, data):
    return b"".join(prefix + line for line in data.splitlines(keepends=True))


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("name", wire.WRITERS)
def test_a_prefix_changes_no_answer(sf, prefix, name):
    responses = written(name, 4)
    found = read(sf, prefixed(prefix, inputs.joined(responses)))
    assert truth(found) == truth(responses)
    if name == "anthropic":
        assert {response.started_at for response in found} == {NOON if b"2027" in prefix else None}


def test_each_response_has_its_own_lines_time_and_place(sf):
    lines = [b"2027-01-02T12:%02d:%02dZ %b\n" % (*divmod(n, 60), json.dumps(MESSAGE).encode()) for n in range(200)]
    found = [((r.started_at - NOON).seconds, r.line, r.byte_offset) for r in read(sf, b"".join(lines))]
    assert found == [(n, n + 1, n * len(lines[0])) for n in range(200)]


def test_each_line_of_an_indented_record_may_have_one(sf):
    data = prefixed(PREFIXES[0], json.dumps(MESSAGE, indent=2).encode())
    assert outcomes(sf, data) == {("complete", "Hi", None)}


@pytest.mark.parametrize("line", OWN_LINES)
@pytest.mark.parametrize("prefix", [b"", PREFIXES[0]])
def test_the_programs_own_lines_harm_no_response(sf, line, prefix):
    data = prefixed(prefix, (line + b"\n").join([b"", START, REST, DONE, b""]))
    assert outcomes(sf, data) == {("complete", "Low tide.", None)}


def test_a_repr_of_the_lines_is_not_read_as_the_lines(sf):
    lines = (START + REST + DONE).replace(b"Low", b"Low\\n").split(b"\n")
    responses = sf.iter_responses(b"".join(b"INFO:root:%r\n" % line for line in lines))
    assert {response.status for response in responses} == {"malformed"}


def test_an_http_error_that_looks_like_a_log_line_keeps_its_words(sf):
    assert (
        sf.collect(b"HTTP/1.1 500 Oops\r\nServer: x\r\n\r\nERROR: no such model", check=False).error
        == "ERROR: no such model"
    )


@pytest.mark.parametrize("prefix", PREFIXES[:1])
@pytest.mark.parametrize("line_end", [b"", b"\n"])
def test_a_prefix_hides_no_torn_line(sf, prefix, line_end):
    first, (line, *rest) = prefixed(prefix, START), prefixed(prefix, REST + DONE).splitlines(keepends=True)
    # A line that stops at the end of its prefix is a blank one.
    lengths = set(range(1, len(line) - 1)) - {
        len(prefix) - 1,
        len(prefix),
        len(prefix + b"data:"),
        len(prefix + b"data: "),
    }
    heads = [line[:length] + line_end for length in lengths]
    tails = [prefix + line[start:] for start in range(len(prefix + b"data: {"), len(line) - 1)]
    for torn in heads + tails:
        statuses = [response.status for response in sf.iter_responses(first + torn + b"".join(rest))]
        assert "malformed" in statuses, torn
        assert "complete" not in statuses, torn


@pytest.mark.parametrize("name", wire.WRITERS)
def test_prefixes_whose_digits_change(name):
    rng, responses = random.Random(1), written(name, 30)
    lines = inputs.joined(responses).splitlines(keepends=True)
    data = b"".join(b"2027-01-02T12:00:00.%09dZ %b" % (rng.randrange(10**9), line) for line in lines)
    found = read(streamfold, data)
    assert truth(found) == truth(responses)
    assert found == read(streamfold.reference, data)
