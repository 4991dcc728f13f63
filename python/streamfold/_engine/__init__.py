"""What shared code asks of an engine. `_native` and `reference.engine` both offer it."""

import importlib
from types import ModuleType
from typing import Any, Protocol, cast

from streamfold._engine.decoder import Decoder, Limits
from streamfold._engine.logs import LogEngine
from streamfold._engine.records import RecordEngine


class Engine(RecordEngine, LogEngine, Protocol):
    def response(
        self,
        limits: Limits,
        http_status: int | None,
        content_type: str,
        deltas: bool,
        stop_at_end: bool,
        stop_at_fault: bool,
        /,
    ) -> Decoder:
        """A decoder of one response, which gives its deltas."""


class Bound:
    """What works through an engine. That is a module, which cannot be pickled; its name can."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": cast(ModuleType, self._engine).__name__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _engine=importlib.import_module(state["_engine"]))
