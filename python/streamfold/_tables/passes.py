"""Runs an engine's table readers over the blocks of files, on several threads and in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from streamfold._engine import Engine
from streamfold._engine.query import RECORD
from streamfold._engine.records import OnError
from streamfold._engine.tables import Column, Fault, Survey, TableReader
from streamfold._errors import StreamfoldError
from streamfold._fields import FieldPath
from streamfold._files import scheduler
from streamfold._files.blocks import Block, Cutter, Part, Span
from streamfold._files.find import Log
from streamfold._io import decoding
from streamfold._io.sources import interruption_for
from streamfold._json import loads, without_marks
from streamfold._noise.lines import record_error
from streamfold._tables.request import IGNORED, Request, Schema
from streamfold._tables.types import MAX_NESTING

STEP_BYTES = 4 * 2**20
"""The most input that one job reads."""
FILE_FAULTS = ("interrupted", "file_cut_short", "file_changed", "corrupt_file", "packed_input")
"""The kinds of error after which no more of a file is read."""
_MAX_RESULT_FAULTS = 1000
_KINDS_OF_VALUE = {str: "a string", int: "an integer", float: "a float", bool: "a boolean", list: "a list"}

type Advance = Callable[[float], object]
"""Is told of each further number of the files' own bytes that have been read."""


class Job(NamedTuple):
    order: int
    """Its place in the input."""
    blocks: list[Span] | list[Block]


class JobResult(NamedTuple):
    """What a job gave, or some of that."""

    order: int
    output: Any
    row_count: int
    faults: list[tuple[str, Fault]]
    """Each with its file's path."""
    stored_size: int
    span: Span | None
    """That which it read, if any. Where that has no `line`, the faults' lines count from its start."""
    line_count: int
    """Of the whole span, on its last result."""
    guess: Schema | None = None


