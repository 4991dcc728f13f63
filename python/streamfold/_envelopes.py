"""How the lines of a log wrap their records: as a user describes it, and as well-known tools do."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from streamfold._fields import Field, FieldPath, path_of

RECORDING_VERSION = 1


class Envelope:
    """Where the parts of a response stand in each line of a JSON log. Each is a path, such as `"response.body"`.

    `body` holds a record, a list of records, or a stream's text: all of it, or one line. Lines with different
    values of `key` never share a response. `time` stands in where records have none, `status` is the HTTP status,
    `error` is a failure that came in place of a body, and the fields in `keep` become the response's `meta`.
    """

    __slots__ = ("body", "error", "keep", "key", "status", "time")

    def __init__(
        self,
        body: Field,
        key: Field | None = None,
        time: Field | None = None,
        status: Field | None = None,
        error: Field | None = None,
        keep: str | Iterable[Field] = (),
    ) -> None:
        self.body, self.key, self.time, self.status, self.error = body, key, time, status, error
        self.keep = (keep,) if isinstance(keep, str) else tuple(keep)
        path_of(body)
        wrappings_of(self)

    def _given(self) -> dict[str, object]:
        fields = {name: getattr(self, name) for name in ("body", "key", "time", "status", "error", "keep")}
        return {name: field for name, field in fields.items() if field not in (None, ())}

    def __eq__(self, other: object) -> bool:
        return self._given() == other._given() if isinstance(other, Envelope) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self._given().items()))

    def __repr__(self) -> str:
        return f"Envelope({', '.join(f'{name}={field!r}' for name, field in self._given().items())})"


class Parts(NamedTuple):
    """What a line may hold. The first five are `Envelope`'s."""

    body: FieldPath | None = None
    key: FieldPath | None = None
    time: FieldPath | None = None
    status: FieldPath | None = None
    error: FieldPath | None = None
    outcome: FieldPath | None = None
    """It is the error of a line that has neither a body nor an error."""
    first_token_time: FieldPath | None = None
    number: FieldPath | None = None
    """It counts the lines of a key. Line 0 is written as the request is sent."""
    end: FieldPath | None = None
    """A key's last line has it."""
    cause: FieldPath | None = None
    """Why that came before the reply's own end: `cancelled` or `failed`."""
    exception: FieldPath | None = None
    meta: FieldPath | None = None
    """An object that is kept whole."""


Unit = Literal["line", "piece", "response"]
"""What a body is. A `line` of text may lack its line end. A `piece` of a reply may be cut anywhere.
 After a `response` nothing more comes."""


class Wrapping(NamedTuple):
    """An envelope, as engines take it."""

    marks: list[tuple[FieldPath, bytes | None]]
    """The fields that it is known by, each with its JSON text if that matters. With none, every line is in it."""
    unit: Unit
    parts: Parts
    keep: list[tuple[str, FieldPath]]


def _wrapping(
    marks: dict[str, bytes | None],
    unit: Unit,
    keep: Iterable[Field] = (),
    **parts: Field | None,
) -> Wrapping:
    return Wrapping(
        [(path_of(name), text) for name, text in marks.items()],
        unit,
        Parts(**{name: path_of(field) for name, field in parts.items() if field is not None}),
        list({str(path): path for path in map(path_of, keep)}.items()),
    )


_KNOWN = {
    "Recorder": _wrapping(
        {"streamfold": b"%d" % RECORDING_VERSION, "id": None, "n": None},
        "piece",
        body="body",
        key="id",
        time="time",
        status="status",
        number="n",
        end="end",
        cause="cause",
        exception="exception",
        meta="meta",
    ),
    "Vertex AI's batch output for Claude": _wrapping(
        dict.fromkeys(["custom_id", "request", "status"]),
        "response",
        body="response",
        key="custom_id",
        outcome="status",
    ),
    "Vertex AI's batch output": _wrapping(
        dict.fromkeys(["processed_time", "request", "status"]),
        "response",
        body="response",
        key="key",
        time="processed_time",
        outcome="status",
    ),
    **{
        f"Gemini's batch output with {mark}": _wrapping(
            dict.fromkeys(["key", mark]), "response", body="response", key="key", error="error"
        )
        for mark in ("response.usageMetadata", "response.candidates", "error.code")
    },
    "Bedrock's batch output": _wrapping(
        dict.fromkeys(["recordId", "modelInput"]),
        "response",
        body="modelOutput",
        key="recordId",
        status="error.errorCode",
        error="error",
    ),
    "OpenAI's batch output": _wrapping(
        dict.fromkeys(["custom_id", "response"]),
        "response",
        body="response.body",
        key="custom_id",
        status="response.status_code",
        error="error",
    ),
    "Anthropic's batch results": _wrapping(
        dict.fromkeys(["custom_id", "result.type"]),
        "response",
        body="result.message",
        key="custom_id",
        error="result.error.error",
        outcome="result.type",
    ),
    "LiteLLM's standard logging payload": _wrapping(
        dict.fromkeys(["call_type", "startTime", "response"]),
        "response",
        keep=["model_group", "end_user", "response_cost"],
        body="response",
        key="id",
        time="startTime",
        status="error_information.error_code",
        error="error_str",
        first_token_time="completionStartTime",
    ),
    "Bedrock's invocation log": _wrapping(
        {"schemaType": b'"ModelInvocationLog"'},
        "response",
        keep=["modelId", "requestMetadata", "output.outputBodyS3Path"],
        body="output.outputBodyJson",
        key="requestId",
        time="timestamp",
        error="errorCode",
    ),
}


def wrappings_of(envelope: Envelope | None) -> list[Wrapping]:
    """The envelopes that lines may come in: the one given, or else all that are known."""
    if envelope is None:
        return list(_KNOWN.values())
    if not isinstance(envelope, Envelope):
        raise TypeError(f'envelope must be an Envelope, such as Envelope(body="chunk"), not {envelope!r}')
    body, key, time, status, error = envelope.body, envelope.key, envelope.time, envelope.status, envelope.error
    return [_wrapping({}, "line", envelope.keep, body=body, key=key, time=time, status=status, error=error)]
