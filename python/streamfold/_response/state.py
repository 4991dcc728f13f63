"""What an engine hands over for one response: plain values, which `Response` puts into shape."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamfold._types import FinishReason, Timings, Usage

CallState = tuple[str | None, str, str, str, bool]
"""Id, name, raw arguments, kind (`function`, `custom` or `server`), and whether the arguments are good."""

ChoiceState = tuple[int, str, str, str, Sequence[CallState], str | None, FinishReason | None, str | None, bytes]
"""Index, text, thinking, refusal, calls, raw finish reason, finish reason, the thinking's field, and the
kept values: a JSON list of `[tag, value, number of the call that was current]`."""


class State(NamedTuple):
    """The native engine's state has the same attributes, and builds each when it is asked for."""

    format: str | None
    status: str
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


def plain_fields(state: State) -> dict[str, Any]:
    return {name: getattr(state, name) for name in State._fields}


def fingerprint(state: State) -> str:
    """Equal for equal states, however their JSON is spelt, and although NaN is not equal to itself."""
    fields = plain_fields(state)
    return json.dumps(fields, default=lambda raw: json.loads(raw or b"null"))
