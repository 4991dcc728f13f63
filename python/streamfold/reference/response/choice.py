"""One of a response's answers: its texts, its calls, and what its unstreamed body needs."""

from collections import deque
from typing import Any

from streamfold._types import Delta
from streamfold.reference import formats
from streamfold.reference.formats.reading import CHANNELS
from streamfold.reference.formats.rules import Format, Meaning
from streamfold.reference.response.calls import Calls
from streamfold.reference.text import Text, decode


class Choice:
    def __init__(self, index: int) -> None:
        self.index = index
        self.texts: dict[Any, Text] = {channel: Text() for channel in CHANNELS}
        self.calls = Calls()
        self.reason = self.native_reason = ""
        """The server's own word, empty until it comes; and its upstream's, where that overrules it."""
        self.meaning: Meaning = "other"
        self.has_gone_on = self.is_reopened = False
        """Content has followed a finish reason; and it has followed the latest one."""
        self.has_media = self.is_in_fragments = False
        self.thinking_field: str | None = None
        self.kept: list[tuple[str, Any, int | None]] = []

    @property
    def is_empty(self) -> bool:
        return not (any(text.data for text in self.texts.values()) or self.calls.list or self.has_media)

    @property
    def text_bytes(self) -> int:
        return sum(len(text.data) for text in self.texts.values())

    @property
    def cause(self) -> str:
        return self.native_reason or self.reason

    def finish(self, rules: Format, reason: str) -> None:
        self.meaning = self.meaning if self.native_reason else formats.meaning_of(rules, reason)
        self.reason, self.is_reopened = reason, False
        self.calls.leave_current()

    def overrule(self, rules: Format, native_reason: str) -> None:
        """Rule 3: OpenRouter and LiteLLM may say `stop` where their upstream failed or hit the limit."""
        if (meaning := formats.meaning_of(rules, native_reason)) in ("failure", "length") and meaning != self.meaning:
            self.native_reason, self.meaning = native_reason, meaning

    def drop_block(self, key: int | None) -> None:
        self.calls.withdraw(key)
        for text in self.texts.values():
            text.drop_unsettled()
        self.keep("dropped", True)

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
        """Sends what its texts and calls hold that no delta has carried."""
        for channel, text in self.texts.items():
            if unsent := text.unsent(is_end):
                deltas.append(Delta(channel, unsent, self.index))
        self.calls.send(self.index, is_end, deltas)
