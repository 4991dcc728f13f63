"""Turns wrapped lines into frames of plain records."""

from collections.abc import Iterable

from streamfold._json import without_marks
from streamfold.reference.framing import NOTHING, WHITESPACE, FaultError, Input, Place, frames
from streamfold.reference.framing.records import Records, parsed
from streamfold.reference.time import time_in
from streamfold.reference.unwrap import containers
from streamfold.reference.unwrap.pieces import JoinedLine, Pieces
from streamfold.reference.unwrap.prefix import before_record


class Unwrapper:
    def __init__(self, limit: int, wants_time: bool) -> None:
        self._limit, self._wants_time, self._pieces = limit, wants_time, Pieces(limit)
        self._prefix, self._file, self._input = b"", -1, Input()
        self._records = Records(self._input, limit, False)

    def start_file(self, is_framed: bool, /) -> None:
        self._input = Input()
        self._records = Records(self._input, self._limit, is_framed)
        self._file += 1

    def feed(self, chunk: bytes | None, /) -> bytes:
        self._input.add(chunk)
        out, file = bytearray(), max(self._file, 0)
        while True:
            try:
                if (text := self._records.next_text()) is NOTHING:
                    return bytes(out)
                line = without_marks(text[0]).removesuffix(b"\n").removesuffix(b"\r")
                out += self._frames_of(self._lines_ended_by(line, text[1]._replace(file=file)))
            except FaultError as fault:
                fault.place = fault.place._replace(file=file)
                out += self.close() + frames.of_fault(fault)

    def close(self) -> bytes:
        return self._frames_of(self._pieces.flush())

    def _lines_ended_by(self, line: bytes, place: Place) -> list[JoinedLine]:
        record = line.strip(WHITESPACE)
        value = parsed(record) if record.startswith(b"{") else NOTHING
        if piece := containers.cri(line) if value is NOTHING else containers.piece_in_entry(value):
            return self._pieces.add(piece, place)
        lines = self._pieces.flush() if record and value is NOTHING else []
        joined = [ended for piece in containers.docker_pieces(line) for ended in self._pieces.add(piece, place)]
        return lines + (joined or [JoinedLine(line, b"", place)])

    def _frames_of(self, lines: Iterable[JoinedLine]) -> bytes:
        out = bytearray()
        for text, stamp, place, damage in lines:
            start, self._prefix = before_record(text, self._prefix)
            if damage and (damage != "unfinished_line" or parsed(text[start:]) is NOTHING):
                out += frames.of_fault(FaultError(damage, text, place))
            elif without_marks(text[start:]).strip(WHITESPACE):
                time = time_in(stamp.decode("latin-1")) or time_in(text[:start].decode("latin-1"))
                out += frames.of_record(text[start:], place._replace(time=time if self._wants_time else None))
        return bytes(out)
