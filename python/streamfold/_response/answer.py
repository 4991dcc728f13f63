"""One choice of a response, with all that its fold kept, and the helpers that every format's body needs."""

import binascii
import json
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from typing import Any

from streamfold._json import dumps
from streamfold._response.state import ChoiceState, State, tool_call
from streamfold._types import ToolCall

Json = dict[str, Any]
Kept = tuple[str, Any, int | None]
"""A tag, a value, and the number of the call that was current."""


class Answer:
    """Its values are freshly decoded, so a builder may change them."""

    def __init__(self, state: State, choice: ChoiceState, records: list[Json]) -> None:
        self.state, self.records = state, records
        self.index, self.text, self.thinking, self.refusal, calls, self.reason, _, self.thinking_field, kept = choice
        self.kept: list[Kept] = json.loads(kept)
        self.calls = [tool_call(call) for call in calls]
        """All of them, the server's own and the withdrawn ones too. Kept values name them by number."""
        self.kinds = [call[3] for call in calls]
        self.to_send = {
            number: self.calls[number] for number, kind in enumerate(self.kinds) if kind in ("function", "custom")
        }
        """The client's calls that go into the body."""

    @cached_property
    def last_record(self) -> Json:
        return as_object(json.loads(self.state.last_record or b"null"))

    @property
    def logprobs(self) -> Any:
        return joined_logprobs(self.kept, self.state.format)

    def tagged(self, tag: str, kind: type = object) -> list[Any]:
        return [value for other, value, _ in self.kept if other == tag and isinstance(value, kind)]

    def in_order(self) -> Iterator[Kept]:
        """The kept values, and after them the thinking and the text that came last."""
        yield from self.kept
        for tag, whole in (("thinking", self.thinking), ("text", self.text)):
            if rest := whole[sum(map(len, self.tagged(tag))) :]:
                yield tag, rest, None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def filled(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def without(value: Json, *keys: str) -> Json:
    return {key: member for key, member in value.items() if key not in keys}


def grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def by_index(records: list[Json], key: str, *left_out: str) -> dict[str, list[Json]]:
    """The forms that each choice has in the records. Its index is made text, since it may be any value."""
    choices = (choice for record in records for choice in objects_in(record.get(key)))
    return grouped((str(choice.get("index") or 0), without(choice, *left_out)) for choice in choices)


def latest(parts: Iterable[Any]) -> Json:
    """Each field's last value, where one that is null, empty or 0 replaces none."""
    whole: Json = {}
    for part in parts:
        whole |= {key: value for key, value in as_object(part).items() if value or whole.get(key) is None}
    return whole


def merged(values: list[Any]) -> Any:
    """One value from its forms in several records. Servers repeat a list or go on with it, so items count once."""
    present = [value for value in values if value] or [value for value in values if value is not None] or values
    if len(present) == 1:
        return present[0]
    if all(isinstance(value, dict) for value in present):
        fields = grouped(item for value in present for item in value.items())
        # `map`, since a comprehension would double the depth of recursion.
        return dict(zip(fields, map(merged, fields.values()), strict=True))
    return _union(present) if all(isinstance(value, list) for value in present) else present[-1]


def _union(lists: list[list[Any]]) -> list[Any]:
    # A list's own duplicates stay, since citations are referred to by their places.
    items: list[Any] = []
    seen: set[str] = set()
    for one in lists:
        texts = list(map(dumps, one))
        items += [item for item, text in zip(one, texts, strict=True) if text not in seen]
        seen.update(texts)
    return items


def joined_logprobs(kept: list[Kept], format: str | None) -> Any:
    pieces = [value for tag, value, _ in kept if tag == "logprobs"]
    if format == "cohere":
        # It streams the items of its list one by one.
        pieces = [[piece] if isinstance(piece, dict) else piece for piece in pieces]
    return reduce(_joined, pieces, None)


def _joined(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, list) and isinstance(later, list):
        earlier += later
    elif isinstance(earlier, dict) and isinstance(later, dict):
        for key, value in later.items():
            earlier[key] = _joined(earlier.get(key), value)
    elif later is not None:
        return later
    return earlier


def arguments_text(call: ToolCall) -> str:
    # Servers refuse blank arguments that they sent themselves.
    return "{}" if call.arguments == {} else call.raw_arguments


def result_text(result: Any) -> str:
    return result if isinstance(result, str) else dumps(result)


def joined_base64(pieces: list[str]) -> str:
    """Each piece is encoded by itself, so one with padding cannot simply be followed by the next."""
    if not any(piece.endswith("=") for piece in pieces[:-1]):
        return "".join(pieces)
    try:
        return binascii.b2a_base64(b"".join(map(binascii.a2b_base64, pieces)), newline=False).decode()
    except ValueError:
        return "".join(pieces)
