"""Finds where a JSON document ends, in time linear in its length however it arrives.

It follows just enough grammar to notice soon that a document was torn and something else follows.
"""

import re

from streamfold._json import MAX_DEPTH

OTHER_FIELDS = (b"event:", b":", b"id:", b"retry:")
"""How the lines of an event that are not its data begin."""
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_STRING_CONTENT = re.compile(rb'[^"\\\x00-\x1f]*(?:\\[^\x00-\x1f][^"\\\x00-\x1f]*){0,999}')


def shape_of(text: bytes | bytearray) -> bytes:
    return bytes(text).translate(_DIGITS_AS_ZEROS)


class Extent:
    def __init__(self, start: int = 0, in_event: bool = False, prefix: bytes = b"") -> None:
        self._prefix = prefix
        """The shape of what its later lines may start with."""
        self.at = start
        """How far it has looked: past the last bracket, or to the byte that cannot belong."""
        self.is_balanced = self.is_broken = False
        self._in_event = in_event
        """Whether lines after the first may start with `data:`, or be other fields of the event."""
        self._in_other_field = False
        self._depth = 0
        self._in_string = False
        self._previous = "["
        """The last character outside strings that was no whitespace."""

    def scan(self, data: bytearray, end: int) -> None:
        """Goes on from where it stopped."""
        while self.at < end and not (self.is_balanced or self.is_broken):
            width = self._string_step(data, end) if self._in_string else self._step(data, end)
            if width is None:
                return
            self.at += width

    def _string_step(self, data: bytearray, end: int) -> int | None:
        content = _STRING_CONTENT.match(data, self.at, end)
        if content and content.end() > self.at:
            return content.end() - self.at
        if data[self.at] == ord("\\"):
            return 1 if self.at + 1 < end else None
        self._in_string, self.is_broken = False, data[self.at] != ord('"')
        return 0 if self.is_broken else 1

    def _line_end_step(self, data: bytearray, end: int) -> int | None:
        """Passes the line end, and the next line's prefix and `data:`."""
        start = self.at + 1
        if data[self.at] == ord("\n"):
            shape = shape_of(data[start : min(start + len(self._prefix), end)])
            if shape != self._prefix and self._prefix.startswith(shape):
                return None
            start += len(shape) if shape == self._prefix else 0
        if self._in_event:
            line = data[start : min(start + 6, end)]
            if any(field.startswith(line) and field != line for field in (b"data:", *OTHER_FIELDS)):
                return None
            self._in_other_field = line.startswith(OTHER_FIELDS)
            start += 5 if line.startswith(b"data:") else 0
        return start - self.at

    def _step(self, data: bytearray, end: int) -> int | None:
        character, awaits_value = chr(data[self.at]), self._previous in "[,:"
        if character in "\r\n":
            return self._line_end_step(data, end)
        if character in " \t" or self._in_other_field:
            return 1
        if character == '"':
            self.is_broken, self._in_string = not awaits_value and self._previous != "{", True
        elif character in "{[":
            self.is_broken = not awaits_value or self._depth == MAX_DEPTH
            self._depth += 1
        elif character in "}]":
            self._depth -= 1
            self.is_balanced, self.is_broken = self._depth == 0, self._depth < 0
        elif character not in ",:":
            self.is_broken = self._previous in '"{}]'
        self._previous = character
        return 0 if self.is_broken else 1
