"""The command line. Each command's module, and whatever it needs, is imported only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from streamfold._errors import StreamfoldError
from streamfold.cli import outputs
from streamfold.cli.terminal import complain

_COMMANDS = {
    "filter": "print the records of NDJSON that match some tests",
    "schema": "list each path in NDJSON with its type, its count and an example",
    "inspect": "report on each response in a capture or a log",
    "web": "serve a page on this computer to paste a stream into",
    "stats": "sum up logs by model or by time: outcomes, tokens, speeds and problems",
    "convert": "write logs as a table, one row a response or a record",
    "check": "validate NDJSON or SSE, and list every bad line",
}


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="streamfold",
        suggest_on_error=True,
        description="Search and convert NDJSON, fold LLM response streams back into responses, and find what is wrong.",
        epilog="Exit status: 0 fine; 1 a response or a line is not as it should be; 2 a wrong call or file.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + ".", suggest_on_error=True
        )
        if name in words[:1]:
            importlib.import_module(f"{__name__}.{name}").add_arguments(command)
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    outputs.prepare()
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        if sys.stdin is None and "-" in getattr(arguments, "paths", ()):
            raise ValueError("standard input is closed; name a file to read")
        status: int = importlib.import_module(f"{__name__}.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, StreamfoldError, ValueError, OverflowError, ModuleNotFoundError) as error:
        complain(f"{error.strerror}: {error.filename}" if isinstance(error, OSError) and error.filename else str(error))
        return 2
    finally:
        outputs.drop_unwritable()
    return status
