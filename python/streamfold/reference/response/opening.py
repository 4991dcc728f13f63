"""What a response's first records show."""

from dataclasses import dataclass

from streamfold.reference.records.items import Record


def opens(record: Record) -> bool:
    """Whether it can only be the first of its response."""
    reading, carrier = record.reading, record.carrier
    return reading.opens or carrier == "first_element" or (reading.is_whole and carrier != "event")


def is_blank(record: Record) -> bool:
    """Whether it has a choice with nothing in it yet."""
    reading = record.reading
    says_more = any(op[0] in ("call", "fail") or (op[0] == "finish" and op[1] != "") for op in reading.ops)
    return reading.has_choice and not (reading.has_content() or says_more)


def is_blank_opening(record: Record) -> bool:
    return record.reading.has_role and is_blank(record)


@dataclass
class Opening:
    is_shown: bool = False
    """Nothing can have come before the first record, as before Anthropic's `message_start`."""
    has_role: bool = False
    is_blank: bool = False
    """Both are of the first record with a choice."""
    first_piece: bytes = b""
    is_call_first: bool = False
    """Both are of the first record with content."""
    follows_loss: bool = False
    """The response is first in its log, or follows damage or a response that has not finished."""
    is_doubted: bool = False
    """The response was split from another by a time alone."""
