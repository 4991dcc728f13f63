"""The report on one response, for a person to read."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamfold import Response, StreamfoldError
from streamfold.cli.terminal import as_json, one_line, visible

_COLOURS = {"complete": "green", "truncated": "yellow", "malformed": "red", "error": "red", "warning": "yellow"}


class Reporter:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._count = 0

    def show(self, response: Response) -> bool:
        self._count += 1
        if self._count > 1:
            self._console.print()
        status = (response.status, f"bold {_COLOURS[response.status]}")
        self._console.rule(Text.assemble((f"Response {self._count}: ", "bold"), status), align="left", style="dim")
        self._console.print(
            _grid([(Text(label, "dim"), Text(one_line(value))) for label, value in _summary(response) if value])
        )
        self._problems(response)
        for choice in response.choices:
            suffix = f" of choice {choice.index}" if len(response.choices) > 1 else ""
            self._section(f"Text{suffix}", choice.text)
            self._section(f"Refusal{suffix}", choice.refusal)
            self._section(f"Thinking{suffix}", choice.thinking, "dim")
            for call in choice.tool_calls:
                notes = [call.id, "unfinished or invalid" if call.arguments is None else None]
                name = " ".join([call.name, *(f"({note})" for note in notes if note)])
                self._section(f"Tool call{suffix}: {one_line(name)}", call.raw_arguments or "(no arguments)")
        self._next_message(response)
        return response.status == "complete"

    def _heading(self, title: str) -> None:
        self._console.print(Text(f"\n{title}", "bold"))

    def _section(self, title: str, text: str, style: str = "") -> None:
        if text:
            self._heading(title)
            # The indent keeps a model's text from passing for a part of the report.
            self._console.print(Padding(Text(visible(text), style), (0, 0, 0, 2), expand=False))

    def _problems(self, response: Response) -> None:
        lines: dict[tuple[str, str, str], list[str]] = {}
        for kind, severity, message, line, _ in response.problems:
            lines.setdefault((kind, severity, message), []).append(str(line))
        rows = [
            (
                Text(severity, _COLOURS.get(severity, "cyan")),
                Text.assemble(one_line(message), (f" [{kind}, line{'s' * (len(at) > 1)} {', '.join(at)}]", "dim")),
            )
            for (kind, severity, message), at in lines.items()
        ]
        if rows:
            self._heading("Problems")
            self._console.print(Padding(_grid(rows), (0, 0, 0, 2), expand=False))

    def _next_message(self, response: Response) -> None:
        try:
            messages = response.to_messages()
        except StreamfoldError:
            return
        self._heading("Next message")
        for message in messages:
            # Unwrapped, so that it can be copied.
            self._console.print(f"  {as_json(message)}", soft_wrap=True)


def _grid(rows: list[tuple[Text, Text]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _summary(response: Response) -> Iterator[tuple[str, str]]:
    usage, timings = response.usage, response.timings
    reason, raw_reason = response.finish_reason, response.raw_finish_reason
    yield "Format", response.format or ""
    yield "Model", response.model or ""
    yield "Id", response.id or ""
    yield "HTTP status", str(response.http_status or "")
    yield "Error", response.error or ""
    yield "Started", response.started_at.strftime("%Y-%m-%d %H:%M:%S UTC") if response.started_at else ""
    yield "Finish", f"{reason} ({raw_reason})" if raw_reason not in (None, reason) else reason or ""
    chunks = _count(response.record_count, "chunk")
    yield "Stream", f"{chunks}, from line {response.line}" if response.record_count else ""
    output = _figures(usage.completion_tokens, usage.reasoning_tokens, "reasoning")
    yield "Output", _with_speed(output, timings.generation_seconds, timings.tokens_per_second)
    prompt = _figures(usage.prompt_tokens, usage.cached_tokens, "cached")
    yield "Prompt", _with_speed(prompt, timings.prompt_seconds, timings.prompt_tokens_per_second)
    yield "Load time", _seconds(timings.load_seconds)
    yield "Total time", _seconds(timings.total_seconds)
    yield "First to last", _seconds(timings.span_seconds)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _figures(tokens: int | None, part: int | None, name: str) -> str:
    return "" if tokens is None else _count(tokens, "token") + (f" ({part:,} {name})" if part else "")


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f} s"


def _with_speed(tokens: str, seconds: float | None, speed: float | None) -> str:
    amount = " in ".join(filter(None, (tokens, _seconds(seconds))))
    return amount if speed is None else f"{amount}, {speed:.1f} tokens/s"
