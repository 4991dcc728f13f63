"""What a response says, and how the operations of a reading change it."""

from collections import deque
from dataclasses import dataclass, field

from streamfold._types import Delta
from streamfold.reference.formats.errors import describe_error
from streamfold.reference.formats.reading import CHANNELS, Reading
from streamfold.reference.framing import Position
from streamfold.reference.response.call import Call
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.figures import Figures
from streamfold.reference.response.order import Order
from streamfold.reference.response.problems import Problems

_MAX_CHOICES = 1024


@dataclass(kw_only=True)
class Answer:
    choices: dict[int, Choice] = field(default_factory=dict)
    figures: Figures = field(default_factory=Figures)
    problems: Problems = field(default_factory=Problems)
    order: Order = field(default_factory=Order)
    error: str | None = None
    error_code: str | None = None
    chunk_count: int = 0
    """The records that added to the answer, without the one that ended it."""
    thinking_count: int = 0
    """How many of those added only thinking."""

    @property
    def calls(self) -> list[Call]:
        return [call for choice in self.choices.values() for call in choice.calls]

    @property
    def is_empty(self) -> bool:
        return all(choice.is_empty for choice in self.choices.values())

    @property
    def is_finished(self) -> bool:
        return bool(self.choices) and all(choice.reason for choice in self.choices.values())

    @property
    def ends_on_reasons(self) -> bool:
        return self.is_finished and not any(choice.is_reopened for choice in self.choices.values())

    @property
    def looks_over(self) -> bool:
        """Whether it has finished, and has its counts or was blocked, so that nothing more need come."""
        has_usage = "prompt" in self.figures or self.figures.completion_tokens() is not None
        return self.ends_on_reasons and (has_usage or self.is_empty)

    @property
    def has_failed(self) -> bool:
        return self.error is not None

    def texts(self, *channels: str) -> list[bytearray]:
        """Those that are not empty, of all channels unless some are named."""
        return [data for one in self.choices.values() for it in channels or CHANNELS if (data := one.texts[it].data)]

    def flag(self, kind: str, at: Position) -> None:
        """A problem that is said once."""
        self.problems.add(kind, at, most=1)

    def fail(self, message: str, code: str | None, at: Position, kind: str = "server_error") -> None:
        if self.error is None:
            self.problems.add(kind, at, message)
            self.error, self.error_code = message, code

    def _select(self, index: int, at: Position) -> Choice:
        if index not in self.choices and len(self.choices) < _MAX_CHOICES:
            self.choices = dict(sorted({**self.choices, index: Choice(index)}.items()))
        if index not in self.choices:
            self.flag("too_many_choices", at)
        return self.choices.get(index) or self.choices[max(self.choices)]

    def run(self, reading: Reading, at: Position, deltas: deque[Delta] | None) -> set[str]:
        """Returns what its operations added to: channels, or `call`."""
        choice, added = None, set()
        for op in reading.ops:
            match op:
                case "choice", index:
                    choice = self._select(index, at)
                case "fail", error, code_beside:
                    message, code = describe_error(error)
                    self.fail(message, code or code_beside, at)
                case "wrong_type", name:
                    self.problems.add("wrong_type", at, name)
                case name, *_ if name != "figure":
                    choice = choice or self._select(0, at)
                    if self.order.is_repeated_by(op) and self.chunk_count:
                        self.flag("mixed_responses", at)
                    if not choice.calls.run(op):
                        self.problems.add("wrong_type", at, "partialArgs")
                    if choice.run(op, reading):
                        added.add(op[1] if name == "add" else name)
                        choice.is_reopened = bool(choice.reason)
                        choice.has_gone_on |= choice.is_reopened
                    if deltas is not None:
                        deltas += choice.deltas(False)
        if choice and any(op[:2] == ("figure", "answer") for op in reading.ops):
            self.order.note_count(self.figures.answer_tokens() - sum(len(it.data) for it in choice.texts.values()))
        return added
