"""`streamfold stats`: what logs say about each model, hour or other group."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Any

from streamfold._extras import require
from streamfold.cli.census import Census, others_name, take_census
from streamfold.cli.contents import PLAIN_RECORDS, with_advice
from streamfold.cli.envelope import add_envelope_arguments, envelope_options
from streamfold.cli.files import add_path_arguments, log_reading, logs_in, rows_of, suffix_of, written_whole
from streamfold.cli.grouping import CHOICES, grouping_by
from streamfold.cli.selection import Selection, add_selection_arguments, envelope_keeping, where_option
from streamfold.cli.tally import Tally, share_of
from streamfold.cli.terminal import as_json, complain, console, counted, one_line

_FILES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--by", type=grouping_by, help=f"{CHOICES}; default: model")
    parser.add_argument(
        "--fail-over",
        type=_percent,
        metavar="PERCENT",
        help="exit with 1 if more than this share failed: of all responses, or with --by, of any row",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--plot", metavar="FILE", help="also draw outcomes and speeds, to .png, .svg or .pdf")
    add_path_arguments(parser)
    add_selection_arguments(parser)
    add_envelope_arguments(parser)


def _percent(text: str) -> Fraction:
    """Exact, so that a share just at the limit is not over it."""
    with suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return Fraction(str(percent))
    raise ArgumentTypeError(f"{text!r} is no percentage from 0 to 100")


def run(arguments: Namespace) -> int:
    logs, selection = logs_in(arguments.paths), Selection(arguments)
    file_count = sum(map(len, logs))
    with ExitStack() as stack:
        # A wrong call is refused before the long read.
        if arguments.plot:
            suffix = suffix_of(arguments.plot, (".png", ".svg", ".pdf"))
            require("matplotlib")
            picture = stack.enter_context(written_whole(arguments.plot, logs))
        grouping = arguments.by or grouping_by("model")
        results = rows_of(logs, arguments.threads, log_reading(envelope_keeping(arguments, grouping)))
        census = take_census(logs, results, grouping, selection)
        if len(census.apart) == file_count:
            raise ValueError(_no_response(census.apart))
        if arguments.plot:
            from streamfold.cli.plot import draw

            draw(census).savefig(picture, format=suffix[1:], dpi=144)
    if arguments.json:
        print(as_json(_document(census, file_count), 2))
    else:
        _print(census, [*arguments.paths, *envelope_options(arguments), *selection.as_options()])
    selection.report_untimed()
    if arguments.fail_over is None:
        return 0
    judged = [(census.grouping.label(name), tally) for name, tally in census.rows if arguments.by]
    return _check_failures(judged or [("Total", census.total)], arguments.fail_over)


def _no_response(apart: dict[str, str]) -> str:
    path, reason = min(apart.items(), key=lambda item: item[1] != PLAIN_RECORDS)
    others = f" or {counted(len(apart) - 1, 'other file')}" if len(apart) > 1 else ""
    return f"no model response in {path}{others}: {with_advice(reason)}"


def _document(census: Census, files: int) -> dict[str, Any]:
    by = census.grouping.by
    return {
        "files": files,
        "responses": census.total.responses,
        "by": by,
        "models" if by == "model" else "groups": [{by: name, **tally.to_dict()} for name, tally in census.rows],
        "total": census.total.to_dict(),
        "files_without_responses": [{"path": path, "reason": reason} for path, reason in census.apart.items()],
    }


def _print(census: Census, inputs: list[str]) -> None:
    from streamfold.cli.overview import print_overview

    if census.rows:
        print_overview(console(), census)
    else:
        print("No response matches.")
    if census.apart:
        print(f"\nNot counted, for lack of a model response: {counted(len(census.apart), 'file')}")
        for path, reason in list(census.apart.items())[:_FILES_SHOWN]:
            print(f"  {one_line(path)}: {one_line(reason)}")
        if len(census.apart) > _FILES_SHOWN:
            print("  and more, which --json lists")
    if worst := census.worst():
        name, tally = worst
        is_a_group = len(census.rows) > 1 and name != others_name(census.grouping)
        label, tally = (census.grouping.label(name), tally) if is_a_group else ("Total", census.total)
        where = where_option(census.grouping, name) if is_a_group else []
        command = shlex.join(["streamfold", "inspect", *inputs, *where, "--status", "failed"])
        print(f"\n{one_line(_failures(label, tally))}. To see them:\n  {one_line(command)}")


def _failures(label: str, tally: Tally) -> str:
    share = share_of(tally.failed, tally.responses)
    return f"{label}: {tally.failed:,} of {counted(tally.responses, 'response')} failed ({share})"


def _check_failures(rows: list[tuple[str, Tally]], percent: Fraction) -> int:
    over = [(label, tally) for label, tally in rows if 100 * tally.failed > percent * tally.responses]
    for label, tally in over:
        complain(f"{_failures(label, tally)}, which is over {float(percent):g}%")
    return 1 if over else 0
