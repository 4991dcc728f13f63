"""OpenAI's Responses.

Deltas are a preview: a finished item, and at last the finished output, replace what was streamed unless they are empty.
"""

from typing import Any

from streamfold.reference.formats.reading import CHANNELS, CallKind, CallPiece, Reading
from streamfold.reference.formats.rules import Format
from streamfold.reference.formats.value import (
    first,
    first_of,
    get,
    items,
    members,
    number,
    string,
    text,
)

_FORMAT = Format(
    "openai-responses",
    {
        "stop": "completed",
        "length": "max_output_tokens max_messages reasoning_deadline_exceeded",
        "filter": "content_filter",
        "failure": "failed cancelled",
        "other": "incomplete steered",
    },
    goes_on_after_error=True,
    may_hide_reasoning=True,
)
FORMATS = (_FORMAT,)

_ABOUT_THE_CALL = ("type", "id", "call_id", "status", "execution", "caller", "created_by", "pending_safety_checks")
"""The fields of a built-in tool's call that are no arguments."""


def read(record: Any, kind: str, out: Reading) -> bool:
    if kind.startswith("response."):
        _read_event(record, kind.removeprefix("response."), out)
    elif text(record, "object") == "response":
        out.opens = True
        if text(record, "status") in ("queued", "in_progress"):
            _read_head(record, out)
        else:
            _read_end(record, "completed", out)
        for part in (part for item in items(record, "output") for part in items(item, "content")):
            out.offer("keep", "logprobs", get(part, "logprobs"))
    else:
        return False
    out.format = _FORMAT
    return True


def _read_event(record: Any, name: str, out: Reading) -> None:
    out.number = None if name.endswith(".delta") else number(record, "sequence_number")
    match name:
        case "created" | "queued" | "in_progress":
            out.opens, out.shows_start = name == "created", True
            _read_head(get(record, "response"), out)
        case "completed" | "done" | "incomplete" | "failed" | "cancelled":
            _read_end(get(record, "response"), "completed" if name == "done" else name, out)
        case "output_text.delta":
            out.add("text", record, "delta")
            out.offer("keep", "logprobs", get(record, "logprobs"))
        case "refusal.delta":
            out.add("refusal", record, "delta")
        case "reasoning_text.delta" | "reasoning_summary_text.delta":
            out.add("thinking", record, "delta")
        case "function_call_arguments.delta" | "custom_tool_call_input.delta":
            out.push("call", CallPiece(key=out.index(record, "output_index"), arguments=out.string(record, "delta")))
        case "function_call_arguments.done" | "custom_tool_call_input.done":
            out.push("call", CallPiece(key=out.index(record, "output_index")))
            out.offer("replace_arguments", first_of(record, "arguments", "input"))
        case "audio.delta" | "audio.transcript.delta":
            out.push("media")
            out.offer("keep", "audio_data" if name == "audio.delta" else "audio_transcript", get(record, "delta"))
        case "output_item.added":
            key = out.index(record, "output_index")
            out.shows_start = key == 0
            if call := _call_of(get(record, "item")):
                out.push("call", call._replace(opens=True, key=key))
        case "output_item.done":
            _read_items([get(record, "item")], out.index(record, "output_index"), False, out)
            out.offer("keep", "item", get(record, "item"))


def _read_head(response: Any, out: Reading) -> None:
    out.id, out.model, out.time = string(response, "id"), string(response, "model"), number(response, "created_at")


def _read_end(response: Any, event: str, out: Reading) -> None:
    _read_head(response, out)
    output = out.objects(response, "output")
    _read_items(output, None, True, out)
    out.ending, out.is_worth_keeping, out.shows_start = "marker", True, bool(output)
    out.push("finish", event)
    if event != "failed":
        out.offer("finish", get(response, "status"))
        out.offer("finish", get(response, "incomplete_details", "reason"))
    out.fail_on(get(response, "error"))
    usage = get(response, "usage")
    out.figures(usage, 1, prompt="input_tokens", completion="output_tokens", total="total_tokens", cost="cost")
    out.figures(get(usage, "input_tokens_details"), 1, cached="cached_tokens", cache_writes="cache_write_tokens")
    out.figures(get(usage, "output_tokens_details"), 1, reasoning="reasoning_tokens")


def _read_items(output: list[Any], key: int | None, everything: bool, out: Reading) -> None:
    parts: dict[str, list[str | None]] = {channel: [] for channel in CHANNELS}
    calls = 0
    for item in output:
        kind = text(item, "type")
        if kind == "message":
            for part in out.objects(item, "content"):
                parts["text"].append(out.string(part, "text"))
                parts["refusal"].append(out.string(part, "refusal"))
        elif kind == "reasoning":
            for part in out.objects(item, "summary") + out.objects(item, "content"):
                parts["thinking"].append(out.string(part, "text"))
        elif call := _call_of(item):
            _read_call(item, call._replace(restates=True, place=calls if everything else None, key=key), out)
            calls += 1
        else:
            out.push("media")
            if kind != "program":
                out.offer("call_answered", string(first_of(item, "call_id", "approval_request_id")))
    if everything and calls:
        out.push("withdraw_unlisted_calls")
    for channel, pieces in parts.items():
        out.push("replace", channel, "".join(filter(None, pieces)), everything)


def _read_call(item: Any, piece: CallPiece, out: Reading) -> None:
    out.push("call", piece)
    own_fields = members(item, *_ABOUT_THE_CALL) if piece.kind == "built_in" else None
    out.offer("replace_arguments", first(first_of(item, "arguments", "input", "action", "operation"), own_fields))
    if text(item, "status") == "incomplete":
        out.push("abandon_call")
    out.push("close_call", None)


def _call_of(item: Any) -> CallPiece | None:
    """Only a call that the client may have to answer has a `call_id`. A built-in tool is named by its type."""
    item_type, call_id = text(item, "type"), text(item, "call_id")
    kind: CallKind = "custom" if item_type == "custom_tool_call" else "function"
    if item_type == "mcp_approval_request":
        call_id = text(item, "id")
    elif item_type not in ("function_call", "custom_tool_call"):
        if not (item_type.endswith("_call") and call_id):
            return None
        is_hosted = text(item, "execution") == "server" or text(item, "environment", "type").startswith("container")
        kind = "server" if is_hosted or item_type == "clock_call" else "built_in"
    name, namespace = string(first_of(item, "name", "type")), string(first_of(item, "namespace", "server_label"))
    return CallPiece(id=call_id, name=name, namespace=namespace, kind=kind)
