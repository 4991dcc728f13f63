"""The pure-Python engine: the same functions, results and errors as `streamfold`, written to be read."""

from streamfold import _feeders
from streamfold._api import Api
from streamfold._errors import (
    LimitError,
    MalformedError,
    ServerError,
    StreamfoldError,
    StreamTimeoutError,
    TruncatedError,
)
from streamfold._readers import Reader, Stream
from streamfold._response import Response
from streamfold._types import Choice, Delta, Event, Problem, Timings, ToolCall, Usage
from streamfold.reference import _engine

__all__ = [
    "ENGINE", "Assembler", "Choice", "Delta", "Event", "LimitError", "LogAssembler", "MalformedError", "NDJSONDecoder",
    "Problem", "Reader", "Response", "SSEDecoder", "ServerError", "Stream", "StreamTimeoutError", "StreamfoldError",
    "Timings", "ToolCall", "TruncatedError", "Usage", "acollect", "collect", "iter_ndjson", "iter_payloads",
    "iter_responses", "iter_sse", "scan", "stream",
]  # fmt: skip

ENGINE = "reference"
_bound = Api(_engine)

iter_ndjson = _bound.iter_ndjson
iter_sse = _bound.iter_sse
iter_payloads = _bound.iter_payloads
collect = _bound.collect
acollect = _bound.acollect
stream = _bound.stream
iter_responses = _bound.iter_responses
scan = _bound.scan


class NDJSONDecoder(_feeders.NDJSONDecoder, engine=_engine): ...


class SSEDecoder(_feeders.SSEDecoder, engine=_engine): ...


class Assembler(_feeders.Assembler, engine=_engine): ...


class LogAssembler(_feeders.LogAssembler, engine=_engine): ...
