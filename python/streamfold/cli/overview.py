"""A census as tables, on a terminal."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from streamfold.cli.census import Census
from streamfold.cli.tally import OUTCOMES, Tally, share_of
from streamfold.cli.terminal import one_line

_GAP = "  "
_BAR_WIDTH = 10
_PROBLEMS_SHOWN = 3


class _Column(NamedTuple):
    cells: list[str]
    """Two lines of heading, then one for each row."""
    is_figure: bool = True
    style: str = ""

    @property
    def width(self) -> int:
        return max(map(cell_len, self.cells))


def print_overview(console: Console, census: Census) -> None:
    grouping, total = census.grouping, census.total
    rows = [(one_line(grouping.label(name)), tally) for name, tally in census.rows]
    has_total = len(rows) > 1
    rows += [("Total", total)] * has_total
    names, tallies = [name for name, _ in rows], [tally for _, tally in rows]
    heading = one_line(grouping.field.capitalize()) + " (UTC)" * bool(grouping.period)
    name_width = min(max(map(cell_len, [heading, *names])), max(console.width // 2, 17))
    outcomes = [*_outcomes(tallies), *([_bars(tallies)] if grouping.period and total.failed else [])]
    for columns in _packed([outcomes, list(_figures(tallies, total))], console.width - name_width):
        _print_table(console, ["", heading, *names], name_width, columns, has_total)
        console.print()
    faulty = [(name, _commonest(tally)) for name, tally in rows if tally.problems]
    if faulty:
        problems = _Column(["", "Commonest problems", *(text for _, text in faulty)], is_figure=False)
        _print_table(console, ["", heading, *(name for name, _ in faulty)], name_width, [problems], has_total)
    else:
        console.print("No errors or warnings.")


def _outcomes(tallies: list[Tally]) -> Iterator[_Column]:
    yield _Column(["", "Responses", *(f"{tally.responses:,}" for tally in tallies)])
    for outcome in OUTCOMES:
        # Only a recording can say that its caller left.
        if outcome == "cancelled" and not any(tally.outcomes[outcome] for tally in tallies):
            continue
        shares = (share_of(tally.outcomes[outcome], tally.responses) for tally in tallies)
        yield _Column(["", outcome.replace("_", " ").capitalize(), *shares])


def _bars(tallies: list[Tally]) -> _Column:
    """The share of failures, drawn to the scale of the largest."""
    shares = [tally.failed / tally.responses for tally in tallies]
    scale = _BAR_WIDTH / max(shares)
    return _Column(["", "Failed", *("#" * round(share * scale) for share in shares)], is_figure=False, style="red")


def _figures(tallies: list[Tally], total: Tally) -> Iterator[_Column]:
    """Only the columns for which the logs have a figure."""
    figures: list[tuple[str, str, str, Callable[[Tally], float | None]]] = [
        ("Prompt", "tokens", ",", lambda tally: tally.usage["prompt_tokens"]),
        ("Output", "tokens", ",", lambda tally: tally.usage["completion_tokens"]),
        ("", "Cost", ",.2f" if (total.usage["cost"] or 0) >= 100 else ",.6f", lambda tally: tally.usage["cost"]),
        ("Mean", "tokens/s", ",.1f", lambda tally: tally.mean_speed),
        ("", "p50", ",.1f", lambda tally: tally.speeds.at(0.5)),
        ("", "p95", ",.1f", lambda tally: tally.speeds.at(0.95)),
        ("First token", "p50 (s)", ",.3f", lambda tally: tally.first_tokens.at(0.5)),
        ("", "p95 (s)", ",.3f", lambda tally: tally.first_tokens.at(0.95)),
    ]
    for above, below, form, figure in figures:
        if figure(total) is not None:
            yield _Column(
                [above, below, *("-" if value is None else f"{value:{form}}" for value in map(figure, tallies))]
            )


def _commonest(tally: Tally) -> str:
    return ", ".join(f"{kind} ({count:,})" for kind, count in tally.commonest_problems()[:_PROBLEMS_SHOWN])


def _packed(groups: list[list[_Column]], room: int) -> list[list[_Column]]:
    """As few tables as fit the room. A group is split only if it is too wide by itself."""

    def fits(columns: list[_Column]) -> bool:
        return sum(len(_GAP) + column.width for column in columns) <= room

    tables: list[list[_Column]] = []
    for group in groups:
        for part in [group] if fits(group) else [[column] for column in group]:
            if tables and fits(tables[-1] + part):
                tables[-1] += part
            else:
                tables.append(part)
    return tables


def _print_table(console: Console, names: list[str], name_width: int, columns: list[_Column], has_total: bool) -> None:
    """Laid out here because rich's tables take seconds for the thousands of rows that `--by` can give."""
    widths = [column.width for column in columns]
    rule = Text("─" * min(name_width + sum(widths) + len(_GAP) * len(widths), console.width), "dim")
    lines = []
    for at, name in enumerate(names):
        is_total = has_total and at == len(names) - 1
        lines += [rule] * (at == 2 or is_total)
        # A name that is too long for its column gets a line to itself.
        padding = " " * (name_width - cell_len(name)) if cell_len(name) <= name_width else "\n" + " " * name_width
        line = Text(name + padding, "bold" if at < 2 or is_total else "")
        for (cells, is_figure, style), width in zip(columns, widths, strict=True):
            line.append(_GAP + (cells[at].rjust(width) if is_figure else cells[at].ljust(width)), style * (at >= 2))
        line.rstrip()
        lines += [line] if line else []
    console.print(Text("\n").join(lines), soft_wrap=True)
