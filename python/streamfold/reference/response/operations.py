"""What a response says, and how the operations of a reading change it."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from streamfold._json import clean
from streamfold._types import Delta
from streamfold.reference.formats.errors import describe_error
from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.value import as_text
from streamfold.reference.framing import Position
from streamfold.reference.response.call import Call
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.figures import Figures, as_number
from streamfold.reference.response.order import Order
from streamfold.reference.response.problems import Problems, Status
from streamfold.reference.text import encode

_MAX_CHOICES = 1024


@dataclass
class Effect:
    """What a record did."""

    has_added: bool = False
    has_answered: bool = False
    """It added more than thinking."""
    has_count: bool = False
    """It counted completion tokens, and more than none."""


@dataclass(kw_only=True)
class Answer:
    choices: dict[int, Choice] = field(default_factory=dict)
    figures: Figures = field(default_factory=Figures)
    problems: Problems = field(default_factory=Problems)
    error: str | None = None
    error_code: str | None = None
    chunk_count: int = 0
    """The records that added to the answer, without the one that ended it."""
    thinking_count: int = 0
    """How many of those added only thinking."""
    order: Order = field(default_factory=Order)
    was_reopened: bool = False
    """A second opening event, such as Anthropic's `message_start`, came after content."""

    @property
    def all_calls(self) -> list[Call]:
        return [call for choice in self.choices.values() for call in choice.calls.list]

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

    def flag(self, kind: str, at: Position) -> None:
        """Makes the response malformed, and says so once."""
        if not self.problems.has(kind):
            self.problems.flag(Status.MALFORMED, kind, "", at)

    def fail(self, message: str, code: str | None, at: Position) -> None:
        if self.error is None:
            self.problems.flag(Status.ERROR, "server_error", message, at)
            self.error, self.error_code = message, code

    def _select(self, index: int, at: Position) -> Choice:
        if index not in self.choices and len(self.choices) == _MAX_CHOICES:
            self.flag("too_many_choices", at)
            return self.choices[max(self.choices)]
        if index not in self.choices:
            self.choices = dict(sorted({**self.choices, index: Choice(index)}.items()))
        return self.choices[index]

    def run_all(self, reading: Reading, at: Position, deltas: deque[Delta] | None) -> Effect:
        choice, effect, is_recount = None, Effect(), False
        if reading.within is not None:
            self.order.note_piece(reading.within, reading.may_open_block)
        for op in reading.ops:
            match op:
                case "choice", index:
                    choice = self._select(index, at)
                case "figure", name, sent, divisor:
                    if (value := as_number(sent)) is not None:
                        is_recount |= name == "uncached" and value > 0 and self.figures.get(name) != value
                        self.figures.set(name, value, divisor, is_recount)
                        effect.has_count |= name in ("completion", "timed_completion") and value > 0
                case "fail", error, code_beside:
                    message, code = describe_error(error)
                    self.fail(message, code or code_beside, at)
                case "wrong_type", name:
                    self.problems.flag(Status.MALFORMED, "wrong_type", name, at)
                case _:
                    choice = choice or self._select(0, at)
                    if self._run(op, choice, reading, at):
                        effect.has_added = True
                        effect.has_answered |= op[:2] != ("add", "thinking")
                        choice.is_reopened = bool(choice.reason)
                        choice.has_gone_on |= choice.is_reopened
                    if deltas is not None:
                        choice.send(False, deltas)
        if choice and any(op[:2] == ("figure", "answer") for op in reading.ops):
            self.order.note_count(self.figures.answer_tokens(), choice.text_bytes)
        return effect

    def _run(self, op: tuple[Any, ...], choice: Choice, reading: Reading, at: Position) -> bool:
        """Tells whether the operation added to the answer."""
        match op:
            # White space in a call's block, as some servers send between two calls, begins no text.
            case "add", channel, piece if choice.calls.is_open(reading.within) and _stays_blank(choice, channel, piece):
                pass
            case "add", channel, piece:
                choice.texts[channel].add(piece)
                return bool(piece)
            case "call", piece:
                return choice.calls.add(piece) and piece.place is None
            case "replace", channel, whole, everything:
                if choice.is_in_fragments and not encode(whole).startswith(choice.texts[channel].data):
                    choice.texts[channel].add(whole)
                else:
                    choice.texts[channel].replace(whole, everything)
            case ("fragments",):
                choice.is_in_fragments = True
            case "thinking_field", name:
                choice.thinking_field = choice.thinking_field or name
            case ("media",):
                choice.has_media = True
            case "default_arguments", value:
                choice.calls.set_default_arguments(value)
            case "replace_arguments", value:
                choice.calls.replace_arguments(value)
            case "partial_arguments", values if not choice.calls.add_partial_arguments(values):
                self.problems.flag(Status.MALFORMED, "wrong_type", "partialArgs", at)
            case ("abandon_call",):
                choice.calls.abandon()
            case "close_call", key:
                choice.calls.close(key)
            case "call_answered", call_id:
                choice.calls.mark_answered(call_id)
            case ("withdraw_unlisted_calls",):
                choice.calls.withdraw_unlisted()
            case ("withdraw_calls",):
                choice.calls.withdraw_all()
            case "block", index:
                if self.chunk_count and (index in self.order.open_blocks or (index == 0 and self.was_reopened)):
                    self.flag("mixed_responses", at)
                self.order.open_blocks.add(index)
            case "close_block", index:
                self.order.open_blocks.discard(index)
            case "drop_block", key:
                choice.drop_block(key)
            # Some servers spell a missing reason out.
            case "finish", reason if reading.format and reason is not False and reason not in ("", "null", "None"):
                choice.finish(reading.format, clean(as_text(reason)))
            case "native_finish", reason if reading.format:
                choice.overrule(reading.format, clean(reason))
            case "keep", tag, value:
                choice.keep(tag, value)
            case "keep_in_place", tag, value:
                choice.keep_in_place(tag, value)
        return False


def _stays_blank(choice: Choice, channel: str, piece: str) -> bool:
    return not (choice.texts[channel].data or piece.strip(" \t\r\n"))
