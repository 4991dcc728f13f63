"""What a logger puts before a line, and the lines that a program logs for itself.

A prefix begins as log lines do and holds no quote or brace, so the remains of a record never pass for one.
"""

import re
from typing import Literal

from streamfold._noise.lines import LOG_LINE
from streamfold.reference.framing import Position
from streamfold.reference.framing.extent import shape_of
from streamfold.reference.unwrap.containers import after_docker_stamp

_AGAIN = re.compile(rb'(?P<blank>[\r\n])|data:|event:|\{"')
_HEAD = re.compile(rb'[^{}"]*')
_OPENING = re.compile(rb'\{[ \t\f]*(?:"|\Z)')
_NAME_CHARACTERS = bytes(byte for byte in range(128) if re.match(rb"[\w.-]", bytes([byte])))
_MAX_SEARCHED_PREFIX = 512
_SPACES = b" \t\f"

LineStart = tuple[Literal["prefix", "blank", "own_line", "torn"], int]
"""What a line starts with, and the length of that.

A stream's text follows a `prefix`, and nothing follows a `blank`. A line is `torn` in or just after its prefix.
"""


class Prefix:
    def __init__(self) -> None:
        self.text = b""
        """That of the latest line of a stream. The next is likely to differ from it only in its digits."""
        self.line: Position | None = None
        """Where the present line began, if it has had a prefix."""
        self.is_implied = False
        """Every line is a log line, however it begins."""

    @property
    def of_this_line(self) -> bytes:
        return self.text if self.line else b""

    @property
    def of_later_lines(self) -> bytes:
        """The shape of what the later lines of a document that begins in this one may start with."""
        return shape_of(self.text) if LOG_LINE.match(self.of_this_line) else b""

    def strip_from_later_lines(self, document: bytes) -> bytes:
        known, lines = self.of_later_lines, document.split(b"\n")
        return b"\n".join(line[len(known) :] if shape_of(line[: len(known)]) == known else line for line in lines)

    def again(self, line: bytearray, limit: int) -> LineStart | None:
        """The latest prefix again, if what follows it is plainly a stream's."""
        length = len(self.text)
        if length and (after := _AGAIN.match(line, length, limit)) and shape_of(line[:length]) == shape_of(self.text):
            return "blank" if after["blank"] else "prefix", length
        return None

    def read(self, line: bytes, at: Position) -> LineStart | None:
        """Reads a line from `at` to its end, without that."""
        if self.line and at.offset == self.line.offset + len(self.text):
            return None
        shape, known = shape_of(line), shape_of(self.text)
        if length := self._torn_start(shape, known):
            return "torn", length
        if known and shape.rstrip(_SPACES) == known.rstrip(_SPACES):
            return "blank", len(line)
        if known and shape in (known + b"[DONE]", known + b"]", known + b","):
            return "prefix", len(known)
        if not (self.is_implied or self.line or LOG_LINE.match(line)) or b"\0" in line:
            return None
        if (start := _stream_start(line)) is not None:
            return ("prefix", start) if start else None
        return None if _holds_json(line) else ("own_line", len(line))

    def _torn_start(self, line: bytes, known: bytes) -> int:
        """The length of a start like the latest line's that breaks off, at the line's end or before another prefix."""
        if len(known) > _MAX_SEARCHED_PREFIX:
            return 0
        whole = known + b"data:"
        is_between_words = line.endswith(b" ") or known.startswith(b" ", len(line))
        if (known or self.is_implied) and whole.startswith(line) and line != known and not is_between_words:
            return len(line)
        at = line.find(known, 1, len(whole) + len(known)) if known else -1
        return at if at > 0 and whole.startswith(line[:at]) else 0


def before_record(line: bytes, latest: bytes) -> tuple[int, bytes]:
    """The length of the prefix before a line's JSON object, or before nothing; 0 if it has none.

    `latest` is the prefix before, which it gives again, or else this one.
    """
    head = match[0] if (match := _HEAD.match(line)) else b""
    if line.startswith(b"{"):
        return 0, latest
    if shape_of(line).startswith(shape_of(latest) + b'{"'):
        return len(latest), latest
    # What is torn off a record may begin like a prefix, but not like a log line.
    if line.startswith(b"{", len(head)) and b"'" not in head and LOG_LINE.match(head):
        return len(head), head
    spaces = _SPACES + b"\r\n"
    is_bare = shape_of(line.rstrip(spaces)) == shape_of(latest.rstrip(spaces)) or after_docker_stamp(line) == len(line)
    return len(line) if is_bare else 0, latest


def _stream_start(line: bytes) -> int | None:
    """Where a record, an end marker or an event's name begins, if no quote or brace comes before it."""

    def before(text: bytes, mark: bytes) -> int | None:
        text = text.rstrip(_SPACES)
        return len(text) - len(mark) if text.endswith(mark) else None

    head = match[0] if (match := _HEAD.match(line)) else b""
    # After a single quote it may stand in a `repr`, whose doubled backslashes would change the answer.
    if b"'" in head:
        return None
    if _OPENING.match(line, len(head)):
        return next(at for at in (before(head, b"data:"), before(head, b"["), len(head)) if at is not None)
    if head != line:
        return None
    if line.endswith(b"[DONE]"):
        return before(line.removesuffix(b"[DONE]"), b"data:")
    return before(line.rstrip(_NAME_CHARACTERS), b"event:")


def _holds_json(line: bytes) -> bool:
    """Whether a line holds the start of a record, or the end of one."""
    return line.count(b"}") > line.count(b"{") or b'{"' in line or (b"}" in line and b'":' in line)
