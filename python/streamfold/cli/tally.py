"""The figures of a group of responses, in memory that does not grow with their number."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from streamfold import Response, Usage
from streamfold._problems import KINDS

FAILURES = ("truncated", "error", "malformed")
OUTCOMES = ("complete", "at_limit", "cancelled", *FAILURES)
_COST = Usage._fields.index("cost")
_COUNTS = [index for index in range(len(Usage._fields)) if index != _COST]
_COST_STEPS = 10**12
"""Sums are kept in whole numbers, which add up to the same in any order, and so on any number of threads."""
_MAX_FIGURE = 1e100
"""No server means a larger cost or speed, and a sum of them could overflow a float."""
_NOTES = {name for name, kind in KINDS.items() if kind.severity == "info"}


def outcome_of(response: Response) -> str:
    status = response.status
    if status == "truncated" and any(problem[0] == "cancelled" for problem in response._state.problems):
        return "cancelled"
    return "at_limit" if status == "complete" and response.finish_reason == "length" else status


def faults_of(response: Response) -> list[str]:
    """The kinds of its errors and warnings, each once. The cause of a cut stands for the missing end too."""
    # `Response.problems` would also word each message, which costs more than all the rest of a tally.
    kinds = []
    for kind, _, _, _ in response._state.problems:
        if kind not in _NOTES and kind not in kinds:
            kinds.append(kind)
    if kinds and kinds[0] in ("cancelled", "interrupted"):
        return [kind for kind in kinds if kind not in ("no_end", "empty_input")]
    return kinds


class Spread:
    """Values for percentiles. They are rounded, so that there are only so many."""

    def __init__(self, decimals: int) -> None:
        self._scale = 10**decimals
        self._counts = defaultdict[int, int](int)

    def __len__(self) -> int:
        return sum(self._counts.values())

    def add(self, value: float) -> None:
        steps = round(value * self._scale)
        self._counts[steps if steps < 10_000 else round(steps, 4 - len(str(steps)))] += 1

    def merge(self, other: Spread) -> None:
        for steps, count in other._counts.items():
            self._counts[steps] += count

    def at(self, share: float) -> float | None:
        """The percentile, interpolated between the two nearest values."""
        if not self._counts:
            return None
        values = sorted(self._counts)
        counts = list(accumulate(self._counts[value] for value in values))
        rank = share * (counts[-1] - 1)
        low, high = (values[bisect_right(counts, nearest(rank))] for nearest in (math.floor, math.ceil))
        return float(round(low + (high - low) * (rank % 1)) / self._scale)

    def to_dict(self) -> dict[str, Any]:
        return {"p50": self.at(0.5), "p95": self.at(0.95), "responses": len(self)}


class Tally:
    def __init__(self) -> None:
        self.outcomes = dict.fromkeys(OUTCOMES, 0)
        self.problems = Counter[str]()
        self.speeds, self.first_tokens = Spread(decimals=1), Spread(decimals=3)
        self._usage: list[Any] = [None] * len(Usage._fields)
        self._timed_tokens = self._timed_microseconds = 0

    def count(self, outcome: str, faults: Iterable[str], times: int = 1) -> None:
        self.outcomes[outcome] += times
        for kind in faults:
            self.problems[kind] += times

    def add(self, response: Response) -> None:
        self.count(outcome_of(response), faults_of(response))
        usage, timings, sums = response.usage, response.timings, self._usage
        for index in _COUNTS:
            if (tokens := usage[index]) is not None:
                sums[index] = (sums[index] or 0) + tokens
        if usage.cost is not None and abs(usage.cost) < _MAX_FIGURE:
            sums[_COST] = (sums[_COST] or 0) + round(usage.cost * _COST_STEPS)
        speed, seconds, wait = timings.tokens_per_second, timings.generation_seconds, timings.first_token_seconds
        if speed and seconds and speed + seconds < _MAX_FIGURE and response.raw_finish_reason not in ("load", "unload"):
            self.speeds.add(speed)
            self._timed_tokens += round(speed * seconds)
            self._timed_microseconds += math.ceil(seconds * 1e6)
        if wait is not None:
            self.first_tokens.add(wait)

    def merge(self, other: Tally) -> None:
        for outcome, count in other.outcomes.items():
            self.outcomes[outcome] += count
        self.problems.update(other.problems)
        self.speeds.merge(other.speeds)
        self.first_tokens.merge(other.first_tokens)
        for index, amount in enumerate(other._usage):
            if amount is not None:
                self._usage[index] = (self._usage[index] or 0) + amount
        self._timed_tokens += other._timed_tokens
        self._timed_microseconds += other._timed_microseconds

    @property
    def responses(self) -> int:
        return sum(self.outcomes.values())

    @property
    def failed(self) -> int:
        return sum(self.outcomes[outcome] for outcome in FAILURES)

    @property
    def usage(self) -> dict[str, Any]:
        """The sum of each field of `Usage`, or `None` if no response has it."""
        cost = self._usage[_COST]
        return {**dict(zip(Usage._fields, self._usage, strict=True)), "cost": cost and cost / _COST_STEPS}

    @property
    def mean_speed(self) -> float | None:
        """All the timed tokens over all their time."""
        return round(self._timed_tokens * 1e6 / self._timed_microseconds, 1) if self._timed_microseconds else None

    def commonest_problems(self) -> list[tuple[str, int]]:
        return sorted(self.problems.items(), key=lambda item: (-item[1], item[0]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "responses": self.responses,
            "outcomes": self.outcomes,
            "shares": {outcome: count / (self.responses or 1) for outcome, count in self.outcomes.items()},
            **self.usage,
            "tokens_per_second": {"mean": self.mean_speed, **self.speeds.to_dict()},
            "first_token_seconds": self.first_tokens.to_dict(),
            "problems": dict(self.commonest_problems()),
        }


def share_of(count: int, total: int) -> str:
    """Never 0% or 100% unless it is exactly so."""
    return "-" if count == 0 else "100%" if count == total else f"{min(max(count / total, 0.001), 0.999):.1%}"
