"""Tells NDJSON from JSON that is not one record a line."""

import json
import re
from collections.abc import Iterator
from itertools import chain

_BEFORE_RECORD = re.compile(r"(?:\xef\xbb\xbf|[ \t\r\n\x1e])*(?P<list>\[[ \t\r\n]*)?")
_SPACES = re.compile(r"[ \t\r]*")
_FIRST_LOOK_BYTES = 2048
_MAX_EAGER_BYTES = 128 * 1024
_decode = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode


def holds_documents(chunks: Iterator[bytes], limit: int) -> tuple[bool, Iterator[bytes]]:
    """Whether the first record is a valid object that does not have a line to itself, and all the chunks again.

    It waits for no more input than it takes to tell.
    """
    start, read, judged = bytearray(), list[bytes](), 0
    for chunk in chunks:
        read.append(chunk)
        start += chunk
        # Looking at twice as much each time keeps the time linear.
        while judged < len(start) and (judged < _MAX_EAGER_BYTES or min(2 * judged, limit + 1) <= len(start)):
            judged = min(len(start), max(2 * judged, _FIRST_LOOK_BYTES), limit + 1)
            if (verdict := _judge(start[:judged], is_all=judged > limit)) is not None:
                return verdict, chain(read, chunks)
    return bool(_judge(start[: limit + 1], is_all=True)), iter(read)


def _judge(start: bytearray, is_all: bool) -> bool | None:
    """`None` while it is too soon to tell."""
    text = start.decode("latin-1")
    before = _BEFORE_RECORD.match(text)
    assert before
    unknown, first = False if is_all else None, text[before.end() : before.end() + 1]
    if first != "{":
        return unknown if not first else bool(before["list"]) and first == "]"
    try:
        end = _decode(text, before.end())[1]
    except json.JSONDecodeError as error:
        may_go_on = error.msg.startswith("Unterminated") or "\n" not in text[error.pos :]
        return unknown if may_go_on else False
    except RecursionError:
        return False
    if before["list"] or "\n" in text[before.end() : end]:
        return True
    spaces = _SPACES.match(text, end)
    assert spaces
    following = text[spaces.end() : spaces.end() + 1]
    return unknown if not following else following not in "\n\0"
