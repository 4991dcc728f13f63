"""The state of one response, and how a record changes it."""

import json
from collections import deque
from dataclasses import dataclass, field

from streamfold._json import clean
from streamfold._noise import Noise
from streamfold._types import Delta
from streamfold.reference import time
from streamfold.reference.formats.errors import describe_error
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.framing import Position
from streamfold.reference.records.items import Carrier, Record
from streamfold.reference.response.figures import as_number
from streamfold.reference.response.operations import Answer, Effect
from streamfold.reference.response.problems import PendingNoise, Status


def opens(record: Record) -> bool:
    """Whether it can only be the first of its response."""
    reading, carrier = record.reading, record.carrier
    return reading.opens or carrier == "first_element" or (reading.is_whole and carrier != "event")


def figure_in(record: Record, name: str) -> float | None:
    return next((as_number(op[2]) for op in reversed(record.reading.ops) if op[:2] == ("figure", name)), None)


def is_blank_opening(record: Record) -> bool:
    """Whether it is a chunk that gives the role and nothing else."""
    reading = record.reading
    says_more = any(op[0] in ("call", "fail") or (op[0] == "finish" and op[1] != "") for op in reading.ops)
    is_counted = not (figure_in(record, "completion") or 0) <= 1
    return reading.has_role and not (reading.is_whole or reading.has_content() or says_more or is_counted)


@dataclass
class Start:
    """What a response's first records showed."""

    is_shown: bool = False
    """Nothing can have come before its first record."""
    has_role: bool = False
    is_blank: bool = False
    """Its first record with a choice had a role; and no more than that."""
    is_doubted: bool = False
    """It was split from another response on grounds that may be wrong."""
    first_bytes: int = 0
    first_tokens: float = 0
    """The size of the answer after the first content, and the count that came with that."""
    is_call_first: bool = False


