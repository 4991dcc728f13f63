"""Amazon Bedrock's Converse and ConverseStream, as the dicts that boto3 yields."""

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    get,
    has_any,
    members,
    string,
    text,
)

_FORMAT = Format(
    "bedrock-converse",
    {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens model_context_window_exceeded",
        "filter": "guardrail_intervened content_filtered",
        "failure": "malformed_model_output malformed_tool_use",
    },
    ends_by="finish_reason",
    fails_by_block=True,
    needs_opening=True,
    has_trailing_counts=True,
)
FORMATS = (_FORMAT,)

_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata")
_EXCEPTIONS = (
    "internalServerException",
    "modelStreamErrorException",
    "validationException",
    "throttlingException",
    "serviceUnavailableException",
)


def read(record: Any, kind: str, out: Reading) -> bool:
    # An event has one key, which is its type. InvokeModel adds its metrics to the last.
    match list(members(record, "amazon-bedrock-invocationMetrics").items()):
        case [(name, error)] if name in _EXCEPTIONS:
            out.push("fail", error, name)
            out.fails = True
            return True
        case [(name, dict(event))] if name in _EVENTS:
            if name == "metadata" and not has_any(event, "usage", "metrics"):
                return False
            _read_event(event, name, out)
        case _ if has_any(record, "stopReason") and isinstance(get(record, "output"), dict):
            _read_whole(record, out)
        case _:
            return False
    out.format = _FORMAT
    return True


def _read_event(event: Any, name: str, out: Reading) -> None:
    index = out.index(event, "contentBlockIndex")
    match name:
        case "messageStart":
            out.opens = True
        case "contentBlockStart":
            out.offer("block", index)
            _read_block(get(event, "start"), index, out)
        case "contentBlockDelta":
            out.within, out.may_open_block = index, not has_any(get(event, "delta"), "toolUse")
            _read_delta(get(event, "delta"), index, out)
        # A block of text has no event for its start, so only its end shows where the next begins.
        case "contentBlockStop":
            out.push("close_call", index)
            out.offer("close_block", index)
            out.offer("keep_in_place", "stop", get(event, "contentBlockIndex"))
        case "messageStop":
            out.is_worth_keeping = True
            out.offer("finish", get(event, "stopReason"))
        case _:
            out.ending, out.is_worth_keeping = "if_finished", True
            _read_figures(event, out)


def _read_whole(record: Any, out: Reading) -> None:
    out.opens, out.ending = True, "marker"
    for block in out.objects(get(record, "output", "message"), "content"):
        _read_block(block, None, out)
        out.push("close_call", None)
    out.push("finish", record["stopReason"])
    _read_figures(record, out)


def _read_block(block: Any, key: int | None, out: Reading) -> None:
    if out.expect(call := get(block, "toolUse"), dict, "toolUse"):
        call_id, name = string(call, "toolUseId"), string(call, "name")
        piece = CallPiece(opens=True, key=key, id=call_id, name=name, arguments=get(call, "input"))
        out.push("call", piece._replace(kind="server") if text(call, "type") == "server_tool_use" else piece)
    out.fail_on(get(block, "image", "error"))
    out.offer("keep_in_place", "block", block)
    out.add("thinking", get(block, "reasoningContent", "reasoningText"), "text")
    out.add("text", block, "text")
    for part in out.objects(get(block, "citationsContent"), "content"):
        out.add("text", part, "text")
    if members(block, "text", "toolUse", "reasoningContent", "citationsContent"):
        out.push("media")


def _read_delta(delta: Any, key: int | None, out: Reading) -> None:
    out.expect(delta, dict, "delta")
    out.add("thinking", get(delta, "reasoningContent"), "text")
    out.add("text", delta, "text")
    if (arguments := out.string(get(delta, "toolUse"), "input")) is not None:
        out.push("call", CallPiece(key=key, arguments=arguments))
    if members(delta, "text", "toolUse"):
        out.dialect = Dialect.HIDES_TOKENS
    out.fail_on(get(delta, "image", "error"))
    if members(delta, "text", "toolUse", "reasoningContent") or members(get(delta, "reasoningContent"), "text"):
        out.push("keep", "delta", delta)


def _read_figures(parent: Any, out: Reading) -> None:
    usage = get(parent, "usage")
    out.figures(usage, 1, uncached="inputTokens", cached="cacheReadInputTokenCount")
    out.figures(usage, 1, cache_writes="cacheWriteInputTokenCount", cached="cacheReadInputTokens")
    out.figures(usage, 1, cache_writes="cacheWriteInputTokens", completion="outputTokens")
    out.figures(get(parent, "metrics"), 1e3, total_seconds="latencyMs")
