"""Read NDJSON and Server-Sent Events fast, and fold LLM response streams back into responses that can be trusted."""

from typing import cast

from streamfold._api import Api
from streamfold._api import logs as _logs
from streamfold._api import records as _records
from streamfold._api import response as _one
from streamfold._api.partial_json import PartialJSON
from streamfold._api.readers import Reader, Stream
from streamfold._engine import Engine
from streamfold._envelopes import Envelope
from streamfold._errors import (
    LimitError,
    MalformedError,
    ServerError,
    StreamfoldError,
    StreamTimeoutError,
    TruncatedError,
)
from streamfold._recorder import Recorder, Recording
from streamfold._response import Response
from streamfold._tables.ndjson import RecordScan, RecordTable
from streamfold._types import Choice, Delta, Event, Problem, Timings, ToolCall, Usage

__all__ = [
    "ENGINE",
    "Assembler",
    "Choice",
    "Delta",
    "Envelope",
    "Event",
    "LimitError",
    "LogAssembler",
    "MalformedError",
    "NDJSONDecoder",
    "PartialJSON",
    "Problem",
    "Reader",
    "RecordScan",
    "RecordTable",
    "Recorder",
    "Recording",
    "Response",
    "SSEDecoder",
    "ServerError",
    "Stream",
    "StreamTimeoutError",
    "StreamfoldError",
    "Timings",
    "ToolCall",
    "TruncatedError",
    "Usage",
    "acollect",
    "collect",
    "iter_ndjson",
    "iter_payloads",
    "iter_responses",
    "iter_sse",
    "read_ndjson",
    "scan",
    "scan_ndjson",
    "stream",
]


def _load_engine() -> tuple[Engine, str]:
    try:
        import streamfold._native as native
    except ModuleNotFoundError as error:
        # An extension that is there but broken must not be hidden.
        if error.name != "streamfold._native":
            raise
        import warnings

        from streamfold.reference import engine as reference

        message = "streamfold's extension is missing, so the much slower reference engine is used: reinstall it"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return reference, "reference"
    return cast(Engine, native), "native"


_loaded, ENGINE = _load_engine()
_bound = Api(_loaded)

iter_ndjson = _bound.iter_ndjson
iter_sse = _bound.iter_sse
iter_payloads = _bound.iter_payloads
collect = _bound.collect
acollect = _bound.acollect
stream = _bound.stream
iter_responses = _bound.iter_responses
read_ndjson = _bound.read_ndjson
scan = _bound.scan
scan_ndjson = _bound.scan_ndjson


class NDJSONDecoder(_records.NDJSONDecoder, engine=_loaded): ...


class SSEDecoder(_records.SSEDecoder, engine=_loaded): ...


class Assembler(_one.Assembler, engine=_loaded): ...


class LogAssembler(_logs.LogAssembler, engine=_loaded): ...
