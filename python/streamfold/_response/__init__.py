"""The result of folding a stream."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, cast

from streamfold._errors import LimitError, MalformedError, ServerError, TruncatedError
from streamfold._problems import KINDS, error_for, message_for
from streamfold._response.answer import Answer, joined_logprobs
from streamfold._response.state import CallState, ChoiceState, State, fingerprint, plain_fields, tool_call, upgraded
from streamfold._types import Choice, Problem, ToolCall

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ABOUT_THE_FILE = ("packed_input", "corrupt_file", "encoded_input", "unknown_envelope")


class _Field[T](Protocol):
    def __get__(self, response: Response, owner: type | None = None) -> T: ...


def _field[T](read: Callable[[Response], T], doc: str) -> _Field[T]:
    # CPython inlines a property's Python function, which is quicker than `attrgetter`.
    return cast(_Field[T], property(read, doc=doc))


class Response:
    """A model's answer, and whether all of it arrived.

    It is immutable, and can be pickled and compared. Whatever is unknown is `None`.
    """

    __slots__ = ("_state",)
    _state: State

    format = _field(lambda self: self._state.format, "The wire format, as found from the records.")
    status = _field(lambda self: self._state.status, "`complete`, `truncated`, `malformed`, `error` or `in_progress`.")
    error = _field(lambda self: self._state.error, "The server's message, if it reported a failure.")
    error_code = _field(lambda self: self._state.error_code, "The server's code for that failure, or else its type.")
    key = _field(lambda self: self._state.key, "The key that its envelope gave it.")
    id = _field(lambda self: self._state.id, "The server's id for the response.")
    model = _field(lambda self: self._state.model, "The last model named.")
    http_status = _field(lambda self: self._state.http_status, "The HTTP status, if the source had one.")
    record_count = _field(lambda self: self._state.record_count, "How many JSON records it had, errors aside.")
    line = _field(lambda self: self._state.line, "The line of its first record, from 1.")
    byte_offset = _field(lambda self: self._state.byte_offset, "Where its first record starts, in decompressed bytes.")
    text = _field(lambda self: self._state.text, "The answer.")
    thinking = _field(lambda self: self._state.thinking, "The model's reasoning, as far as the server shows it.")
    refusal = _field(lambda self: self._state.refusal, "The model's refusal, where the format keeps it apart.")
    raw_finish_reason = _field(lambda self: self._state.raw_finish_reason, "Why it stopped, in the server's word.")
    finish_reason = _field(
        lambda self: self._state.finish_reason, "`stop`, `length`, `tool_calls`, `content_filter` or `other`."
    )
    usage = _field(lambda self: self._state.usage, "The token counts.")
    timings = _field(lambda self: self._state.timings, "The speeds and times.")

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def started_at(self) -> datetime | None:
        """The time on its first record, in UTC."""
        microseconds = self._state.started_at
        return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)

    @property
    def meta(self) -> dict[str, Any] | None:
        """The fields that were kept from its envelope."""
        text = self._state.meta
        return None if text is None else dict(json.loads(text))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The calls that the client must run."""
        calls = self._state.calls
        return _tool_calls(calls) if calls else ()

    @property
    def problems(self) -> tuple[Problem, ...]:
        """What is wrong with it or worth knowing, up to ten of each kind."""
        return tuple(
            Problem(kind, KINDS[kind].severity, message_for(kind, detail), line, offset)
            for kind, detail, line, offset in self._state.problems
        )

    @property
    def choices(self) -> tuple[Choice, ...]:
        """Every answer, by index. The response's own fields are those of the first."""
        return tuple(
            Choice(index, text, thinking, refusal, _tool_calls(calls), raw_reason, reason, self._logprobs(kept))
            for index, text, thinking, refusal, calls, raw_reason, reason, _, kept in self._state.choices
        )

    @property
    def logprobs(self) -> Any:
        """The log probabilities in the shape that the server sent, joined."""
        choices = self._state.choices
        return self._logprobs(choices[0][-1]) if choices else None

    def _logprobs(self, kept: bytes) -> Any:
        return joined_logprobs(json.loads(kept), self.format)

    @property
    def last_record(self) -> Any:
        """The last JSON record, which holds Ollama's `context` and vendors' extras."""
        return json.loads(self._state.last_record or b"null")

    def check(self) -> Response:
        """Return the response if it is complete; otherwise raise what `collect` would."""
        state = self._state
        if state.status == "complete":
            return self
        if state.status == "in_progress":
            raise TruncatedError("The response has not ended yet.", "no_end", state.line, state.byte_offset, self)
        causes = [problem for problem in state.problems if KINDS[problem[0]].status == state.status]
        if state.status == "malformed":
            # A body that begins as JSON came from the right place, so what is wrong with it says more.
            summary = "invalid_json" if state.problems[0][0] == "invalid_json" else "unreadable_body"
            causes.sort(
                key=lambda cause: (
                    KINDS[cause[0]].error is not LimitError,
                    cause[0] not in _ABOUT_THE_FILE,
                    cause[0] != summary,
                )
            )
        else:
            causes.sort(key=lambda cause: list(KINDS).index(cause[0]))
        kind, detail, line, offset = causes[0]
        if state.status == "error" and (state.http_status or 0) >= 300:
            raise ServerError(f"HTTP {state.http_status}: {state.error}", kind, line, offset, self)
        raise error_for(kind, detail, line, offset, self)

    def to_body(self) -> dict[str, Any]:
        """What the server would have sent unstreamed, with citations, media and vendors' extras.

        Raises unless the response is complete.
        """
        from streamfold._response.bodies import SHAPES

        return SHAPES[self.check().format].body(self._answers())

    def to_messages(self, *, results: Sequence[Any] | None = None, partial: bool = False) -> list[dict[str, Any]]:
        """What to append to the next request, in its format's own shape, with reasoning and signatures.

        `results` has one result for each call, which is added too. Raises unless the response is complete and
        every call is valid, and for a format without messages. With `partial`, an unfinished answer gives its text
        and its finished calls.
        """
        from streamfold._response.bodies import SHAPES, WITHOUT_MESSAGES

        if isinstance(results, (str, bytes, Mapping)):
            raise TypeError(f"results must be a list with one result for each call, not {type(results).__name__}")
        if not partial or self.status == "malformed":
            self.check()
        if self.format in WITHOUT_MESSAGES:
            message = f"The {self.format} format has no messages. Use the text, or a chat endpoint."
            raise MalformedError(message, "no_messages", self.line, self.byte_offset, self)
        answer = self._answers()[0]
        is_rejected = any(problem.kind == "failed_finish" for problem in self.problems)
        for number, call in list(answer.to_send.items()):
            if call.arguments is None or not call.name or is_rejected:
                if not partial:
                    kind = "invalid_arguments" if call.name else "unnamed_call"
                    raise error_for(kind, call.name, self.line, self.byte_offset, self)
                del answer.to_send[number]
        turn = SHAPES[self.format].messages(answer) if self.format else []
        pairs = [] if results is None else _paired(list(answer.to_send.values()), results)
        return turn + SHAPES[self.format].results(turn, pairs) if pairs else turn

    def _answers(self) -> list[Answer]:
        state = self._state
        records = json.loads(state.kept_records) or [self.last_record or {}]
        return [Answer(state, choice, records) for choice in state.choices or [_NO_CHOICE]]

    def to_dict(self) -> dict[str, Any]:
        """Every field but `last_record`, as values that any JSON encoder takes. NaN and infinities become `None`."""
        names = [name for name in State._fields if name not in ("calls", "last_record", "kept_records")]
        return {name: _json_ready(getattr(self, name)) for name in [*names, "tool_calls", "logprobs"]}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Response):
            return NotImplemented
        return fingerprint(self._state) == fingerprint(other._state)

    def __hash__(self) -> int:
        return hash((self.status, self.byte_offset, self.text))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (plain_fields(self._state),)

    def __repr__(self) -> str:
        text = self.text if len(self.text) <= 60 else self.text[:59] + "…"
        calls = f", tool_calls={[call.name for call in self.tool_calls]}" if self.tool_calls else ""
        return f"Response(status={self.status!r}, format={self.format!r}, model={self.model!r}, text={text!r}{calls})"


_NO_CHOICE: ChoiceState = (0, "", "", "", (), None, None, None, b"[]")


def _unpickle(fields: dict[str, Any]) -> Response:
    return Response(State(**upgraded(fields)))


def _paired(calls: list[ToolCall], results: Sequence[Any]) -> list[tuple[ToolCall, Any]]:
    if len(results) != len(calls):
        raise ValueError(f"results must have one item for each call: {len(calls)}, not {len(results)}")
    return list(zip(calls, results, strict=True))


def _tool_calls(calls: Sequence[CallState]) -> tuple[ToolCall, ...]:
    return tuple(tool_call(call) for call in calls if call[3] in ("function", "custom"))


def _json_ready(value: Any) -> Any:
    # `map`, since a comprehension would double the depth of recursion on a deeply nested value.
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return dict(zip(value, map(_json_ready, value.values()), strict=True))
    if isinstance(value, (list, tuple)):
        return list(map(_json_ready, value))
    if isinstance(value, datetime):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value
