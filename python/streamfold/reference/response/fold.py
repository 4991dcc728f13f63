"""The state of one response, and how a record changes it."""

from __future__ import annotations

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from streamfold._engine.noise import Noise
from streamfold._json import clean
from streamfold._types import Delta
from streamfold.reference import time
from streamfold.reference.formats.value import text
from streamfold.reference.framing import Position
from streamfold.reference.records.items import Carrier, Record
from streamfold.reference.response.calls import as_text
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.figures import Figures
from streamfold.reference.response.problems import PendingNoise, Problems, Status

_MAX_CHOICES = 1024


@dataclass
class Fold:
    http_status: int | None = None
    content_type: str = ""
    head: Position | None = None
    body: str = ""
    """The first text of an HTTP error's body."""
    format: str | None = None
    only_family_known: bool = False
    """No record has shown more than the format's family yet."""
    id: str = ""
    model: str = ""
    started: int | None = None
    error: str | None = None
    error_code: str | None = None
    key: str | None = None
    meta: str | None = None
    """The fields kept from its envelope, as a JSON object."""
    first_token_seconds: float | None = None
    choices: dict[int, Choice] = field(default_factory=dict)
    figures: Figures = field(default_factory=Figures)
    problems: Problems = field(default_factory=Problems)
    pending: list[PendingNoise] = field(default_factory=list)

    first: Position | None = None
    latest: Position | None = None
    record_count: int = 0
    chunk_count: int = 0
    """The records that added to the answer, without the one that ended it."""
    unknown_count: int = 0
    size: int = 0
    last_record: bytes = b""
    last_time: int | None = None
    carrier: Carrier = "bare"
    last_block: int | None = None
    is_in_block: bool = False

    has_ended: bool = False
    from_ollama: bool = False
    from_groq: bool = False
    is_unnamed: bool = False
    """The last record had an empty model."""
    opened_blank: bool = False
    """The first record that had a choice gave the role and no more."""
    had_role: bool = False
    """The last record that had a choice had a role."""

    @property
    def status(self) -> Status:
        return self.problems.status

    @property
    def is_finished(self) -> bool:
        return bool(self.choices) and all(choice.reason for choice in self.choices.values())

    @property
    def has_failed(self) -> bool:
        return self.error is not None

    @property
    def has_http_error(self) -> bool:
        return (self.http_status or 0) >= 300

    @property
    def is_damaged(self) -> bool:
        return any(held.is_damage for held in self.pending)

    @property
    def completion_tokens(self) -> float | None:
        return self.figures.completion_tokens(answer_apart=self.format == "gemini")

    def flag(self, status: Status, kind: str, at: Position) -> None:
        self.problems.flag(status, kind, "", at)

    def noise(self, noise: Noise, at: Position) -> None:
        """Takes in text that is no record."""
        match noise.action:
            case "skip":
                pass
            case "head" | "same_head":
                self.http_status, self.head, self.content_type = int(noise.detail), self.head or at, ""
            case "content_type":
                self.content_type = noise.detail
            case "error":
                self.fail(noise.detail, at)
            case "text" | "torn" | "glued" | "corrupt" if self.has_http_error and self.first is None:
                self.head, self.body = self.head or at, self.body or noise.body
            case _:
                PendingNoise(noise, at).join(self.pending)

    def report_pending(self) -> None:
        """The response goes on, so whatever came since its last record stands inside it."""
        for held in self.pending:
            held.report(held.is_damage or (self.first is not None and not self.has_ended), self.problems)
        self.pending = []

    def end(self) -> None:
        self.report_pending()
        self.has_ended = True

    def fail(self, message: str, at: Position) -> None:
        if self.error is None:
            self.problems.flag(Status.ERROR, "server_error", message, at)
            self.error = message

    def apply(self, record: Record, limit: float = float("inf"), deltas: deque[Delta] | None = None) -> None:
        """`limit` is the most input that one response may have."""
        source, reading, carrier, at = record
        self.report_pending()
        if self.format != reading.format or self.only_family_known or not self.choices or reading.format is None:
            self._note_first(record)
        if reading.model is not None:
            self.is_unnamed = not reading.model
            if self.model and reading.model not in ("", self.model):
                self.problems.note("model_changed", clean(self.model), at)
            self.model = reading.model or self.model
        self.id = self.id or reading.id or ""
        self.last_time = time.parse(reading.time)
        self.started = self.started or self.last_time
        self.from_groq |= reading.from_groq
        self.had_role = reading.has_role if reading.has_choice else self.had_role
        self.record_count += reading.format is not None or not reading.fails
        self.latest, self.carrier, self.last_record = at, carrier, source

        self.size += len(source)
        has_added = False
        if self.size <= limit:
            has_added = self._run_all(reading.ops, at, deltas)
        elif not self.problems.has("response_too_large"):
            self.flag(Status.MALFORMED, "response_too_large", at)
        is_whole_body = carrier != "event" and self.record_count == 1 and self.is_finished
        self.has_ended |= reading.ending == "marker" or (reading.ending == "if_whole_body" and is_whole_body)
        self.chunk_count += has_added and not self.has_ended

    def _note_first(self, record: Record) -> None:
        """Learns what only a response's first records, or an odd one, have to tell."""
        source, reading, carrier, at = record
        self.first = self.first or at
        self.from_ollama |= reading.fingerprint == "fp_ollama"
        if not self.choices:
            self.opened_blank = reading.is_blank_opening()
        if reading.format is not None:
            if self.format is None and reading.format == "anthropic" and not reading.opens:
                # llama.cpp leaves the opening event out when the first token is half a character.
                if ("block", 0) in reading.ops:
                    self.problems.note("no_opening_event", "", at)
                else:
                    self.flag(Status.MALFORMED, "missing_start", at)
            if self.format is None or (self.only_family_known and not reading.only_family_known):
                self.format, self.only_family_known = reading.format, reading.only_family_known
        elif reading.fails or reading.is_ping:
            pass
        elif self.has_http_error:
            self.fail(_message(json.loads(source)), at)
        elif reading.is_typed or (carrier == "event" and self.format):
            self.unknown_count += 1
        else:
            self.flag(Status.MALFORMED, "unknown_record" if self.format else "not_a_response", at)

    def _select(self, index: int, at: Position) -> Choice:
        if index not in self.choices and len(self.choices) == _MAX_CHOICES:
            self.flag(Status.MALFORMED, "too_many_choices", at)
            return self.choices[max(self.choices)]
        if index not in self.choices:
            self.choices = dict(sorted({**self.choices, index: Choice(index)}.items()))
        return self.choices[index]

    def _run_all(self, ops: list[tuple[Any, ...]], at: Position, deltas: deque[Delta] | None) -> bool:
        """Tells whether they added to the answer."""
        choice, has_added = None, False
        for op in ops:
            match op:
                case "choice", index:
                    choice = self._select(index, at)
                case "figure", name, value, divisor:
                    self.figures.set(name, value, divisor)
                case "fail", error:
                    self.fail(_message(error), at)
                case "wrong_type", name:
                    self.problems.flag(Status.MALFORMED, "wrong_type", name, at)
                case _:
                    choice = choice or self._select(0, at)
                    has_added |= self._run(op, choice, at)
                    if deltas is not None:
                        choice.send(False, deltas)
        return has_added

    def _run(self, op: tuple[Any, ...], choice: Choice, at: Position) -> bool:
        match op:
            case "add", channel, piece:
                choice.texts[channel].add(piece)
                return bool(piece)
            case "call", piece:
                return choice.calls.add(piece)
            case "replace", channel, whole, everything:
                choice.texts[channel].replace(whole, everything)
            case "thinking_field", name:
                choice.thinking_field = choice.thinking_field or name
            case "default_arguments", value:
                choice.calls.set_default_arguments(value)
            case "replace_arguments", value:
                choice.calls.replace_arguments(value)
            case "partial_arguments", values if not choice.calls.add_partial_arguments(values):
                self.problems.flag(Status.MALFORMED, "wrong_type", "partialArgs", at)
            case "close_call", key:
                choice.calls.close(key)
                self.is_in_block = False
            case "call_answered", call_id:
                choice.calls.mark_answered(call_id)
            case ("forget_calls",):
                choice.calls = choice.calls.forgotten()
            case "finish", reason if reason != "" and reason is not False:
                choice.reason = clean(as_text(reason))
            case "keep", tag, value:
                choice.keep(tag, value)
            case "keep_in_place", tag, value:
                choice.keep_in_place(tag, value)
            case "block", index:
                if index == 0 and self.is_in_block and self.chunk_count:
                    self.flag(Status.MALFORMED, "mixed_responses", at)
                self.last_block, self.is_in_block = index, True
        return False


def _message(error: Any) -> str:
    """An error's own words, or else all of it."""
    return clean(text(error, "message") or text(error, "detail") or as_text(error))
