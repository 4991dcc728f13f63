"""What is wrong where lines come in an envelope: whose line was torn, and where a body was not looked for."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from streamfold import _json
from streamfold._envelopes import Envelope, Wrapping, wrappings_of
from streamfold._fields import ABSENT
from streamfold._noise import Noise, damage

_MAX_CANDIDATES = 64
_MAX_FIELDS = 500
_STRING = r'"(?:[^"\\\n]|\\.){0,200}"'
_OPENING = re.compile(rf"\{{ ?{_STRING}")
_MEMBER = re.compile(rf"[{{,]\s*({_STRING})\s*:\s*")
_AFTER_VALUE = re.compile(r'\s*(?=[,}])|(?<=")\s*\Z')
_TEXT_OF_RECORD = re.compile(r'\s*(?:event:.*\s+)?(?:data: ?)?(?=\{")')
_decode = json.JSONDecoder().raw_decode


def diagnose(fragment: bytes, envelope: Envelope | None, number: int) -> Noise:
    """Explain the first line of `fragment`, or what stands before a whole line that is glued to it.

    The number one past the last envelope's stands for a container runtime's entries.
    """
    wrapping = [*wrappings_of(envelope), None][number]
    line = fragment[: fragment.find(b"\n") + 1 or None].decode(errors="surrogateescape")
    if not re.search(r'[{}\0]|":', line):
        return Noise("skip", len(line.encode(errors="surrogateescape")))
    text = line[: next((at for at in _openings(line) if _starts_whole_line(line, at, wrapping)), None)]
    piece, key = text.encode(errors="surrogateescape"), _key_in(text, wrapping)
    kind, detail = _json.explain(piece.strip())
    if kind != "too_deep" and _json.depths(piece)[-1] > 0:
        return Noise("torn" if text == line else "glued", len(piece), "lost_bytes", key=key)
    return Noise("corrupt", len(piece), kind, detail, key=key)


def key_text(key: Any) -> str | None:
    """A key as responses give it."""
    return None if key is None else _json.clean(key if isinstance(key, str) else _json.dumps(key))


def _openings(line: str) -> list[int]:
    """Where another line may begin in a damaged one. It is likeliest to open as that does."""
    own = _OPENING.match(line)
    patterns = [re.compile(re.escape(own[0])), _OPENING] if own else [_OPENING]
    matches = chain.from_iterable(islice(pattern.finditer(line, 1), _MAX_CANDIDATES) for pattern in patterns)
    return sorted({match.start() for match in matches})


def _starts_whole_line(line: str, at: int, wrapping: Wrapping | None) -> bool:
    try:
        record, _ = _decode(line, at)
    except ValueError, RecursionError:
        return False
    if wrapping is None:
        return not record.keys().isdisjoint(("log", "MESSAGE"))
    if wrapping.marks:
        return all(path.find(record, ABSENT) is not ABSENT for path, _ in wrapping.marks)
    return any(path and path.find(record) is not None for path in (wrapping.parts.body, wrapping.parts.error))


def _key_in(text: str, wrapping: Wrapping | None) -> str | None:
    path, opening = wrapping and wrapping.parts.key, _OPENING.match(text)
    # Where a second line breaks off behind the first, the damage is more than one response's.
    if not (wrapping and path and opening) or (wrapping.unit != "response" and text.count(opening[0]) > 1):
        return None
    return key_text(path.find(_whole_members(text, 0, len(path.names))))


def _whole_members(text: str, at: int, depth: int) -> dict[str, Any]:
    """What can still be read of the object at `at`, to that depth."""
    members: dict[str, Any] = {}
    while depth and (member := _MEMBER.match(text, at)):
        name = member[1][1:-1]
        try:
            name = _decode(member[1])[0]
            value, at = _decode(text, member.end())
        except ValueError, RecursionError:
            return members | {name: _whole_members(text, member.end(), depth - 1) or None}
        if not (after := _AFTER_VALUE.match(text, at)):
            break
        members[name], at = value, after.end()
    return members


def advice_on(source: bytes) -> str | None:
    """What to tell the user, if a record of no format has a model's record inside it."""
    record = _json.loads(source)
    if type(version := record.get("streamfold")) is int:
        return f"This is a recording in version {version} of the format: upgrade streamfold"
    path = next((path for path, value in islice(_fields(record), _MAX_FIELDS) if _holds_record(value)), None)
    if path is None:
        return None
    shown = json.dumps(path[:200])
    return (
        f"A record of a known format is in the field {shown}: pass envelope=Envelope(body={shown}), or --body {shown}. "
        "If a failed request has its error in another field, name that as error, or --error, or it is passed over"
    )


def _fields(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each field with its path, the shallowest first."""
    waiting = deque([("", record)])
    while waiting:
        parent, members = waiting.popleft()
        for name, value in members.items():
            yield parent + name, value
            if isinstance(value, dict):
                waiting.append((f"{parent}{name}.", value))


def _holds_record(value: Any) -> bool:
    if isinstance(value, str) and (before := _TEXT_OF_RECORD.match(value)):
        try:
            value = _decode(value, before.end())[0]
        except ValueError, RecursionError:
            return False
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return False
    kind = first.get("type")
    is_event = isinstance(kind, str) and kind.startswith(
        ("message_", "message-", "content_block_", "content-", "response.")
    )
    is_whole = first.get("object") == "response" or (kind == "message" and "stop_reason" in first)
    is_converse = not first.keys().isdisjoint(("messageStart", "contentBlockDelta", "stopReason"))
    return is_event or is_whole or is_converse or damage.has_marks_of_chunk(first)
