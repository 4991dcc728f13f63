"""The figures of one model's responses, in memory that does not grow with their number."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from streamfold import Response, Usage

OUTCOMES = ("complete", "at_limit", "truncated", "error", "malformed")
MAX_MODELS = 1000
OTHER_MODELS = "(other models)"


class Tally:
    def __init__(self, model: str | None) -> None:
        self.model = model
        self.outcomes = dict.fromkeys(OUTCOMES, 0)
        self.tokens: list[int | None] = [None] * len(Usage._fields)
        self.speeds = Counter[float]()
        """Rounded, so that there are only so many."""
        self.problems = Counter[str]()
        self._timed_tokens = self._timed_microseconds = 0

    @property
    def responses(self) -> int:
        return sum(self.outcomes.values())

    def add(self, response: Response) -> None:
        status = response.status
        self.outcomes["at_limit" if status == "complete" and response.finish_reason == "length" else status] += 1
        for index, count in enumerate(response.usage):
            if count is not None:
                self.tokens[index] = (self.tokens[index] or 0) + count
        if problems := response.problems:
            self.problems.update({problem.kind for problem in problems if problem.severity != "info"})
        speed, _, seconds, *_ = response.timings
        if speed and seconds and response.raw_finish_reason not in ("load", "unload"):
            self.speeds[round(speed, 1) if speed < 1000 else float(f"{speed:.4g}")] += 1
            # Whole numbers add up to the same in any order.
            self._timed_tokens += round(speed * seconds)
            self._timed_microseconds += math.ceil(seconds * 1e6)

    @property
    def mean_speed(self) -> float | None:
        """All the timed tokens over all their time."""
        return round(self._timed_tokens * 1e6 / self._timed_microseconds, 1) if self.speeds else None

    def speed_at(self, share: float) -> float | None:
        """The percentile, interpolated between the two nearest speeds."""
        if not self.speeds:
            return None
        speeds = sorted(self.speeds)
        counts = list(accumulate(self.speeds[speed] for speed in speeds))
        rank = share * (counts[-1] - 1)
        low, high = (speeds[bisect_right(counts, nearest(rank))] for nearest in (math.floor, math.ceil))
        return round(low + (high - low) * (rank % 1), 1)

    def commonest_problems(self) -> list[tuple[str, int]]:
        return sorted(self.problems.items(), key=lambda item: (-item[1], item[0]))

    def to_dict(self) -> dict[str, Any]:
        speeds = {"mean": self.mean_speed, "p50": self.speed_at(0.5), "p95": self.speed_at(0.95)}
        return {
            "model": self.model,
            "responses": self.responses,
            "outcomes": self.outcomes,
            "shares": {outcome: count / self.responses for outcome, count in self.outcomes.items()},
            **dict(zip(Usage._fields, self.tokens, strict=True)),
            "tokens_per_second": {**speeds, "responses": self.speeds.total()},
            "problems": dict(self.commonest_problems()),
        }


def by_model(responses: Iterable[Response]) -> list[Tally]:
    """The busiest first."""
    tallies: dict[str | None, Tally] = {}
    for response in responses:
        model = response.model
        if model not in tallies:
            model = model if len(tallies) < MAX_MODELS else OTHER_MODELS
            tallies.setdefault(model, Tally(model))
        tallies[model].add(response)
    return sorted(tallies.values(), key=lambda tally: (-tally.responses, tally.model or ""))


def name_of(tally: Tally) -> str:
    return "(no model)" if tally.model is None else tally.model
