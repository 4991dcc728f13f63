"""Fails when a vendor's SDK has a finish reason, an output item or a block that we have not classed."""

import types
import typing

import pytest

from streamfold.reference import formats
from support.request_types import assert_accepted, bedrock_shape

pydantic = pytest.importorskip("pydantic")
anthropic = pytest.importorskip("anthropic.types.beta")
openai = pytest.importorskip("openai.types")
chat = pytest.importorskip("openai.types.chat.chat_completion_chunk")
responses = pytest.importorskip("openai.types.responses")
gemini = pytest.importorskip("google.genai.types")
cohere = pytest.importorskip("cohere")


def alternatives(annotation):
    """The members of a union, or the values of a `Literal`, however they are nested."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return alternatives(members[0])
    if origin in (typing.Union, types.UnionType, typing.Literal):
        return [inner for member in members for inner in alternatives(member)]
    return [annotation]


def words(annotation):
    return [word for word in alternatives(annotation) if isinstance(word, str)]


def words_of(model, field):
    return words(model.model_fields[field].annotation)


REASONS = {
    "openai-chat": words_of(chat.Choice, "finish_reason"),
    "openai-completions": words_of(openai.CompletionChoice, "finish_reason"),
    "openai-responses": words(responses.ResponseStatus) + words_of(responses.response.IncompleteDetails, "reason"),
    "anthropic": words(anthropic.BetaStopReason),
    "gemini": [reason.value for reason in (*gemini.FinishReason, *gemini.BlockedReason)],
    "bedrock-converse": bedrock_shape("StopReason").enum,
    "cohere": words(cohere.ChatFinishReason),
}
NO_ENDS = {"queued", "in_progress", "finish_reason_unspecified", "blocked_reason_unspecified"}
OUTCOMES = {
    "stop": ("complete", "stop"),
    "length": ("complete", "length"),
    "filter": ("complete", "content_filter"),
    "other": ("complete", "other"),
    "failure": ("error", "other"),
}


def body_that_ends_with(name, reason):
    return {
        "openai-chat": {"choices": [{"message": {"content": "a"}, "finish_reason": reason}]},
        "openai-completions": {"choices": [{"text": "a", "finish_reason": reason}]},
        "openai-responses": {"object": "response", "incomplete_details": {"reason": reason}},
        "anthropic": {"type": "message", "content": [], "stop_reason": reason},
        "gemini": {"candidates": [{"finishReason": reason}]},
        "bedrock-converse": {"output": {}, "stopReason": reason},
        "cohere": {"message": {"role": "assistant"}, "finish_reason": reason},
    }[name]


@pytest.mark.parametrize("name", REASONS)
def test_every_finish_reason_is_classed(sf, name):
    (rules,) = (rules for rules in formats.ALL if rules.name == name)
    meanings = {word: meaning for meaning, listed in rules.reasons.items() for word in listed.split()}
    reasons = [reason for reason in REASONS[name] if reason.lower() not in NO_ENDS]
    assert len(reasons) >= 3
    assert [reason for reason in reasons if reason.lower() not in meanings] == []
    for reason in reasons:
        response = sf.collect(body_that_ends_with(name, reason), check=False)
        assert (response.format, response.status, response.finish_reason) == (name, *OUTCOMES[meanings[reason.lower()]])


def sample(annotation):
    """The simplest value of a type: its first alternative, with only the required fields."""
    kind = alternatives(annotation)[0]
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        fields = {field.alias or name: field for name, field in kind.model_fields.items() if field.is_required()}
        return {name: sample(field.annotation) for name, field in fields.items()}
    simple = {str: "x", int: 1, float: 1.0, bool: True, list: [], dict: {}, object: {}}
    return simple.get(typing.get_origin(kind) or kind, kind)


def samples(union):
    return {value["type"]: value for value in map(sample, alternatives(union))}


ITEMS = samples(responses.ResponseOutputItem)
ITEM_FIELDS = {
    "message": {"content": [{"type": "output_text", "text": "x", "annotations": []}]},
    "reasoning": {"summary": [{"type": "summary_text", "text": "x"}]},
    "function_call": {"arguments": "{}"},
    "mcp_approval_request": {"arguments": "{}"},
    "computer_call": {"actions": [{"type": "wait"}]},
    "tool_search_call": {"execution": "client", "call_id": "x"},
    "video_read_call": {"execution": "client", "video_id": "x"},
}
"""What a real item has, beyond what its type requires."""
CLIENTS_ITEMS = {
    "function_call": {"n": 1},
    "custom_tool_call": "done",
    "mcp_approval_request": True,
    "computer_call": {"type": "computer_screenshot", "file_id": "x"},
    "local_shell_call": {"stdout": "done"},
    "shell_call": [{"stdout": "done", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}],
    "apply_patch_call": "done",
    "tool_search_call": [],
    "video_metadata_call": "done",
    "video_read_call": "done",
}
"""Each with a result for it."""
SERVERS_ITEMS = {
    *("message", "reasoning", "reasoning_deadline", "current_time_reminder", "compaction", "configuration_update"),
    *("file_search_call", "web_search_call", "image_generation_call", "code_interpreter_call", "clock_call"),
    *("mcp_call", "mcp_list_tools", "mcp_approval_response", "program", "additional_tools"),
    *(kind for kind in ITEMS if kind.endswith("_output")),
}


def warnings_of(response):
    return [problem.kind for problem in response.problems if problem.severity != "info"]


@pytest.mark.parametrize("kind", ITEMS)
def test_every_output_item_of_responses(sf, kind):
    assert kind in SERVERS_ITEMS or kind in CLIENTS_ITEMS
    item = ITEMS[kind] | ITEM_FIELDS.get(kind, {})
    response = sf.collect(
        [
            {"type": "response.created", "response": {}},
            *({"type": f"response.output_item.{step}", "output_index": 0, "item": item} for step in ("added", "done")),
            {"type": "response.completed", "response": {"output": [item]}},
        ]
    )
    assert (warnings_of(response), response.to_messages(), response.to_body()["output"]) == ([], [item], [item])
    assert [call.id for call in response.tool_calls] == ["x"] * (kind in CLIENTS_ITEMS)
    if kind in CLIENTS_ITEMS:
        _, result = response.to_messages(results=[CLIENTS_ITEMS[kind]])
        assert_accepted("openai-responses", [result])


BLOCKS = samples(anthropic.BetaContentBlock)
KNOWN_BLOCKS = {
    *("text", "thinking", "redacted_thinking", "tool_use", "server_tool_use", "mcp_tool_use", "mcp_tool_listing"),
    *("container_upload", "compaction", "fallback", *(kind for kind in BLOCKS if kind.endswith("_tool_result"))),
}


def claude_says(sf, block, *deltas):
    return sf.collect(
        [
            {"type": "message_start", "message": {"id": "a"}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
            {"type": "message_stop"},
        ]
    )


@pytest.mark.parametrize("kind", BLOCKS)
def test_every_block_of_anthropic(sf, kind):
    assert kind in KNOWN_BLOCKS
    response = claude_says(sf, BLOCKS[kind])
    assert warnings_of(response) == ["empty_output"] * (kind == "fallback")
    assert response.to_messages()[0]["content"] == response.to_body()["content"] == [BLOCKS[kind]]
    assert len(response.tool_calls) == (kind == "tool_use")


BLOCK_DELTAS = {
    "text_delta": ("text", {"text": "y"}, {"text": "xy"}),
    "thinking_delta": ("thinking", {"thinking": "y"}, {"thinking": "xy"}),
    "signature_delta": ("thinking", {"signature": "y"}, {"signature": "y"}),
    "input_json_delta": ("mcp_tool_use", {"partial_json": '{"a":1}'}, {"input": {"a": 1}}),
    "citations_delta": ("text", {"citation": {"url": "y"}}, {"citations": [{"url": "y"}]}),
    "compaction_delta": ("compaction", {"content": "y"}, {"content": "y"}),
}


@pytest.mark.parametrize("kind", samples(anthropic.BetaRawContentBlockDelta))
def test_every_delta_of_anthropic(sf, kind):
    block, fields, change = BLOCK_DELTAS[kind]
    assert claude_says(sf, BLOCKS[block], {"type": kind, **fields}).to_body()["content"] == [BLOCKS[block] | change]


PARTS = {
    "text": {"text": "x"},
    "thought": {"text": "x", "thought": True},
    "thoughtSignature": {"text": "x", "thoughtSignature": "eA=="},
    "functionCall": {"functionCall": {"name": "f", "args": {"snake_case": None}}},
}


@pytest.mark.parametrize("field", [field.alias for field in gemini.Part.model_fields.values()])
def test_every_part_of_gemini(sf, field):
    part = PARTS.get(field, {field: {"id": "x"}})
    content = {"role": "model", "parts": [part]}
    response = sf.collect(
        {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 1}}
    )
    assert (warnings_of(response), response.to_messages()) == ([], [content])
    assert len(response.tool_calls) == (field == "functionCall")
