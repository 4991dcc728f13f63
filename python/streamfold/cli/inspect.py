"""`streamfold inspect`: each response of files, a pipe or a paste, as it ends."""

from __future__ import annotations

import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from itertools import chain, groupby

import streamfold
from streamfold import Response, StreamfoldError
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._engine.noise import Noise
from streamfold._io.sources import Source
from streamfold._tables.logs import label_of, read_logs
from streamfold.cli.contents import PLAIN_RECORDS, Contents, with_advice
from streamfold.cli.files import STANDARD, paths_in
from streamfold.cli.paste import read_paste
from streamfold.cli.selection import Selection, add_selection_arguments, add_status_arguments
from streamfold.cli.terminal import as_json, complain, console, visible

_PLAIN_RUN = 10
"""Fewer plain records than this may be only what a server sends before its answer."""

Batches = Iterator[tuple[str, list[Response]]]
"""A path, and the responses that have just ended in it."""
Preview = Callable[[bytes], None] | None
"""Gets each chunk of a pipe that comes before its first response has ended."""
Show = Callable[[str, Response], bool]
"""Prints a response of a path, and says whether it is fine."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        default=[STANDARD],
        metavar="PATH",
        help="a file, a folder or a glob; default: a pipe or a paste",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every field, one response a line")
    form.add_argument("--messages", action="store_true", help="print the messages for the next request")
    form.add_argument("--text", action="store_true", help="print the answer alone, as it arrives")
    add_status_arguments(add_selection_arguments(parser))


def run(arguments: Namespace) -> int:
    paths, selection, text = paths_in(arguments.paths), Selection(arguments), _TextPrinter()
    show: Show
    if arguments.json or arguments.messages or arguments.text:
        show = _json if arguments.json else _messages if arguments.messages else text.show
    else:
        show = _reporter(with_paths=len(paths) > 1)
    batches = _batches(paths, text.preview if arguments.text and selection.takes_all else None)
    passed_over: set[str] = set()
    is_fine, has_shown = True, False
    for path, response in _responses(batches, passed_over, is_choosing=not selection.takes_all):
        if selection.takes(path, response):
            is_fine &= show(path, response)
            has_shown = True
            sys.stdout.flush()
    selection.report_untimed()
    if len(passed_over) == len(paths):
        return 2
    if not has_shown:
        complain("no response matches")
    return 0 if is_fine and has_shown and not (passed_over and selection.takes_all) else 1


def _responses(batches: Batches, passed_over: set[str], is_choosing: bool) -> Iterator[tuple[str, Response]]:
    """A file of plain records gets one line, and is in `passed_over` unless a model's response follows them.

    Any other file without a response gets a report that says why, but not while choosing: `stats` does not count it.
    """
    is_started: dict[str, bool] = {}
    for path, responses in batches:
        if responses and not is_started.get(path):
            reason = Contents(responses).why_no_response
            if reason == PLAIN_RECORDS or (reason and is_choosing):
                complain(f"{path}: {with_advice(reason)}")
                passed_over.add(path)
        is_started[path] = is_started.get(path) or bool(responses)
        if path in passed_over and Contents(responses).has_format:
            passed_over.remove(path)
        if path not in passed_over:
            yield from ((path, response) for response in responses)
    if not is_choosing:
        yield from ((path, streamfold.collect(b"", check=False)) for path in is_started if not is_started[path])


def _batches(paths: list[str], preview: Preview) -> Batches:
    """Files are read as `stats` reads them, a rotated set as one log, so that both see the same responses."""
    for are_files, group in groupby(paths, lambda path: path != STANDARD and os.path.isfile(path)):
        if are_files:
            for piece in read_logs(streamfold._loaded, list(group), 1, limits(MAX_RECORD_BYTES)):
                yield piece.path, piece.rows.responses()
        else:
            for path in group:
                yield from ((label_of(path), responses) for responses in _from_pipe(path, preview))


def _from_pipe(path: str, preview: Preview) -> Iterator[list[Response]]:
    source = Source(path if path != STANDARD else read_paste() if sys.stdin.isatty() else sys.stdin.buffer)
    log = streamfold._loaded.log(limits(MAX_RECORD_BYTES))
    for number, chunk in enumerate(chain(source.chunks(), [None])):
        if number == 0:
            yield _plain_start(chunk)
        log.push(chunk)
        if responses := list(log):
            preview = None
        yield responses
        if preview and isinstance(chunk, bytes):
            preview(chunk)


def _plain_start(chunk: bytes | Noise | None) -> list[Response]:
    """The first chunk read by itself, if it is plain records. A run of them would end only when the pipe does."""
    log = streamfold._loaded.log(limits(MAX_RECORD_BYTES))
    log.pull_from([chunk] if chunk else [])
    responses = list(log)
    is_plain = Contents(responses).is_plain and sum(response.record_count for response in responses) >= _PLAIN_RUN
    return responses if is_plain else []


def _reporter(with_paths: bool) -> Show:
    from streamfold.cli.account import account_of
    from streamfold.cli.report import Reporter

    reporter = Reporter(console())

    def show(path: str, response: Response) -> bool:
        reporter.show(account_of(response, path if with_paths else None))
        return response.status == "complete"

    return show


def _json(path: str, response: Response) -> bool:
    print(as_json(response.to_dict()))
    return response.status == "complete"


def _messages(path: str, response: Response) -> bool:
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

    def show(self, path: str, response: Response) -> bool:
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
