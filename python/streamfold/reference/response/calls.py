"""Tool calls, joined from pieces whose indexes may be missing, reused or repeated."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field
from typing import Any

from streamfold._json import clean, dumps, loads
from streamfold._types import Delta
from streamfold.reference.formats.partial_arguments import PartialArguments
from streamfold.reference.formats.reading import CallPiece
from streamfold.reference.text import Text


def as_text(value: Any) -> str:
    """What came as a value, not as text, is written out."""
    return value if isinstance(value, str) else dumps(value)


@dataclass
class Call:
    kind: str
    number: int
    """Its place among the client's calls."""
    is_muted: bool
    """It replaces a call that deltas have carried."""
    id: str = ""
    name: str = ""
    raw_arguments: Text = field(default_factory=Text)
    default_arguments: str = ""
    partial: PartialArguments | None = None
    is_closed: bool = False
    is_announced: bool = False
    is_valid: bool = False

    def delta(self, choice: int, is_end: bool) -> Delta | None:
        if self.kind == "server" or self.is_muted:
            return None
        text = self.raw_arguments.unsent(is_end)
        if not text and (self.is_announced or not self.name):
            return None
        self.is_announced = True
        return Delta("tool_call", text, choice, self.number, self.name)

    def close(self) -> None:
        if self.partial:
            self.partial.close()
        if not self.raw_arguments.data and self.default_arguments != "{}":
            self.raw_arguments.add(self.default_arguments)
        self.partial, self.is_closed = None, True

    def judge(self, is_finished: bool) -> None:
        """Blank arguments and free text are good only if the call was finished."""
        raw = str(self.raw_arguments)
        if self.kind == "custom" or raw.strip(" \t\r\n") in ("", "null"):
            self.is_valid = is_finished
            return
        try:
            self.is_valid = isinstance(loads(raw.encode()), dict)
        except ValueError:
            self.is_valid = False


class Calls:
    def __init__(self, forgotten_calls: int = 0) -> None:
        self.list: list[Call] = []
        self.current: int | None = None
        self._by_key: dict[int, int] = {}
        self._by_id: dict[str, int] = {}
        self._client_calls = 0
        self._forgotten_calls = forgotten_calls

    def for_client(self) -> builtins.list[Call]:
        return [call for call in self.list if call.kind != "server"]

    def add(self, piece: CallPiece) -> bool:
        """Tells whether the piece brought anything new."""
        # Mistral spells a missing id "null".
        call_id, name = clean("" if piece.id == "null" else piece.id or ""), clean(piece.name or "")
        found = None if piece.opens else self._find(piece, call_id, name)
        has_arguments = piece.arguments is not None and piece.arguments != ""
        if found is None and not (piece.opens or call_id or name or has_arguments):
            return False
        if found is None:
            self.list.append(Call(piece.kind, self._client_calls, self._client_calls < self._forgotten_calls))
            self._client_calls += piece.kind != "server"
        self.current = len(self.list) - 1 if found is None else found
        if piece.key is not None:
            self._by_key[piece.key] = self.current
        call = self.list[self.current]
        if call_id and not call.id:
            call.id, self._by_id[call_id] = call_id, self.current
        call.name = call.name or name
        if has_arguments:
            call.raw_arguments.add(as_text(piece.arguments))
        return found is None or has_arguments

    def _find(self, piece: CallPiece, call_id: str, name: str) -> int | None:
        found = self.current if piece.key is None else self._by_key.get(piece.key)
        if found is None:
            return None
        call = self.list[found]
        if call_id and call.id and call_id != call.id:
            return self._by_id.get(call_id)
        if not call_id and name and call.name:
            arguments = piece.arguments
            opens_object = arguments.startswith("{") if isinstance(arguments, str) else arguments is not None
            return (
                found if name == call.name and not (call.raw_arguments.data.endswith(b"}") and opens_object) else None
            )
        return found

    def set_default_arguments(self, value: Any) -> None:
        if self.current is not None:
            self.list[self.current].default_arguments += as_text(value)

    def replace_arguments(self, value: Any) -> None:
        if self.current is not None:
            self.list[self.current].raw_arguments.replace(as_text(value), everything=True)

    def add_partial_arguments(self, values: builtins.list[Any]) -> bool:
        """Tells whether the values could be placed."""
        if self.current is None:
            return False
        call = self.list[self.current]
        call.partial = call.partial or PartialArguments(call.raw_arguments)
        return all(map(call.partial.add, values))

    def close(self, key: int | None) -> None:
        """Closes the call with this key, which becomes the current one, or else the current one."""
        number = self.current if key is None else self._by_key.get(key)
        if number is not None:
            self.current = number
            self.list[number].close()

    def mark_answered(self, call_id: str) -> None:
        if (number := self._by_id.get(clean(call_id))) is not None:
            self.list[number].kind = "server"

    def forgotten(self) -> Calls:
        return Calls(max(self._client_calls, self._forgotten_calls))

    def judge(self, has_stopped: bool, was_cut_short: bool) -> None:
        for call in self.list:
            call.judge((call.is_closed or has_stopped) and not (was_cut_short and call is self.list[-1]))
