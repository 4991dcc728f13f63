"""`to_messages()` against the request types of the vendors' SDKs."""

import json
import re

import pytest

import streamfold
from streamfold import MalformedError, ServerError, TruncatedError
from support.cases import TESTS, capture, whole_answers
from support.request_types import FORMATS_WITH_MESSAGES, assert_accepted

OF_THE_VENDOR = re.compile(
    r"(?!.*/)|ollama-chat/|openai-chat/|openai-responses/openai-t|anthropic/anthropic-t|gemini/.*sse"
)
"""Among the recordings, other vendors' imitations leave out fields that the SDKs require."""


def can_be_answered(case):
    expected = case.values[1]
    is_runnable = all(call["arguments"] is not None for call in expected.get("tool_calls", ()))
    return expected.get("format") in FORMATS_WITH_MESSAGES and is_runnable and OF_THE_VENDOR.match(case.id)


ANSWERED = list(filter(can_be_answered, whole_answers("captures", "vectors/*")))
BUILT_IN = re.compile(rb'"(?:computer|shell|tool_search|video_\w+)_call"|mcp_approval_request')
"""Their results have shapes of their own."""


@pytest.mark.parametrize(("data", "expected"), ANSWERED)
def test_the_sdk_accepts_the_messages_and_the_results(data, expected):
    (response,) = streamfold.iter_responses(data)
    turn = response.to_messages()
    assert response.to_messages(partial=True) == turn
    if not BUILT_IN.search(data):
        results = [("fine", {"n": 1}, [2], None)[number % 4] for number in range(len(response.tool_calls))]
        messages = response.to_messages(results=results)
        assert (messages[: len(turn)], len(messages) > len(turn)) == (turn, bool(results))
        turn = messages
    assert_accepted(expected["format"], turn)


