"""The columns of a table of responses."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from streamfold._engine.logs import Columns
from streamfold._problems import KINDS
from streamfold._response import Response
from streamfold._types import Timings, Usage

_FIELDS: dict[str, type] = {
    **dict.fromkeys(("format", "status", "error", "id", "model"), str),
    "http_status": int,
    "started_at": datetime,
    **dict.fromkeys(("record_count", "line", "byte_offset"), int),
    **dict.fromkeys(("text", "thinking", "refusal", "raw_finish_reason", "finish_reason"), str),
}
COLUMNS: dict[str, type | dict[str, type]] = {
    "path": str,
    **_FIELDS,
    **dict.fromkeys(Usage._fields[:4], int),
    **dict.fromkeys(Timings._fields[:7], float),
    "tool_calls": {"id": str, "name": str, "raw_arguments": str, "valid": bool},
    "problems": {"kind": str, "severity": str, "message": str, "line": int, "byte_offset": int},
    "key": str,
    "meta": str,
    "first_token_seconds": float,
    "cache_write_tokens": int,
    "cost": float,
    "error_code": str,
}
"""Each with its type; a dict stands for a list of structs."""


def columns_named(columns: Iterable[str] | None) -> Columns:
    names = list(COLUMNS) if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if unknown := [name for name in names if name not in COLUMNS]:
        raise ValueError(f"there is no column {unknown[0]!r}; choose from: {', '.join(COLUMNS)}")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"name one column or more, each once, not {names!r}")
    return names, {name: (kind.severity, kind.template) for name, kind in KINDS.items()}


def row_of(path: str, response: Response) -> dict[str, Any]:
    row = {
        "path": path or None,
        **{name: getattr(response, name) for name in _FIELDS},
        **response.usage._asdict(),
        **response.timings._asdict(),
        "tool_calls": [
            {"id": call.id, "name": call.name, "raw_arguments": call.raw_arguments, "valid": call.arguments is not None}
            for call in response.tool_calls
        ],
        "problems": [problem._asdict() for problem in response.problems],
        "key": response.key,
        "meta": response._state.meta,
        "error_code": response.error_code,
    }
    return {name: row[name] for name in COLUMNS}
