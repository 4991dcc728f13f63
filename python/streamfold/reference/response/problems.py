"""What went wrong, as a kind and a position. The wording is shared."""

from enum import IntEnum
from typing import NamedTuple

from streamfold._noise import Noise
from streamfold.reference.framing import Position

_MAX_OF_A_KIND = 10
"""Later ones of a kind add nothing, and a million bad lines must not fill the memory."""


class Status(IntEnum):
    IN_PROGRESS = 0
    COMPLETE = 1
    TRUNCATED = 2
    MALFORMED = 3
    ERROR = 4


class Problems:
    def __init__(self) -> None:
        self.list: list[tuple[str, str, Position]] = []
        self.status = Status.IN_PROGRESS
        """The worst that they make the response."""

    def flag(self, status: Status, kind: str, detail: str, at: Position) -> None:
        self.status = max(self.status, status)
        if sum(problem[0] == kind for problem in self.list) < _MAX_OF_A_KIND:
            self.list.append((kind, detail, at))

    def note(self, kind: str, detail: str, at: Position) -> None:
        """A problem that leaves the status alone."""
        self.flag(Status.IN_PROGRESS, kind, detail, at)

    def has(self, kind: str) -> bool:
        return any(problem[0] == kind for problem in self.list)


class PendingNoise(NamedTuple):
    """Text after a response's latest record. What it means depends on whether the response goes on."""

    noise: Noise
    at: Position
    is_unowned: bool = False
    """It is reported on another response, and matters here only if this one goes on."""

    @property
    def is_damage(self) -> bool:
        return self.noise.action in ("torn", "glued", "corrupt", "cut")

    @property
    def is_loss(self) -> bool:
        """A run of NULs harms no response that ends before it, but lines were lost there."""
        return self.is_damage or self.noise.kind == "lost_bytes"

    def join(self, pending: list[PendingNoise]) -> None:
        alike = sum((other.noise.action, other.noise.kind) == (self.noise.action, self.noise.kind) for other in pending)
        if alike < _MAX_OF_A_KIND:
            pending.append(self)

    def report(self, is_inside: bool, problems: Problems) -> None:
        """Reports it as standing between two records of the response, or outside them."""
        action, kind, detail = self.noise.action, self.noise.kind, self.noise.detail
        if action == "note":
            problems.note(kind, detail, self.at)
        elif is_inside:
            problems.flag(Status.MALFORMED, kind, detail, self.at)
        elif self.is_unowned:
            return
        elif action == "text":
            problems.note("outside_text", detail, self.at)
        elif action in ("torn", "glued"):
            problems.flag(Status.TRUNCATED, "torn_record", "", self.at)
        else:
            problems.flag(Status.TRUNCATED if action == "cut" else Status.MALFORMED, kind, detail, self.at)
