"""What an engine hands over for one response: plain values, which `Response` puts into shape."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamfold._types import FinishReason, Format, Status, Timings, ToolCall, Usage

CallState = tuple[str | None, str, str, str, bool, str | None]
"""Id, name, raw arguments, kind (`function`, `custom`, `server` or `withdrawn`), whether the arguments are good, and
the namespace."""

ChoiceState = tuple[int, str, str, str, Sequence[CallState], str | None, FinishReason | None, str | None, bytes]
"""Index, text, thinking, refusal, calls, raw finish reason, finish reason, the thinking's field, and the
kept values: a JSON list of `[tag, value, number of the call that was current]`."""


class State(NamedTuple):
    """The native engine's state has the same attributes, and builds each when it is asked for."""

    format: Format | None
    status: Status
    error: str | None
    id: str | None
    model: str | None
    http_status: int | None
    started_at: int | None
    """Microseconds since 1970."""
    record_count: int
    line: int | None
    byte_offset: int | None
    text: str
    thinking: str
    refusal: str
    calls: Sequence[CallState]
    raw_finish_reason: str | None
    finish_reason: FinishReason | None
    usage: Usage
    timings: Timings
    problems: Sequence[tuple[str, str, int, int]]
    """Kind, detail, line and byte offset."""
    last_record: bytes
    choices: Sequence[ChoiceState]
    key: str | None = None
    meta: str | None = None
    """A JSON object, as text."""
    error_code: str | None = None
    kept_records: bytes = b"[]"
    """A JSON list of the records that have more of the unstreamed body."""


def tool_call(call: CallState) -> ToolCall:
    call_id, name, raw, kind, is_good, namespace = call
    if not is_good or kind == "custom":
        return ToolCall(call_id, name, raw, raw if is_good else None, namespace)
    return ToolCall(call_id, name, raw, json.loads(raw.strip() or "{}") or {}, namespace)


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a pickle, of whichever version. Those of version 1 have no `kept_records`."""
    if "kept_records" in fields:
        return fields
    renamed = ("reasoning_details", "thinking_blocks", "reasoning_opaque", "extra_content", "audio")
    choices, records = [], []
    for index, text, thinking, refusal, calls, *reasons, kept in fields["choices"]:
        values = [[f".{tag}" if tag in renamed else tag, value, number] for tag, value, number in json.loads(kept)]
        records += [{"response": {"output": value}} for tag, value, _ in values if tag == "output"]
        calls = [(*call, None) for call in calls]
        choices.append((index, text, thinking, refusal, calls, *reasons, json.dumps(values).encode()))
    # The last record has all of the final output, unless another event followed it.
    has_output = b'"output"' in fields["last_record"]
    kept_records = json.dumps([] if has_output else records).encode()
    return fields | {"calls": choices[0][4] if choices else [], "choices": choices, "kept_records": kept_records}


def plain_fields(state: State) -> dict[str, Any]:
    return {name: getattr(state, name) for name in State._fields}


def fingerprint(state: State) -> str:
    """Equal for equal states, however their JSON is spelt, and although NaN is not equal to itself."""
    fields = plain_fields(state)
    return json.dumps(fields, default=lambda raw: json.loads(raw or b"null"))
