"""What is wrong with text that is no record, and where the next record begins in it."""

import json
import re
from itertools import islice
from typing import Any

from streamfold import _json
from streamfold._noise import Noise

_MAX_CANDIDATES = 64
_RESUMPTION = re.compile(
    rb'data: ?(?:\{["\s]|\[DONE\](?![^\r\n]))'
    rb"|event: ?[\w.-]{1,99}[\r\n]"
    rb'|(?:(?:< )?HTTP/\d(?:\.\d)? \d{3}|curl: \(\d+\) )[^"\\\n]{0,200}\n'
    rb'|(?P<bare>\{\s{0,99}"[\w-]{1,99}" ?:|\[?\{\r?\n\Z)'
)
_FIRST_KEY = re.compile(
    rb'\{\s*"(?:model|id|error|choices|candidates|response|message|done|created|object|messageStart)"'
)
_FIELD = re.compile(rb"(data|error):[ \t]*")
_IGNORED_FIELD = re.compile(rb"(?:event|id|retry)?:")
_ID = re.compile(rb'"id": ?"([^"\\]*)"')
_TIME = re.compile(rb'"created_at": ?"([^"\\]*)"')
_SECRET = re.compile(r"(?i)\bcurl\b|authorization|bearer|cookie|(?:key|token|secret)\w*\s*[:=]|-H\b")


def text_of(data: bytes) -> str:
    return data.decode(errors="replace").strip()[:500]


def quote(data: bytes) -> str:
    """A detail that shows the text, unless it could be a request header."""
    text = text_of(data)
    return "" if ":" in text or _SECRET.search(text) else f" ({text[:60]!r})"


def diagnose(fragment: bytes, failing: bool) -> Noise:
    is_ignored = bool(_IGNORED_FIELD.match(fragment))
    length = _find_resumption(fragment, is_ignored)
    piece = fragment[:length]
    has_line_end = piece.rstrip(b" \t").endswith((b"\n", b"\r"))
    is_glued = length < len(fragment) and not has_line_end
    field = _FIELD.match(piece)
    value = piece[field.end() if field else 0 :].strip(b" \t\r\n")

    starts = (b"data: ", b"event: ", b"error: ", b"HTTP/1.1 200", b"data: null")
    if not has_line_end and (piece.startswith(b"event:") or any(start.startswith(piece) for start in starts)):
        return Noise("glued" if is_glued else "torn", length, "lost_bytes")
    if is_ignored:
        return Noise("skip", length)
    if field and failing and not value.startswith(b"{"):
        return Noise("error", length, detail=text_of(value).strip('"'))
    if field and value == b"null":
        return Noise("skip", length)
    if not field and not value.startswith((b"{", b"[")):
        return _diagnose_text(piece)

    kind, detail = _json.explain(value)
    clues = [_outer_field(pattern, value) for pattern in (_ID, _TIME)]
    if kind != "too_deep" and _json.depths(value)[-1] > 0:
        kind, detail = ("lost_bytes", "") if is_glued else (kind, detail)
        return Noise("glued" if is_glued else "torn", length, kind, detail, _body(piece), *clues)
    return Noise("corrupt", length, kind, detail, _body(value).strip('"'), *clues)


def _outer_field(pattern: re.Pattern[bytes], record: bytes) -> str:
    """A field of the record itself or of its `message`. llama.cpp writes a tool call's `id` before the response's."""
    matches = islice(pattern.finditer(record), _MAX_CANDIDATES)
    return next((text_of(match[1]) for match in matches if _json.depths(record[: match.start()])[-1] <= 2), "")


def _diagnose_text(piece: bytes) -> Noise:
    kind, detail = _json.explain(piece)
    if kind in ("encoded_input", "invalid_utf8"):
        return Noise("corrupt", len(piece), kind, detail)
    is_harmless = not re.search(rb'[][{}"\0]', piece)
    kind = kind if kind == "not_an_object" else "stray_text"
    return Noise("text" if is_harmless else "corrupt", len(piece), kind, quote(piece), _body(piece))


def _body(piece: bytes) -> str:
    """What a line of an HTTP error's body says: of an HTML page, only the title."""
    if title := re.search(rb"(?i)<title>([^<]*)", piece):
        return text_of(title[1])
    text = text_of(piece)
    return "" if text.startswith("<") or _SECRET.search(text) else text


def _find_resumption(fragment: bytes, only_if_whole: bool) -> int:
    """Where the next record, head or message of curl's begins; the fragment's end if none does."""
    checks = _MAX_CANDIDATES
    for match in _RESUMPTION.finditer(fragment, 1):
        start = match.start()
        before = next((byte for byte in islice(reversed(memoryview(fragment)[:start]), 999) if byte > 32), 0)
        # Where a value may stand, a brace may as well open a part of the torn record.
        if not match["bare"] or not (only_if_whole or before in b":[,"):
            return start
        if checks and _FIRST_KEY.match(fragment, start):
            checks -= 1
            if _is_whole_record(fragment[start:]):
                return start
    return len(fragment)


def _is_whole_record(data: bytes) -> bool:
    try:
        value, _ = json.JSONDecoder().raw_decode(data.decode(errors="replace"))
    except ValueError, RecursionError:
        return False
    return has_marks_of_chunk(value) or list(value) in (["error"], ["messageStart"])


def has_marks_of_chunk(record: dict[str, Any]) -> bool:
    is_ollama = "done" in record and not record.keys().isdisjoint(("model", "response", "message"))
    return is_ollama or "choices" in record or "candidates" in record
