"""Tables of plain records: one that reads its files at each use, and one that is held in memory."""

import copy
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

from streamfold._engine import Engine
from streamfold._engine.records import OnError
from streamfold._engine.tables import Survey, TableReader
from streamfold._errors import StreamfoldError
from streamfold._files.file import Pipe
from streamfold._files.find import Log
from streamfold._files.scheduler import thread_count
from streamfold._problems import error_for
from streamfold._query import unfound
from streamfold._tables.inference import Place, fields_at
from streamfold._tables.passes import Advance, Job, JobResult, Pass, filling_pass, ignore, survey_pass
from streamfold._tables.request import Request, Schema
from streamfold._tables.table import Table
from streamfold._tables.types import MAX_NESTING, Type, only_adds_nulls, type_of, width_of

_FIRST_STEP_BYTES = 256 * 1024
"""The first job is parsed twice, since it has no types to guess from."""
_SAMPLE_ROWS = 1000
_FEW_CELLS = 2**27
_MAX_CELLS_A_BYTE = 12.5
"""A cell takes eight bytes, null or not, so 10 MB of records with 9,000 sparse keys would take 50 GB."""
_BATCHES_A_CHECK = 4
"""A job that fills fewer than this cannot be too sparse."""


def keep_pipes(logs: list[Log]) -> None:
    """So that they can be read again."""
    for file in chain.from_iterable(logs):
        if isinstance(file, Pipe):
            file.keeps = True


def check_paths(engine: Engine, request: Request, logs: list[Log], found: list[bool] | None, has_rows: bool) -> None:
    """Raises for a path that no record has, once all has been read."""
    if found is not None and (missing := request.first_unfound(found, has_rows)):
        sample = survey_pass(engine, Request(limit=_SAMPLE_ROWS, unwrap=request.unwrap), ignore, depth=3)
        deque(sample.over([log for log in logs if not log[0].is_pipe], 1), 0)
        raise unfound(*missing, _paths_at([survey[0][0] for survey in sample.surveys()]))


def _paths_at(place: Place, start: str = "") -> Iterator[str]:
    for key, inner in (fields_at(place) or {}).items():
        yield start + key
        yield from _paths_at(inner, f"{start}{key}.")


def run_to_end(reading: Pass, logs: list[Log], threads: int, advance: Advance | None = None) -> Iterator[JobResult]:
    yield from reading.over(logs, threads, advance)
    check_paths(reading.engine, reading.request, logs, reading.found(), reading.row_count > 0)


def model_of(engine: Engine, request: Request, schema: Schema) -> Any:
    return filling_pass(engine, request, schema, None).new_reader().take()


class _RecordTable(Table):
    _request: Request

    def _schema(self) -> Schema:
        raise NotImplementedError

    @property
    def types(self) -> dict[str, Type]:
        """Each column's type, in the form that the option `types` takes."""
        return {column.key: type_of(column) for column in self._request.top_columns(self._schema())}

    def _model(self) -> Any:
        return model_of(self._engine, self._request, self._schema())

    def _described(self) -> str:
        columns = self._request.top_columns(self._schema())
        return (
            "columns={" + ", ".join(f"{each.name!r}: {each.kind.replace('subset', 'struct')}" for each in columns) + "}"
        )


class RecordScan(_RecordTable):
    """One row a record. Hand it to polars, DuckDB, pyarrow or pandas; each use reads the same bytes anew."""

    def __init__(
        self,
        engine: Engine,
        logs: list[Log],
        request: Request,
        threads: int | None,
        on_error: OnError | None,
        advance: Advance | None = None,
    ) -> None:
        self._engine, self._logs, self._request, self._on_error = engine, logs, request, on_error
        self._threads, self._advance = thread_count(threads), advance
        self._outcome: Schema | StreamfoldError
        try:
            self._outcome = self._infer()
        except StreamfoldError as error:
            # Content is judged when the table is read, whether or not a survey has met it first.
            self._outcome = error

    def _infer(self) -> Schema:
        survey = survey_pass(self._engine, self._request, self._on_error and ignore)
        if self._request.needs_survey:
            keep_pipes(self._logs)
            deque(run_to_end(survey, self._logs, self._threads, self._advance), 0)
        return self._request.schema(survey.surveys())

    def _schema(self) -> Schema:
        if isinstance(self._outcome, StreamfoldError):
            raise copy.copy(self._outcome)
        return self._outcome

    def _batches(self) -> Iterator[Any]:
        reading = filling_pass(self._engine, self._request, self._schema(), self._on_error)
        read = reading.over if self._request.needs_survey else lambda *arguments: run_to_end(reading, *arguments)
        return (result.output for result in read(self._logs, self._threads, self._advance) if result.row_count)

    def __repr__(self) -> str:
        content = f"error={self._outcome.kind!r}" if isinstance(self._outcome, StreamfoldError) else self._described()
        return f"RecordScan(files={sum(map(len, self._logs))}, {content})"


def _refuse_if_too_sparse(schema: Schema, surveys: list[Survey]) -> None:
    rows, size = sum(survey[1] for survey in surveys), sum(survey[2] for survey in surveys)
    if rows * width_of(schema) > max(_FEW_CELLS, _MAX_CELLS_A_BYTE * size):
        raise error_for("too_sparse", "")


