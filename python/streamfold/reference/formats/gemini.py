"""Gemini's `generateContent` and `streamGenerateContent`."""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.value import get, integer, string

_NUMBERED_REASONS = (
    *("FINISH_REASON_UNSPECIFIED", "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", "LANGUAGE", "BLOCKLIST"),
    *("PROHIBITED_CONTENT", "SPII", "MALFORMED_FUNCTION_CALL"),
)
"""Google's REST clients can ask for enums as numbers."""


def read(record: Any, out: Reading) -> None:
    out.format = "gemini"
    out.id, out.model, out.time = (
        string(record, "responseId"),
        string(record, "modelVersion"),
        string(record, "createTime"),
    )
    for candidate in out.objects(record, "candidates"):
        _read_candidate(candidate, out)
    if (block := get(record, "promptFeedback", "blockReason")) is not None:
        out.opens = out.has_choice = True
        out.push("finish", block)
    usage = get(record, "usageMetadata")
    out.figures(usage, 1, prompt="promptTokenCount", cached="cachedContentTokenCount")
    out.figures(usage, 1, answer="candidatesTokenCount", reasoning="thoughtsTokenCount")


def _read_candidate(candidate: Any, out: Reading) -> None:
    out.push("choice", out.index(candidate, "index") or 0)
    out.has_choice = True
    out.expect(get(candidate, "content"), dict, "content")
    for part in out.objects(get(candidate, "content"), "parts"):
        out.add("thinking" if get(part, "thought") is True else "text", part, "text")
        if out.expect(get(part, "functionCall"), dict, "functionCall"):
            _read_call(part["functionCall"], out)
        if part.keys() - {"text", "thought"}:
            out.push("keep_in_place", "part", part)
    out.offer("keep", "logprobs", get(candidate, "logprobsResult"))

    reason = get(candidate, "finishReason")
    if integer(reason) in range(len(_NUMBERED_REASONS)):
        reason = _NUMBERED_REASONS[reason]
    if reason != _NUMBERED_REASONS[0]:
        out.offer("finish", reason)


def _read_call(call: Any, out: Reading) -> None:
    name = string(call, "name")
    out.push("call", CallPiece(opens=bool(name), id=string(call, "id"), name=name, arguments=get(call, "args")))
    if isinstance(get(call, "partialArgs"), list):
        out.push("partial_arguments", call["partialArgs"])
    if get(call, "willContinue") is not True:
        out.push("close_call", None)
