"""Counts the responses of logs by group, and notes the files that hold none."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from streamfold._files.find import Log
from streamfold._tables.responses import FileRows
from streamfold.cli.contents import Contents, log_names
from streamfold.cli.grouping import Grouping
from streamfold.cli.selection import Selection
from streamfold.cli.tally import Tally, faults_of, outcome_of

MAX_NAMES = 1000
MAX_PERIODS = 10_000


class Row(NamedTuple):
    name: str | None
    tally: Tally


class Census(NamedTuple):
    grouping: Grouping
    rows: list[Row]
    """In order of time, or else the busiest first."""
    total: Tally
    apart: dict[str, str]
    """The files without a response, each with the reason."""

    def worst(self) -> Row | None:
        """The row with the most failures beyond its fair share. By share alone, one failure of one would win."""
        failed, responses = self.total.failed, self.total.responses
        failing = (row for row in self.rows if row.tally.failed)
        return max(failing, key=lambda row: row.tally.failed * responses - failed * row.tally.responses, default=None)


def others_name(grouping: Grouping) -> str:
    return "(other models)" if grouping.by == "model" else "(others)"


class _Tallies(dict[str | None, Tally]):
    """Makes a tally for each new name, up to a limit that keeps memory bounded."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping

    def __missing__(self, name: str | None) -> Tally:
        by, _, period = self._grouping
        if period and len(self) >= MAX_PERIODS:
            raise ValueError(f"there are over {MAX_PERIODS:,} {by}s; choose a longer period, or use --since")
        if not period and by != "path" and len(self) >= MAX_NAMES:
            name = others_name(self._grouping)
        if name not in self:
            self[name] = Tally()
        return self[name]


def take_census(inputs: list[Log], results: Iterable[FileRows], grouping: Grouping, selection: Selection) -> Census:
    tallies, log_of = _Tallies(grouping), log_names(inputs)
    logs = {log: Contents() for log in log_of.values()}
    # Responses without a format count only if their log turns out to hold a model's, so they wait here.
    waiting = Counter[tuple[str, Tally, str, frozenset[str]]]()
    name_of, takes_all = grouping.name_of, selection.takes_all
    for result in results:
        path, contents = result.path, logs[log_of[result.path]]
        for response in result.rows.responses():
            if not contents.has_format:
                contents.add(response)
            if not (takes_all or selection.takes(path, response)):
                continue
            tally = tallies[name_of(path, response)]
            if contents.has_format:
                tally.add(response)
            else:
                waiting[path, tally, outcome_of(response), frozenset(faults_of(response))] += 1
    apart = {path: reason for path, log in sorted(log_of.items()) if (reason := logs[log].why_no_response)}
    for (path, tally, outcome, faults), times in waiting.items():
        if path not in apart:
            tally.count(outcome, faults, times)
    total = Tally()
    for tally in tallies.values():
        total.merge(tally)
    rows = [Row(name, tally) for name, tally in tallies.items() if tally.responses]
    rows.sort(key=lambda row: (0 if grouping.period else -row.tally.responses, row.name is None, row.name))
    return Census(grouping, rows, total, apart)