class Pass:
    """One reading of files. `prepare` tells each new reader what to make."""

    def __init__(
        self,
        engine: Engine,
        request: Request,
        prepare: Callable[[TableReader], object] | None,
        on_error: OnError | None,
        survey_depth: int | None = None,
    ) -> None:
        self.engine, self.request, self._prepare, self._on_error = engine, request, prepare, on_error
        self._survey_depth = survey_depth
        self.readers: list[TableReader] = []
        self._spare_readers: list[TableReader] = []
        """They keep the layouts that they have learnt."""
        self.row_count = 0
        self._failed_files = set[str]()
        self.step_bytes = STEP_BYTES

    def cutter(self, step: int) -> Cutter:
        request = self.request
        takes_documents = bool(request.fields) and not request.indexes_record
        return Cutter(
            self.engine, step, request.max_record_bytes, takes_documents, request.unwrap, request.asks_for("@time")
        )

    def parts_of(self, logs: list[Log], threads: int, first_step: int | None = None) -> tuple[Cutter, list[Part]]:
        """Several threads get several jobs each, so that they finish together."""
        share = sum(file.size or 0 for log in logs for file in log) // (4 * threads) if threads > 1 else STEP_BYTES
        cutter = self.cutter(step := max(STEP_BYTES // 4, min(self.step_bytes, share)))
        return cutter, list(cutter.parts_of(logs, first_step or step, has_spans=not self.request.asks_for("@line")))

    def over(self, logs: list[Log], threads: int, advance: Advance | None = None) -> Iterator[JobResult]:
        return self.over_parts(*self.parts_of(logs, threads), self.threads_for(logs, threads), advance)

    def threads_for(self, logs: list[Log], threads: int) -> int:
        """Nothing is read past a limit, and a thread that still waited for a pipe at exit could abort Python."""
        return threads if self.request.limit is None and not any(file.is_pipe for log in logs for file in log) else 1

    def over_parts(
        self,
        cutter: Cutter,
        parts: Iterable[Part],
        threads: int,
        advance: Advance | None = None,
        only: dict[int, int] | None = None,
        first_part: int = 0,
    ) -> Iterator[JobResult]:
        """The results in order, each followed by the report of its bad lines.

        `only` picks jobs by their order, and says how many rows each has.
        """
        last_jobs = {order >> 32: order for order in sorted(only or ())}

        def lane(number: int, part: Part) -> scheduler.Lane[JobResult]:
            jobs = (Job(order, blocks) for order, blocks in enumerate(cutter.jobs_of(part), number << 32))
            if only is None:
                return (self.run(job, self._rows_left()) for job in jobs)
            count = last_jobs[number] % 2**32 + 1 if number in last_jobs else 0
            return (self.run(job, only[job.order]) for job in islice(jobs, count) if job.order in only)

        lanes = (lane(number, part) for number, part in enumerate(parts, first_part))
        lines_before: int | None = None
        for result in scheduler.in_order(lanes, threads, _size_of):
            self.row_count += result.row_count
            yield result
            is_counted = not result.span or result.span.line is not None
            self._report(result, 0 if is_counted else lines_before)
            if result.span and result.span.line is not None:
                lines_before = result.span.line - 1
            if result.span and lines_before is not None:
                lines_before += result.line_count
            if advance:
                advance(result.stored_size)
            if only is None and self.row_count == self.request.limit:
                return

    def new_reader(self) -> TableReader:
        request = self.request
        reader = self.engine.TableReader(request.fields, request.where, request.needs_object, request.max_record_bytes)
        declared = request.declared_columns()
        if any(column != IGNORED for column in declared):
            reader.check(declared)
        if self._survey_depth is not None:
            reader.survey(self._survey_depth, request.passed_over())
        if self._prepare:
            self._prepare(reader)
        return reader

    def _rows_left(self) -> int | None:
        return None if self.request.limit is None else self.request.limit - self.row_count

    def run(self, job: Job, max_rows: int | None) -> scheduler.Job[JobResult]:
        try:
            reader = self._spare_readers.pop()
        except IndexError:
            self.readers.append(reader := self.new_reader())
        results = self.read(reader, job, self._survey_depth is not None, max_rows)
        # The reader is free as soon as the last result is made, however long that waits for its turn.
        for result, is_last in results:
            if is_last:
                self._spare_readers.append(reader)
            yield result

    def read(
        self, reader: TableReader, job: Job, surveys: bool, max_rows: int | None
    ) -> Iterator[tuple[JobResult, bool]]:
        """Each result, and whether it is the last."""
        reader.begin(job.order if surveys else None, max_rows)
        span = job.blocks[0] if isinstance(job.blocks[0], Span) else None
        faults, rows_given = list[tuple[str, Fault]](), 0
        for stop in chain.from_iterable(_feed(reader, block) for block in job.blocks):
            if not isinstance(stop, str):
                faults.append(stop)
            if stop == "enough" or (faults and (self._on_error is None or faults[-1][1].kind == "too_many_paths")):
                break
            if stop == "full" or len(faults) == _MAX_RESULT_FAULTS:
                yield JobResult(job.order, reader.take(), reader.row_count() - rows_given, faults, 0, span, 0), False
                faults, rows_given = [], reader.row_count()
        size = sum(block.end - block.start if isinstance(block, Span) else block.stored_size for block in job.blocks)
        line_count = reader.position()[0] - (span.line or 1) if span else 0
        yield JobResult(job.order, reader.take(), reader.row_count() - rows_given, faults, size, span, line_count), True

    def surveys(self) -> list[Survey]:
        return [reader.shapes() for reader in self.readers]

    def found(self) -> list[bool] | None:
        """As a reader's, for all of them. It is `None` too if a limit stopped the reading."""
        return None if self.row_count == self.request.limit else found_by_any(reader.found() for reader in self.readers)

    def _report(self, result: JobResult, lines_before: int | None) -> None:
        """Raises for a result's first bad line, or gives each to `on_error`."""
        for path, fault in result.faults:
            is_fatal = self._on_error is None or fault.kind == "too_many_paths"
            if not is_fatal and (
                self._on_error is ignore or (fault.kind in FILE_FAULTS and path in self._failed_files)
            ):
                continue
            if fault.kind in FILE_FAULTS:
                self._failed_files.add(path)
            kind, detail = self._why_unfit(fault.record, *fault.unfit) if fault.unfit else fault[:2]
            line = None if lines_before is None else lines_before + fault.line
            error = record_error(kind, detail, fault.record, line, fault.offset, path or None)
            if is_fatal or self._on_error is None:
                raise error
            self._on_error(error)

    def _why_unfit(self, record: bytes, field: int, trail: list[str]) -> tuple[str, str]:
        path = self.request.fields[field]
        assert isinstance(path, FieldPath)
        if path == RECORD:
            path, trail = FieldPath(tuple(trail[:1])), trail[1:]
        if (column := self.request.declared.get(str(path))) is None:
            return "file_changed", "changed"
        value = FieldPath(tuple(trail)).find(path.find(loads(without_marks(record))))
        for name in trail:
            column = _inner_column(column, name)
        found, wanted = _KINDS_OF_VALUE.get(type(value), "an object"), column.kind.replace("subset", "struct")
        return "unfit_value", f"{'.'.join([str(path), *trail])[:200]!r} holds {found} that is no {wanted}"


def _inner_column(column: Column, name: str) -> Column:
    return (
        next(field for field in column.children if field.key == name)
        if column.kind == "subset"
        else column.children[-1]
    )


def _size_of(result: JobResult) -> int:
    output = result.output
    own_size = len(output) if isinstance(output, bytes) else 0 if output is None else output.nbytes
    return int(own_size + sum(len(fault.record) for _, fault in result.faults))


def _feed(reader: TableReader, block: Span | Block) -> Iterator[tuple[str, Fault] | str]:
    """Gives each bad line with its file's path, and the other reasons that the reader has to stop."""
    chunks: Iterable[bytes]
    if isinstance(block, Span):
        paths, fault = [block.file.label], None
        reader.start_at(block.line or 1, block.start, paths, False)
    else:
        paths, fault, chunks = block.paths, block.fault, block.chunks
        reader.start_at(block.line, block.offset, paths, block.is_framed)
    try:
        if isinstance(block, Span):
            offset, chunks = block.read()
            reader.start_at(block.line or 1, offset, paths, False)
        for chunk in chain(chunks, [None]):
            reader.push(chunk)
            while stop := reader.read():
                yield stop if isinstance(stop, str) else (paths[stop[5]], Fault(*stop))
    except (OSError, decoding.DecodingError) as error:
        fault = interruption_for(error)
    if fault:
        yield paths[0], Fault(fault.kind, fault.detail, b"", *reader.position())


def found_by_any(findings: Iterable[list[bool] | None]) -> list[bool] | None:
    known = [found for found in findings if found is not None]
    return list(map(any, zip(*known, strict=True))) if known else None


def ignore(error: StreamfoldError) -> None:
    """The `on_error` of a pass whose bad lines another reports."""


def survey_pass(engine: Engine, request: Request, on_error: OnError | None, depth: int = MAX_NESTING) -> Pass:
    return Pass(engine, request, None, on_error, depth)


def writing_pass(engine: Engine, request: Request, form: str, names: list[bytes], on_error: OnError) -> Pass:
    writing = Pass(engine, request, lambda reader: reader.write(form, names), on_error)
    # Unfiltered text is as large as its input, and each result of several MB would get fresh pages from the system.
    if not request.where:
        writing.step_bytes //= 4
    return writing


def filling_pass(engine: Engine, request: Request, schema: Schema, on_error: OnError | None) -> Pass:
    return Pass(engine, request, lambda reader: reader.build(schema), on_error)
