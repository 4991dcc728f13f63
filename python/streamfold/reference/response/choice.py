"""One of a response's answers: its texts, its calls, and what its unstreamed body needs."""

import json
from collections.abc import Iterator
from typing import Any

from streamfold._json import clean
from streamfold._types import Delta
from streamfold.reference.formats import meaning_of
from streamfold.reference.formats.reading import CHANNELS, Reading
from streamfold.reference.formats.rules import Meaning
from streamfold.reference.formats.value import as_text
from streamfold.reference.response.calls import Calls
from streamfold.reference.text import Text, decode, encode


class Choice:
    def __init__(self, index: int) -> None:
        self.index, self.calls = index, Calls()
        self.texts: dict[Any, Text] = {channel: Text() for channel in CHANNELS}
        self.reason = self.native_reason = ""
        """The server's own word, empty until it comes; and its upstream's, where that overrules it."""
        self.thinking_field: str | None = None
        self.meaning: Meaning = "other"
        self.has_gone_on = self.is_reopened = False
        """Content has followed a finish reason; and it has followed the latest one."""
        self.has_media = self.is_in_fragments = False
        self.kept: list[bytes] = []

    @property
    def is_empty(self) -> bool:
        return not (any(text.data for text in self.texts.values()) or self.calls or self.has_media)

    @property
    def cause(self) -> str:
        return self.native_reason or self.reason

    def run(self, op: tuple[Any, ...], reading: Reading) -> bool:
        """Tells whether the operation added to the answer."""
        match op:
            case "add", channel, piece:
                # White space in a call's block, as some servers send between two calls, begins no text.
                call = None if reading.within is None else self.calls.by_key.get(reading.within)
                if self.texts[channel].data or piece.strip(" \t\r\n") or not call or call.is_closed:
                    self.texts[channel].add(piece)
                    return bool(piece)
            case "call", piece:
                return self.calls.add(piece)
            case "replace", channel, whole, everything:
                if self.is_in_fragments and not encode(whole).startswith(self.texts[channel].data):
                    self.texts[channel].add(whole)
                else:
                    self.texts[channel].replace(whole, everything)
            case "thinking_field", name:
                self.thinking_field = self.thinking_field or name
            case ("media",):
                self.has_media = True
            case ("fragments",):
                self.is_in_fragments = True
            case "drop_block", _:
                for text in self.texts.values():
                    text.drop_unsettled()
                self._keep("dropped", True)
            # Some servers spell a missing reason out.
            case "finish", reason if reason is not False and reason not in ("", "null", "None"):
                self.reason, self.is_reopened = clean(as_text(reason)), False
                self.meaning, self.calls.left = meaning_of(reading.format, self.cause), self.calls.by_key.get(None)
            # Rule 3: OpenRouter and LiteLLM may say `stop` where their upstream failed or hit the limit.
            case "native_finish", reason if (meaning := meaning_of(reading.format, clean(reason))) != self.meaning:
                if meaning in ("failure", "length"):
                    self.native_reason, self.meaning = clean(reason), meaning
            case "keep_in_place", tag, value:
                for channel in ("thinking", "text"):
                    text = self.texts[channel]
                    self._keep(channel, decode(text.data[text.settled :]) or [])
                    text.settled = len(text.data)
                self._keep(tag, value)
            case "keep", tag, value:
                self._keep(tag, value)
        return False

    def _keep(self, tag: str, value: Any) -> None:
        if value not in ([], {}):
            current = self.calls.by_key.get(None)
            self.kept.append(json.dumps([tag, value, current and current.number]).encode())

    def deltas(self, is_end: bool) -> Iterator[Delta]:
        """What its texts and calls hold that no delta has carried."""
        yield from (Delta(kind, new, self.index) for kind, text in self.texts.items() if (new := text.unsent(is_end)))
        yield from self.calls.deltas(self.index, is_end)
