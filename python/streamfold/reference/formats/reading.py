"""The few operations that every wire format comes down to."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import code_of, first, get, integer, items, number, string

CHANNELS = ("thinking", "text", "refusal")
CallKind = Literal["function", "custom", "built_in", "server", "withdrawn"]
"""A `custom` call has free text for its input. The client runs a `built_in` one unless the server turns out to."""


class CallPiece(NamedTuple):
    opens: bool = False
    """It begins a call, whatever its key."""
    restates: bool = False
    """It restates the open call with its key, and its id holds if that had another."""
    place: int | None = None
    """Its place in a final list of all calls, some of which may have been streamed before."""
    key: int | None = None
    id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    kind: CallKind = "function"


@dataclass
class Reading:
    """What one record means. Its operations are tuples:

    - `choice, index`: what follows is about this choice. Until then it is about choice 0.
    - `add, channel, text`.
    - `replace, channel, text, everything`: the final form of what was added since the last `replace`, or of everything.
    - `fragments`: the text comes in pieces that look like whole messages, so the last one may be a piece too.
    - `thinking_field, name`: the field that thinking goes back in.
    - `media`: the answer has an image, audio, or what the server's tools gave.
    - `call, piece` adds to a call, and makes it the current one. These are about that call:
      - `default_arguments, value`: they count if no others come.
      - `replace_arguments, value` and `partial_arguments, values`.
      - `abandon_call`: the server says that it is unfinished.
    - `close_call, key`: the call with this key, or else the current one, is closed.
    - `call_answered, id`: the server has run it.
    - `withdraw_calls`, and `withdraw_unlisted_calls` for those that the final list left out.
    - `block, index` opens a block, and `close_block, index` closes it. `drop_block, key` takes the open one back.
    - `finish, reason`; and `native_finish, reason` for what a relay's upstream said.
    - `figure, name, number, divisor`.
    - `keep, tag, value`: the unstreamed body needs it. `keep_in_place`: and its place in the text matters.
    - `fail, error, code`, where the code stands beside the error; `wrong_type, field`.
    """

    format: Format | None = None
    """`None` for an error or an unknown record."""
    only_family_known: bool = False
    """The record could as well be of the format's sibling."""
    id: str | None = None
    model: str | None = None
    time: str | float | None = None
    fingerprint: str | None = None
    dialect: Dialect = Dialect.NONE
    """The habits that the record's shape shows."""
    opens: bool = False
    """The record can only be the first of a response."""
    is_whole: bool = False
    """It holds whole messages, so it opens a response unless it came as an event."""
    shows_start: bool = False
    """If it is a response's first record, nothing of the answer came before it."""
    has_role: bool = False
    has_choice: bool = False
    fails: bool = False
    is_typed: bool = False
    """It names its type, as an event does."""
    is_ping: bool = False
    is_bystander: bool = False
    """A line of the program's own log, or a request: it belongs to no response."""
    is_worth_keeping: bool = False
    """It has fields of the unstreamed body that no operation carries."""
    within: int | None = None
    """The block that it continues or closes."""
    may_open_block: bool = False
    """That block needs no start event."""
    number: float | None = None
    """Its place among the events. Deltas give none, since the next event that does shows the same gap."""
    ending: Literal["never", "marker", "if_finished", "if_alone", "if_alone_and_finished"] = "never"
    """When it ends its response. It is alone if it is the response's only record, and came in no event."""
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
            if (value := first(number(parent, key), string(parent, key))) is not None:
                self.push("figure", figure, value, divisor)

    def fail_on(self, error: Any, code: Any = None) -> bool:
        """Fails the response if `error` says anything, and tells whether it did."""
        fails = any(map(_says_something, error.values() if isinstance(error, dict) else [error]))
        if fails:
            self.push("fail", error, code_of(code))
        self.fails |= fails
        return fails

    def has_content(self) -> bool:
        return any(
            op[2] if op[0] == "add" else op[1].opens or op[1].arguments not in (None, "")
            for op in self.ops
            if op[0] in ("add", "call")
        )


def _says_something(value: Any) -> bool:
    return not (value is None or value is False or value in ("", []) or integer(value) == 0)
