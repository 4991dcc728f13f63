"""A tool call in deltas and snapshots is the call that it is in the end."""

import pytest

import streamfold
from streamfold import Delta, ToolCall
from support.cases import whole_answers

TAKEN_BACK = (b'"fallback"', b'"incomplete"')
WITH_CALLS = [
    case
    for case in whole_answers("captures", "vectors/*")
    if case.values[1].get("tool_calls") and not any(word in case.values[0] for word in TAKEN_BACK)
]


@pytest.mark.parametrize(("data", "expected"), WITH_CALLS)
def test_each_valid_call_is_on_exactly_one_delta(data, expected):
    stream = streamfold.stream(data)
    deltas = [delta for delta in stream if delta.kind == "tool_call"]
    assert len(stream.response.tool_calls) == len(expected["tool_calls"])
    for choice in stream.response.choices:
        own = [delta for delta in deltas if delta.choice == choice.index]
        assert {delta.index for delta in own} == set(range(len(choice.tool_calls)))
        for index, call in enumerate(choice.tool_calls):
            pieces = [delta for delta in own if delta.index == index]
            assert "".join(delta.text for delta in pieces) == call.raw_arguments
            assert (pieces[-1].name, pieces[-1].id) == (call.name, call.id)
            assert [delta.call for delta in pieces] == [None] * (len(pieces) - 1) + [
                call if call.arguments is not None else None
            ]


@pytest.mark.parametrize(("data", "expected"), WITH_CALLS)
def test_a_snapshot_offers_no_call_that_the_end_does_not(data, expected):
    final, assembler = streamfold.collect(data).tool_calls, streamfold.Assembler()
    lines = data.splitlines(keepends=True)
    stride = 1 + len(lines) // 100
    for start in range(0, len(lines), stride):
        assembler.feed(b"".join(lines[start : start + stride]))
        for index, call in enumerate(assembler.response.tool_calls):
            assert final[index].name.startswith(call.name)
            assert call.arguments in (None, final[index].arguments)
    assembler.close()
    assert assembler.response.tool_calls == final


def chat(reason=None, **delta):
    return {"id": "a", "choices": [{"delta": delta, "finish_reason": reason}]}


def piece(index, arguments):
    return chat(tool_calls=[{"index": index, "id": f"c{index}", "function": {"name": "f", "arguments": arguments}}])


def block(kind, **fields):
    return {"type": f"content_block_{kind}", "index": 0, **fields}


def item(kind, arguments):
    call = {"type": "function_call", "call_id": "c0", "name": "f", "arguments": arguments}
    return {"type": f"response.output_item.{kind}", "output_index": 0, "item": call}


WHOLE = '{"a":1}'
CLAUDE_CALL = [
    {"type": "message_start", "message": {"id": "a"}},
    block("start", content_block={"type": "tool_use", "id": "c0", "name": "f", "input": {}}),
    block("delta", delta={"type": "input_json_delta", "partial_json": WHOLE}),
    block("stop"),
]
UP_TO_THE_END_OF_A_CALL = {
    "chat, at the next call": [chat(role="assistant"), piece(0, WHOLE), piece(1, "")],
    "chat, at the finish reason": [chat(role="assistant"), piece(0, WHOLE), chat("tool_calls")],
    "anthropic": CLAUDE_CALL,
    "responses": [{"type": "response.created", "response": {}}, item("added", ""), item("done", WHOLE)],
    "gemini": [
        {"candidates": [{"content": {"parts": [{"functionCall": {"id": "c0", "name": "f", "args": {"a": 1}}}]}}]}
    ],
    "ollama": [
        {"message": {"tool_calls": [{"id": "c0", "function": {"name": "f", "arguments": {"a": 1}}}]}, "done": False}
    ],
    "bedrock": [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "c0", "name": "f"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": {"input": WHOLE}}}},
        {"contentBlockStop": {"contentBlockIndex": 0}},
    ],
    "cohere": [
        {"type": "message-start", "id": "a"},
        {
            "type": "tool-call-start",
            "index": 0,
            "delta": {"message": {"tool_calls": {"id": "c0", "function": {"name": "f", "arguments": WHOLE}}}},
        },
        {"type": "tool-call-end", "index": 0},
    ],
}


@pytest.mark.parametrize("records", UP_TO_THE_END_OF_A_CALL.values(), ids=UP_TO_THE_END_OF_A_CALL)
def test_a_call_comes_as_soon_as_its_end_is_certain(sf, records):
    assembler = sf.Assembler()
    finished = [[delta.call for delta in assembler.feed(record) if delta.call] for record in records]
    assert finished == [[]] * (len(records) - 1) + [[ToolCall("c0", "f", WHOLE, {"a": 1})]]


@pytest.mark.parametrize("arguments", ["", '{"a":', "[1]"])
def test_a_call_that_the_token_limit_cuts_is_on_no_delta(sf, arguments):
    deltas = list(sf.stream([chat(role="assistant"), piece(0, arguments), chat("length")]))
    assert deltas == [Delta("tool_call", arguments, 0, 0, "f", "c0")]


def test_the_index_passes_over_the_servers_own_calls(sf):
    search = block("start", content_block={"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}})
    records = [CLAUDE_CALL[0], search, block("stop"), *(record | {"index": 1} for record in CLAUDE_CALL[1:])]
    assert {(delta.index, delta.name) for delta in sf.stream(records, check=False)} == {(0, "f")}


def test_a_fallback_takes_a_finished_call_back(sf):
    assembler = sf.Assembler()
    for record in CLAUDE_CALL:
        assembler.feed(record)
    before = assembler.response
    assembler.feed(block("start", content_block={"type": "fallback", "to": {"model": "m"}}) | {"index": 1})
    assert (len(before.tool_calls), assembler.response.tool_calls) == (1, ())


def test_a_snapshot_changes_nothing(sf):
    records = [chat(role="assistant"), piece(0, '{"a"'), piece(0, ":1}"), piece(1, ""), chat("tool_calls")]
    watched, unwatched, snapshots, deltas = sf.Assembler(), sf.Assembler(), [], []
    for record in records:
        deltas += (fed := watched.feed(record))
        assert fed == unwatched.feed(record)
        snapshots.append(watched.response)
    assert "".join(delta.text for delta in deltas if delta.index == 0) == '{"a":1}'
    assert (watched.close(), watched.response) == (unwatched.close(), unwatched.response)
    assert (snapshots[1].status, snapshots[1].tool_calls) == ("in_progress", (ToolCall("c0", "f", '{"a"', None),))


def test_the_repr_shows_the_calls(sf):
    response = sf.collect([chat(role="assistant", content="x" * 99), piece(0, WHOLE), chat("tool_calls")])
    assert (
        repr(response)
        == f"Response(status='complete', format='openai-chat', model=None, text='{'x' * 59}…', tool_calls=['f'])"
    )
    assert "tool_calls" not in repr(sf.collect([chat("stop", role="assistant", content="x")]))
