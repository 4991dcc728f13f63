"""`streamfold inspect`: each response of files, a pipe or a paste, as it ends."""

import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

import streamfold
from streamfold import Response, StreamfoldError
from streamfold.cli.envelope import add_envelope_arguments
from streamfold.cli.files import STANDARD, logs_in
from streamfold.cli.reading import Reading
from streamfold.cli.selection import Selection, add_selection_arguments, add_status_arguments, envelope_keeping
from streamfold.cli.terminal import as_json, complain, console, visible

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
    add_envelope_arguments(parser)


def run(arguments: Namespace) -> int:
    logs, selection, text = logs_in(arguments.paths, is_live=True), Selection(arguments), _TextPrinter()
    show: Show
    if arguments.json or arguments.messages or arguments.text:
        show = _json if arguments.json else _messages if arguments.messages else text.show
    else:
        show = _reporter(with_paths=sum(map(len, logs)) > 1)
    preview = text.preview if arguments.text and selection.takes_all else None
    reading = Reading(logs, envelope_keeping(arguments), preview, is_choosing=not selection.takes_all)
    is_fine, has_shown = True, False
    for path, response in reading:
        if selection.takes(path, response):
            is_fine &= show(path, response)
            has_shown = True
            sys.stdout.flush()
    selection.report_untimed()
    if reading.passed_over == reading.logs:
        return 2
    if not has_shown:
        complain("no response matches")
    return 0 if is_fine and has_shown and not (reading.passed_over and selection.takes_all) else 1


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
