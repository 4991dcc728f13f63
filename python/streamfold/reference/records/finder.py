"""The forgiving framing of responses: JSON objects, bare, in SSE fields or in an array.

A record is taken at its closing brace, whatever follows. All other text goes to the `NoiseReader`, which
says what it is and where reading resumes.
"""

import re
from codecs import BOM_UTF8
from typing import Any

from streamfold._json import loads
from streamfold._noise import Noise
from streamfold._noise.captures import NoiseReader
from streamfold.reference import formats
from streamfold.reference.framing import Input, Position
from streamfold.reference.framing.extent import Extent
from streamfold.reference.records.event import Event, is_self_evident
from streamfold.reference.records.items import IN_ARRAY, Carrier, Record, Sink, UnwrappingSink
from streamfold.reference.records.long_lines import LongLines, noise_for
from streamfold.reference.unwrap.pieces import JoinedLine
from streamfold.reference.unwrap.prefix import LineStart, Prefix

_WINDOW = 64 * 1024
"""How much of a line past the point of failure the capture gets to see."""
_USUAL_LINE = 8 * 1024
_TOO_LARGE = Noise("corrupt", kind="record_too_large")
_HOLE = Noise("text", kind="lost_bytes", detail=" (a run of NUL bytes)")
_BLANKS = re.compile(rb"[ \t\r\n\x1e]+")
"""With the RS that stands before each record of a JSON text sequence."""
_BLANK_LINE = re.compile(rb"\n[\r\n]|\r\r")
_LINE_END = re.compile(rb"[\r\n]")
_MAX_STRAY_LINES = 32
"""After this many, one more line of plain text tells nothing new."""
_MORE_THAN_TEXT = re.compile(rb"[{}<]|HTTP/|curl:|data:")
"""A part of a record, of a page, or of what curl prints."""
_NULS = re.compile(rb"\0+")
_BARE_DONE = (b"[DONE]\n", b"[DONE]\r")
_FIELD = re.compile(rb"(data|error):[ \t]{0,16}")
_PLAIN_FIELD = re.compile(rb'(event|id|retry|):([^\x00-\x1f\x80-\xff"\\{[/]*)(?=[\r\n])')


def _parsed(source: bytes) -> Any:
    try:
        return loads(source)
    except ValueError:
        return None


