"""JSON that is not one record a line: lists of objects, indented objects, and objects in a row. It gives frames."""

import re
from codecs import BOM_UTF8

from streamfold.reference.framing import NOTHING, FaultError, Input, Place, frames
from streamfold.reference.framing.extent import Extent
from streamfold.reference.framing.records import parsed

_MAX_SCALAR_BYTES = 64 * 1024
"""An item of a list that is no container is only a bad line, and is not waited for beyond this."""
_MAX_QUOTED_BYTES = 64 * 1024
"""How much of what is lost goes into the fault."""
_BETWEEN = re.compile(rb"[ \t\r\n,\x1e]+")
_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_SCALAR = re.compile(
    _STRING + rb"|-?(?:0|[1-9]\d*+)(?:\.\d+|(?!\.))(?:[eE][-+]?\d+|(?![eE]))|-?0(?=\d)|-?Infinity|NaN|true|false|null"
)
_STRING_OR_SPACES = re.compile(b"(%b)|[ \t\r\n]+" % _STRING)


class Documents:
    def __init__(self, limit: int) -> None:
        self._input, self._limit, self._line_start = Input(), limit, 0
        self._indentation: int | None = None
        """How far the first record was indented."""
        self._is_in_list = False
        self._extent: Extent | None = None
        self._damage: FaultError | None = None
        self._out = bytearray()

    def start_file(self, is_framed: bool, /) -> None:
        """Each file has one of its own."""

    def close(self) -> bytes:
        return b""

    def feed(self, chunk: bytes | None, /) -> bytes:
        source = self._input
        source.add(chunk)
        while source.unread and (length := self._step(source.unread)) is not None:
            if b"\n" in (taken := source.take(length)):
                source.line += taken.count(b"\n")
                self._line_start = source.offset - len(taken.rpartition(b"\n")[2])
        if source.is_last and (self._damage or self._is_in_list):
            self._end_damage(self._damage or FaultError("torn_document", b"", source.at))
            self._is_in_list = False
        out, self._out = self._out, bytearray()
        return bytes(out)

    def _step(self, unread: bytearray) -> int | None:
        """Reads what the input starts with, and returns its length; `None` if that takes more bytes."""
        if self._damage:
            return self._skip_damage(unread, self._damage)
        if between := _BETWEEN.match(unread):
            return between.end()
        if unread.startswith(b"]" if self._is_in_list else b"["):
            self._is_in_list = not self._is_in_list
            return 1
        if unread.startswith(BOM_UTF8):
            self._line_start += len(BOM_UTF8)
            return len(BOM_UTF8)
        if not self._input.is_last and BOM_UTF8.startswith(unread):
            return None
        if self._indentation is None:
            self._indentation = self._input.offset - self._line_start
        return self._container(unread) if unread.startswith((b"{", b"[")) else self._scalar(unread)

    def _container(self, unread: bytearray) -> int | None:
        extent = self._extent = self._extent or Extent()
        extent.scan(unread, min(len(unread), self._limit))
        if extent.is_balanced or extent.is_broken:
            return self._take(bytes(unread[: extent.at]) if extent.is_balanced else b"")
        if len(unread) > self._limit:
            return self._begin_damage("record_too_large")
        return self._begin_damage("torn_document") if self._input.is_last else None

    def _scalar(self, unread: bytearray) -> int | None:
        view = bytes(unread[: min(_MAX_SCALAR_BYTES, self._limit)])
        if not (self._input.is_last or len(view) < len(unread) or b"\n" in view):
            return None
        return self._take(scalar[0] if self._is_in_list and (scalar := _SCALAR.match(view)) else b"")

    def _take(self, text: bytes) -> int:
        if parsed(text) is NOTHING:
            return self._begin_damage("damaged_document")
        is_multiline = b"\n" in text or b"\r" in text
        self._out += frames.of_record(
            _STRING_OR_SPACES.sub(rb"\1", text) if is_multiline else text, Place(self._input.at)
        )
        self._extent = None
        return len(text)

    def _begin_damage(self, kind: str) -> int:
        self._extent, self._damage = None, FaultError(kind, b"", self._input.at)
        return 0

    def _skip_damage(self, unread: bytearray, damage: FaultError) -> int | None:
        """Passes over bytes, up to the next line that opens an object where the first record stood."""
        source, indentation = self._input, self._indentation or 0
        if source.offset == self._line_start and source.at != damage.place.at:
            spaces = len(unread[:indentation]) - len(unread[:indentation].lstrip(b" \t"))
            if spaces == len(unread) and not source.is_last:
                return None
            # `[{` may have opened a list whose other items begin their lines.
            if unread.startswith(b"{", spaces) and (spaces == indentation or spaces + indentation == 1):
                self._end_damage(damage)
                return 0
        length = unread.find(b"\n") + 1 or len(unread)
        damage.record += unread[: min(length, _MAX_QUOTED_BYTES - len(damage.record))]
        return length

    def _end_damage(self, damage: FaultError) -> None:
        damage.detail, self._damage = str(self._input.offset - damage.place.at.offset), None
        self._out += frames.of_fault(damage)
