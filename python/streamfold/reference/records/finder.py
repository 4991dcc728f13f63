"""The forgiving framing of responses: JSON objects, bare, in SSE fields or in an array.

A record is taken at its closing brace, whatever follows. All other text goes to the `NoiseReader`, which
says what it is and where reading resumes.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from streamfold._engine.captures import NoiseReader
from streamfold._engine.noise import Noise
from streamfold._json import loads
from streamfold.reference import formats
from streamfold.reference.framing import Input, Position
from streamfold.reference.records.extent import Extent
from streamfold.reference.records.items import IN_ARRAY, Carrier, Record, Sink

_WINDOW = 64 * 1024
"""How much of a line past the point of failure the capture gets to see."""
_TOO_LARGE = Noise("corrupt", kind="record_too_large")
_BLANKS = re.compile(rb"[ \t\r\n]+")
_FIELD = re.compile(rb"(data|error):[ \t]{0,16}")
_PLAIN_FIELD = re.compile(rb'(event|id|retry|):([^\x00-\x1f\x80-\xff"\\{[/]*)(?=[\r\n])')
_DATA_PREFIX = re.compile(rb"(?<=[\r\n])data:")


class RecordFinder:
    def __init__(self, source: Input, limit: int, sink: Sink) -> None:
        self.has_content = False
        """Whether anything but whitespace has been read."""
        self._input, self._limit, self._sink = source, limit, sink
        self._noise_reader = NoiseReader()
        self._extent: Extent | None = None
        self._event, self._event_at = "", source.at
        self._in_array = self._is_after_record = False
        self._next_carrier: Carrier = "bare"
        self._is_skipping = False
        self._unreported_line: Position | None = None
        """Where the line that is being dropped began, until its length has been reported."""

    def step(self) -> None:
        """Reads until the sink is full or the bytes run out."""
        unread = self._input.unread
        while unread:
            if self._is_skipping:
                length = self._skip_line()
            elif blanks := _BLANKS.match(unread):
                length = blanks.end()
            elif self._sink.is_full() or (found := self._item()) is None:
                return
            else:
                length = found
                self.has_content |= unread[0] != BOM_UTF8[0]
            self._input.line += self._input.take(length).count(b"\n")

    def _item(self) -> int | None:
        """Reads what the input starts with, and returns its length; `None` if that takes more bytes."""
        unread = self._input.unread
        field = _FIELD.match(unread)
        start = field.end() if field else 0
        failing = field is not None and (field[1] == b"error" or self._event == "error")
        if unread.startswith(b"{", start):
            return self._document(start, failing)
        reach = min(_WINDOW, self._limit)
        if field and unread.startswith((b"\r", b"\n"), start, reach):
            return start
        if field and field[1] == b"data" and unread.startswith(b"[DONE]", start, reach):
            self._sink.done_marker()
            self._note_record("event")
            return start + 6
        if unread.startswith((b"[{", b"[ ", b"[\r", b"[\n"), 0, reach):
            self._in_array, self._next_carrier = True, "first_element"
        elif self._in_array and unread.startswith(b","):
            self._next_carrier = "element"
        elif self._in_array and unread.startswith(b"]"):
            self._sink.array_end()
            self._note_record("bare")
        elif unread.startswith(BOM_UTF8, 0, reach):
            return len(BOM_UTF8)
        elif plain := _PLAIN_FIELD.match(unread, 0, reach):
            if plain[1] == b"event":
                self._event, self._event_at = plain[2].strip().decode(), self._input.at
            return plain.end()
        else:
            return self._noise(0, failing)
        return 1

    def _document(self, start: int, failing: bool) -> int | None:
        unread = self._input.unread
        extent = self._extent = self._extent or Extent(start, in_event=start > 0)
        # A record needs room for its line end within the limit.
        extent.scan(unread, min(len(unread), self._limit - 1))
        if extent.is_balanced:
            source = bytes(unread[start : extent.at])
            source = _DATA_PREFIX.sub(b"", source) if start else source
            try:
                value = loads(source)
            except ValueError:
                return self._noise(extent.at, failing)
            name = self._event if start else ""
            carrier: Carrier = "event" if start else self._next_carrier
            reading = formats.read(value, "error" if failing else name)
            self._sink.record(Record(source, reading, carrier, self._event_at if name else self._input.at))
            self._note_record(carrier)
            return extent.at
        if extent.is_broken:
            return self._noise(extent.at, failing)
        if len(unread) >= self._limit:
            return self._refuse(self._limit - 1)
        return self._noise(len(unread), failing) if self._input.is_last else None

    def _note_record(self, carrier: Carrier) -> None:
        self._event, self._extent, self._is_after_record = "", None, True
        self._in_array, self._next_carrier = carrier in IN_ARRAY, "bare"

    def _noise(self, stop: int, failing: bool) -> int | None:
        """Asks the capture about the input, up to the end of the line that holds `stop`."""
        unread, at = self._input.unread, self._input.at
        reach = min(self._limit, stop + _WINDOW)
        line_end = unread.find(b"\n", stop, reach) + 1
        is_cut = not line_end and len(unread) > reach
        if is_cut and reach == self._limit:
            return self._refuse(reach)
        if not (line_end or is_cut or self._input.is_last):
            return None
        fragment = bytes(unread[: line_end or reach])
        noise = self._noise_reader.read(fragment, *at, self._is_after_record, failing)
        if is_cut and noise.length == len(fragment):
            self._is_skipping, self._unreported_line = True, at
        if noise.action != "skip":
            self._event = ""
        self._sink.noise(noise, at)
        self._extent, self._is_after_record = None, False
        return noise.length

    def _refuse(self, length: int) -> int:
        self._sink.noise(_TOO_LARGE, self._input.at)
        self._event, self._extent, self._is_skipping, self._unreported_line = "", None, True, None
        return length

    def _skip_line(self) -> int:
        line_end = self._input.unread.find(b"\n") + 1
        length, start = line_end or len(self._input.unread), self._unreported_line
        if start and self._input.offset + length - start.offset > self._limit:
            self._sink.noise(_TOO_LARGE, start)
            self._unreported_line = None
        self._is_skipping = not line_end
        return length
