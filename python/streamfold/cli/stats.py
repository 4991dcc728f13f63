"""`streamfold stats`: what a log says about each model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack

from streamfold._extras import require
from streamfold._io.paths import files_in
from streamfold.cli import plot
from streamfold.cli.files import add_path_arguments, pieces_of, suffix_of, written_whole
from streamfold.cli.tally import Tally, by_model, name_of
from streamfold.cli.terminal import as_json, console, one_line

_HEADINGS = "Responses,Complete,At limit,Truncated,Error,Malformed,Prompt tokens,Output tokens,Mean tokens/s,p50,p95"
# A narrow terminal gets the same columns in several tables.
_COLUMNS_FROM_WIDTH = {
    132: [range(11)],
    76: [range(6), range(6, 11)],
    0: [range(3), range(3, 6), range(6, 8), range(8, 11)],
}
_PROBLEMS_SHOWN = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--plot", metavar="FILE", help="also draw speeds and outcomes, to .png, .svg or .pdf")
    add_path_arguments(parser)


def run(arguments: Namespace) -> int:
    paths = files_in(arguments.paths)
    with ExitStack() as stack:
        # A wrong call is refused before the long read.
        if arguments.plot:
            suffix = suffix_of(arguments.plot, (".png", ".svg", ".pdf"))
            require("matplotlib")
            picture = stack.enter_context(written_whole(arguments.plot, paths))
        pieces = pieces_of(paths, arguments.threads)
        tallies = by_model(response for piece in pieces for response in piece.rows.responses())
        if arguments.plot:
            plot.draw(tallies).savefig(picture, format=suffix[1:], dpi=144)
    total = sum(tally.responses for tally in tallies)
    if arguments.json:
        print(as_json({"files": len(paths), "responses": total, "models": [tally.to_dict() for tally in tallies]}, 2))
    elif tallies:
        _print(tallies)
    else:
        print("No responses: the input is empty.")
    return 0


def _share(count: int, total: int) -> str:
    """Never 0% or 100% unless it is exactly so."""
    return "-" if count == 0 else "100%" if count == total else f"{min(max(count / total, 0.001), 0.999):.1%}"


def _cells(tally: Tally) -> list[str]:
    prompt, _, completion, _ = tally.tokens
    speeds = tally.mean_speed, tally.speed_at(0.5), tally.speed_at(0.95)
    return [
        f"{tally.responses:,}",
        *(_share(count, tally.responses) for count in tally.outcomes.values()),
        *("-" if tokens is None else f"{tokens:,}" for tokens in (prompt, completion)),
        *("-" if speed is None else f"{speed:,.1f}" for speed in speeds),
    ]


def _print(tallies: list[Tally]) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    out, headings = console(), _HEADINGS.split(",")
    names, rows = [Text(one_line(name_of(tally)), "bold") for tally in tallies], list(map(_cells, tallies))

    def table(*columns: Column) -> Table:
        return Table(
            Column("Model", overflow="fold"),
            *columns,
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            show_edge=False,
            collapse_padding=True,
        )

    for group in next(groups for width, groups in _COLUMNS_FROM_WIDTH.items() if out.width >= width):
        figures = table(
            *(Column(headings[index].replace(" tokens", "\ntokens"), justify="right", no_wrap=True) for index in group)
        )
        for name, row in zip(names, rows, strict=True):
            figures.add_row(name, *(row[index] for index in group))
        out.print(figures, "")
    problems = table(Column("Commonest problems", overflow="fold"))
    for name, tally in zip(names, tallies, strict=True):
        if commonest := tally.commonest_problems()[:_PROBLEMS_SHOWN]:
            problems.add_row(name, ", ".join(f"{kind} ({count:,})" for kind, count in commonest))
    out.print(problems if problems.rows else "No errors or warnings.")
