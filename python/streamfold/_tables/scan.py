"""A table of the responses in log files, offered through the Arrow C stream interface."""

from collections.abc import Iterable
from typing import NamedTuple

from streamfold._engine import Engine
from streamfold._engine.decoder import Limits
from streamfold._engine.logs import Table
from streamfold._envelopes import Envelope, wrappings_of
from streamfold._io.paths import Paths, files_in, patterns_in
from streamfold._tables import workers
from streamfold._tables.columns import table_of
from streamfold._tables.logs import FileRows, read_logs


class Batches(NamedTuple):
    """A table that can be read once."""

    engine: Engine
    table: Table
    pieces: Iterable[FileRows]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (rows.batch(path, self.table) for path, rows, _ in self.pieces if rows)
        return self.engine.export_stream(self.table, batches)


class Scan:
    """One row a response. Hand it to polars, DuckDB, pyarrow or pandas; each use finds and reads the files anew."""

    def __init__(
        self,
        engine: Engine,
        paths: Paths,
        columns: Iterable[str] | None,
        threads: int | None,
        limits: Limits,
        envelope: Envelope | None,
    ) -> None:
        self._engine, self._limits, self._envelope = engine, limits, envelope
        self._table = table_of(columns)
        self._threads = workers.count(threads)
        self._patterns = patterns_in(paths)
        self._file_count = len(files_in(self._patterns))
        wrappings_of(envelope)

    def __arrow_c_schema__(self) -> object:
        return self._engine.export_schema(self._table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        pieces = read_logs(
            self._engine, files_in(self._patterns), self._threads, self._limits, self._envelope, self._table
        )
        return Batches(self._engine, self._table, pieces).__arrow_c_stream__()

    def __repr__(self) -> str:
        return f"Scan(files={self._file_count}, columns={self._table[0]})"