@dataclass
class Fold(Answer):
    http_status: int | None = None
    content_type: str = ""
    head: Position | None = None
    body: str = ""
    """The first text of an HTTP error's body."""
    format: Format | None = None
    only_family_known: bool = False
    """No record has shown more than the format's family yet."""
    id: str = ""
    model: str = ""
    started: int | None = None
    key: str | None = None
    meta: str | None = None
    """The fields kept from its envelope, as a JSON object."""
    first_token_seconds: float | None = None
    pending: list[PendingNoise] = field(default_factory=list)

    first: Position | None = None
    latest: Position | None = None
    record_count: int = 0
    thinking_count: int = 0
    """How many of the chunks added only thinking."""
    unknown_count: int = 0
    size: int = 0
    last_record: bytes = b""
    kept_records: list[bytes] = field(default_factory=list)
    """Those that the unstreamed body needs."""
    last_time: int | None = None
    carrier: Carrier = "bare"

    has_ended: bool = False
    has_final_counts: bool = False
    """Counts have come that were no running ones, and no content since."""
    dialect: Dialect = Dialect.NONE
    is_unnamed: bool = False
    """The last record had an empty model."""
    has_repeated_id: bool = False
    had_role: bool = False
    """The last record that had a choice had a role."""
    start: Start = field(default_factory=Start)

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
    def has_request_window(self) -> bool:
        return self.format is not None and self.format.has_request_window

    @property
    def ends_by(self) -> str | None:
        return self.format.ends_by if self.format else None

    @property
    def shown_tokens(self) -> float:
        """The tokens that should be in its texts and calls.

        Reasoning may be hidden or summarised, so it does not count. But a stream that starts in the middle of its
        thinking, where a role should stand, is not hiding it.
        """
        shows_thinking = any(choice.texts["thinking"].data for choice in self.choices.values())
        if self.format and self.format.opens_with_role and not self.start.has_role and shows_thinking:
            return self.figures.completion_tokens() or 0
        return self.figures.answer_tokens()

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
                self.fail(noise.detail, None, at)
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
        """The stream has ended, with `[DONE]` or the bracket that closes an array."""
        self.report_pending()
        self.has_ended |= self.ends_by != "own_record" or self.has_failed

    def apply(self, record: Record, limit: float = float("inf"), deltas: deque[Delta] | None = None) -> None:
        """`limit` is the most input that one response may have."""
        reading, at = record.reading, record.at
        self.report_pending()
        if self.format != reading.format or self.only_family_known or not self.choices or reading.format is None:
            self._note_first(record)
        self._note_names(record)
        self.was_reopened |= reading.opens and self.chunk_count > 0
        self.had_role = reading.has_role if reading.has_choice else self.had_role
        self.record_count += reading.format is not None or not reading.fails
        self.latest, self.carrier, self.last_record = at, record.carrier, record.source

        self.size += len(record.source)
        had_count, effect = "completion" in self.figures, Effect()
        if self.size <= limit:
            self.kept_records += [record.source] * reading.is_worth_keeping
            effect = self.run_all(reading, at, deltas)
        elif not self.problems.has("response_too_large"):
            self.flag(Status.MALFORMED, "response_too_large", at)
        is_alone = record.carrier != "event" and self.record_count == 1
        self.has_ended |= {
            "never": False,
            "marker": True,
            "if_finished": self.is_finished,
            "if_alone": is_alone,
            "if_alone_and_finished": is_alone and self.is_finished,
        }[reading.ending]
        if effect.has_count or effect.has_added:
            is_only_count = not had_count and self.record_count > 1
            self.has_final_counts = effect.has_count and (not effect.has_added or is_only_count)
        if effect.has_added:
            if self.chunk_count == 0:
                self._note_first_content()
            self.chunk_count += not self.has_ended
            self.thinking_count += not (self.has_ended or effect.has_answered)

    def _note_names(self, record: Record) -> None:
        reading = record.reading
        if reading.model is not None:
            self.is_unnamed = not reading.model
            if self.model and reading.model not in ("", self.model):
                self.problems.note("model_changed", clean(self.model), record.at)
            self.model = reading.model or self.model
        self.has_repeated_id |= self.id == reading.id != ""
        self.id = self.id or reading.id or ""
        self.last_time = time.parse(reading.time)
        self.started = self.started or self.last_time
        self.dialect |= reading.dialect

    def _note_first(self, record: Record) -> None:
        """Learns what only a response's first records, or an odd one, have to tell."""
        reading, at = record.reading, record.at
        self.first = self.first or at
        if reading.format:
            self.dialect |= reading.format.dialect(reading.fingerprint or "", reading.model or "")
            self._note_start(reading.format, record)
            if self.format is None or (self.only_family_known and not reading.only_family_known):
                self.format, self.only_family_known = reading.format, reading.only_family_known
        elif reading.fails or reading.is_ping:
            pass
        elif self.has_http_error:
            self.fail(*describe_error(json.loads(record.source)), at)
        elif record.carrier == "event" or (reading.is_typed and self.format):
            self.unknown_count += 1
        else:
            self.flag(Status.MALFORMED, "unknown_record" if self.format else "not_a_response", at)

    def _note_start(self, rules: Format, record: Record) -> None:
        reading = record.reading
        if self.format is None:
            self.start.is_shown = reading.opens or reading.shows_start or (reading.is_whole and opens(record))
            if rules.needs_opening and not reading.opens:
                if reading.shows_start:
                    self.problems.note("no_opening_event", "", record.at)
                else:
                    self.flag(Status.MALFORMED, "missing_start", record.at)
        if not self.choices:
            self.start.has_role, self.start.is_blank = reading.has_role, is_blank_opening(record)

    def _note_first_content(self) -> None:
        self.start.is_shown |= self.has_ended and self.record_count == 1
        self.start.is_call_first = any(call.name for call in self.all_calls)
        self.start.first_bytes, self.start.first_tokens = self.streamed_bytes, max(self.shown_tokens, 0)
