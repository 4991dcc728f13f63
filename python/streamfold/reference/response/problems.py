"""What went wrong, as a kind and a position. What each kind says, and the status that it gives, are shared."""

from typing import NamedTuple, get_args

from streamfold._noise import Noise
from streamfold._problems import KINDS, Fault
from streamfold.reference.framing import Position

_MAX_OF_A_KIND = 10
"""Later ones of a kind add nothing, and a million bad lines must not fill the memory."""
_KINDS_OUTSIDE = {"text": "outside_text", "torn": "torn_record", "glued": "torn_record"}


class Problems(list[tuple[str, str, Position]]):
    @property
    def fault(self) -> Fault | None:
        """The worst status that they give."""
        return next((status for status in get_args(Fault) for kind, *_ in self if KINDS[kind].status == status), None)

    def count_of(self, kind: str) -> int:
        return sum(problem[0] == kind for problem in self)

    def add(self, kind: str, at: Position, detail: str = "", most: int = _MAX_OF_A_KIND) -> None:
        if self.count_of(kind) < most:
            self.append((kind, detail, at))


class PendingNoise(NamedTuple):
    """Text after a response's latest record. What it means depends on whether the response goes on."""

    noise: Noise
    at: Position
    is_unowned: bool = False
    """It is reported on another response, and matters here only if this one goes on."""

    def join(self, pending: list[PendingNoise]) -> None:
        alike = sum((other.noise.action, other.noise.kind) == (self.noise.action, self.noise.kind) for other in pending)
        pending += [self] * (alike < _MAX_OF_A_KIND)

    def report(self, is_inside: bool, problems: Problems) -> None:
        """Reports it as standing between two records of the response, or outside them."""
        kind = self.noise.kind if is_inside else _KINDS_OUTSIDE.get(self.noise.action, self.noise.kind)
        if is_inside or not self.is_unowned:
            problems.add(kind, self.at, self.noise.detail)


def is_damage(noise: Noise) -> bool:
    return noise.action in ("torn", "glued", "corrupt", "cut")


def is_loss(noise: Noise) -> bool:
    """A run of NULs harms no response that ends before it, but lines were lost there."""
    return is_damage(noise) or noise.kind == "lost_bytes"
