"""`streamfold filter`: the records that match, as they stand."""

import sys
from argparse import ArgumentParser, Namespace
from collections import deque

import streamfold
from streamfold._files.scheduler import thread_count
from streamfold._tables.ndjson import run_to_end
from streamfold._tables.passes import Pass
from streamfold.cli.bad_lines import bad_lines
from streamfold.cli.files import add_path_arguments, logs_in, progress
from streamfold.cli.question import add_question_arguments, request_from
from streamfold.cli.records import write_records


def add_arguments(parser: ArgumentParser) -> None:
    add_path_arguments(parser, reads_pipe_by_default=True)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--columns", metavar="A,B", help="print only these, as JSONL: paths, *, @path, @line, @record, @time"
    )
    form.add_argument("--count", action="store_true", help="print only how many match")
    add_question_arguments(parser)


def run(arguments: Namespace) -> int:
    logs, is_output_on_terminal = logs_in(arguments.paths, is_live=True), sys.stdout.isatty() and not arguments.count
    with bad_lines(arguments.rejects, logs) as bad, progress(logs, is_hidden=is_output_on_terminal) as advance:
        if not arguments.count:
            write_records(logs, arguments, "jsonl", sys.stdout.buffer, bad, advance)
        else:
            counting = Pass(streamfold._loaded, request_from(arguments, None), None, bad)
            deque(run_to_end(counting, logs, thread_count(arguments.threads), advance), 0)
    if arguments.count:
        print(counting.row_count)
    return bad.exit_status()
