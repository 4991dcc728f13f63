"""The Arrow C stream interface, through which polars, DuckDB, pyarrow and pandas take any of our tables."""

from collections.abc import Iterable, Iterator
from typing import Any

from streamfold._engine import Bound, Engine


class Table(Bound):
    def _model(self) -> Any:
        """A batch that has the schema."""
        raise NotImplementedError

    def _batches(self) -> Iterator[Any]:
        raise NotImplementedError

    def __arrow_c_schema__(self) -> object:
        return self._engine.batch_schema(self._model())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._engine.batch_stream(self._model(), self._batches())


class Batches(Table):
    def __init__(self, engine: Engine, model: Any, batches: Iterable[Any]) -> None:
        self._engine, self._model_batch, self._all_batches = engine, model, batches

    def _model(self) -> Any:
        return self._model_batch

    def _batches(self) -> Iterator[Any]:
        return iter(self._all_batches)
