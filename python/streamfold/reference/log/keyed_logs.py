"""Reads a log from bytes: takes records out of their envelopes, and keeps the lines of each key apart."""

from collections import OrderedDict, deque
from functools import partial
from typing import Any

from streamfold import _json
from streamfold._engine.decoder import Limits
from streamfold._envelopes import Envelope, wrappings_of
from streamfold._noise import Noise, wrapped
from streamfold._noise.captures import NoiseReader
from streamfold._response import Response
from streamfold.reference.framing import NOTHING, Input, Place, Position
from streamfold.reference.log.envelope import Line, wraps
from streamfold.reference.log.key_log import KeyLog
from streamfold.reference.records.finder import RecordFinder
from streamfold.reference.records.items import Record
from streamfold.reference.records.long_lines import noise_for
from streamfold.reference.response.fold import UNKNOWN
from streamfold.reference.response.problems import PendingNoise, Problems, is_damage, is_loss
from streamfold.reference.response.verdict import conclude
from streamfold.reference.unwrap.containers import piece_in_entry
from streamfold.reference.unwrap.pieces import JoinedLine, Pieces

_RECENT_KEYS = 4096
"""Beyond these, a key is closed if it is at rest. The others are parked, up to `max_response_bytes` in all."""
_BYTES_OF_A_KEY = 4096
"""What a parked key counts for, beside its lines."""
_MAX_SEARCHES = 256
"""How many records are searched for a body that nobody asked for."""