class RecordFinder:
    def __init__(self, source: Input, limit: int, sink: Sink, noise_reader: NoiseReader | None = None) -> None:
        self.has_content = False
        """Whether anything but whitespace has been read."""
        self._input, self._limit, self._sink = source, limit, sink
        self.prefix = Prefix()
        self._unwrapper = sink if isinstance(sink, UnwrappingSink) else None
        self._noise_reader = noise_reader or NoiseReader()
        self._extent: Extent | None = None
        self._event = Event(sink)
        self._previous = b"\n"
        """The last byte that has been read."""
        self._in_array = self._is_after_record = self._had_format = False
        self._is_before_body = True
        """Nothing has come since the start of the input, or since an HTTP head."""
        self._stray_lines = 0
        """How many lines of plain text have come since the latest record or HTTP head."""
        self._next_carrier: Carrier = "bare"
        self._is_skipping = False
        self._unreported_line: Position | None = None
        """Where the line that is being dropped began, until its length has been reported."""
        self._long_lines = LongLines(source, limit, self._read_joined, self._refuse)
        self._is_in_joined_line = False

    def step(self) -> None:
        """Reads until the sink is full or the bytes run out."""
        self._read()
        if self._input.is_last and not self._input.unread:
            self._long_lines.end()
            self._event.end_input()

    def _read_joined(self, line: JoinedLine) -> None:
        if noise := noise_for(line):
            self._event.release()
            return self._sink.noise(noise, line.place.at)
        outer, self._input, self._previous = (self._input, self._previous), Input(), b"\n"
        self._input.line, self._input.offset = line.place.at
        self._input.unread += line.stamp + line.text + b"\n"
        self._input.is_last = self._is_in_joined_line = True
        self._read()
        (self._input, self._previous), self._is_in_joined_line = outer, False

    def _read(self) -> None:
        unread = self._input.unread
        while unread:
            if self._is_skipping:
                length = self._skip_line()
            elif blanks := _BLANKS.match(unread):
                length = blanks.end()
                if _BLANK_LINE.search(self._previous + blanks[0]):
                    self._event.end()
                if _LINE_END.search(blanks[0]):
                    self.prefix.line = None
            elif (self._sink.is_full() and not self._is_in_joined_line) or (found := self._item()) is None:
                return
            else:
                length = found
                self.has_content |= unread[0] != BOM_UTF8[0]
            taken = self._input.take(length)
            self._input.line += taken.count(b"\n")
            self._previous = taken[-1:] or self._previous
            if taken.endswith(b"\n"):
                self.prefix.line = None

    def _item(self) -> int | None:
        """Reads what the input starts with, and returns its length; `None` if that takes more bytes."""
        unread = self._input.unread
        if not (self._is_in_joined_line or self._extent):
            if self._long_lines.has_open_line:
                return self._long_lines.take()
            if self._previous == b"\n" and self._long_lines.may_begin() and (length := self._long_lines.take()) != 0:
                return length
        if not unread.startswith((b"{", b"data: {")) and (again := self.prefix.again(unread, self._limit)):
            return self._begin_log_line(again)
        field = _FIELD.match(unread)
        start = field.end() if field else 0
        failing = field is not None and (field[1] == b"error" or self._event.name == "error")
        if unread.startswith(b"{", start):
            return self._release() if self._event.held else self._document(start, failing)
        reach = min(_WINDOW, self._limit)
        if field and unread.startswith((b"\r", b"\n"), start, reach):
            return start
        if field:
            is_done = field[1] == b"data" and unread.startswith(b"[DONE]", start, reach)
        else:
            is_done = unread.startswith(_BARE_DONE, 0, reach) or (self._input.is_last and unread[:reach] == b"[DONE]")
        # Fewer NULs may be part of a wide character.
        is_hole = unread.startswith(b"\0" if self._previous == b"\0" else bytes(8), 0, reach)
        if self._event.held and (is_done or is_hole or (self._in_array and unread.startswith(b"]"))):
            return self._release()
        if is_done:
            self._sink.done_marker()
            self._note_record("event")
            return start + 6
        if is_hole and (nuls := _NULS.match(unread)):
            return self._hole(nuls.end())
        if unread.startswith((b"[{", b"[ ", b"[\r", b"[\n"), 0, reach):
            self._in_array, self._next_carrier = True, "first_element"
        elif self._in_array and unread.startswith(b","):
            self._next_carrier = "element"
        elif self._in_array and unread.startswith(b"]"):
            # In a log line, a list of other things ends no response.
            if self._had_format or not self.prefix.line:
                self._sink.array_end()
            self._note_record("bare")
        elif unread.startswith(BOM_UTF8, 0, reach):
            return len(BOM_UTF8)
        elif plain := _PLAIN_FIELD.match(unread, 0, reach):
            if plain[1] == b"event":
                self._event.name, self._event.at = plain[2].strip().decode(), self._place
            return plain.end()
        else:
            return self._noise(0, failing) if field else self._log_line_or_noise(reach)
        return 1

    @property
    def _place(self) -> Position:
        """Where what is being read is said to stand: a prefix is part of it."""
        return self.prefix.line or self._input.at

    def _log_line_or_noise(self, reach: int) -> int | None:
        unread = self._input.unread
        line_end = _LINE_END.search(unread, 0, reach)
        if not (line_end or self._input.is_last or len(unread) > reach):
            return None
        line = bytes(unread[: line_end.start() if line_end else reach])
        start = self.prefix.read(line, self._input.at)
        if not start and self._stray_lines >= _MAX_STRAY_LINES and not _MORE_THAN_TEXT.search(line):
            start = "own_line", len(line)
        if not start or (start[0] != "prefix" and len(line) == reach):
            return self._noise(0, False)
        # Plain words at the start of a body may be all that an HTTP error has to say.
        if start[0] == "own_line" and self._is_before_body and not re.search(rb'[][{}"]', line):
            return self._noise(0, False)
        return self._begin_log_line(start)

    def _begin_log_line(self, start: LineStart) -> int:
        (kind, length), unread = start, self._input.unread
        if kind == "prefix":
            self.prefix.text, self.prefix.line = bytes(unread[:length]), self._input.at
        elif kind == "blank":
            self._event.end()
        elif kind == "torn":
            self._event.release()
            self._event.name = ""
            is_glued = length < len(unread) and unread[length] not in b"\r\n"
            self._sink.noise(Noise("glued" if is_glued else "torn", kind="lost_bytes"), self._input.at)
        return length

    def _release(self) -> int:
        """Gives out the data that waited for a name. It may fill the sink, so nothing is read with it."""
        self._event.release()
        return 0

    def _hole(self, length: int) -> int:
        """A run of NULs stands for whole lines that were lost, which matters to a response that goes on after it."""
        if self._previous != b"\0":
            self._sink.noise(_HOLE, self._input.at)
            self._event.name = ""
        return length

    def _document(self, start: int, failing: bool) -> int | None:
        unread = self._input.unread
        if not self._extent and (end := unread.find(b"\n", start, min(self._limit, _USUAL_LINE))) > 0:
            # Nearly every record fills its line, and trying that is much quicker than walking it.
            source = bytes(unread[start:end]).rstrip(b" \t\r")
            if b"\r" not in source and (value := _parsed(source)) is not None:
                self._record(source, value, start > 0, failing)
                return start + len(source)
        extent = self._extent = self._extent or Extent(start, start > 0, self.prefix.of_later_lines)
        # A record needs room for its line end within the limit.
        extent.scan(unread, min(len(unread), self._limit - 1))
        if extent.is_balanced:
            source = self.prefix.strip_from_later_lines(bytes(unread[start : extent.at]))
            source = self._event.join(source, self._place) if start else source
            if (value := _parsed(source)) is None:
                return self._noise(extent.at, failing)
            self._record(source, value, start > 0, failing)
            return extent.at
        if extent.is_broken:
            return self._noise(extent.at, failing)
        if len(unread) >= self._limit:
            return self._refuse(self._limit - 1)
        return self._noise(len(unread), failing) if self._input.is_last else None

    def _record(self, source: bytes, value: dict[str, Any], in_field: bool, failing: bool) -> None:
        name = self._event.name if in_field else ""
        carrier: Carrier = "event" if in_field else self._next_carrier
        reading = formats.read(value, "error" if failing else name)
        record = Record(source, reading, carrier, self._event.at if name else self._place)
        if in_field and not is_self_evident(reading):
            self._event.hold(source, record.at)
        elif self._unwrapper:
            self._unwrapper.record_in_line(record, self.prefix.of_this_line)
        elif not record.is_part_of_message(self.prefix.of_this_line):
            self._sink.record(record)
        self._had_format = reading.format is not None
        self._note_record(carrier)

    def _note_record(self, carrier: Carrier) -> None:
        self._event.name, self._event.has_data = "", carrier == "event"
        self._extent, self._is_after_record, self._is_before_body = None, True, False
        self.prefix.text, self._stray_lines = self.prefix.of_this_line, 0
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
        noise = self._unwrapper.read_in_envelope(fragment) if self._unwrapper else None
        noise = noise or self._noise_reader.read(fragment, *at, self._is_after_record, failing)
        if is_cut and noise.length == len(fragment):
            self._is_skipping, self._unreported_line = True, at
        if noise.action not in ("skip", "content_type"):
            self._is_before_body = noise.action in ("head", "same_head")
        self._stray_lines += noise.kind in ("stray_text", "not_an_object")
        if noise.action in ("head", "same_head"):
            self._stray_lines = 0
        is_data = fragment.startswith(b"data:")
        is_plain = is_data and not re.search(rb"[{}\0]", fragment)
        if noise.action == "skip" and not is_data:
            self._sink.noise(noise, at)
        else:
            self._event.release()
            if is_plain and noise.action != "error" and not is_cut and noise.length == len(fragment):
                self._event.hold(noise, at)
            else:
                self._event.name = ""
                self._sink.noise(noise, at)
        self._extent, self._is_after_record, self.prefix.line = None, False, None
        return noise.length

    def _refuse(self, length: int) -> int:
        self._event.release()
        self._sink.noise(_TOO_LARGE, self._input.at)
        self._event.name, self._extent, self._is_skipping, self._unreported_line = "", None, True, None
        return length

    def _skip_line(self) -> int:
        line_end = self._input.unread.find(b"\n") + 1
        length, start = line_end or len(self._input.unread), self._unreported_line
        if start and self._input.offset + length - start.offset > self._limit:
            self._sink.noise(_TOO_LARGE, start)
            self._unreported_line = None
        self._is_skipping = not line_end
        return length
