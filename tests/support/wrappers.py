"""A program's lines, as container runtimes and loggers write them."""

import json
from datetime import UTC, datetime, timedelta

PIECE_BYTES = 16 * 1024
START = datetime(2027, 1, 5, 10, tzinfo=UTC)


def time_of(number):
    return START + timedelta(seconds=number, microseconds=250)


def _stamp(number):
    return f"{time_of(number):%Y-%m-%dT%H:%M:%S.%f}000Z"


def _pieces(text, size):
    """Each with its ordinal, and whether it is the last."""
    starts = range(0, len(text) or 1, size)
    return [(text[at : at + size], count, count == len(starts)) for count, at in enumerate(starts, 1)]


def docker(text, number, stream="stdout", size=PIECE_BYTES):
    entries = (
        {"log": piece.decode(errors="replace") + "\n" * is_last, "stream": stream, "time": _stamp(number)}
        for piece, _, is_last in _pieces(text, size)
    )
    return [json.dumps(entry, separators=(",", ":")).encode() + b"\n" for entry in entries]


def cri(text, number, stream="stdout", size=PIECE_BYTES):
    start = f"{_stamp(number)} {stream}".encode()
    return [b"%b %b %b\n" % (start, b"F" if is_last else b"P", piece) for piece, _, is_last in _pieces(text, size)]


def journald(text, number, stream="stdout", size=PIECE_BYTES):
    lines, time = [], int(time_of(number).timestamp()) * 10**6 + 250
    for piece, ordinal, is_last in _pieces(text, size):
        entry = {
            "__REALTIME_TIMESTAMP": str(time),
            "CONTAINER_ID": "c0",
            "PRIORITY": "6" if stream == "stdout" else "3",
        }
        if len(text) > size:
            entry |= {"CONTAINER_PARTIAL_ORDINAL": str(ordinal), "CONTAINER_PARTIAL_LAST": str(is_last).lower()}
            entry |= {} if is_last else {"CONTAINER_PARTIAL_MESSAGE": "true"}
        lines.append(
            json.dumps(entry | {"MESSAGE": piece.decode() if piece.isascii() else list(piece)}).encode() + b"\n"
        )
    return lines


def docker_logs(text, number, stream=None, size=None):
    """With `-t`."""
    return [b"".join(b"%b %b" % (_stamp(number).encode(), piece) for piece, *_ in _pieces(text, PIECE_BYTES)) + b"\n"]


def compose(text, number, stream=None, size=None):
    return [b"api-1  | " + line for line in docker_logs(text, number)]


def logger(text, number, stream=None, size=None):
    return [f"{time_of(number + 3600):%Y-%m-%d %H:%M:%S.%f} +0100 INFO api: ".encode() + text + b"\n"]


IN_PIECES = [docker, cri, journald]
"""Those that give each piece a line."""
ALL = [*IN_PIECES, docker_logs, compose, logger]
