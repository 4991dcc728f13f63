"""Rule 1, and the running count of rule 2: what shows, record by record, that some are missing."""

from typing import Any

from streamfold.reference.formats.reading import Reading

SPARE_TOKENS = 32
"""Servers count tokens that they never show, such as the end of the turn: gpt-5 up to 24."""


class Order:
    def __init__(self) -> None:
        self.open_blocks = set[int]()
        self.has_stray_piece = self.has_gap = False
        """A piece has come of a block that is not open; and the events' numbers have run ahead of the events."""
        self.has_jump = self._has_just_jumped = False
        """A running count has grown by more than the text since the count before can explain."""
        self._was_reopened, self._number_ahead = False, 0.0
        self._count_ahead: float | None = None

    def note(self, reading: Reading, record_count: int, has_content: bool) -> None:
        self._was_reopened |= reading.opens and has_content
        if reading.within is not None and reading.may_open_block:
            self.open_blocks.add(reading.within)
        self.has_stray_piece |= reading.within is not None and reading.within not in self.open_blocks
        # Some gateways leave the number off an event, which still takes one up.
        if reading.number is not None:
            self.has_gap |= reading.number - record_count > self._number_ahead and not reading.opens
            self._number_ahead = reading.number - record_count

    def is_repeated_by(self, op: tuple[Any, ...]) -> bool:
        """Whether the operation opens a block that is open, or the first one after a second opening event."""
        is_repeat = op[0] == "block" and (op[1] in self.open_blocks or (op[1] == 0 and self._was_reopened))
        if op[0] in ("block", "close_block"):
            (self.open_blocks.add if op[0] == "block" else self.open_blocks.discard)(op[1])
        return is_repeat

    def note_count(self, ahead_of_text: float) -> None:
        """Gemini's last count may add hidden tokens, so a later jump holds only once another count has followed."""
        jumps = ahead_of_text > (self._count_ahead or 0) + SPARE_TOKENS
        self.has_jump |= self._has_just_jumped or (jumps and self._count_ahead is None)
        self._count_ahead, self._has_just_jumped = ahead_of_text, jumps
