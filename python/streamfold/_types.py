"""The small results, which both engines share."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from streamfold import _json
from streamfold._problems import error_for

Status = Literal["complete", "truncated", "malformed", "error", "in_progress"]
Format = Literal[
    "ollama-chat",
    "ollama-generate",
    "openai-chat",
    "openai-completions",
    "openai-responses",
    "anthropic",
    "gemini",
    "bedrock-converse",
    "cohere",
]
FinishReason = Literal["stop", "length", "tool_calls", "content_filter", "other"]


@dataclass(frozen=True, slots=True)
class Event:
    """A Server-Sent Event. `id` and `retry` (milliseconds) are the last that the stream has set."""

    event: str
    data: str
    id: str = ""
    retry: int | None = None

    def json(self) -> Any:
        """Decode `data`, or raise `MalformedError`."""
        data = self.data.encode()
        try:
            return _json.loads(data)
        except ValueError:
            raise error_for(*_json.explain(data)) from None


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of an answer.

    For a tool call, `text` is a piece of its arguments and `index` its place in `tool_calls`. One delta of each
    valid call has the finished `call`.
    """

    kind: Literal["text", "thinking", "refusal", "tool_call"]
    text: str
    choice: int = 0
    index: int | None = None
    name: str | None = None
    id: str | None = None
    call: ToolCall | None = None

    def __setstate__(self, values: list[Any]) -> None:
        # A pickle from before a field was added gets that field's default.
        Delta.__init__(self, *values)


class ToolCall(NamedTuple):
    """A call that the client must run.

    `arguments` is a dict, or the text itself for a custom tool. It is `None` if `raw_arguments` is
    unfinished or no JSON object. Tools of one name may differ in their `namespace`.
    """

    id: str | None
    name: str
    raw_arguments: str
    arguments: Any
    namespace: str | None = None


class Problem(NamedTuple):
    """Something worth knowing about a response. Only an `error` makes it other than complete."""

    kind: str
    severity: Literal["error", "warning", "info"]
    message: str
    line: int
    byte_offset: int


class Usage(NamedTuple):
    """Token counts, and the cost.

    The prompt's includes the tokens read from and written to a cache, and the completion's the reasoning.

    `cost` is as the server sent it, in the server's own unit.
    """

    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None
    cache_write_tokens: int | None = None
    cost: float | None = None


class Timings(NamedTuple):
    """Speeds and times, as the server measured them. The prompt's speed counts uncached tokens only."""

    tokens_per_second: float | None
    prompt_tokens_per_second: float | None
    generation_seconds: float | None
    prompt_seconds: float | None
    load_seconds: float | None
    total_seconds: float | None
    span_seconds: float | None
    first_token_seconds: float | None = None


class Choice(NamedTuple):
    """One of the answers that a request with `n` above 1 gets, with the server's `index` for it."""

    index: int  # type: ignore[assignment]
    text: str
    thinking: str
    refusal: str
    tool_calls: tuple[ToolCall, ...]
    raw_finish_reason: str | None
    finish_reason: FinishReason | None
    logprobs: Any
