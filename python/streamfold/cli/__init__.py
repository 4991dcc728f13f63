"""The command line. Each command's module, and whatever it needs, is imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from streamfold.cli.terminal import complain


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="streamfold",
        description="Fold LLM response streams back into responses, and say what is wrong with them.",
        epilog="Exit status: 0 fine; 1 inspect met a response that is not complete; 2 a wrong call or file.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".")

    inspect = add("inspect", "report on each response in a capture or a log")
    inspect.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: a pipe or a paste")
    form = inspect.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every field, one response a line")
    form.add_argument("--messages", action="store_true", help="print the messages for the next request")
    form.add_argument("--text", action="store_true", help="print the answer alone, as it arrives")

    stats = add("stats", "sum up logs by model: outcomes, tokens, speeds and problems")
    stats.add_argument("--json", action="store_true", help="print one JSON document")
    stats.add_argument("--plot", metavar="FILE", help="also draw speeds and outcomes, to .png, .svg or .pdf")

    convert = add("convert", "write logs as a table, one row a response")
    convert.add_argument("-o", "--output", required=True, metavar="FILE", help="a .parquet, .jsonl or .csv file")

    for command in (stats, convert):
        command.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder or a glob")
        command.add_argument("--threads", type=int, metavar="N", help="default: every core")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        status: int = importlib.import_module(f"{__name__}.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, ModuleNotFoundError) as error:
        complain(f"{error.strerror}: {error.filename}" if isinstance(error, OSError) and error.filename else str(error))
        return 2
    return status
