"""How Docker, Kubernetes' CRI and journald write a program's output."""

import json
import re
from typing import Any

from streamfold.reference.text import bytes_of
from streamfold.reference.unwrap.pieces import Piece

PIECE_BYTES = 16 * 1024
"""Docker's copier cuts lines at this length."""

_CLOCK = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_CRI = re.compile(rb"(%b.[^ ]{0,15} (stdout|stderr) )(?:([FP]) |F\Z)" % _CLOCK, re.DOTALL)
_STAMP = re.compile(rb"%b\.\d{9}Z " % _CLOCK)
"""What `docker logs -t` puts before each piece."""
_STAMP_BYTES = 31
_BEFORE_TEXT = re.compile(rb"(?:[^|{\n]{0,127}\|.{1,5}?)??" + _STAMP.pattern, re.DOTALL)
"""compose puts a name and a bar before the stamp, and perhaps a colour's escape."""


def piece_in_entry(entry: Any) -> Piece | None:
    """Of a line of Docker's json-file, or of `journalctl -o json`."""
    if not isinstance(entry, dict):
        return None
    if isinstance(entry.get("log"), str) and entry.keys() >= {"stream", "time"}:
        text, stamp = bytes_of(entry["log"]), json.dumps(entry["time"])
        return Piece(
            repr(entry["stream"]), text.removesuffix(b"\n"), stamp.encode(), text.endswith(b"\n"), is_lossy=True
        )
    if not entry.keys() >= {"MESSAGE", "__REALTIME_TIMESTAMP"}:
        return None
    source, stamp = repr([entry.get("CONTAINER_ID"), entry.get("PRIORITY")]), json.dumps(entry["__REALTIME_TIMESTAMP"])
    is_last, digits = entry.get("CONTAINER_PARTIAL_MESSAGE") != "true", str(entry.get("CONTAINER_PARTIAL_ORDINAL"))
    ordinal = int(digits) if re.fullmatch(r"[-+]?[0-9]{1,18}", digits) else None
    # journalctl gives a list of bytes for what is not printable UTF-8, and null for a long line without `--all`.
    damage = "omitted_message" if entry["MESSAGE"] is None else None
    text = b"" if damage else bytes_of(entry["MESSAGE"])
    return Piece(source, text.removesuffix(b"\n") if is_last else text, stamp.encode(), is_last, ordinal, damage=damage)


def cri(line: bytes) -> Piece | None:
    """The piece in a line of `/var/log/pods`. Its stamp is all before its tag."""
    match = _CRI.match(line)
    return match and Piece(match[2].decode(), line[match.end() :], match[1], match[3] != b"P")


def after_docker_stamp(line: bytes) -> int | None:
    """Where the text begins in a line of `docker logs -t`, or of `docker compose logs -t`."""
    return match.end() if (match := _BEFORE_TEXT.match(line)) else None


def docker_pieces(line: bytes) -> list[Piece]:
    """Those of a line of `docker logs -t` in which the stamp recurs. Their stamp is all before the first one's text."""
    if len(line) <= PIECE_BYTES or not (start := after_docker_stamp(line)):
        return []
    stamp, pieces = line[:start], []
    while (end := start + PIECE_BYTES) <= len(line):
        # Each byte that json-file replaced with U+FFFD has made its piece longer.
        end = end if _STAMP.match(line, end) else line.find(stamp[-_STAMP_BYTES:], end, end + 2 * PIECE_BYTES)
        if end < 0:
            break
        pieces.append(Piece("", line[start:end], stamp, False, is_lossy=True))
        start = end + _STAMP_BYTES
    return pieces and [*pieces, Piece("", line[start:], stamp, True, is_lossy=True)]