class _GuessingPass(Pass):
    """Surveys and fills each job at once, with the types that its reader has met so far.

    A job that outgrows those is filled again at once, with wider ones.
    """

    def __init__(self, engine: Engine, request: Request, on_error: OnError | None) -> None:
        super().__init__(engine, request, None, on_error, MAX_NESTING)
        self._guesses: dict[int, Schema] = {}
        self._latest: tuple[list[Survey], Schema] | None = None

    def schema_for(self, surveys: list[Survey]) -> Schema:
        """For a small input, the first guess is the last word, and inferring it is a third of the time."""
        if not (latest := self._latest) or latest[0] != surveys:
            self._latest = latest = surveys, self.request.schema(surveys)
            _refuse_if_too_sparse(latest[1], surveys)
        return latest[1]

    def read(
        self, reader: TableReader, job: Job, surveys: bool, max_rows: int | None
    ) -> Iterator[tuple[JobResult, bool]]:
        results: list[JobResult] = []
        for result, _ in super().read(reader, job, True, max_rows):
            results.append(result)
            if len(results) % _BATCHES_A_CHECK == 0:
                _refuse_if_too_sparse(self._guesses.get(id(reader), []), [reader.shapes()])
        has_failed = any(fault.kind == "too_many_paths" or not self._on_error for _, fault in results[-1].faults)
        if not has_failed and any(result.row_count and result.output is None for result in results):
            self._guesses[id(reader)] = guess = self.schema_for([reader.shapes()])
            reader.build(guess)
            results = [result._replace(output=None) for result in results]
            # The rows come first, since the count of a limit ends the reading.
            results[:0] = (
                JobResult(job.order, result.output, 0, [], 0, None, 0)
                for result, _ in super().read(reader, job, False, max_rows)
            )
        guess_used = self._guesses.get(id(reader))
        return iter([(result._replace(guess=guess_used), result is results[-1]) for result in results])


class RecordTable(_RecordTable):
    """One row a record, in memory. Hand it to polars, DuckDB, pyarrow or pandas, as often as you like."""

    def __init__(
        self, engine: Engine, logs: list[Log], request: Request, threads: int | None, on_error: OnError | None
    ) -> None:
        self._engine, self._request = engine, request
        if request.needs_survey:
            keep_pipes(logs)
            self._read(logs, thread_count(threads), on_error)
        else:
            self._columns = request.schema([])
            results = run_to_end(filling_pass(engine, request, self._columns, on_error), logs, thread_count(threads))
            self._held = [result.output for result in results if result.row_count]

    def _read(self, logs: list[Log], threads: int, on_error: OnError | None) -> None:
        engine, request = self._engine, self._request
        reading = _GuessingPass(engine, request, on_error)
        cutter, parts = reading.parts_of(logs, threads, _FIRST_STEP_BYTES)
        by_job = defaultdict[int, list[JobResult]](list)
        for result in reading.over_parts(cutter, parts, reading.threads_for(logs, threads)):
            by_job[result.order] += (
                [result._replace(faults=[])] if result.output is not None and len(result.output) else []
            )
        check_paths(engine, request, logs, reading.found(), reading.row_count > 0)
        self._columns = schema = reading.schema_for(reading.surveys())
        wide, model = request.top_columns(schema), cache(super()._model)
        guesses = {id(results[0].guess): results[0].guess or [] for results in by_job.values() if results}
        exact = {key for key, guess in guesses.items() if guess == schema}
        too_narrow = {
            key for key in guesses.keys() - exact if not only_adds_nulls(request.top_columns(guesses[key]), wide)
        }
        batches: dict[int, list[Any]] = {}
        stale: dict[int, int] = {}
        for order, results in by_job.items():
            if results and id(results[0].guess) in too_narrow:
                stale[order] = sum(len(each.output) for each in results)
                batches[order] = []
            else:
                batches[order] = [
                    each.output if id(each.guess) in exact else engine.widened(each.output, model()) for each in results
                ]
        by_job.clear()
        if stale:
            refill = filling_pass(engine, request, schema, ignore)
            for result in refill.over_parts(cutter, parts, refill.threads_for(logs, threads), only=stale):
                batches[result.order].append(result.output)
        self._held = list(chain.from_iterable(batches.values()))
        if len(self) != reading.row_count:
            raise error_for("file_changed", "changed")

    def _schema(self) -> Schema:
        return self._columns

    def _model(self) -> Any:
        return self._held[0] if self._held else super()._model()

    def _batches(self) -> Iterator[Any]:
        return iter(self._held)

    def __len__(self) -> int:
        return sum(map(len, self._held))

    def __repr__(self) -> str:
        size = sum(batch.nbytes for batch in self._held)
        shown = f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size:,} bytes"
        return f"RecordTable({len(self):,} row{'s' * (len(self) != 1)}, {shown}, {self._described()})"

    def __reduce__(self) -> Any:
        raise TypeError("a table in memory cannot be pickled; use scan_ndjson, or pickle pyarrow.table(table)")
