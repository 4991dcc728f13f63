"""Finding records: the names of events, and what may stand between them."""

import json
import random

import pytest

from support.agreement import chunked
from support.streams import DONE, REST, START, outcomes


@pytest.mark.parametrize(
    "between",
    [
        b"data: null\n\n",
        b"event: ping\ndata: 2026-01-05 10:00:00\n\n",
        b"data: still here\nevent: ping\n\n",
        b"event: error\n\n",
        b'data: {"step": 1}\nevent: message_stop2\n\n',
        b"\xef\xbb\xbf",
        b"\x1e",
    ],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_what_loses_nothing(sf, between, line_end):
    data = (START + between + REST + DONE).replace(b"\n", line_end)
    assert outcomes(sf, data) == {("complete", "Low tide.", None)}


@pytest.mark.parametrize("end", [b"[DONE]", b"[DONE]\n\n", b"[DONE]\r\n"])
def test_bare_done(sf, end):
    response = sf.collect(START + REST + end)
    assert (response.text, "no_done_marker" in [problem.kind for problem in response.problems]) == ("Low tide.", False)


@pytest.mark.parametrize("data", [b'{"note": 1, "message": "boom"}', b"boom"])
@pytest.mark.parametrize("end", [b"\n", b"\n\n", b"\n: a/b\n\n"])
def test_an_error_may_be_named_after_its_data(sf, data, end):
    assert outcomes(sf, START + b"data: " + data + b"\nevent: error" + end) == {("error", "Low", "boom")}


def test_a_chunk_that_is_named_error_afterwards_fails(sf):
    assert sf.collect(START[:-1] + b"event: error\n\n" + REST + DONE, check=False).status == "error"


@pytest.mark.parametrize("between", [b"data: still here\n\n", b"event: ping\n\ndata: text\n\n", bytes(100)])
def test_what_is_damage_within_a_response(sf, between):
    assert outcomes(sf, START + between + REST + DONE) == {("malformed", "Low tide.", None)}


def test_a_hole_between_responses_costs_neither(sf):
    whole = START + REST + DONE
    data = whole + bytes(200_000) + whole.replace(b'"a"', b'"b"')
    found = sf.iter_responses(data, max_record_bytes=1000)
    assert [(response.status, response.text) for response in found] == [("complete", "Low tide.")] * 2


def test_much_plain_text_hides_nothing(sf):
    text = b"some words\n" * 100
    assert outcomes(sf, START + text + REST + DONE) == {("malformed", "Low tide.", None)}
    data = text + START[20:] + text + b"HTTP/1.1 502 Bad Gateway\n\n" + text
    assert [(r.status, r.http_status) for r in sf.iter_responses(data)] == [("malformed", None), ("error", 502)]


def untyped_events(rng):
    """An Anthropic stream whose records say what they are only by the names of their events."""
    yield "message_start", {"message": {"id": "msg", "role": "assistant", "content": []}}
    yield "content_block_start", {"index": 0, "content_block": {"type": "text", "text": ""}}
    for number in range(rng.randrange(30)):
        delta = {"index": 0, "delta": {"type": "text_delta", "text": f"{number} "}}
        yield rng.choice(["content_block_delta"] * 4 + ["ping", "other", None]), delta
    if rng.random() < 0.3:
        yield "error", {"note": 1, "message": "boom"}
        return
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}}
    yield "message_stop", {}


def spelt(rng, name, record):
    lines = [
        f"data:{rng.choice(['', ' '])}{line}" for line in json.dumps(record, indent=rng.choice([None, 1])).split("\n")
    ]
    fields = [f"event: {name}"] * bool(name) + rng.sample([": note", "id: 7", "retry: 10"], rng.randrange(3))
    for field in fields:
        lines.insert(rng.choice([0, len(lines), rng.randrange(len(lines))]), field)
    return [*lines, "", *rng.choice([[], [], ["event: error", ""]])]


@pytest.mark.parametrize("seed", range(60))
def test_folds_see_the_names_and_data_that_iter_sse_does(sf, seed):
    rng = random.Random(seed)
    line_end = rng.choice(["\n", "\r\n", "\r"])
    data = "".join(line + line_end for event in untyped_events(rng) for line in spelt(rng, *event)).encode()
    events = [(event.event, json.loads(event.data)) for event in sf.iter_sse(data)]
    text = "".join(record["delta"]["text"] for name, record in events if name == "content_block_delta")
    expected = ("error" if events[-1][0] == "error" else "complete", text)
    for source in (data, chunked(data, rng)):
        [logged] = sf.iter_responses(source)
        for response in (sf.collect(source, check=False), logged):
            assert (response.status, response.text) == expected
