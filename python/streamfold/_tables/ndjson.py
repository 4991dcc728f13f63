"""A table of the records in NDJSON files, offered through the Arrow C stream interface."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from streamfold._engine import Engine
from streamfold._engine.records import OnError
from streamfold._errors import StreamfoldError
from streamfold._files import scheduler
from streamfold._files.file import File, Pipe
from streamfold._tables.passes import Advance, Pass, ignore
from streamfold._tables.schema import Inference, Request, Schema
from streamfold._tables.table import Table


class RecordTable(Table):
    """One row a line. Hand it to polars, DuckDB, pyarrow or pandas; each use reads the same bytes anew."""

    def __init__(
        self,
        engine: Engine,
        files: Iterable[File],
        request: Request,
        threads: int | None,
        limit: int,
        on_error: OnError | None,
        advance: Advance | None = None,
    ) -> None:
        self._engine, self._request, self._limit, self._on_error = engine, request, limit, on_error
        self._files, self._threads, self._advance = list(files), scheduler.thread_count(threads), advance
        self._outcome: Schema | StreamfoldError
        try:
            self._outcome = self._infer()
        except StreamfoldError as error:
            # Content is judged when the table is read, whether or not a survey has met it first.
            self._outcome = error

    def _infer(self) -> Schema:
        inference = Inference(self._request)
        if not all(self._request.types):
            for file in self._files:
                if isinstance(file, Pipe):
                    file.keeps = True
            survey = Pass(self._engine, self._request, None, self._limit, None if self._on_error is None else ignore)
            for shapes in survey.over(self._files, self._threads, self._advance):
                inference.add(shapes)
        return inference.schema()

    def _schema(self) -> Schema:
        if isinstance(self._outcome, StreamfoldError):
            raise copy.copy(self._outcome)
        return self._outcome

    def _pass(self) -> Pass:
        return Pass(self._engine, self._request, self._schema(), self._limit, self._on_error)

    def column_names(self) -> list[str]:
        return [column.name for column in self._schema().top_columns]

    def _batches(self) -> Iterator[Any]:
        return self._pass().over(self._files, self._threads, self._advance)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """As Python values, for a table without timestamps."""
        for batch in self._batches():
            yield from zip(*self._engine.batch_values(batch), strict=True)

    def _model(self) -> Any:
        return self._pass().new_reader().take()

    def __repr__(self) -> str:
        content = (
            f"columns={self.column_names()}" if isinstance(self._outcome, Schema) else f"error={self._outcome.kind!r}"
        )
        return f"RecordTable(files={len(self._files)}, {content})"
