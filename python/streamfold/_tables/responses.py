"""The responses of log files, read on several threads and in bounded memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

from streamfold._engine import Bound, Engine
from streamfold._engine.decoder import Limits
from streamfold._engine.logs import Columns, LogPart, Rows
from streamfold._envelopes import Envelope, wrappings_of
from streamfold._files import scheduler
from streamfold._files.file import File
from streamfold._files.find import Log, Sources, listed, logs_in
from streamfold._io import decoding
from streamfold._io.sources import interruption_for
from streamfold._noise import Noise
from streamfold._tables import cuts
from streamfold._tables.columns import columns_named
from streamfold._tables.table import Batches, Table

STEP_BYTES = 16 * 2**20
"""The most input that one job reads."""
MIN_STEP_BYTES = 2 * 2**20


class FileRows(NamedTuple):
    path: str
    rows: Rows
    size: int = 0
    """How many more of the file's own bytes have been read."""
    decoded_size: int = 0
    live_chunk: bytes = b""
    """What a live file has just given."""


class LogReading(Bound):
    """With `columns`, the threads build those too, and the rows serve only for `batch`."""

    def __init__(
        self, engine: Engine, limits: Limits, envelope: Envelope | None = None, columns: Columns | None = None
    ) -> None:
        wrappings_of(envelope)
        self._engine, self._limits, self._envelope, self.columns = engine, limits, envelope, columns

    def over(self, logs: list[Log], threads: int) -> Iterator[FileRows]:
        """Large plain files are cut into segments, and other logs are read whole."""
        # A thread that still waited for a pipe at exit could abort Python.
        threads = 1 if any(file.is_pipe for log in logs for file in log) else threads
        results = scheduler.in_order(self._lanes(logs, threads, inflates_ahead=len(logs) < threads), threads, _size_of)
        for file, group in groupby(results, lambda result: result.file if isinstance(result, cuts.Segment) else None):
            yield from (partial(self._checked, file) if file else chain.from_iterable)(group)

    def table_of(self, results: Iterable[FileRows]) -> Batches:
        columns = self.columns or columns_named(None)
        model = self._engine.LogPart(self._limits, 0, None).take(None).batch("", columns)
        return Batches(self._engine, model, (each.rows.batch(each.path, columns) for each in results if each.rows))

    def to_cut(self, log: Log, min_bytes: int) -> cuts.PlainFile | None:
        file = cuts.PlainFile(self._engine, self._limits, log[0])
        is_large = len(log) == 1 and self._envelope is None and (log[0].size or 0) >= min_bytes
        return file if is_large and cuts.may_be_cut(file) else None

    def _lanes(self, logs: Iterable[Log], threads: int, inflates_ahead: bool) -> Iterator[scheduler.Lane[Any]]:
        small: list[Log] = []
        size = 0
        for log in logs:
            own_size = sum(max(file.size or MIN_STEP_BYTES, MIN_STEP_BYTES // 64) for file in log)
            if small and size + own_size > MIN_STEP_BYTES:
                yield self._whole_logs(small, inflates_ahead)
                small, size = [], 0
            if threads > 1 and (file := self.to_cut(log, 2 * MIN_STEP_BYTES)):
                yield map(self._read_segment, cuts.segments_of(file, _ends(log[0].size or 0, threads)))
            else:
                small.append(log)
                size += own_size
        yield self._whole_logs(small, inflates_ahead)

    def _read_segment(self, segment: cuts.Segment) -> scheduler.Job[cuts.Segment]:
        segment.read()
        if self.columns and (rows := segment.take_early()):
            rows.build(segment.file.file.label, self.columns)
            segment.built = rows
        yield segment

    def _checked(self, file: cuts.PlainFile, segments: Iterable[Any]) -> Iterator[FileRows]:
        done = 0
        for segment in cuts.in_order(segments):
            if rows := segment.built:
                rows.move_down(segment.lines_before)
                segment.built = None
                yield FileRows(file.file.label, rows)
            yield FileRows(file.file.label, segment.take(), segment.position - done, segment.position - done)
            done = segment.position

    def _whole_logs(self, logs: list[Log], inflates_ahead: bool) -> scheduler.Lane[list[FileRows]]:
        """Small logs come several to a job."""
        results, size = [], 0
        for result in chain.from_iterable(self._read_whole(log, inflates_ahead) for log in logs):
            if self.columns and result.rows:
                result.rows.build(result.path, self.columns)
            results.append(result)
            if (size := size + result.decoded_size) >= STEP_BYTES or result.live_chunk:
                yield iter([results])
                results, size = [], 0
        yield iter([results])

    def _read_whole(self, log: Log, inflates_ahead: bool) -> Iterator[FileRows]:
        """The files of a rotated log are read as one, up to any that cannot be read to its end."""
        joined = None
        for file in log:
            joined = joined or _JoinedFiles(self._engine.LogPart(self._limits, 0, self._envelope))
            try:
                yield from joined.read(file, file is log[-1], inflates_ahead)
            except (OSError, decoding.DecodingError) as error:
                yield from joined.close(interruption_for(error))
                joined = None
        if joined:
            yield from joined.close(None)


def _size_of(result: cuts.Segment | list[FileRows]) -> int:
    """A guess: the rows of streams are about a tenth of their input, and those of whole bodies about all of it."""
    if isinstance(result, cuts.Segment):
        return (result.position - (result.start or 0)) // 4
    return sum(each.decoded_size for each in result) // 8


def _ends(size: int, threads: int) -> Iterator[int]:
    """Where segments end. They shrink towards the file's end, so that the threads finish together."""
    end, last_cut = 0, size - MIN_STEP_BYTES // 2
    while (end := end + max(MIN_STEP_BYTES, min(STEP_BYTES, (size - end) // (2 * threads)))) < last_cut:
        yield end
    yield size


class _JoinedFiles:
    """Reads files as if they were one, and places each response in the file where it begins."""

    def __init__(self, part: LogPart) -> None:
        self._part = part
        self._starts: list[tuple[str, int, int]] = []
        """Each file's label, and how many bytes and lines came before it."""
        self._offset = self._lines = 0
        self._stored = self._decoded = 0
        """The bytes behind the rows that have not been taken, as they are on disk and decompressed."""

    def read(self, file: File, is_last: bool, inflates_ahead: bool) -> Iterator[FileRows]:
        self._starts.append((file.label, self._offset, self._lines))
        chunks = decoding.decoded(map(self._counted, file.chunks()))
        if inflates_ahead and (file.size or 0) > decoding.BLOCK_BYTES and not file.is_plain():
            chunks = scheduler.in_order([(iter([chunk]) for chunk in chunks)], 2, len)
        for chunk in chunks:
            self._part.feed(chunk)
            self._offset += len(chunk)
            self._lines += 0 if is_last else chunk.count(b"\n")
            self._decoded += len(chunk)
            if file.is_live or self._decoded >= STEP_BYTES:
                yield from self._take(chunk if file.is_live else b"")

    def close(self, fault: Noise | None) -> Iterator[FileRows]:
        self._part.close(fault)
        return self._take(b"")

    def _counted(self, chunk: bytes) -> bytes:
        self._stored += len(chunk)
        return chunk

    def _take(self, live_chunk: bytes) -> Iterator[FileRows]:
        rows = self._part.take(None)
        later = [FileRows(label, rows.split_off(offset, lines)) for label, offset, lines in self._starts[:0:-1]]
        yield FileRows(self._starts[0][0], rows, self._stored, self._decoded, live_chunk)
        self._stored = self._decoded = 0
        yield from reversed(later)


class Scan(Table):
    """One row a response. Hand it to polars, DuckDB, pyarrow or pandas; each use finds and reads the files anew."""

    def __init__(self, reading: LogReading, paths: Sources, threads: int | None) -> None:
        self._engine, self._reading, self._threads = reading._engine, reading, scheduler.thread_count(threads)
        self._sources = listed(paths)
        self._file_count = sum(map(len, logs_in(self._sources)))

    def _model(self) -> Any:
        return self._reading.table_of([])._model()

    def _batches(self) -> Iterator[Any]:
        return self._reading.table_of(self._reading.over(logs_in(self._sources), self._threads))._batches()

    def __repr__(self) -> str:
        return f"Scan(files={self._file_count}, columns={(self._reading.columns or columns_named(None))[0]})"
