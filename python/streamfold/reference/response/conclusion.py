"""What a response amounts to, once no more of it will come."""

from __future__ import annotations

import json
from typing import Any

from streamfold._json import clean
from streamfold._response.state import ChoiceState, State
from streamfold._types import Timings, Usage
from streamfold.reference.formats.reading import OLLAMA, WITH_CHOICES
from streamfold.reference.framing import Position
from streamfold.reference.records.items import IN_ARRAY
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import Status

_MAX_REPEATS = 30
"""Ollama stops without a word once a token has come more often than this."""
_MAX_TOKEN_BYTES = 32
_REASONS = {
    "stop": "stop end_turn stop_sequence completed eos eos_token tool_calls tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filter refusal sensitive safety recitation language blocklist prohibited_content spii "
    "image_safety image_prohibited_content image_recitation model_armor jailbreak",
    "error": "error failed abort aborted cancelled network_error insufficient_system_resource "
    "malformed_function_call unexpected_tool_call too_many_tool_calls no_image",
}
_MEANINGS = {reason.encode(): meaning for meaning, reasons in _REASONS.items() for reason in reasons.split()}


def _meaning(reason: str) -> str:
    """`stop`, `length`, `content_filter` or `other`; or `error`, which callers see as `other`."""
    return _MEANINGS.get(reason.encode().lower(), "other")


def _ends_in_repeats(choice: Choice) -> bool:
    texts = [text.data for text in choice.texts.values() if text.data]
    return any(
        text.endswith(text[-width:] * _MAX_REPEATS) for text in texts for width in range(1, _MAX_TOKEN_BYTES + 1)
    )


def _position(fold: Fold) -> Position | None:
    return fold.first or fold.head or next((at for _, _, at in fold.problems.list), None)


def conclude(fold: Fold, may_go_on: bool, here: Position) -> State:
    """Settles the status and the problems. With `may_go_on`, a missing end is no fault.

    `here` stands in for the position of a response that has none.
    """
    has_text = any(held.noise.action in ("text", "corrupt") for held in fold.pending)
    for held in fold.pending:
        held.report(False, fold.problems)
    at = fold.latest or _position(fold) or here
    _judge_choices(fold, at)
    if fold.has_http_error:
        fold.problems.flag(Status.ERROR, "http_error", str(fold.http_status), fold.head or at)
        fold.error = fold.error if fold.has_failed else fold.body or f"HTTP {fold.http_status}"
    # Ollama's `/v1` fills in zeros where it has no counts.
    if fold.from_ollama and fold.figures.get("prompt") == fold.figures.get("completion") == 0:
        del fold.figures["prompt"], fold.figures["completion"]
    if not fold.has_failed:
        _judge_end(fold, may_go_on, has_text, at)
    return _state(fold)


def _judge_choices(fold: Fold, at: Position) -> None:
    for choice in fold.choices.values():
        meaning, has_reason = _meaning(choice.reason), bool(choice.reason)
        choice.calls.judge(has_reason or (fold.has_ended and not fold.has_failed), has_reason and meaning != "stop")
        if meaning == "error" and not fold.has_failed:
            fold.problems.flag(Status.ERROR, "failed_finish", choice.reason, at)
            fold.error = choice.reason


def _judge_end(fold: Fold, may_go_on: bool, has_text: bool, at: Position) -> None:
    if fold.first is None and has_text and (not may_go_on or fold.status == Status.MALFORMED):
        fold.problems.flag(Status.MALFORMED, "unreadable_body", fold.content_type, at)
    elif (may_go_on and not fold.has_ended) or (fold.format is None and fold.status >= Status.TRUNCATED):
        pass
    elif fold.format is None and fold.unknown_count:
        fold.flag(Status.MALFORMED, "not_a_response", at)
    elif fold.format is None:
        fold.flag(Status.TRUNCATED, "empty_input", at)
    elif _has_whole_end(fold):
        fold.problems.status = max(fold.status, Status.COMPLETE)
        _advise(fold, at)
    elif fold.from_ollama and fold.is_unnamed:
        fold.flag(Status.TRUNCATED, "runner_died", at)
    else:
        fold.flag(
            Status.TRUNCATED, "repeated_token" if any(map(_ends_in_repeats, fold.choices.values())) else "no_end", at
        )


def _has_whole_end(fold: Fold) -> bool:
    if fold.format == "gemini":
        return fold.is_finished and (fold.has_ended or fold.carrier not in IN_ARRAY)
    if fold.format not in WITH_CHOICES:
        return fold.has_ended
    if fold.is_finished:
        is_clean = fold.status < Status.TRUNCATED and not fold.problems.has("curl_error")
        return fold.has_ended or (is_clean and not fold.from_ollama)
    calls_parse = all(call.is_valid for choice in fold.choices.values() for call in choice.calls.for_client())
    return fold.has_ended and bool(fold.choices) and calls_parse and not (fold.from_ollama and fold.is_unnamed)


