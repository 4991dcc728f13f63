"""Gemini's `generateContent` and `streamGenerateContent`. Google's Python SDK spells the names in snake_case."""

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    first_of,
    get,
    has_any,
    integer,
    items,
    members,
    string,
)

_FORMAT = Format(
    "gemini",
    {
        "stop": "stop",
        "length": "max_tokens continuation",
        "filter": "safety recitation language blocklist prohibited_content spii escalation "
        "image_safety image_prohibited_content image_recitation model_armor jailbreak",
        "failure": "malformed_function_call unexpected_tool_call too_many_tool_calls no_image "
        "malformed_response missing_thought_signature pup_limited_disabled",
        "other": "other image_other",
    },
    told_apart_by="id",
    ends_by="finish_reason",
)
FORMATS = (_FORMAT,)

_NUMBERED = (
    "STOP MAX_TOKENS SAFETY RECITATION OTHER LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII "
    "MALFORMED_FUNCTION_CALL IMAGE_SAFETY UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS"
)
"""Google's REST clients can ask for enums as numbers, counted from 1. Vertex AI has numbers of its own."""
_NUMBERED_BY_VERTEX = (
    "STOP MAX_TOKENS SAFETY RECITATION OTHER BLOCKLIST PROHIBITED_CONTENT SPII MALFORMED_FUNCTION_CALL MODEL_ARMOR"
)


def read(record: Any, kind: str, out: Reading) -> bool:
    usage = first_of(record, "usageMetadata", "usage_metadata")
    feedback = first_of(record, "promptFeedback", "prompt_feedback")
    has_candidates = has_any(record, "candidates")
    if not (
        (has_candidates and has_any(record, "responseId", "modelVersion"))
        or any(
            has_any(one, "content", "finishReason", "finish_reason", "index") for one in items(record, "candidates")[:1]
        )
        or feedback is not None
        or has_any(record, "usageMetadata")
        or has_any(usage, "prompt_token_count", "total_token_count", "traffic_type")
    ):
        return False
    out.format = _FORMAT
    out.id = string(first_of(record, "responseId", "response_id"))
    out.model = string(first_of(record, "modelVersion", "model_version"))
    out.time = string(first_of(record, "createTime", "create_time"))
    out.is_worth_keeping = feedback is not None or not has_candidates
    if has_any(usage, "toolUsePromptTokenCount", "tool_use_prompt_token_count"):
        out.dialect = Dialect.HIDES_TOKENS
    for candidate in out.objects(record, "candidates"):
        _read_candidate(candidate, out)
    if (block := first_of(feedback, "blockReason", "block_reason")) not in (None, "BLOCKED_REASON_UNSPECIFIED"):
        out.opens = out.has_choice = True
        out.push("finish", block)
    out.figures(
        usage,
        1,
        prompt="promptTokenCount",
        tool_prompt="toolUsePromptTokenCount",
        cached="cachedContentTokenCount",
        answer="candidatesTokenCount",
        reasoning="thoughtsTokenCount",
        total="totalTokenCount",
    )
    out.figures(
        usage,
        1,
        prompt="prompt_token_count",
        tool_prompt="tool_use_prompt_token_count",
        cached="cached_content_token_count",
        answer="candidates_token_count",
        reasoning="thoughts_token_count",
        total="total_token_count",
    )
    return True


def _read_candidate(candidate: Any, out: Reading) -> None:
    out.push("choice", out.index(candidate, "index") or 0)
    out.has_choice = True
    out.is_worth_keeping |= bool(members(candidate, "content", "index", "safetyRatings", "safety_ratings"))
    out.expect(get(candidate, "content"), dict, "content")
    for part in out.objects(get(candidate, "content"), "parts"):
        _read_part(part, out)
    out.offer("keep", "logprobs", first_of(candidate, "logprobsResult", "logprobs_result"))

    reason = first_of(candidate, "finishReason", "finish_reason")
    # Only Vertex AI sends a time.
    names = ["FINISH_REASON_UNSPECIFIED", *(_NUMBERED if out.time is None else _NUMBERED_BY_VERTEX).split()]
    if integer(reason) in range(len(names)):
        reason = names[reason]
    if reason != names[0]:
        out.offer("finish", reason)


def _read_part(part: Any, out: Reading) -> None:
    out.add("thinking" if get(part, "thought") is True else "text", part, "text")
    if members(part, "text", "thought"):
        if out.expect(call := first_of(part, "functionCall", "function_call"), dict, "functionCall"):
            _read_call(call, out)
        elif members(part, "text", "thought", "thoughtSignature", "thought_signature"):
            out.push("media")
        out.push("keep_in_place", "part", part)


def _read_call(call: Any, out: Reading) -> None:
    name = string(call, "name")
    out.push("call", CallPiece(opens=bool(name), id=string(call, "id"), name=name, arguments=get(call, "args")))
    if isinstance(values := first_of(call, "partialArgs", "partial_args"), list):
        out.push("partial_arguments", values)
    if first_of(call, "willContinue", "will_continue") is not True:
        out.push("close_call", None)
