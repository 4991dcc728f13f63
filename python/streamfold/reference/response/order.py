"""Rule 1, and the running count of rule 2: what shows, record by record, that some are missing."""

from dataclasses import dataclass, field

SPARE_TOKENS = 32
"""Servers count tokens that they never show, such as the end of the turn: gpt-5 up to 24."""


@dataclass
class Order:
    open_blocks: set[int] = field(default_factory=set)
    has_stray_piece: bool = False
    """A piece has come of a block that is not open."""
    has_gap: bool = False
    """The numbers of the events have run ahead of the events."""
    has_jump: bool = False
    """A running count has grown by more than the text since the count before can explain."""
    _number_ahead: float = 0
    _count_ahead: float | None = None
    _has_just_jumped: bool = False

    def note_piece(self, block: int, may_open: bool) -> None:
        if may_open:
            self.open_blocks.add(block)
        self.has_stray_piece |= block not in self.open_blocks

    def note_number(self, number: float, record_count: int, is_first: bool) -> None:
        """Some gateways leave the number off an event, which still takes one up."""
        self.has_gap |= number - record_count > self._number_ahead and not is_first
        self._number_ahead = number - record_count

    def note_count(self, tokens: float, text_bytes: int) -> None:
        """Gemini's last count may add hidden tokens, so a later jump holds only once another count has followed."""
        jumps = tokens - text_bytes > (self._count_ahead or 0) + SPARE_TOKENS
        self.has_jump |= self._has_just_jumped or (jumps and self._count_ahead is None)
        self._count_ahead, self._has_just_jumped = tokens - text_bytes, jumps
