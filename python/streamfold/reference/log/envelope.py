"""The parts of a line that wraps a response. `streamfold._envelopes` explains each."""

import json
from typing import Any

from streamfold._envelopes import Wrapping
from streamfold._fields import ABSENT, FieldPath
from streamfold._noise.wrapped import key_text
from streamfold.reference.text import as_json, bytes_of


def wraps(wrapping: Wrapping, record: Any) -> bool:
    values = ((path.find(record, ABSENT), text) for path, text in wrapping.marks)
    return all(value is not ABSENT and (text is None or as_json(value) == text) for value, text in values)


class Line:
    """A part that is absent or null is `None`."""

    def __init__(self, wrapping: Wrapping, record: Any, prefix: str, size: int) -> None:
        def find(path: FieldPath | None) -> Any:
            return path.find(record) if path else None

        parts, self.wrapping, self.size = wrapping.parts, wrapping, size
        self.body, self.error, self.outcome = find(parts.body), find(parts.error), find(parts.outcome)
        self.has_body = self.body not in (None, "", [], {})
        self.key, self.meta, self.is_last = key_text(find(parts.key)), find(parts.meta), find(parts.end) is not None
        self.cause, self.exception = find(parts.cause), key_text(find(parts.exception))
        self.number, status = _integer(find(parts.number)), _integer(find(parts.status))
        self.status = status if status and 100 <= status < 600 else None
        self.time = _text(find(parts.time)) or prefix
        """The text that says when it was written."""
        self.first_token_time = _text(find(parts.first_token_time))
        self.kept = {name: value for name, path in wrapping.keep if (value := path.find(record, ABSENT)) is not ABSENT}

    def has_json_or_error(self) -> bool:
        """Whether it has an error, or a body that is more than plain words."""
        text = bytes_of(self.body)
        return (b"{" in text and b'"' in text) or self.error is not None


def _text(value: Any) -> str:
    return "" if value is None else json.dumps(value)


def _integer(value: Any) -> int | None:
    digits = _text(value).strip('"')
    return int(digits) if len(digits) <= 18 and digits.isdigit() else None
