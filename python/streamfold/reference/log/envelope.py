"""The parts of a line that wraps a response. `streamfold._envelopes` explains each."""

import json
import re
from typing import Any

from streamfold import _json
from streamfold._engine.wrapped import key_text
from streamfold._envelopes import Wrapping
from streamfold._fields import ABSENT, FieldPath
from streamfold.reference import time

_DATE = re.compile(
    r"(\d{4}(?:-\d\d-\d\d[T ]|/\d\d/\d\d )\d\d:\d\d:\d\d)(?:[.,](\d*))?(?:([+-]\d\d):?(\d\d))?", re.ASCII
)
_COUNT = re.compile(r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)
_ESCAPED_BYTE = re.compile(rb"\xed([\xb2\xb3])(.)", re.DOTALL)


def wraps(wrapping: Wrapping, record: Any) -> bool:
    values = ((path.find(record, ABSENT), text) for path, text in wrapping.marks)
    return all(value is not ABSENT and (text is None or as_json(value) == text) for value, text in values)


def as_json(value: Any) -> bytes:
    return _json.dumps(value).encode(errors="backslashreplace")


class Line:
    """A part that is absent or null is `None`."""

    def __init__(self, wrapping: Wrapping, record: Any, prefix: str) -> None:
        def find(path: FieldPath | None) -> Any:
            return path.find(record) if path else None

        parts, self.wrapping = wrapping.parts, wrapping
        self.body, self.error, self.outcome = find(parts.body), find(parts.error), find(parts.outcome)
        self.is_body_null = parts.body is not None and parts.body.find(record, ABSENT) is None
        self.key, self.meta, self.is_last = key_text(find(parts.key)), find(parts.meta), find(parts.end) is not None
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


def bytes_of(body: Any) -> bytes:
    """What a string or a list of bytes stands for, or else the body's JSON text."""
    if isinstance(body, str):
        # A byte that is not UTF-8 stands as a lone surrogate, as under `surrogateescape`.
        encoded = body.encode(errors="surrogatepass")
        return _ESCAPED_BYTE.sub(lambda match: bytes([(match[1][0] & 3) << 6 | match[2][0] & 63]), encoded)
    if isinstance(body, list) and all(type(item) is int and 0 <= item < 256 for item in body):
        return bytes(body)
    return as_json(body)


def time_in(text: str) -> int | None:
    """The time in a prefix or a field: a date, taken as UTC if it names no zone, or else a count since 1970."""
    if date := _DATE.search(text):
        zone = f"{date[3]}:{date[4]}" if date[3] else "Z"
        return time.parse(f"{date[1].replace('/', '-')}.{date[2] or ''}0{zone}")
    if not (digits := _COUNT.fullmatch(text.strip().strip('"'))):
        return None
    # Seconds, or thousandths, millionths or billionths of one: no log is from the year 5000, so its size tells which.
    count, units = float(digits[0]), ((1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3))
    return next((int(count * factor + 0.5) or None for end, factor in units if count < end), None)
