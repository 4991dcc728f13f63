"""Runs an engine's table readers over the blocks of files, on several threads and in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from streamfold._engine import Engine
from streamfold._engine.records import OnError, record_error
from streamfold._engine.tables import TableReader
from streamfold._errors import StreamfoldError
from streamfold._files import scheduler
from streamfold._files.blocks import Block, blocks_of
from streamfold._files.file import File
from streamfold._io import decoding
from streamfold._io.sources import interruption_for
from streamfold._json import dumps, loads, without_marks
from streamfold._tables.schema import Request, Schema

STEP_BYTES = 4 * 2**20
"""The most of a plain file that one job reads."""
MAX_PIECE_BYTES = 16 * 2**20
_MAX_PIECE_FAULTS = 1000
_KINDS_OF_VALUE = {str: "a string", int: "an integer", float: "a float", bool: "a boolean", list: "a list"}

Advance = Callable[[int], object]
"""Is told of each further number of the files' own bytes that have been read."""


class Fault(NamedTuple):
    kind: str
    record: bytes
    line: int
    """Counted from the start of its block."""
    offset: int
    detail: str = ""


class BlockResult(NamedTuple):
    """What a block gave, or some of that."""

    block: Block
    result: Any
    faults: list[Fault]
    size: int
    """How many more of the file's own bytes have been read."""
    line_count: int | None
    """Of the whole block, on its last piece."""


class Pass:
    """One reading of files: a survey for a request, or with a schema the batches."""

    def __init__(
        self, engine: Engine, request: Request, schema: Schema | None, limit: int, on_error: OnError | None
    ) -> None:
        self._engine, self._request, self._schema, self._limit = engine, request, schema, limit
        self._on_error = on_error
        self._spare_readers: list[TableReader] = []
        """They keep the layouts that they have learnt."""

    def new_reader(self) -> TableReader:
        if self._schema:
            return self._engine.columns(*self._schema, self._limit)
        return self._engine.survey(*self._request, self._limit)

    def over(self, inputs: Iterable[File], threads: int, advance: Advance | None) -> Iterator[Any]:
        """The results in order."""
        lanes = (map(self.read, blocks_of(file, _step(file, threads))) for file in inputs)
        lines_before = 0
        for piece in scheduler.in_order(lanes, threads, lambda piece: piece.size // 2):
            if piece.block.start == 0:
                lines_before = 0
            yield piece.result
            self.report(piece, lines_before)
            lines_before += piece.line_count or 0
            if advance:
                advance(piece.size)

    def read(self, block: Block) -> Iterator[BlockResult]:
        try:
            reader = self._spare_readers.pop()
        except IndexError:
            reader = self.new_reader()
        faults: list[Fault] = []
        sizes: list[int] = []
        for fault in _feed(reader, block, sizes.append):
            if fault:
                faults.append(fault)
                if self._on_error is None:
                    break
            if not fault or len(faults) == _MAX_PIECE_FAULTS:
                yield BlockResult(block, reader.take(), faults, sum(sizes), None)
                faults, sizes[:] = [], []
        last = BlockResult(block, reader.take(), faults, sum(sizes), reader.line_count())
        self._spare_readers.append(reader)
        yield last

    def report(self, piece: BlockResult, lines_before: int | None) -> None:
        """Raises for a piece's first bad line, or gives each to `on_error`."""
        if self._on_error is ignore:
            return
        for fault in piece.faults:
            error = self._error(fault, lines_before, piece.block.file.label)
            if self._on_error is None:
                raise error
            self._on_error(error)

    def _error(self, fault: Fault, lines_before: int | None, path: str) -> StreamfoldError:
        kind, detail = self._why_unfit(fault.record) if fault.kind == "unfit_value" else (fault.kind, fault.detail)
        line = None if lines_before is None else lines_before + fault.line
        return record_error(kind, detail, fault.record, line, fault.offset, path)

    def _why_unfit(self, line: bytes) -> tuple[str, str]:
        record = loads(without_marks(line))
        if self._request.is_whole and not isinstance(record, dict):
            return "not_an_object", ""
        for path, kind in zip(*self._request, strict=True):
            if kind and not self._engine.fits(kind, dumps(value := path.find(record)).encode(errors="replace")):
                found = _KINDS_OF_VALUE.get(type(value), "an object")
                return "unfit_value", f"{str(path)!r} holds {found} that is no {kind}"
        return "unfit_value", "the file has changed since its types were inferred"


def _step(file: File, threads: int) -> int:
    """Several threads get several blocks each, so that they finish together."""
    share = (file.size or 0) // (6 * threads) if threads > 1 else STEP_BYTES
    return max(STEP_BYTES // 4, min(STEP_BYTES, share))


def _feed(reader: TableReader, block: Block, advance: Advance) -> Iterator[Fault | None]:
    """Gives each bad line, and `None` when a piece is due."""

    reader.start_at(offset := block.start)
    try:
        offset, chunks = block.read()
        reader.start_at(piece_start := offset)
        for chunk in chain(chunks, [None]):
            advance(len(chunk or b""))
            reader.push(chunk)
            while stop := reader.read():
                yield None if stop[0] == "full" else Fault(*stop)
            offset += len(chunk or b"")
            if offset - piece_start >= MAX_PIECE_BYTES:
                piece_start = offset
                yield None
    except (OSError, decoding.DecodingError) as error:
        noise = interruption_for(error)
        yield Fault(noise.kind, b"", reader.line_count() + 1, offset, noise.detail)


def ignore(error: StreamfoldError) -> None:
    """The `on_error` of a survey whose bad lines a later pass will report."""