def _advise(fold: Fold, at: Position) -> None:
    """Warnings and notes about a response that did end."""
    note, choices = fold.problems.note, list(fold.choices.values())
    if choices and choices[0].reason in ("load", "unload"):
        note("model_loaded", choices[0].reason, at)
        return
    for choice in choices:
        only_thought = choice.texts["thinking"].data and not (choice.texts["text"].data or choice.calls.list)
        limit = "limit_spent_thinking" if only_thought else "token_limit"
        kind = {"length": limit, "content_filter": "content_filter", "other": "other_finish"}.get(
            _meaning(choice.reason)
        )
        if kind and choice.reason:
            note(kind, choice.reason, at)
        for call in choice.calls.for_client():
            if not call.is_valid:
                note("invalid_arguments", call.name, at)
            if not call.name:
                note("unnamed_call", "", at)
    is_whole_body, figures = fold.record_count == 1 and fold.carrier == "bare", fold.figures
    notes = {
        "no_done_marker": fold.format in WITH_CHOICES and not fold.has_ended,
        "unsure_end": fold.format == "gemini" and not fold.has_ended and figures.prompt_tokens() is None,
        "no_finish_reason": not fold.is_finished,
        "empty_output": all(choice.is_empty for choice in choices),
        "several_choices": len(choices) > 1,
        "not_streamed": is_whole_body,
        "no_usage": fold.format in WITH_CHOICES and not is_whole_body and fold.completion_tokens is None,
        "inflated_prompt_speed": figures.claim_is_inflated(),
        "cache_unknown": figures.cached_tokens() is None and figures.prompt_tokens_per_second() is not None,
    }
    for kind in filter(notes.get, notes):
        note(kind, "", at)


def _finish_reason(fold: Fold, choice: Choice) -> Any:
    meaning, has_calls = _meaning(choice.reason), bool(choice.calls.for_client())
    if not choice.reason:
        return "tool_calls" if has_calls and fold.status == Status.COMPLETE else None
    return "tool_calls" if meaning == "stop" and has_calls else "other" if meaning == "error" else meaning


def _choice_state(fold: Fold, choice: Choice) -> ChoiceState:
    text, thinking, refusal = (str(choice.texts[channel]) for channel in ("text", "thinking", "refusal"))
    calls = [
        (call.id or None, call.name, str(call.raw_arguments), call.kind, call.is_valid) for call in choice.calls.list
    ]
    reason, kept = _finish_reason(fold, choice), json.dumps(choice.kept).encode()
    return choice.index, text, thinking, refusal, calls, choice.reason or None, reason, choice.thinking_field, kept


def _state(fold: Fold) -> State:
    figures, (line, offset) = fold.figures, _position(fold) or (None, None)
    choices = [_choice_state(fold, choice) for choice in fold.choices.values()]
    _, text, thinking, refusal, calls, raw_reason, reason, _, _ = (
        choices[0] if choices else _choice_state(fold, Choice(0))
    )
    counts = (
        figures.prompt_tokens(),
        figures.cached_tokens(),
        fold.completion_tokens,
        figures.get("reasoning"),
        figures.get("cache_writes"),
    )
    # Only Ollama's records have times fine enough.
    span = fold.last_time - fold.started if fold.format in OLLAMA and fold.last_time and fold.started else 0
    seconds = map(figures.get, ("generation_seconds", "prompt_seconds", "load_seconds", "total_seconds"))
    return State(
        format=fold.format,
        status=fold.status.name.lower(),
        error=fold.error,
        id=clean(fold.id) or None,
        model=clean(fold.model) or None,
        http_status=fold.http_status,
        started_at=fold.started,
        record_count=fold.record_count,
        line=line,
        byte_offset=offset,
        text=text,
        thinking=thinking,
        refusal=refusal,
        calls=calls,
        raw_finish_reason=raw_reason,
        finish_reason=reason,
        usage=Usage(*(None if count is None else int(count) for count in counts)),
        timings=Timings._make(
            (
                figures.tokens_per_second(),
                figures.prompt_tokens_per_second(),
                *seconds,
                span / 1e6 if span > 0 else None,
                fold.first_token_seconds,
            )
        ),
        problems=[(kind, detail, *at) for kind, detail, at in fold.problems.list],
        last_record=fold.last_record,
        choices=choices,
        key=fold.key,
        meta=fold.meta,
        error_code=fold.error_code,
    )
