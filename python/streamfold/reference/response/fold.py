"""The state of one response, and how a record changes it."""

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamfold._json import clean
from streamfold._noise import Noise
from streamfold._types import Delta
from streamfold.reference import time
from streamfold.reference.formats.errors import describe_error
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.framing import Position
from streamfold.reference.records.items import Carrier, Record
from streamfold.reference.response.opening import Opening, is_blank, opens
from streamfold.reference.response.operations import Answer, Effect
from streamfold.reference.response.problems import PendingNoise, Status


@dataclass
class Clock:
    """What a recorder's lines say: when each thing came, in microseconds since 1970, and why they end."""

    sent: int | None
    has_first_line: bool
    """Only then is `sent` the time of the request."""
    first_token: int | None = None
    last_token: int | None = None
    latest: int | None = None
    problem: tuple[str, str] | None = None


def seconds_between(start: int | None, end: int | None) -> float | None:
    return max(end - start, 0) / 1e6 if start and end else None


class Label(NamedTuple):
    """What an envelope or a prefix says of a response."""

    key: str | None = None
    time: int | None = None
    status: int | None = None
    meta: dict[Any, Any] | None = None
    """The kept fields. Until the response ends, a whole `meta` stands under `None`."""
    first_token_seconds: float | None = None
    clock: Clock | None = None


