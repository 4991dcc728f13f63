"""Records that a decoding step has taken out of their file, each behind a header that says where it stood."""

from struct import Struct
from typing import Any

from streamfold.reference.framing import NOTHING, FaultError, Input, Place, Position

_KINDS = (
    *("", "record_too_large", "nul_gap", "unfinished_line", "lost_piece", "cut_character", "omitted_message"),
    *("damaged_document", "torn_document"),
)
"""What a frame holds: a record, or else this kind of fault."""
_HEADER = Struct("<IBIQQq")
"""Its length, kind, file, line, offset, and time or count of lost bytes."""
_NO_NUMBER = -(2**63)


def of_record(record: bytes, place: Place, kind: str = "") -> bytes:
    number = _NO_NUMBER if place.time is None else place.time
    return _HEADER.pack(len(record), _KINDS.index(kind), place.file, *place.at, number) + record


def of_fault(fault: FaultError) -> bytes:
    return of_record(fault.record, fault.place._replace(time=int(fault.detail) if fault.detail else None), fault.kind)


def next_in(source: Input) -> Any:
    """The next record and its place."""
    if len(source.unread) < _HEADER.size:
        return NOTHING
    length, kind, file, line, offset, number = _HEADER.unpack_from(source.unread)
    if len(source.unread) < _HEADER.size + length:
        return NOTHING
    at, record = source.at, source.take(_HEADER.size + length)[_HEADER.size :]
    place = Place(Position(line, offset), file, None if number == _NO_NUMBER else number)
    source.line, source.offset = at if kind else place.at
    if kind:
        raise FaultError(_KINDS[kind], record, place, "" if place.time is None else str(place.time))
    return record, place
