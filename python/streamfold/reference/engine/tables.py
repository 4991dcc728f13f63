"""Takes each record through `where`, the declared types, the survey and the output."""

from collections.abc import Iterator
from typing import Any, Literal

from streamfold._engine.query import Filter, Subject
from streamfold._engine.tables import MAX_SHAPES, Column, Fault, Survey
from streamfold._extras import require
from streamfold.reference.framing import NOTHING, FaultError, Input
from streamfold.reference.framing.documents import Documents
from streamfold.reference.framing.records import Record, Records
from streamfold.reference.query import Findings, Matcher, values_of
from streamfold.reference.table.outputs import Rows, Text, cells_of
from streamfold.reference.table.survey import Surveyor
from streamfold.reference.table.types import UnfitError
from streamfold.reference.unwrap.unwrapper import Unwrapper


class TableReader:
    def __init__(self, fields: list[Subject], where: Filter | None, needs_object: bool, max_record_bytes: int) -> None:
        self._fields, self._needs_object, self._limit = fields, needs_object, max_record_bytes
        self._matcher, self._findings = where and Matcher(where), Findings()
        self._declared: list[Column] = []
        self._surveyor: Surveyor | None = None
        self._output: Rows | Text | None = None
        self.begin(None, None)
        self.start_at(1, 0, [""], False)

    def check(self, columns: list[Column], /) -> None:
        self._declared = columns

    def survey(self, max_depth: int, passed_over: list[tuple[int, str | None]], /) -> None:
        self._surveyor = Surveyor(self._fields, max_depth, passed_over)

    def build(self, columns: list[Column], /) -> None:
        self._output = Rows(self._fields, columns)

    def write(self, form: str, names: list[bytes], /) -> None:
        self._output = Text(form, names)

    def begin(self, order: int | None, max_rows: int | None, /) -> None:
        self._is_surveying, self._is_outgrown, self._row_count, self._max_rows = order is not None, False, 0, max_rows
        if self._surveyor and order is not None:
            self._surveyor.job = order

    def start_at(self, line: int, offset: int, paths: list[str], is_framed: bool, /) -> None:
        self._input, self._paths = Input(), paths
        self._input.line, self._input.offset = line, offset
        self._records = Records(self._input, self._limit, is_framed)

    def push(self, chunk: bytes | None, /) -> None:
        self._input.add(chunk)

    def read(self) -> Fault | Literal["full", "enough"] | None:
        while self._row_count != self._max_rows:
            if self._surveyor and self._surveyor.place_count > MAX_SHAPES:
                return Fault("too_many_paths", "", b"", *self._input.at)
            if self._output and self._output.is_full:
                return "full"
            try:
                if (record := self._records.step()) is NOTHING:
                    return None
                self._add(record)
            except FaultError as fault:
                return Fault(fault.kind, fault.detail, fault.record, *fault.place.at, fault.place.file)
            except UnfitError as error:
                (field, *trail), (at, file, _) = error.args, record.place
                return Fault("unfit_value", "", record.line, at.line, at.offset, file, (field, trail))
        return "enough"

    def _add(self, record: Record) -> None:
        matches = not self._matcher or self._matcher.matches(record, self._paths)
        if self._needs_object and not isinstance(record.value, dict):
            raise FaultError("not_an_object", record.line, record.place)
        if not matches:
            return
        self._findings.note(self._fields, values := values_of(self._fields, record, self._paths))
        # The inferred types need not hold a record that a declared one refuses, so these are tested first.
        if self._declared:
            cells_of(values, self._declared)
        if self._surveyor and self._is_surveying:
            self._surveyor.add(self._fields, values, record.text)
        try:
            if self._output and not self._is_outgrown:
                self._output.add(values, record.text)
        except UnfitError:
            if not self._is_surveying:
                raise
            self._is_outgrown = True
        self._row_count += 1

    def position(self) -> tuple[int, int]:
        return self._input.at

    def row_count(self) -> int:
        return self._row_count

    def take(self) -> Any:
        made = self._output.take() if self._output else None
        return None if self._is_outgrown else made

    def shapes(self) -> Survey:
        assert self._surveyor
        return self._surveyor.result()

    def found(self) -> list[bool] | None:
        return (self._matcher or self._findings).found


def documents(max_record_bytes: int, /) -> Documents:
    return Documents(max_record_bytes)


def unwrapper(max_record_bytes: int, wants_time: bool, /) -> Unwrapper:
    return Unwrapper(max_record_bytes, wants_time)


def count_lines(chunk: bytes, /) -> int:
    return chunk.count(b"\n")


def widened(batch: Any, model: Any, /) -> Any:
    arrow = require("pyarrow")
    return arrow.RecordBatch.from_struct_array(batch.to_struct_array().cast(arrow.struct(model.schema)))


def batch_schema(batch: Any, /) -> object:
    return batch.schema.__arrow_c_schema__()


def batch_stream(model: Any, batches: Iterator[Any], /) -> object:
    return require("pyarrow").RecordBatchReader.from_batches(model.schema, batches).__arrow_c_stream__()
