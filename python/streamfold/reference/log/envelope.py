"""The parts of a line that wraps a response. `streamfold._envelopes` explains each."""

import json
from typing import Any

from streamfold._envelopes import Wrapping
from streamfold._fields import ABSENT
from streamfold._noise.wrapped import key_text
from streamfold.reference.text import as_json, bytes_of


def wraps(wrapping: Wrapping, record: Any) -> bool:
    values = ((path.find(record, ABSENT), text) for path, text in wrapping.marks)
    return all(value is not ABSENT and (text is None or as_json(value) == text) for value, text in values)


class Line:
    """A part that is absent or null is `None`."""

    def __init__(self, wrapping: Wrapping, record: Any, prefix: str, size: int) -> None:
        part = {name: path and path.find(record) for name, path in wrapping.parts._asdict().items()}
        self.wrapping, self.size, self.body, self.is_last = wrapping, size, part["body"], part["end"] is not None
        self.has_body = self.body not in (None, "", [], {})
        self.error = part["outcome" if part["error"] is None and not self.has_body else "error"]
        self.key, self.cause, self.exception = (key_text(part[name]) for name in ("key", "cause", "exception"))
        self.number, status = _integer(part["number"]), _integer(part["status"])
        self.status = status if status and 100 <= status < 600 else None
        self.time = prefix if part["time"] is None else json.dumps(part["time"])
        self.first_token_time = json.dumps(part["first_token_time"])
        kept = {name: value for name, path in wrapping.keep if (value := path.find(record, ABSENT)) is not ABSENT}
        self.kept = kept | ({None: part["meta"]} if isinstance(part["meta"], dict) else {})

    def has_json_or_error(self) -> bool:
        """Whether it has an error, or a body that is more than plain words."""
        return set(b'{"') <= set(bytes_of(self.body)) or self.error is not None


def _integer(value: Any) -> int | None:
    digits = json.dumps(value).strip('"')
    return int(digits) if len(digits) <= 18 and digits.isdigit() else None
