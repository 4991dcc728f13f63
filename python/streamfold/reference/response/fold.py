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
from streamfold.reference.response.answer import Answer
from streamfold.reference.response.label import Label
from streamfold.reference.response.opening import Opening, is_blank, opens
from streamfold.reference.response.problems import PendingNoise, is_damage

UNKNOWN = Format("", {}, ends_by="done_marker", goes_on_after_error=True)
"""The rules of a response until a record shows its format."""


@dataclass
class Fold(Answer):
    http_status: int | None = None
    content_type: str = ""
    head: Position | None = None
    label: Label | None = None
    body: str = ""
    """The first text of an HTTP error's body."""
    pending: list[PendingNoise] = field(default_factory=list)
    opening: Opening = field(default_factory=Opening)

    format: Format = UNKNOWN
    only_family_known: bool = False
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

    has_opened: bool = False
    has_ended: bool = False
    has_repeated_id: bool = False
    is_restated: bool = False
    """A final record has given all of the answer again, as Responses' does."""
    has_final_counts: bool = False
    """Counts have come that were no running ones, and no content since."""
    is_unnamed: bool = False
    """The last record had an empty model."""
    had_role: bool = False
    """The last record that had a choice had a role."""

    @property
    def position(self) -> Position | None:
        return self.first or self.head or next((at for _, _, at in self.problems), None)

    @property
    def is_damaged(self) -> bool:
        return any(is_damage(held.noise) for held in self.pending)

    @property
    def has_http_error(self) -> bool:
        return (self.http_status or 0) >= 300

    @property
    def is_unstreamed(self) -> bool:
        """A lone last record of Ollama's, with nothing in it, may be all that is left of a stream."""
        is_remnant = self.format.has_request_window and self.is_empty
        return self.record_count == 1 and self.carrier != "event" and not is_remnant

    @property
    def is_still_blank(self) -> bool:
        """Whether it has a choice, but nothing in it yet."""
        is_stopped = self.has_failed or any(choice.reason for choice in self.choices.values())
        return self.format.ends_by == "done_marker" and bool(self.choices) and self.is_empty and not is_stopped

    @property
    def has_last_candidate(self) -> bool:
        """Whether it looks over, in a format that has no other end, as Gemini's."""
        return self.format.ends_by == "finish_reason" and not self.format.has_trailing_counts and self.looks_over

    def is_over_after(self, record: Record) -> bool:
        """Whether it has ended, or failed for good: only a few formats send more after an error."""
        may_go_on = record.carrier == "event" and self.format.goes_on_after_error
        may_go_on |= (record.reading.format or UNKNOWN).fails_by_block
        return self.has_ended or (self.has_failed and not may_go_on)

    def noise(self, noise: Noise, at: Position) -> None:
        match noise.action:
            case "head" | "same_head":
                self.http_status, self.head, self.content_type = int(noise.detail), self.head or at, ""
            case "content_type":
                self.content_type = noise.detail
            case "error":
                self.fail(noise.detail, None, at)
            case "text" | "torn" | "glued" | "corrupt" if self.has_http_error and self.first is None:
                self.head, self.body = self.head or at, self.body or noise.body
            case action if action != "skip":
                PendingNoise(noise, at).join(self.pending)

    def report_pending(self) -> None:
        """The response goes on, so whatever came since its last record stands inside it."""
        for held in self.pending:
            held.report(is_damage(held.noise) or (self.first is not None and not self.has_ended), self.problems)
        self.pending = []

    def end(self) -> None:
        """The stream has ended, with `[DONE]` or the bracket that closes an array."""
        self.report_pending()
        self.has_ended |= self.format.ends_by != "own_record" or self.has_failed

    def note_other_id(self, new_id: str, at: Position) -> None:
        """To come back to the first id shows that the records between were another response's."""
        self.problems.add("id_changed", at, clean(new_id))
        if new_id == self.id and Dialect.CHANGES_IDS not in self.dialect:
            self.flag("mixed_responses", at)

    def apply(self, record: Record, limit: float = float("inf"), deltas: deque[Delta] | None = None) -> None:
        """`limit` is the most input that one response may have."""
        reading, at, ending = record.reading, record.at, record.reading.ending
        self.report_pending()
        self._note_format(record)
        self._note_names(record)
        self.order.note(reading, self.record_count, self.chunk_count > 0)
        self.has_opened |= reading.opens
        self.had_role = reading.has_role if reading.has_choice else self.had_role
        self.record_count += reading.format is not None or not reading.fails
        self.first, self.latest, self.carrier, self.last_record = self.first or at, at, record.carrier, record.source
        self.size += len(record.source)
        had_count, has_count, added = "completion" in self.figures, False, set[str]()
        if self.size <= limit:
            self.kept_records += [record.source] * reading.is_worth_keeping
            has_count, added = self.figures.take(reading), self.run(reading, at, deltas)
        else:
            self.flag("response_too_large", at)
        is_alone = record.carrier != "event" and self.record_count == 1
        if (is_alone or "alone" not in ending) and (self.is_finished or "finished" not in ending):
            self.has_ended |= ending != "never"
        self.is_restated |= reading.shows_start and ending != "never"
        if has_count or added:
            self.has_final_counts = has_count and (not added or (not had_count and self.record_count > 1))
        if added and self.chunk_count == 0:
            self.opening.is_shown |= self.has_ended and self.record_count == 1
            self.opening.is_call_first = any(call.name for call in self.calls)
            self.opening.first_piece = b"".join(self.texts())
        if added and not self.has_ended:
            self.chunk_count, self.thinking_count = self.chunk_count + 1, self.thinking_count + (added == {"thinking"})

    def _note_names(self, record: Record) -> None:
        reading = record.reading
        if self.model and reading.model not in (None, "", self.model):
            self.problems.add("model_changed", record.at, clean(self.model))
        # Rule 3: a final record is its response's. Copilot, which gives each event a new id, repeats none.
        if reading.ending == "marker" and self.has_repeated_id and reading.id not in (None, "", self.id):
            self.flag("mixed_responses", record.at)
        self.is_unnamed = self.is_unnamed if reading.model is None else not reading.model
        self.has_repeated_id |= self.id == reading.id != ""
        self.id, self.model = self.id or reading.id or "", reading.model or self.model
        self.last_time = time.parse(reading.time)
        self.started = self.started or self.last_time

    def _note_format(self, record: Record) -> None:
        reading, rules, at, is_first = record.reading, record.reading.format, record.at, self.format is UNKNOWN
        self.dialect |= reading.dialect
        if rules:
            if not self.choices:
                self.dialect |= rules.dialect(reading.fingerprint or "", reading.model or "")
                self.opening.has_role, self.opening.is_blank = reading.has_role, is_blank(record)
            if is_first:
                self.opening.is_shown = reading.opens or reading.shows_start or (reading.is_whole and opens(record))
            if is_first and rules.needs_opening and not reading.opens:
                self.flag("no_opening_event" if reading.shows_start else "missing_start", at)
            if is_first or (self.only_family_known and not reading.only_family_known):
                self.format, self.only_family_known = rules, reading.only_family_known
        elif reading.fails or reading.is_ping:
            pass
        elif self.has_http_error:
            self.fail(*describe_error(json.loads(record.source)), at)
        elif record.carrier == "event" or (reading.is_typed and not is_first):
            self.unknown_count += 1
        else:
            self.flag("not_a_response" if is_first else "unknown_record", at)
