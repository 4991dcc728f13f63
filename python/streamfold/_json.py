"""`json.loads` with this library's limits, and why a text fails it."""

import json
import re
from itertools import accumulate
from typing import Any

MAX_DEPTH = 512
MAX_INTEGER_DIGITS = 4300
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz", b"BZh": "bzip2"}
# pzstd begins with a skippable frame.
COMPRESSIONS |= {bytes([0x50 + number]) + b"\x2a\x4d\x18": "zstd" for number in range(16)}

# The closing quote is optional, or an unclosed string would be searched again from each of its quotes.
_ALL_BUT_BRACKETS = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?|[^"\[\]{}]+', re.DOTALL)
_MARKS = re.compile(rb"(?:\xef\xbb\xbf|\x1e)*")


class _LimitError(ValueError):
    """Its argument is the kind of problem."""


def _limited_integer(digits: str) -> int:
    if len(digits.lstrip("-")) > MAX_INTEGER_DIGITS:
        raise _LimitError("integer_too_long")
    return int(digits)


_decode = json.JSONDecoder().decode
_decode_long = json.JSONDecoder(parse_int=_limited_integer).decode


def depths(data: bytes) -> list[int]:
    """How many containers are open at the start, and after each bracket outside strings."""
    return list(accumulate((1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", data)), initial=0))


def loads(data: bytes) -> Any:
    """Decode strict UTF-8 and then JSON, or raise `ValueError`."""
    text = data.decode()
    if len(data) <= MAX_DEPTH:
        return _decode(text)
    if data.count(b"[") + data.count(b"{") > MAX_DEPTH and max(depths(data)) > MAX_DEPTH:
        raise _LimitError("too_deep")
    return _decode(text) if len(data) <= MAX_INTEGER_DIGITS else _decode_long(text)


def without_marks(line: bytes) -> bytes:
    """Joining files leaves byte order marks at the starts of lines, and RFC 7464 puts a record separator there."""
    return _MARKS.sub(b"", line, count=1) if line.startswith((b"\xef", b"\x1e")) else line


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def clean(text: str) -> str:
    """Valid Unicode: neighbouring halves of a surrogate pair are joined, and a lone half becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def encoding_of(data: bytes) -> str | None:
    """What `data` plainly is, if it is not UTF-8 text at all."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or data[1:8:2] == b"\0" * 4 or data[0:8:2] == b"\0" * 4:
        return "UTF-16" if data[:8].strip(b"\0") else None
    return next((name for magic, name in COMPRESSIONS.items() if data.startswith(magic)), None)


def explain(data: bytes) -> tuple[str, str]:
    """The kind of problem and its detail, for a record that could not be read. It never quotes the record."""
    if encoding := encoding_of(data):
        return "encoded_input", encoding
    try:
        value = loads(data)
    except UnicodeDecodeError as error:
        return "invalid_utf8", f" at byte {error.start} of the record"
    except _LimitError as error:
        return error.args[0], ""
    except json.JSONDecodeError as error:
        reason = "A byte order mark" if error.doc.startswith("\ufeff") else error.msg.removesuffix(" at")
        return "invalid_json", f"{reason} at character {error.pos} of the record"
    return ("invalid_json", "It is not framed as a record") if isinstance(value, dict) else ("not_an_object", "")