@dataclass
class Fold(Answer):
    http_status: int | None = None
    content_type: str = ""
    head: Position | None = None
    body: str = ""
    """The first text of an HTTP error's body."""
    label: Label | None = None
    pending: list[PendingNoise] = field(default_factory=list)
    opening: Opening = field(default_factory=Opening)

    format: Format | None = None
    only_family_known: bool = False
    """No record has shown more than the format's family yet."""
    dialect: Dialect = Dialect.NONE
    id: str = ""
    model: str = ""
    started: int | None = None
    last_time: int | None = None
    first: Position | None = None
    latest: Position | None = None
    carrier: Carrier = "bare"
    record_count: int = 0
    unknown_count: int = 0
    size: int = 0
    last_record: bytes = b""
    kept_records: list[bytes] = field(default_factory=list)
    """Those that the unstreamed body needs."""

    has_opened: bool = False
    has_ended: bool = False
    is_restated: bool = False
    """A final record has given all of the answer again, as Responses' does."""
    has_final_counts: bool = False
    """Counts have come that were no running ones, and no content since."""
    has_repeated_id: bool = False
    is_unnamed: bool = False
    """The last record had an empty model."""
    had_role: bool = False
    """The last record that had a choice had a role."""

    @property
    def position(self) -> Position | None:
        return self.first or self.head or next((at for _, _, at in self.problems.list), None)

    @property
    def is_damaged(self) -> bool:
        return any(held.is_damage for held in self.pending)

    @property
    def has_http_error(self) -> bool:
        return (self.http_status or 0) >= 300

    @property
    def has_request_window(self) -> bool:
        return self.format is not None and self.format.has_request_window

    @property
    def ends_by(self) -> str | None:
        return self.format.ends_by if self.format else None

    @property
    def is_unstreamed(self) -> bool:
        """A lone last record of Ollama's, with nothing in it, may be all that is left of a stream."""
        return self.record_count == 1 and self.carrier != "event" and not (self.has_request_window and self.is_empty)

    @property
    def is_still_blank(self) -> bool:
        """Whether it has a choice, but nothing in it yet."""
        is_stopped = self.has_failed or any(choice.reason for choice in self.choices.values())
        return self.ends_by == "done_marker" and bool(self.choices) and self.is_empty and not is_stopped

    @property
    def has_last_candidate(self) -> bool:
        """Whether it looks over, in a format that has no other end, as Gemini's."""
        rules = self.format
        return bool(rules and rules.ends_by == "finish_reason" and not rules.has_trailing_counts and self.looks_over)

    def is_over_after(self, record: Record) -> bool:
        """Whether it has ended, or failed for good: only a few formats send more after an error."""
        may_go_on = record.carrier == "event" and (self.format is None or self.format.goes_on_after_error)
        may_go_on |= record.reading.format is not None and record.reading.format.fails_by_block
        return self.has_ended or (self.has_failed and not may_go_on)

    def noise(self, noise: Noise, at: Position) -> None:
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

    def note_other_id(self, new_id: str, at: Position) -> None:
        """To come back to the first id shows that the records between were another response's."""
        self.problems.note("id_changed", clean(new_id), at)
        if new_id == self.id and Dialect.CHANGES_IDS not in self.dialect:
            self.flag("mixed_responses", at)

    def apply(self, record: Record, limit: float = float("inf"), deltas: deque[Delta] | None = None) -> None:
        """`limit` is the most input that one response may have."""
        reading, at = record.reading, record.at
        self.report_pending()
        self._note_format(record)
        self._note_names(record)
        if reading.number is not None:
            self.order.note_number(reading.number, self.record_count, reading.opens)
        self.was_reopened |= reading.opens and self.chunk_count > 0
        self.has_opened |= reading.opens
        self.had_role = reading.has_role if reading.has_choice else self.had_role
        self.record_count += reading.format is not None or not reading.fails
        self.first, self.latest, self.carrier, self.last_record = self.first or at, at, record.carrier, record.source

        self.size += len(record.source)
        had_count, effect = "completion" in self.figures, Effect()
        if self.size <= limit:
            self.kept_records += [record.source] * reading.is_worth_keeping
            effect = self.run_all(reading, at, deltas)
        else:
            self.flag("response_too_large", at)
        is_alone = record.carrier != "event" and self.record_count == 1
        self.has_ended |= {
            "never": False,
            "marker": True,
            "if_finished": self.is_finished,
            "if_alone": is_alone,
            "if_alone_and_finished": is_alone and self.is_finished,
        }[reading.ending]
        self.is_restated |= reading.shows_start and reading.ending != "never"
        if effect.has_count or effect.has_added:
            is_only_count = not had_count and self.record_count > 1
            self.has_final_counts = effect.has_count and (not effect.has_added or is_only_count)
        if effect.has_added and self.chunk_count == 0:
            self.opening.is_shown |= self.has_ended and self.record_count == 1
            self.opening.is_call_first = any(call.name for call in self.all_calls)
            self.opening.first_piece = b"".join(
                text.data for one in self.choices.values() for text in one.texts.values()
            )
        if effect.has_added and not self.has_ended:
            self.chunk_count += 1
            self.thinking_count += not effect.has_answered

    def _note_names(self, record: Record) -> None:
        reading = record.reading
        if reading.model is not None:
            self.is_unnamed = not reading.model
            if self.model and reading.model not in ("", self.model):
                self.problems.note("model_changed", clean(self.model), record.at)
            self.model = reading.model or self.model
        # Rule 3: a final record is its response's. Copilot, which gives each event a new id, repeats none.
        if reading.ending == "marker" and self.has_repeated_id and reading.id not in (None, "", self.id):
            self.flag("mixed_responses", record.at)
        self.has_repeated_id |= self.id == reading.id != ""
        self.id = self.id or reading.id or ""
        self.last_time = time.parse(reading.time)
        self.started = self.started or self.last_time

    def _note_format(self, record: Record) -> None:
        reading, rules, at = record.reading, record.reading.format, record.at
        self.dialect |= reading.dialect
        if rules:
            if not self.choices:
                self.dialect |= rules.dialect(reading.fingerprint or "", reading.model or "")
                self.opening.has_role, self.opening.is_blank = reading.has_role, is_blank(record)
            if self.format is None:
                self.opening.is_shown = reading.opens or reading.shows_start or (reading.is_whole and opens(record))
                if rules.needs_opening and not reading.opens:
                    status = Status.IN_PROGRESS if reading.shows_start else Status.MALFORMED
                    self.problems.flag(status, "no_opening_event" if reading.shows_start else "missing_start", "", at)
            if self.format is None or (self.only_family_known and not reading.only_family_known):
                self.format, self.only_family_known = rules, reading.only_family_known
        elif reading.fails or reading.is_ping:
            pass
        elif self.has_http_error:
            self.fail(*describe_error(json.loads(record.source)), at)
        elif record.carrier == "event" or (reading.is_typed and self.format):
            self.unknown_count += 1
        else:
            self.flag("unknown_record" if self.format else "not_a_response", at)
