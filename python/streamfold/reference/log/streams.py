"""Takes records out of their envelopes, and keeps the lines of each key apart."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from functools import partial

from streamfold import _json
from streamfold._engine.decoder import Limits
from streamfold._envelopes import Envelope, wrappings_of
from streamfold._noise import Noise, wrapped
from streamfold._noise.captures import NoiseReader
from streamfold._response.state import State
from streamfold.reference.framing import Place, Position
from streamfold.reference.log.envelope import Line, wraps
from streamfold.reference.log.stream import Stream, as_malformed
from streamfold.reference.records.items import Record
from streamfold.reference.unwrap.containers import piece_in_entry
from streamfold.reference.unwrap.pieces import Pieces

_MAX_STREAMS = 4096
"""With more keys than this, the one that has been silent the longest is given up."""
_MAX_SEARCHES = 256
"""How many records are searched for a body that nobody asked for."""


class Streams:
    def __init__(self, envelope: Envelope | None, limits: Limits, noise_reader: NoiseReader) -> None:
        self.ready: deque[State] = deque()
        self._given, self._wrappings = envelope, wrappings_of(envelope)
        self._new_stream = partial(Stream, limits=limits, noise_reader=noise_reader)
        self._unkeyed = self._new_stream(None)
        """What has no key, in an envelope or not."""
        self._keyed: OrderedDict[str, Stream] = OrderedDict()
        """From the longest silent to the latest."""
        self._given_up: OrderedDict[str, None] = OrderedDict()
        self._current = 0 if envelope else None
        """The envelope of the latest record. One past the last stands for a container runtime's entries."""
        self._pieces = Pieces(limits[0])
        self._unowned_damage: tuple[Noise, Position] | None = None
        """The latest damage that could be any key's."""
        self._has_found = False
        """A record of a response's format, or a line that may hold one, has been found."""
        self._lacks_key = False
        """The envelope names a key that no line has had, and a response has taken more than one line."""
        self._has_emitted = self._has_met_key = False
        self._advice: str | None = None
        self._searches = 0

    def end_input(self) -> None:
        """Reads what is left of the text in bodies, once no more will come."""
        while self._keyed:
            self._close_stream(self._keyed.popitem(last=False)[1], False)
        for line in self._pieces.flush():
            self._unkeyed.output_line(line)
        self._unkeyed.end_text()
        self._give_out(self._unkeyed.take())

    def close(self, has_content: bool, here: Position) -> None:
        """Gives out all that is still open. `has_content` says that the input was not blank."""
        is_refused = self._given is not None and not self._has_found
        self._unkeyed.log.close(has_content and not self._has_emitted and not is_refused, here)
        self._give_out(self._unkeyed.take())
        if has_content and is_refused:
            self._advice = self._advice or "Check the path that was given for the body"
            self._close_stream(self._new_stream(None), True)

    def _close_stream(self, stream: Stream, is_owed: bool) -> bool:
        """Tells whether all that was left was complete."""
        stream.close(is_owed)
        states = list(stream.take())
        self._give_out(states)
        return all(state.status == "complete" for state in states)

    def _give_out(self, states: Iterable[State]) -> None:
        for state in states:
            kinds = {problem[0] for problem in state.problems}
            if self._advice and not self._has_found and not state.format and kinds & {"not_a_response", "empty_input"}:
                problem = "unknown_envelope", self._advice, state.line or 1, state.byte_offset or 0
                self.ready.append(state._replace(status="malformed", problems=[problem]))
            elif self._lacks_key and not self._has_met_key:
                self.ready.append(as_malformed(state, "missing_key", Position(state.line or 1, state.byte_offset or 0)))
            else:
                self.ready.append(state)
            self._has_emitted = True

    def _unwrap(self, record: Record, prefix: str) -> bool:
        """Tells whether the record was a line in an envelope."""
        value = _json.loads(record.source)
        if not self._given and (piece := piece_in_entry(value)):
            for line in self._pieces.add(piece, Place(record.at)):
                self._unkeyed.output_line(line)
            self._current, self._has_found = len(self._wrappings), True
            self._give_out(self._unkeyed.take())
            return True
        number = next((number for number, wrapping in enumerate(self._wrappings) if wraps(wrapping, value)), None)
        if number is not None:
            self._current = number
            self._line(Line(self._wrappings[number], value, prefix), record.at)
        if not self._has_found and not self._advice and self._searches < _MAX_SEARCHES:
            self._advice, self._searches = wrapped.advice_on(record.source), self._searches + 1
        return number is not None

    def _line(self, line: Line, at: Position) -> None:
        wrapping, key = line.wrapping, line.key
        has_body = line.body not in (None, "", [], {})
        self._has_met_key |= key is not None
        is_failure = line.status is not None and line.status >= (300 if has_body else 400)
        self._has_found = self._has_found or not self._given or is_failure or line.has_json_or_error()
        is_alone = wrapping.unit == "response" or (key is None and is_failure)
        stream = self._new_stream(key) if is_alone else self._unkeyed if key is None else self._open_stream(key)
        # Numbered lines show by themselves whether one is missing.
        if self._unowned_damage and key is not None and not is_alone and not wrapping.parts.number:
            stream.suspect(*self._unowned_damage, at)
        stream.begin_line(line, at, line.status if is_failure or (line.status or 0) < 300 else None)
        if has_body or line.body == "":
            stream.body(line, at)
        if (error := line.outcome if line.error is None and not has_body else line.error) is not None:
            stream.error(error, line)
        if is_alone:
            self._close_stream(stream, True)
        elif key is not None and line.is_last:
            self._close_stream(self._keyed.pop(key), True)
        else:
            self._lacks_key |= has_body and key is None and bool(wrapping.parts.key) and not stream.log.ready
            self._give_out(stream.take())

    def _open_stream(self, key: str) -> Stream:
        while key not in self._keyed and len(self._keyed) >= _MAX_STREAMS:
            oldest, stream = self._keyed.popitem(last=False)
            if not self._close_stream(stream, False):
                self._given_up[oldest] = None
            if len(self._given_up) > _MAX_STREAMS:
                self._given_up.popitem(last=False)
        return self._make_latest(key)

    def _make_latest(self, key: str) -> Stream:
        if key not in self._keyed:
            self._keyed[key] = self._new_stream(key)
            self._keyed[key].was_given_up = self._given_up.pop(key, False) is None
        self._keyed.move_to_end(key)
        return self._keyed[key]

    def record(self, record: Record) -> None:
        if not self._given:
            self._unkeyed.log.record(record)
            self._give_out(self._unkeyed.take())

    def record_in_line(self, record: Record, prefix: bytes) -> None:
        time = prefix.decode("latin-1")
        if record.reading.format and not self._given:
            self._has_found, self._current = True, None
        elif (record.carrier != "event" and self._unwrap(record, time)) or self._given:
            return
        if not record.is_part_of_message(prefix):
            self._unkeyed.record(record, time)
            self._give_out(self._unkeyed.take())

    def read_in_envelope(self, fragment: bytes) -> Noise | None:
        return None if self._current is None else wrapped.diagnose(fragment, self._given, self._current)

    def done_marker(self) -> None:
        if not self._given:
            self._unkeyed.log.done_marker()
            self._give_out(self._unkeyed.take())

    def array_end(self) -> None:
        if self._current is None:
            self._unkeyed.log.array_end()
            self._give_out(self._unkeyed.take())

    def noise(self, noise: Noise, at: Position) -> None:
        is_damage = noise.action in ("torn", "glued", "corrupt")
        if noise.key is None and (is_damage or (noise.action, noise.kind) == ("text", "lost_bytes")):
            self._unowned_damage = noise, at
        if is_damage or noise.kind == "lost_bytes":
            self._pieces.mark_as_incomplete()
        wrapping = None if self._current is None else [*self._wrappings, None][self._current]
        if not (is_damage and wrapping and wrapping.parts.key):
            stream = self._unkeyed
            stream.log.noise(noise, at)
        elif noise.key is not None and wrapping.unit != "response":
            stream = self._make_latest(noise.key)
            stream.own_damage(noise, at)
        else:
            alone = self._new_stream(noise.key)
            alone.log.noise(noise, at)
            self._close_stream(alone, False)
            return
        self._give_out(stream.take())

    def is_full(self) -> bool:
        return bool(self.ready)
