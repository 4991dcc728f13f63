"""One of a response's answers: its texts, its calls, and what the next request needs."""

from __future__ import annotations

from collections import deque
from typing import Any

from streamfold._types import Delta
from streamfold.reference.formats.reading import CHANNELS
from streamfold.reference.response.calls import Calls
from streamfold.reference.text import Text, decode


class Choice:
    def __init__(self, index: int) -> None:
        self.index = index
        self.texts: dict[Any, Text] = {channel: Text() for channel in CHANNELS}
        self.calls = Calls()
        self.reason = ""
        """The server's own word; empty until it comes."""
        self.thinking_field: str | None = None
        self.kept: list[tuple[str, Any, int | None]] = []

    @property
    def is_empty(self) -> bool:
        return not (any(text.data for text in self.texts.values()) or self.calls.list)

    def keep(self, tag: str, value: Any) -> None:
        if value not in ([], {}):
            self.kept.append((tag, value, self.calls.current))

    def keep_in_place(self, tag: str, value: Any) -> None:
        """Keeps a value after the thinking and the text that came before it."""
        for channel in ("thinking", "text"):
            text = self.texts[channel]
            if new := text.data[text.settled :]:
                self.keep(channel, decode(new))
            text.settled = len(text.data)
        self.keep(tag, value)

    def send(self, is_end: bool, deltas: deque[Delta]) -> None:
        """Sends what no delta has carried. Before the end, only the current call can hold any."""
        for channel, text in self.texts.items():
            if unsent := text.unsent(is_end):
                deltas.append(Delta(channel, unsent, self.index))
        current = self.calls.current
        calls = self.calls.list if is_end or current is None else [self.calls.list[current]]
        deltas += filter(None, (call.delta(self.index, is_end) for call in calls))
