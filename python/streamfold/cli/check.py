"""`streamfold check`: every bad line of NDJSON or SSE."""

import re
import sys
from argparse import ArgumentParser, Namespace
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES
from streamfold._engine.records import OnError, opens_document
from streamfold._errors import StreamfoldError
from streamfold._files.file import File
from streamfold._files.scheduler import thread_count
from streamfold._io import decoding
from streamfold._tables.passes import Advance, Pass
from streamfold._tables.schema import Request
from streamfold.cli.files import add_path_arguments, logs_in, progress
from streamfold.cli.terminal import counted, one_line

_TELLING_LINE = re.compile(rb"^(?:(?P<field>(?:data|event|id|retry|):)|[{\[])", re.MULTILINE)
_MAX_LOOKAHEAD = 16 * 1024


def add_arguments(parser: ArgumentParser) -> None:
    add_path_arguments(parser)


def describe(error: StreamfoldError) -> str:
    return one_line(f"{error.path}:{error.line}: {error.args[0]}")


class _NotLinesError(Exception):
    """Every further line of the file would be bad for the same reason."""


def run(arguments: Namespace) -> int:
    logs, threads, bad_lines = logs_in(arguments.paths), thread_count(arguments.threads), 0

    def report(error: StreamfoldError) -> None:
        nonlocal bad_lines
        bad_lines += 1
        print(describe(error))
        if opens_document(error.record, error.line):
            raise _NotLinesError

    validation = Pass(streamfold._loaded, Request([], []), None, MAX_RECORD_BYTES, report)
    try:
        with progress(logs) as advance:
            for file in chain(*logs):
                with suppress(_NotLinesError):
                    if _holds_events(file):
                        _check_events(file.label, file.chunks(), report, advance)
                    else:
                        # A thread that still waited for standard input at exit would abort Python.
                        deque(validation.over([file], 1 if file.size is None else threads, advance), 0)
        sys.stdout.flush()
    except BrokenPipeError:
        return 1
    verdict = counted(bad_lines, "bad line") if bad_lines else "No bad line"
    print(f"{verdict} in {counted(sum(map(len, logs)), 'file')}", file=sys.stderr)
    return int(bad_lines > 0)


def _holds_events(file: File) -> bool:
    """Bad lines may come before the one that tells."""
    start = b""
    with suppress(decoding.DecodingError):
        for chunk in decoding.decoded(file.peek()):
            if telling := _TELLING_LINE.search((start := start + chunk).removeprefix(BOM_UTF8)):
                return telling["field"] is not None
            if len(start) > _MAX_LOOKAHEAD:
                break
    return False


def _check_events(path: str, blocks: Iterator[bytes], report: OnError, advance: Advance) -> None:
    """An event's data may be any text, until the stream shows that it carries JSON."""
    has_json = False

    def report_unless_text(error: StreamfoldError) -> None:
        if has_json or error.kind != "invalid_json" or (error.record or b"").lstrip().startswith(b"{"):
            error.path = path
            report(error)

    def counted_blocks() -> Iterator[bytes]:
        for block in blocks:
            yield block
            advance(len(block))

    for value in streamfold._bound._records(
        "sse_payloads", counted_blocks(), None, MAX_RECORD_BYTES, report_unless_text
    ):
        has_json = has_json or isinstance(value, dict)