@pytest.mark.parametrize(("data", "expected"), [case for case in ANSWERED if case.id.endswith((".sse", ".ndjson"))])
def test_the_sdk_accepts_what_is_left_of_a_cut_stream(data, expected):
    ends = [match.end() for match in re.finditer(rb"\}\s*\n", data)]
    for end in ends[:: 1 + len(ends) // 12]:
        response = streamfold.collect(data[:end], check=False)
        messages = response.to_messages(partial=True)
        assert_accepted(expected["format"], messages)
        sent = json.dumps(messages)
        assert json.dumps(response.text[-1:])[1:-1] in sent
        for call in response.tool_calls:
            # A signature may name a call that is left out.
            if call.id and "reasoning_details" not in sent:
                assert (json.dumps(call.id) in sent) == (call.arguments is not None)
    assert streamfold.collect(data[: ends[-1]], check=False).format == expected["format"]


def chat(*deltas, reason="tool_calls"):
    chunks = [{"delta": delta} for delta in ({"role": "assistant"}, *deltas)]
    chunks += [{"delta": {}, "finish_reason": reason}] if reason else []
    return [{"id": "a", "choices": [chunk]} for chunk in chunks]


def call(index, arguments):
    return {"tool_calls": [{"index": index, "id": f"c{index}", "function": {"name": "f", "arguments": arguments}}]}


GEMINI_CALLS = [{"functionCall": {"id": "c0", "name": "f", "args": {}}}, {"functionCall": {"name": "g", "args": {}}}]
ANTHROPIC_CALLS = [{"type": "tool_use", "id": name, "name": "f", "input": {}} for name in ("c0", "c1")]
RESPONSES_CALLS = [
    {"type": "function_call", "call_id": "c0", "name": "f", "arguments": "{}"},
    {"type": "custom_tool_call", "call_id": "c1", "name": "g", "input": "x"},
]
RESULTS = {
    "openai-chat": (
        chat(call(0, "{}"), call(1, "{}")),
        [
            {"role": "tool", "tool_call_id": "c0", "content": "fine"},
            {"role": "tool", "tool_call_id": "c1", "content": '{"é":1}'},
        ],
    ),
    "ollama-chat": (
        {
            "message": {"tool_calls": [{"id": "c0", "function": {"name": "f"}}, {"function": {"name": "g"}}]},
            "done": True,
        },
        [
            {"role": "tool", "tool_name": "f", "tool_call_id": "c0", "content": "fine"},
            {"role": "tool", "tool_name": "g", "content": '{"é":1}'},
        ],
    ),
    "openai-responses": (
        {"object": "response", "output": RESPONSES_CALLS},
        [
            {"type": "function_call_output", "call_id": "c0", "output": "fine"},
            {"type": "custom_tool_call_output", "call_id": "c1", "output": '{"é":1}'},
        ],
    ),
    "anthropic": (
        {"type": "message", "content": ANTHROPIC_CALLS, "stop_reason": "tool_use"},
        [
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c0", "content": "fine"},
                    {"type": "tool_result", "tool_use_id": "c1", "content": '{"é":1}'},
                ],
            }
        ],
    ),
    "gemini": (
        {"candidates": [{"content": {"parts": GEMINI_CALLS}, "finishReason": "STOP"}]},
        [
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"id": "c0", "name": "f", "response": {"result": "fine"}}},
                    {"functionResponse": {"name": "g", "response": {"é": 1}}},
                ],
            }
        ],
    ),
    "bedrock-converse": (
        TESTS / "vectors/formats/bedrock-tools.ndjson",
        [
            {
                "role": "user",
                "content": [
                    {"toolResult": {"toolUseId": "t1", "content": [{"text": "fine"}]}},
                    {"toolResult": {"toolUseId": "t2", "content": [{"json": {"é": 1}}]}},
                ],
            }
        ],
    ),
    "cohere": (
        TESTS / "vectors/formats/cohere-tools.sse",
        [
            {"role": "tool", "tool_call_id": "t1", "content": "fine"},
            {"role": "tool", "tool_call_id": "t2", "content": '{"é":1}'},
        ],
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_follow_the_turn_in_the_formats_shape(sf, name):
    source, expected = RESULTS[name]
    response = sf.collect(source)
    assert response.to_messages(results=["fine", {"é": 1}]) == response.to_messages() + expected


def test_a_legacy_function_call_gets_a_function_message(sf):
    response = sf.collect(chat({"function_call": {"name": "f", "arguments": "{}"}}, reason="function_call"))
    assert response.to_messages(results=[7]) == [
        {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": "7"},
    ]


def test_a_result_names_the_program_or_the_toolset_of_its_call(sf):
    caller = {"type": "program", "caller_id": "p"}
    response = sf.collect({"object": "response", "output": [RESPONSES_CALLS[0] | {"caller": caller}]})
    assert response.to_messages(results=[1])[-1]["caller"] == caller
    response = sf.collect({"type": "message", "content": [ANTHROPIC_CALLS[0] | {"toolset_name": "browser"}]})
    assert response.to_messages(results=[1])[-1]["content"][0]["toolset_name"] == "browser"


@pytest.mark.parametrize(
    ("results", "error"), [([], ValueError), ([1, 2], ValueError), ("x", TypeError), ({"c0": 1}, TypeError)]
)
def test_results_must_be_one_for_each_call(sf, results, error):
    with pytest.raises(error, match="for each call"):
        sf.collect(chat(call(0, "{}"))).to_messages(results=results)


def test_partial_keeps_the_text_and_the_finished_calls(sf):
    response = sf.collect(chat({"content": "So"}, call(0, '{"a":1}'), call(1, '{"a":'), reason=None), check=False)
    kept = {"id": "c0", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
    assert response.to_messages(partial=True, results=["fine"]) == [
        {"role": "assistant", "content": "So", "tool_calls": [kept]},
        {"role": "tool", "tool_call_id": "c0", "content": "fine"},
    ]
    with pytest.raises(TruncatedError):
        response.to_messages()


def test_an_invalid_call_raises_unless_partial_drops_it(sf):
    response = sf.collect(chat({"content": "So"}, call(0, '{"a":'), reason="length"))
    assert response.to_messages(partial=True) == [{"role": "assistant", "content": "So"}]
    with pytest.raises(MalformedError, match="call to f"):
        response.to_messages()


def test_partial_passes_an_error_but_never_damage(sf):
    failed = sf.collect(b'{"error":"no"}', check=False)
    assert failed.to_messages(partial=True) == []
    with pytest.raises(ServerError):
        failed.to_messages()
    with pytest.raises(MalformedError):
        sf.collect(capture("ollama-chat-stop.ndjson").replace(b"\n", b"\n{oops}\n", 1), check=False).to_messages(
            partial=True
        )


EMPTY_TURNS = {
    "ollama-chat": {"message": {"role": "assistant", "content": ""}, "done": True},
    "openai-chat": chat({"content": ""}, reason="stop"),
    "openai-responses": {"object": "response", "status": "completed", "output": []},
    "anthropic": {"type": "message", "content": [{"type": "text", "text": ""}], "stop_reason": "end_turn"},
    "gemini": {"candidates": [{"content": {"parts": [{"text": ""}]}, "finishReason": "STOP"}]},
    "bedrock-converse": {"output": {"message": {"content": [{"text": ""}]}}, "stopReason": "end_turn"},
    "cohere": {
        "message": {"role": "assistant", "content": [{"type": "text", "text": ""}]},
        "finish_reason": "COMPLETE",
    },
}


@pytest.mark.parametrize("name", EMPTY_TURNS)
def test_an_empty_turn_gives_no_message(sf, name):
    response = sf.collect(EMPTY_TURNS[name])
    assert (response.format, response.to_messages(), response.to_messages(results=[])) == (name, [], [])