class KeyedLogs:
    reads_torn_end = True

    def __init__(self, source: Input, limits: Limits, envelope: Envelope | None) -> None:
        noise_reader = NoiseReader()
        self._input, self._finder = source, RecordFinder(source, limits[0], self, noise_reader)
        self._given, self._wrappings, self._pieces = envelope, wrappings_of(envelope), Pieces(limits[0])
        self._new_log = partial(KeyLog, limits=limits, noise_reader=noise_reader)
        self._ready, self._unkeyed, self._room = deque[Response](), self._new_log(None), limits[1]
        self._recent, self._parked = OrderedDict[str, KeyLog](), OrderedDict[str, KeyLog]()
        """Each from the longest silent to the latest."""
        self._given_up = deque[str](maxlen=_RECENT_KEYS)
        self._current = 0 if envelope else None
        """The envelope of the latest record. One past the last stands for a container runtime's entries."""
        self._unowned_damage: PendingNoise | None = None
        """The latest damage that could be any key's."""
        self._has_found = False
        """A record of a response's format, or a line that may hold one, has been found."""
        self._lacks_key = False
        """The envelope names a key that no line has had, and a response has taken more than one line."""
        self._has_emitted = self._has_met_key = False
        self._advice, self._searches = "", 0

    def step(self) -> Any:
        self._finder.step()
        if self._input.is_last and not self._input.unread:
            while keyed := self._parked or self._recent:
                self._give_out(keyed.popitem(last=False)[1].close(False))
            self._take_output(self._pieces.flush())
            self._unkeyed.end_text()
        self._give_out(self._unkeyed)
        return self._ready.popleft() if self._ready else NOTHING

    def close(self, interruption: Noise | None) -> None:
        """`interruption` says why the input ended before its time."""
        if interruption:
            self.noise(interruption, self._input.at)
        is_refused, self._unkeyed.latest = self._given is not None and not self._has_found, self._input.at
        self._give_out(self._unkeyed.close(self._finder.has_content and not (self._has_emitted or is_refused)))
        if self._finder.has_content and is_refused:
            self._advice = self._advice or "Check the path that was given for the body"
            self._give_out(self._new_log(None).close(True))

    def _give_out(self, log: KeyLog) -> None:
        for fold in log.take():
            at, has_fault = fold.position or Position(1, 0), fold.has_failed or fold.has_http_error or fold.is_damaged
            if self._advice and not self._has_found and fold.format is UNKNOWN and not has_fault:
                fold.problems, fold.pending = Problems([("unknown_envelope", self._advice, at)]), []
            elif self._lacks_key and not self._has_met_key:
                fold.flag("missing_key", at)
            self._ready.append(Response(conclude(fold, False, log.latest)))
            self._has_emitted = True

    def _take_output(self, lines: list[JoinedLine]) -> None:
        """Takes in lines of a program's output, which a container runtime had wrapped."""
        for line in lines:
            self._unkeyed.written_at(line.stamp.decode("latin-1")).latest = line.place.at
            if noise := noise_for(line):
                self._unkeyed.log.noise(noise, line.place.at)
            else:
                self._unkeyed.read(line.text + b"\n", True)

    def _unwrap(self, record: Record, prefix: str) -> bool:
        """Tells whether the record was a line in an envelope."""
        value = _json.loads(record.source)
        if not self._given and (piece := piece_in_entry(value)):
            self._take_output(list(self._pieces.add(piece, Place(record.at))))
            self._current, self._has_found = len(self._wrappings), True
            return True
        number = next((number for number, wrapping in enumerate(self._wrappings) if wraps(wrapping, value)), None)
        if number is not None:
            self._current = number
            self._line(Line(self._wrappings[number], value, prefix, len(record.source)), record.at)
        if not self._has_found and not self._advice and self._searches < _MAX_SEARCHES:
            self._advice, self._searches = wrapped.advice_on(record.source) or "", self._searches + 1
        return number is not None

    def _line(self, line: Line, at: Position) -> None:
        wrapping, key = line.wrapping, line.key
        is_failure = line.status is not None and line.status >= (300 if line.has_body else 400)
        self._has_met_key |= key is not None
        self._has_found = self._has_found or not self._given or is_failure or line.has_json_or_error()
        is_alone = wrapping.unit == "response" or (key is None and is_failure)
        log = self._new_log(key) if is_alone else self._unkeyed if key is None else self._log_of(key, at)
        # Numbered lines show by themselves whether one is missing.
        if self._unowned_damage and key is not None and not is_alone and not wrapping.parts.number:
            log.suspect(self._unowned_damage, at)
        log.take_line(line, at, line.status if is_failure or (line.status or 0) < 300 else None)
        self._lacks_key |= line.has_body and log is self._unkeyed and bool(wrapping.parts.key) and not log.log.ready
        is_over = is_alone or (key is not None and line.is_last and self._recent.pop(key))
        self._give_out(log.close(True) if is_over else log)
        while len(self._recent) > _RECENT_KEYS:
            self._make_room()

    def _log_of(self, key: str, at: Position) -> KeyLog:
        if log := self._parked.pop(key, None):
            self._room += log.size + _BYTES_OF_A_KEY
        elif not (log := self._recent.pop(key, None)):
            log = self._new_log(key)
            log.doubt = ("missing_start", at) if key in self._given_up else None
        return self._recent.setdefault(key, log)

    def _make_room(self) -> None:
        oldest, log = self._recent.popitem(last=False)
        if log.is_at_rest:
            return self._give_out(log.close(False))
        self._parked[oldest], self._room = log, self._room - log.size - _BYTES_OF_A_KEY
        while self._room < 0:
            oldest, log = self._parked.popitem(last=False)
            self._room += log.size + _BYTES_OF_A_KEY
            self._given_up.append(oldest)
            self._give_out(log.close(False))

    def record(self, record: Record) -> None:
        self.record_in_line(record, b"")

    def record_in_line(self, record: Record, prefix: bytes) -> None:
        time, is_bare = prefix.decode("latin-1"), bool(record.reading.format and not self._given)
        if is_bare:
            self._has_found, self._current = True, None
        is_wrapped = not is_bare and record.carrier != "event" and self._unwrap(record, time)
        if not (is_wrapped or self._given or record.is_part_of_message(prefix)):
            self._unkeyed.written_at(time).take_record(record)

    def read_in_envelope(self, fragment: bytes) -> Noise | None:
        return None if self._current is None else wrapped.diagnose(fragment, self._given, self._current)

    def done_marker(self) -> None:
        if not self._given:
            self._unkeyed.done_marker()

    def array_end(self) -> None:
        if self._current is None:
            self._unkeyed.array_end()

    def noise(self, noise: Noise, at: Position) -> None:
        if is_loss(noise):
            self._pieces.mark_as_incomplete()
            self._unowned_damage = PendingNoise(noise, at, True) if noise.key is None else self._unowned_damage
        wrapping = None if self._current is None else [*self._wrappings, None][self._current]
        is_keyed = is_damage(noise) and wrapping is not None and wrapping.parts.key is not None
        key = noise.key if is_keyed and wrapping and wrapping.unit != "response" else None
        log = self._log_of(key, at) if key is not None else self._new_log(noise.key) if is_keyed else self._unkeyed
        log.written_at("").log.noise(noise, at)
        self._give_out(log.close(False) if is_keyed and key is None else log)

    def is_full(self) -> bool:
        return bool(self._ready or self._unkeyed.log.ready)
