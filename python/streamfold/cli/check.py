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
from streamfold._engine.records import OnError
from streamfold._errors import StreamfoldError
from streamfold._files.file import File
from streamfold._files.scheduler import thread_count
from streamfold._io import decoding
from streamfold._noise.lines import opens_document
from streamfold._tables.passes import Advance, Pass
from streamfold._tables.request import Request
from streamfold.cli.bad_lines import BadLines, describe
from streamfold.cli.files import add_path_arguments, logs_in, progress
from streamfold.cli.question import add_unwrap_argument
from streamfold.cli.terminal import counted, tell

_TELLING_LINE = re.compile(rb"^(?:(?P<field>(?:data|event|id|retry):)|[{\[])", re.MULTILINE)
_MAX_LOOKAHEAD = 16 * 1024


def add_arguments(parser: ArgumentParser) -> None:
    add_path_arguments(parser)
    add_unwrap_argument(parser)


class _NotLinesError(Exception):
    """Every further line of the file would be bad for the same reason."""


def run(arguments: Namespace) -> int:
    logs, threads, bad = logs_in(arguments.paths), thread_count(arguments.threads), BadLines()

    def report(error: StreamfoldError) -> None:
        bad.count(error)
        print(describe(error))
        if opens_document(error.record, error.line):
            raise _NotLinesError

    validation = Pass(streamfold._loaded, Request.of_nothing(arguments.unwrap), None, report)
    try:
        with progress(logs) as advance:
            for file in chain(*logs):
                with suppress(_NotLinesError):
                    if not arguments.unwrap and _holds_events(file):
                        _check_events(file.label, file.chunks(), report, advance)
                    else:
                        deque(validation.over([[file]], threads, advance), 0)
        sys.stdout.flush()
    except BrokenPipeError:
        return 1
    lines = counted(bad.line_count, "bad line") if bad.line_count else "No bad line"
    unread = f", {bad.file_count:,} of which could not be read to the end" if bad.file_count else ""
    tell(f"{lines} in {counted(sum(map(len, logs)), 'file')}{unread}")
    return int(bool(bad.summary()))


def _holds_events(file: File) -> bool:
    """Bad lines may come before the one that tells. A comment does not: a torn line may begin with a colon too."""
    start = b""
    with suppress(OSError, decoding.DecodingError):
        for chunk in decoding.decoded(file.peek()):
            if telling := _TELLING_LINE.search((start := start + chunk).removeprefix(BOM_UTF8)):
                return telling["field"] is not None
            if len(start) > _MAX_LOOKAHEAD:
                break
    return start.removeprefix(BOM_UTF8).lstrip().startswith(b":")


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

    for value in streamfold._bound._records("sse_payloads", counted_blocks(), MAX_RECORD_BYTES, report_unless_text):
        has_json = has_json or isinstance(value, dict)
