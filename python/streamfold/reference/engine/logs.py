"""The responses of a log, as objects and, through pyarrow, as Arrow columns."""

from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._engine.logs import Columns
from streamfold._envelopes import Envelope
from streamfold._extras import require
from streamfold._noise import Noise
from streamfold._response import Response
from streamfold._response.state import State
from streamfold._tables.columns import COLUMNS, row_of
from streamfold.reference.engine.decoder import Decoder
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.log.keyed_logs import KeyedLogs


def log(limits: Limits, envelope: Envelope | None = None, /) -> Decoder:
    source = Input()
    return Decoder(source, KeyedLogs(source, limits, envelope))


class Rows(list[Response]):
    def responses(self) -> list[Response]:
        return self

    def split_off(self, offset: int, lines: int, /) -> Rows:
        later = [row for row in self if (row.byte_offset or 0) >= offset]
        self[:] = [row for row in self if (row.byte_offset or 0) < offset]
        return Rows(Response(_moved_up(row._state, offset, lines)) for row in later)

    def move_down(self, lines: int, /) -> None:
        assert not lines, "a file is always read in order"

    def build(self, path: str, columns: Columns, /) -> None:
        """Threads would gain nothing by it here."""

    def batch(self, path: str, columns: Columns, /) -> Any:
        rows = [row_of(path, response) for response in self]
        return require("pyarrow").RecordBatch.from_pylist(rows, schema=_schema(columns))


def _moved_up(state: State, offset: int, lines: int) -> State:
    problems = [(kind, detail, max(line - lines, 1), max(at - offset, 0)) for kind, detail, line, at in state.problems]
    return state._replace(
        line=(state.line or 1) - lines, byte_offset=(state.byte_offset or 0) - offset, problems=problems
    )


class LogPart:
    """It finds no place for a cut, so a file is always read in order."""

    def __init__(self, limits: Limits, offset: int, envelope: Envelope | None) -> None:
        self._input = Input()
        self._reader = KeyedLogs(self._input, limits, envelope)
        self._rows = Rows()

    def feed(self, block: bytes, /) -> None:
        self._input.unread += block
        while (response := self._reader.step()) is not NOTHING:
            self._rows.append(response)

    def feed_to_cut(self, block: bytes, /) -> None:
        return None

    def close(self, interruption: Noise | None, /) -> None:
        self._input.is_last = True
        self.feed(b"")
        self._reader.close(interruption)
        self.feed(b"")

    def take(self, before: int | None, /) -> Rows:
        rows, self._rows = self._rows, Rows()
        return rows

    def has_met_envelope(self) -> bool:
        return False

    def open_at_cut(self) -> None:
        return None

    def looked_for(self) -> None:
        return None


def _schema(columns: Columns) -> Any:
    arrow = require("pyarrow")

    def type_of(kind: Any) -> Any:
        if isinstance(kind, dict):
            return arrow.list_(arrow.struct({name: type_of(inner) for name, inner in kind.items()}))
        scalars = {str: arrow.large_string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}
        return scalars.get(kind, arrow.timestamp("us", "UTC"))

    return arrow.schema({name: type_of(COLUMNS[name]) for name in columns[0]})
