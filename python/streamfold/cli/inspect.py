"""`streamfold inspect`: each response of a file, a pipe or a paste, as it ends."""

from __future__ import annotations

import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import streamfold
from streamfold import Response, StreamfoldError
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._io.sources import QuietFile, Source
from streamfold.cli.terminal import as_json, complain, console, visible


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: a pipe or a paste")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every field, one response a line")
    form.add_argument("--messages", action="store_true", help="print the messages for the next request")
    form.add_argument("--text", action="store_true", help="print the answer alone, as it arrives")


def run(arguments: Namespace) -> int:
    source = Source(_input(arguments.file))
    text = _TextPrinter()
    show = (
        _json if arguments.json else _messages if arguments.messages else text.show if arguments.text else _reporter()
    )
    is_fine = True
    for response in _responses(source, text.preview if arguments.text else None):
        is_fine &= show(response)
        sys.stdout.flush()
    return 0 if is_fine else 1


def _input(name: str) -> Any:
    if name != "-":
        return QuietFile(name)
    if not sys.stdin.isatty():
        return sys.stdin.buffer
    return _read_paste()


def _read_paste() -> bytes:
    if sys.platform == "win32":
        print("Paste a stream, then press Ctrl-Z and Enter.", file=sys.stderr, flush=True)
        return sys.stdin.buffer.read()
    import termios

    # A terminal that edits lines drops whatever passes 4,096 bytes in one, or 1,024 on macOS.
    before = termios.tcgetattr(sys.stdin)
    raw = termios.tcgetattr(sys.stdin)
    raw[3] &= ~termios.ICANON
    raw[6][termios.VMIN], raw[6][termios.VTIME] = 1, 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, raw)
    pasted = bytearray()
    try:
        print("Paste a stream, then press Ctrl-D.", file=sys.stderr, flush=True)
        while not pasted.endswith(b"\x04") and (chunk := os.read(sys.stdin.fileno(), 65536)):
            pasted += chunk
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
    print(file=sys.stderr)
    return bytes(pasted).removesuffix(b"\x04")


def _responses(source: Source, preview: Callable[[bytes], None] | None) -> Iterator[Response]:
    """At least one. `preview` gets each chunk that has come before any response ended."""
    log, count = streamfold._loaded.log(limits(MAX_RECORD_BYTES)), 0
    for chunk in chain(source.chunks(), [None]):
        log.push(chunk)
        for response in log:
            count += 1
            yield response
        if preview and not count and not source.is_stored and isinstance(chunk, bytes):
            preview(chunk)
    if not count:
        yield streamfold.collect(b"", check=False)


def _reporter() -> Callable[[Response], bool]:
    from streamfold.cli.report import Reporter

    return Reporter(console()).show


def _json(response: Response) -> bool:
    print(as_json(response.to_dict()))
    return response.status == "complete"


def _messages(response: Response) -> bool:
    try:
        print(as_json(response.to_messages()))
    except StreamfoldError as error:
        complain(f"no messages: {error}")
        return False
    return True


class _TextPrinter:
    """Prints the first answer as it arrives, and any later ones as they end."""

    def __init__(self) -> None:
        self._assembler = streamfold.Assembler()
        self._shown: list[str] = []

    def preview(self, chunk: bytes) -> None:
        text = "".join(delta.text for delta in self._assembler.feed(chunk) if (delta.kind, delta.choice) == ("text", 0))
        self._shown.append(text)
        self._write(text)

    def show(self, response: Response) -> bool:
        shown, text = "".join(self._shown), response.text
        # What was shown may turn out to be two answers, or a draft that the server then replaced.
        self._shown = [shown[len(text) :]] if shown.startswith(text) else []
        if not self._shown:
            self._write(text[len(shown) :] if text.startswith(shown) else "\n" + text)
        if text and not text.endswith("\n"):
            self._write("\n")
        try:
            response.check()
        except StreamfoldError as error:
            complain(f"{response.status}: {error}")
            return False
        for problem in response.problems:
            if problem.severity == "warning":
                complain(f"warning: {problem.message}")
        return True

    @staticmethod
    def _write(text: str) -> None:
        # A pipe may well end in a terminal.
        print(text if _writes_to_file() else visible(text), end="", flush=True)


def _writes_to_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False
