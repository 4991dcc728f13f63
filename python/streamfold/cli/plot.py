"""A picture of each model's speeds and outcomes."""

from __future__ import annotations

from typing import Any

from streamfold._extras import require
from streamfold.cli.tally import OUTCOMES, Tally, name_of
from streamfold.cli.terminal import one_line

_MAX_MODELS = 20
_MAX_NAME = 40
_COLOURS = ("#b8c9d9", "#f0c24b", "#e07b28", "#b2182b", "#5e3c99")


def draw(all_tallies: list[Tally]) -> Any:
    tallies = all_tallies[:_MAX_MODELS]
    figure = require("matplotlib.figure").Figure(figsize=(11, 1.9 + 0.45 * len(tallies)), layout="constrained")
    speeds, outcomes = figure.subplots(1, 2, sharey=True)
    _draw_speeds(speeds, tallies)
    _draw_outcomes(outcomes, tallies)
    # Without `parse_math`, a name with two dollar signs would be run as a formula.
    speeds.set_yticks(range(len(tallies)), list(map(_label, tallies)), parse_math=False)
    speeds.set_ylim(max(len(tallies), 1) - 0.5, -0.5)
    for axes in (speeds, outcomes):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(left=False)
    figure.legend(loc="outside lower right", ncols=len(OUTCOMES), frameon=False)
    if len(all_tallies) > len(tallies):
        figure.suptitle(f"The {len(tallies)} busiest of {len(all_tallies):,} models")
    return figure


def _label(tally: Tally) -> str:
    name = one_line(name_of(tally))
    name = name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME // 2]}…{name[-_MAX_NAME // 2 :]}"
    return f"{name}\nn = {tally.responses:,}"


def _draw_speeds(axes: Any, tallies: list[Tally]) -> None:
    axes.set(title="Generation speed", xlabel="tokens per second (median, quartiles, p5 to p95)")
    for row, tally in enumerate(tallies):
        low, first, median, third, high = (tally.speed_at(share) or 0 for share in (0.05, 0.25, 0.5, 0.75, 0.95))
        if tally.speeds:
            axes.hlines(row, low, high, color="#2b5d8a")
            axes.barh(row, third - first, left=first, height=0.45, color="#8fb4d6", zorder=2)
            axes.vlines(median, row - 0.28, row + 0.28, color="#14324d", linewidth=2, zorder=3)
        else:
            axes.text(
                0.02, row, "no timings in the log", transform=axes.get_yaxis_transform(), va="center", color="grey"
            )
    axes.set_xlim(left=0)
    axes.grid(axis="x", alpha=0.3)


def _draw_outcomes(axes: Any, tallies: list[Tally]) -> None:
    axes.set(title="Outcomes", xlabel="share of responses (%)", xlim=(0, 100))
    lefts = [0.0] * len(tallies)
    for outcome, colour in zip(OUTCOMES, _COLOURS, strict=True):
        shares = [100 * tally.outcomes[outcome] / tally.responses for tally in tallies]
        axes.barh(range(len(tallies)), shares, left=lefts, height=0.6, color=colour, label=outcome.replace("_", " "))
        lefts = [left + share for left, share in zip(lefts, shares, strict=True)]
