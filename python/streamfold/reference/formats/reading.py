"""The few operations that every wire format comes down to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from streamfold.reference.formats.value import get, integer, items, number, string

OLLAMA = ("ollama-chat", "ollama-generate")
WITH_CHOICES = ("openai-chat", "openai-completions")
"""The formats with `choices` and `[DONE]`."""
WITH_EVENTS = ("openai-responses", "anthropic")
"""The formats whose responses open with an event, and whose deltas then name no response."""
CHANNELS = ("thinking", "text", "refusal")


def family(name: str) -> str:
    """One format stands for both of a pair that some records cannot tell apart."""
    return OLLAMA[0] if name in OLLAMA else WITH_CHOICES[0] if name in WITH_CHOICES else name


class CallPiece(NamedTuple):
    opens: bool = False
    key: int | None = None
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    kind: Literal["function", "custom", "server"] = "function"


@dataclass
class Reading:
    """What one record means. Its operations are tuples:

    - `choice, index`: what follows is about this choice. Until then it is about choice 0.
    - `add, channel, text`, and `replace, channel, text, everything`: the final form of what was added
      since the last `replace`, or of everything.
    - `thinking_field, name`.
    - `call, piece`, and about that call `default_arguments`, `replace_arguments` and `partial_arguments`.
    - `close_call, key`; `call_answered, id`; `forget_calls`.
    - `finish, reason`; `figure, name, number, divisor`; `block, index`.
    - `keep, tag, value`: the next request or the caller may need it. `part`: so, and its place in the text matters.
    - `fail, error`; `wrong_type, field`.
    """

    format: str | None = None
    """`None` for an error or an unknown record."""
    only_family_known: bool = False
    """The record shows only the format's family."""
    id: str | None = None
    model: str | None = None
    time: str | float | None = None
    fingerprint: str | None = None
    opens: bool = False
    """The record can only be the first of a response."""
    is_whole: bool = False
    """It holds whole messages, so it opens a response unless it came as an event."""
    has_role: bool = False
    has_choice: bool = False
    from_groq: bool = False
    fails: bool = False
    is_typed: bool = False
    """It names its type, as an event does."""
    is_ping: bool = False
    within: int | None = None
    """The block that it continues or closes."""
    ending: Literal["no", "marker", "if_whole_body"] = "no"
    """A whole body has no marker: it has ended if every choice has finished."""
    ops: list[tuple[Any, ...]] = field(default_factory=list)

    def push(self, *op: Any) -> None:
        self.ops.append(op)

    def offer(self, *op: Any) -> None:
        """Pushes the operation if its last operand is present."""
        if op[-1] is not None:
            self.ops.append(op)

    def expect(self, value: Any, kind: type, name: str) -> bool:
        """Whether the value is present and of this type. Another type is a fault."""
        if value is not None and not isinstance(value, kind):
            self.push("wrong_type", name)
        return isinstance(value, kind)

    def objects(self, parent: Any, key: str) -> list[dict[str, Any]]:
        """The objects in a list. Anything else in it, or in its place, is a fault."""
        self.expect(get(parent, key), list, key)
        return [item for item in items(parent, key) if self.expect(item, dict, key)]

    def string(self, parent: Any, key: str) -> str | None:
        self.expect(get(parent, key), str, key)
        return string(parent, key)

    def index(self, parent: Any, key: str) -> int | None:
        if get(parent, key) is not None and integer(parent, key) is None:
            self.push("wrong_type", key)
        return integer(parent, key)

    def add(self, channel: str, parent: Any, key: str) -> None:
        self.offer("add", channel, self.string(parent, key))

    def figures(self, parent: Any, divisor: float, **keys: str) -> None:
        for figure, key in keys.items():
            if (value := number(parent, key)) is not None:
                self.push("figure", figure, value, divisor)

    def fail_on(self, error: Any) -> bool:
        """Fails the response if `error` says anything, and tells whether it did."""
        if error is None or error is False or error == "":
            return False
        self.push("fail", error)
        self.fails = True
        return True

    def choices_added_to(self) -> set[int]:
        """The choices to whose answers it adds."""
        index, indexes = 0, set()
        for op in self.ops:
            match op:
                case "choice", selected:
                    index = selected
                case "add", _, text if text:
                    indexes.add(index)
                case "call", piece if not self.is_whole and (piece.opens or piece.arguments not in (None, "")):
                    indexes.add(index)
        return indexes

    def has_content(self) -> bool:
        return bool(self.choices_added_to())

    def is_blank_opening(self) -> bool:
        """Whether it is a chunk that gives the role and nothing else."""
        says_more = any(op[0] in ("call", "fail") or (op[0] == "finish" and op[1] != "") for op in self.ops)
        return self.has_role and not (self.is_whole or self.has_content() or says_more)
