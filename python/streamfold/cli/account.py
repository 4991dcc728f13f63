"""What there is to say about one response. The terminal and the page both show this, each in its own way."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from streamfold import Response, StreamfoldError
from streamfold.cli.terminal import as_json, counted, one_line


class Finding(NamedTuple):
    """A problem, with every line on which it was met."""

    kind: str
    severity: str
    message: str
    lines: list[int]


class Section(NamedTuple):
    kind: Literal["text", "refusal", "thinking", "tool_call"]
    title: str
    text: str
    """Exactly as the model wrote it. All other strings of an account have their control characters escaped."""


class Account(NamedTuple):
    status: str
    summary: dict[str, str]
    findings: list[Finding]
    sections: list[Section]
    messages: list[dict[str, Any]]
    """What to append to the next request, if anything can be."""


def account_of(response: Response, path: str | None = None) -> Account:
    summary = {label: one_line(value) for label, value in [("File", path), *_summary(response)] if value}
    return Account(response.status, summary, _findings(response), list(_sections(response)), _messages(response))


def _summary(response: Response) -> Iterator[tuple[str, str | None]]:
    usage, timings = response.usage, response.timings
    reason, raw_reason = response.finish_reason, response.raw_finish_reason
    yield "Format", response.format
    yield "Model", response.model
    yield "Id", response.id
    yield "Key", response.key
    yield "Meta", as_json(response.meta) if response.meta else None
    yield "HTTP status", str(response.http_status or "")
    yield "Error", response.error
    yield "Error code", response.error_code
    yield "Started", response.started_at.strftime("%Y-%m-%d %H:%M:%S UTC") if response.started_at else None
    yield "Finish", f"{reason} ({raw_reason})" if raw_reason not in (None, reason) else reason
    chunks = counted(response.record_count, "chunk")
    yield "Stream", f"{chunks}, from line {response.line}" if response.record_count else None
    output = _tokens(usage.completion_tokens, {"reasoning": usage.reasoning_tokens})
    yield "Output", _with_speed(output, timings.generation_seconds, timings.tokens_per_second)
    prompt = _tokens(usage.prompt_tokens, {"cached": usage.cached_tokens, "written to cache": usage.cache_write_tokens})
    yield "Prompt", _with_speed(prompt, timings.prompt_seconds, timings.prompt_tokens_per_second)
    yield "Cost", None if usage.cost is None else f"{usage.cost:,.10f}".rstrip("0").rstrip(".")
    yield "First token", _seconds(timings.first_token_seconds)
    yield "Load time", _seconds(timings.load_seconds)
    yield "Total time", _seconds(timings.total_seconds)
    yield "First to last", _seconds(timings.span_seconds)


def _tokens(tokens: int | None, parts: dict[str, int | None]) -> str:
    known = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
    return "" if tokens is None else counted(tokens, "token") + (f" ({known})" if known else "")


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f} s"


def _with_speed(tokens: str, seconds: float | None, speed: float | None) -> str:
    amount = " in ".join(filter(None, (tokens, _seconds(seconds))))
    return amount if speed is None else f"{amount}, {speed:.1f} tokens/s"


def _findings(response: Response) -> list[Finding]:
    lines: dict[tuple[str, str, str], list[int]] = {}
    for problem in response.problems:
        lines.setdefault((problem.kind, problem.severity, one_line(problem.message)), []).append(problem.line)
    return [Finding(*problem, at) for problem, at in lines.items()]


def _sections(response: Response) -> Iterator[Section]:
    choices = response.choices
    for choice in choices:
        suffix = f" of choice {choice.index}" if len(choices) > 1 else ""
        texts = [
            Section("text", f"Text{suffix}", choice.text),
            Section("refusal", f"Refusal{suffix}", choice.refusal),
            Section("thinking", f"Thinking{suffix}", choice.thinking),
        ]
        yield from (section for section in texts if section.text)
        for call in choice.tool_calls:
            name = f"{call.namespace}.{call.name}" if call.namespace else call.name
            notes = [call.id, "unfinished or invalid" if call.arguments is None else None]
            title = " ".join([f"Tool call{suffix}:", name, *(f"({note})" for note in notes if note)])
            yield Section("tool_call", one_line(title), call.raw_arguments)


def _messages(response: Response) -> list[dict[str, Any]]:
    try:
        return response.to_messages()
    except StreamfoldError:
        return []
