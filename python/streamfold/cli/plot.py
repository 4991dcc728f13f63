"""A picture of a census. A panel for which the logs have no figures is left out."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from streamfold._extras import require
from streamfold.cli.census import MAX_PERIODS, Census
from streamfold.cli.tally import FAILURES, OUTCOMES, Spread, Tally, share_of
from streamfold.cli.terminal import counted, one_line

_MAX_ROWS = 20
_MAX_NAME = 40
_COLOURS = dict(zip(OUTCOMES, ("#b8c9d9", "#f0c24b", "#8a8f94", "#e07b28", "#b2182b", "#5e3c99"), strict=True))
_LIGHT, _MEDIUM, _DARK = "#8fb4d6", "#2b5d8a", "#14324d"


class _Measure(NamedTuple):
    title: str
    unit: str
    spread_of: Callable[[Tally], Spread]


_MEASURES = (
    _Measure("Generation speed", "tokens per second", attrgetter("speeds")),
    _Measure("Time to first token", "seconds", attrgetter("first_tokens")),
)


def draw(census: Census) -> Any:
    period = census.grouping.period
    if not any(name or not period for name, _ in census.rows):
        raise ValueError(f"there is nothing to plot: no response {'has a time' if census.rows else 'matches'}")
    measures = [measure for measure in _MEASURES if measure.spread_of(census.total)]
    figure = require("matplotlib.figure").Figure(layout="constrained")
    if period:
        _draw_over_time(figure, census, period, measures)
    else:
        _draw_by_name(figure, census, measures)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
    return figure


def _title(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold")


def _shares(tallies: list[Tally], outcomes: tuple[str, ...]) -> list[float]:
    return [100 * sum(tally.outcomes[outcome] for outcome in outcomes) / tally.responses for tally in tallies]


def _draw_by_name(figure: Any, census: Census, measures: list[_Measure]) -> None:
    rows = census.rows[:_MAX_ROWS]
    tallies = [tally for _, tally in rows]
    figure.set_size_inches(7.5 + 3.5 * len(measures), 1.6 + 0.45 * len(rows))
    outcomes, *panels = figure.subplots(1, 1 + len(measures), sharey=True, squeeze=False)[0]
    _title(outcomes, "Outcomes")
    outcomes.set(xlabel="share of responses (%)", xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
    for at, outcome in enumerate(OUTCOMES):
        shares, lefts = _shares(tallies, (outcome,)), _shares(tallies, OUTCOMES[:at])
        outcomes.barh(range(len(rows)), shares, 0.6, lefts, color=_COLOURS[outcome], label=outcome.replace("_", " "))
    labels = [f"{_shortened(census.grouping.label(name))}\nn = {tally.responses:,}" for name, tally in rows]
    # Without `parse_math`, a name with two dollar signs would be run as a formula.
    outcomes.set_yticks(range(len(rows)), labels, parse_math=False)
    for axes, measure in zip(panels, measures, strict=True):
        _draw_boxes(axes, measure, tallies)
    for axes in figure.axes:
        axes.tick_params(left=False)
    figure.legend(loc="outside lower left", ncols=len(OUTCOMES), frameon=False)
    if len(census.rows) > len(rows):
        figure.suptitle(f"The {len(rows)} busiest of {len(census.rows):,}")


def _shortened(name: str) -> str:
    name = one_line(name)
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME // 2]}…{name[-_MAX_NAME // 2 :]}"


def _draw_boxes(axes: Any, measure: _Measure, tallies: list[Tally]) -> None:
    _title(axes, measure.title)
    axes.set_xlabel(f"{measure.unit} (median, quartiles, p5 to p95)")
    for row, spread in enumerate(map(measure.spread_of, tallies)):
        if spread:
            low, first, median, third, high = (spread.at(share) or 0 for share in (0.05, 0.25, 0.5, 0.75, 0.95))
            axes.hlines(row, low, high, color=_MEDIUM)
            axes.barh(row, third - first, left=first, height=0.45, color=_LIGHT, zorder=2)
            axes.vlines(median, row - 0.28, row + 0.28, color=_DARK, linewidth=2, zorder=3)
        else:
            axes.text(0.02, row, "not in the log", transform=axes.get_yaxis_transform(), va="center", color="grey")
    axes.use_sticky_edges = False
    axes.set_xlim(left=0)
    axes.grid(axis="x", alpha=0.3)


def _draw_over_time(figure: Any, census: Census, period: timedelta, measures: list[_Measure]) -> None:
    timeline, dates = _timeline(census, period), require("matplotlib.dates")
    first, last = min(timeline), max(timeline)
    heights = [2.6, 1.3, *[1.5] * len(measures)]
    figure.set_size_inches(11, 0.7 + sum(heights))
    failures, traffic, *panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    days = " to ".join(sorted({first.date().isoformat(), last.date().isoformat()}))
    bottom = figure.axes[-1]
    bottom.set(xlim=(first, last + period), xlabel=f"{days} (UTC)")
    bottom.xaxis.set_major_formatter(dates.ConciseDateFormatter(bottom.xaxis.get_major_locator(), show_offset=False))
    middles, tallies = [start + period / 2 for start in timeline], list(timeline.values())
    # An outline keeps a bar visible where it is narrower than a pixel.
    bars = {"x": middles, "width": 0.86 * period, "linewidth": 0.4}
    _draw_failures(failures, census.grouping.by, bars, tallies)
    _mark_worst(failures, census, period, max(_shares(tallies, FAILURES)))
    _draw_traffic(traffic, census.total, bars, tallies)
    for axes, measure in zip(panels, measures, strict=True):
        _draw_ranges(axes, measure, middles, tallies)
    for axes in figure.axes:
        axes.grid(axis="y", alpha=0.3)


def _draw_failures(axes: Any, by: str, bars: dict[str, Any], tallies: list[Tally]) -> None:
    _title(axes, f"Failed responses, by {by}")
    for at, outcome in enumerate(FAILURES):
        shares, bottoms = _shares(tallies, (outcome,)), _shares(tallies, FAILURES[:at])
        edges = [_COLOURS[outcome] if share else "none" for share in shares]
        axes.bar(**bars, height=shares, bottom=bottoms, color=_COLOURS[outcome], edgecolor=edges, label=outcome)
    axes.set_ylim(0, 1.2 * max(_shares(tallies, FAILURES)) or 1)
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(FAILURES), frameon=False, borderaxespad=0)


def _draw_traffic(axes: Any, total: Tally, bars: dict[str, Any], tallies: list[Tally]) -> None:
    counts = [tally.responses for tally in tallies]
    left_out = total.responses - sum(counts)
    _title(axes, "Responses" + (f" (not drawn: {left_out:,} with no time, or one far from these)" if left_out else ""))
    axes.bar(**bars, height=counts, color=_COLOURS["complete"], edgecolor=_COLOURS["complete"])
    if any(cancelled := [tally.outcomes["cancelled"] for tally in tallies]):
        axes.bar(**bars, height=cancelled, color=_COLOURS["cancelled"], label="cancelled by the caller")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    axes.yaxis.set_major_locator(require("matplotlib.ticker").MaxNLocator(4, integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")


def _draw_ranges(axes: Any, measure: _Measure, middles: list[datetime], tallies: list[Tally]) -> None:
    _title(axes, f"{measure.title} ({measure.unit}; median, and p5 to p95)")
    spreads = {time: spread for time, spread in zip(middles, map(measure.spread_of, tallies), strict=True) if spread}
    lows, medians, highs = ([spread.at(share) for spread in spreads.values()] for share in (0.05, 0.5, 0.95))
    axes.vlines(list(spreads), lows, highs, color=_LIGHT, linewidth=2)
    axes.plot(list(spreads), medians, "o", color=_DARK, markersize=4 if len(spreads) < 200 else 1.5)
    axes.set_ylim(bottom=0)


def _timeline(census: Census, period: timedelta) -> dict[datetime, Tally]:
    """Without the rows far from the busiest: one clock that says 1970 would squeeze all the rest into a line."""
    rows = {_start_of(name): tally for name, tally in census.rows if name}
    busiest = max(rows, key=lambda start: rows[start].responses)
    return {start: tally for start, tally in rows.items() if abs(start - busiest) <= MAX_PERIODS * period}


def _start_of(name: str) -> datetime:
    return datetime.fromisoformat(name.removesuffix("Z")).replace(tzinfo=UTC)


def _mark_worst(axes: Any, census: Census, period: timedelta, highest: float) -> None:
    name, tally = census.worst() or (None, census.total)
    if not highest:
        axes.text(0.5, 0.5, "None of these failed", transform=axes.transAxes, ha="center", color="grey")
    elif name:
        text = f"{name}: {share_of(tally.failed, tally.responses)} of {counted(tally.responses, 'response')}"
        middle, height = require("matplotlib.dates").date2num(_start_of(name) + period / 2), 1.1 * highest
        left, right = axes.get_xlim()
        if left < middle < right:
            # The text stands above every bar, on the side that has room for it.
            side = "left" if middle - left < right - middle else "right"
            axes.vlines(middle, 100 * tally.failed / tally.responses, height, color="grey", linewidth=1)
            axes.text(middle, height, text, ha=side, va="bottom", bbox={"color": "white", "pad": 0})
