"""The options that choose among responses."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from datetime import UTC, datetime, timedelta

from streamfold import Envelope, Response
from streamfold.cli.envelope import envelope_from
from streamfold.cli.grouping import Grouping, grouping_by
from streamfold.cli.tally import FAILURES, OUTCOMES, outcome_of
from streamfold.cli.terminal import complain, counted

_STATUSES = {
    **{outcome: (outcome,) for outcome in OUTCOMES},
    "complete": ("complete", "at_limit"),
    "truncated": ("truncated", "cancelled"),
    "failed": FAILURES,
}
"""The outcomes that each word of `--status` stands for."""
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def add_selection_arguments(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group(
        "choosing responses", "A TIME is as 2026-10-05, 2026-10-05T14:00 (UTC), 2026-10-05T16:00+02:00 or 90m (ago)."
    )
    group.add_argument("--since", type=_time, metavar="TIME", help="those that started then or later")
    group.add_argument("--until", type=_time, metavar="TIME", help="those that started before then")
    group.add_argument(
        "--where", type=_row, action="append", default=[], metavar="BY=NAME", help="a row of stats, as model=llama3.2"
    )
    parser.set_defaults(status=[], id=[])
    return group


def add_status_arguments(group: _ArgumentGroup) -> None:
    group.add_argument("--status", type=_outcomes, action="extend", help=f"any of {', '.join(_STATUSES)}, with commas")
    group.add_argument("--id", action="append", help="a response's id or key; may be repeated")


def envelope_keeping(arguments: Namespace, *groupings: Grouping) -> Envelope | None:
    """The envelope of the options. It also keeps the fields that `groupings` and `--where` ask for."""
    if (given := envelope_from(arguments)) is None:
        return None
    asked = [*groupings, *(grouping for grouping, _ in arguments.where)]
    keep = dict.fromkeys([*given.keep, *(grouping.field for grouping in asked if grouping.is_meta)])
    return Envelope(given.body, given.key, given.time, given.status, given.error, keep)


def _time(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"([0-9]+)([smhd])", text):
            return datetime.now(UTC).replace(microsecond=0) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        # Reports print "UTC".
        time = datetime.fromisoformat(re.sub(r" UTC$", "Z", text))
    except ValueError, OverflowError:
        raise ArgumentTypeError(f"{text!r} is no time such as 2026-10-05T14:00, and no age such as 90m") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _row(text: str) -> tuple[Grouping, str | None]:
    by, equals, name = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not BY=NAME, such as model=llama3.2")
    return grouping_by(by), name or None


def _outcomes(text: str) -> list[str]:
    try:
        return [outcome for word in text.split(",") for outcome in _STATUSES[word.strip()]]
    except KeyError as error:
        raise ArgumentTypeError(f"{error} is none of {', '.join(_STATUSES)}") from None


class Selection:
    """Takes the responses that pass all the options."""

    def __init__(self, arguments: Namespace) -> None:
        self._since: datetime | None = arguments.since
        self._until: datetime | None = arguments.until
        self._rows: list[tuple[Grouping, str | None]] = arguments.where
        self._outcomes, self._ids = set(arguments.status), set(arguments.id)
        self.takes_all = not (self._since or self._until or self._rows or self._outcomes or self._ids)
        self._untimed = 0
        if self._since and self._until and self._since >= self._until:
            raise ValueError("--since must be earlier than --until")

    def takes(self, path: str, response: Response) -> bool:
        if self._outcomes and outcome_of(response) not in self._outcomes:
            return False
        if self._ids and self._ids.isdisjoint((response.id, response.key)):
            return False
        if self._rows and any(grouping.name_of(path, response) != name for grouping, name in self._rows):
            return False
        if not (self._since or self._until):
            return True
        if (time := response.started_at) is None:
            self._untimed += 1
            return False
        return (not self._since or self._since <= time) and (not self._until or time < self._until)

    def report_untimed(self) -> None:
        if self._untimed:
            complain(f"--since and --until left out {counted(self._untimed, 'response')} without a time")

    def as_options(self) -> list[str]:
        """The options of `stats` that would select the same again, however much later."""
        times = [("--since", self._since), ("--until", self._until)]
        return [
            *(word for option, time in times if time for word in (option, time.isoformat())),
            *(word for row in self._rows for word in where_option(*row)),
        ]


def where_option(grouping: Grouping, name: str | None) -> list[str]:
    return ["--where", f"{grouping.by}={name or ''}"]
