"""What a response amounts to, once no more of it will come. The first row that applies gives its status.

| State | Status |
|---|---|
| the server reported an error, in a record, by its HTTP status or as a finish reason | error |
| something in it could not be read, or it is mixed with another | malformed |
| it has records, but none of a known format | malformed |
| it has no whole end, and more may come | in progress |
| it has no whole end, or its last record is torn | truncated |
| it has lost its start, or has more chunks than tokens | malformed |
| otherwise | complete |

What a whole end is depends on the format's `ends_by`:

| `ends_by` | A whole end |
|---|---|
| `own_record` | that record |
| `finish_reason` | a finish reason on every choice, and no content after it |
| `done_marker` | `[DONE]`, after finish reasons or final counts |
| | finish reasons with no content after them, unless the server always sends `[DONE]` |
"""

import json

from streamfold._json import clean
from streamfold._response.state import ChoiceState, State
from streamfold._types import FinishReason, Timings, Usage
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.framing import Position
from streamfold.reference.records.items import IN_ARRAY
from streamfold.reference.response import window
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import Status
from streamfold.reference.response.start import has_lost_start, is_start_unsure

_MAX_REPEATS = 30
"""A server that stops silently does so once a token has come more often than this."""
_MAX_TOKEN_BYTES = 32
_FINISH_REASONS: dict[str, FinishReason] = {"stop": "stop", "length": "length", "filter": "content_filter"}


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
    if not fold.has_failed:
        _judge_end(fold, may_go_on, has_text, at)
    return _state(fold)


def judge_calls(fold: Fold) -> None:
    for choice in fold.choices.values():
        has_stopped = bool(choice.reason and not choice.is_reopened) or (fold.has_ended and not fold.has_failed)
        choice.calls.judge(has_stopped, bool(choice.reason) and choice.meaning != "stop")


def _judge_choices(fold: Fold, at: Position) -> None:
    judge_calls(fold)
    for choice in fold.choices.values():
        if choice.meaning == "failure" and not fold.has_failed:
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
        if fold.status == Status.COMPLETE:
            _judge_start(fold, at)
        _advise(fold, fold.format, at)
    elif Dialect.STOPS_SILENTLY in fold.dialect and fold.is_unnamed:
        fold.flag(Status.TRUNCATED, "runner_died", at)
    elif Dialect.STOPS_SILENTLY in fold.dialect and any(map(_ends_in_repeats, fold.choices.values())):
        fold.flag(Status.TRUNCATED, "repeated_token", at)
    else:
        fold.flag(Status.TRUNCATED, "no_end", at)


def _judge_start(fold: Fold, at: Position) -> None:
    if has_lost_start(fold):
        fold.flag(Status.MALFORMED, "missing_start", fold.first or at)
    elif Dialect.COUNTS_EXACTLY in fold.dialect and window.has_too_many_chunks(fold):
        fold.flag(Status.MALFORMED, "mixed_responses", at)


def _has_whole_end(fold: Fold) -> bool:
    choices, is_lone_record = fold.choices.values(), fold.record_count == 1 and fold.carrier != "event"
    ends_on_reasons = fold.is_finished and not any(choice.is_reopened for choice in choices)
    if fold.ends_by == "own_record":
        return fold.has_ended
    if fold.carrier in IN_ARRAY and not fold.has_ended:
        return False
    if fold.ends_by == "finish_reason":
        # No stream spreads a bare chunk over several lines.
        return ends_on_reasons or (bool(choices) and is_lone_record and b"\n" in fold.last_record)
    if fold.has_ended:
        is_whole_body = is_lone_record and fold.start.is_shown and Dialect.STOPS_SILENTLY not in fold.dialect
        return fold.is_finished or is_whole_body or _is_ended_by_counts(fold)
    if fold.status >= Status.TRUNCATED or fold.problems.has("curl_error"):
        return False
    # Outside SSE there is no `[DONE]` to wait for.
    if fold.carrier == "bare":
        return ends_on_reasons or _is_ended_by_counts(fold)
    needs_done = Dialect.ALWAYS_SENDS_DONE in fold.dialect or any(choice.has_gone_on for choice in choices)
    return fold.is_finished and not needs_done


def _is_ended_by_counts(fold: Fold) -> bool:
    """Whether final counts stand in for a finish reason. If any choice has one, the first must."""
    reasons = [choice.reason for choice in fold.choices.values()]
    calls_parse = all(call.is_valid for call in fold.all_calls if call.is_offered)
    return fold.has_final_counts and bool(reasons) and (bool(reasons[0]) or not any(reasons)) and calls_parse


def _advise(fold: Fold, rules: Format, at: Position) -> None:
    """Warnings and notes about a response that did end."""
    note, choices = fold.problems.note, list(fold.choices.values())
    if choices and choices[0].meaning == "model_load":
        note("model_loaded", choices[0].reason, at)
        return
    for choice in choices:
        only_thought = choice.texts["thinking"].data and not (choice.texts["text"].data or choice.calls.list)
        limit = "limit_spent_thinking" if only_thought else "token_limit"
        kinds = {"length": limit, "filter": "content_filter", "other": "other_finish"}
        if choice.reason and choice.meaning in kinds:
            note(kinds[choice.meaning], choice.reason, at)
        for call in choice.calls.offered():
            if not call.is_valid:
                note("invalid_arguments", call.name, at)
            if not call.name:
                note("unnamed_call", "", at)
    is_whole_body, figures = fold.record_count == 1 and fold.carrier == "bare", fold.figures
    sends_done = rules.ends_by == "done_marker"
    may_lack_start = rules.opens_with_role and not is_whole_body and fold.status == Status.COMPLETE
    lacks_counts = rules.ends_by == "finish_reason" and not fold.has_ended and figures.prompt_tokens() is None
    notes = {
        "no_done_marker": sends_done and not fold.has_ended and fold.carrier == "event",
        "unsure_start": may_lack_start and is_start_unsure(fold),
        "unsure_end": lacks_counts and not rules.has_trailing_counts,
        "no_final_counts": lacks_counts and rules.has_trailing_counts,
        "no_finish_reason": not fold.is_finished,
        "empty_output": all(choice.is_empty for choice in choices),
        "several_choices": len(choices) > 1,
        "not_streamed": is_whole_body,
        "no_usage": sends_done and not is_whole_body and _usage(fold).completion_tokens is None,
        "inflated_prompt_speed": figures.claim_is_inflated(),
        "cache_unknown": figures.cached_tokens() is None and figures.prompt_tokens_per_second() is not None,
    }
    for kind in filter(notes.get, notes):
        note(kind, "", at)


def _finish_reason(fold: Fold, choice: Choice) -> FinishReason | None:
    has_calls = bool(choice.calls.offered())
    if not choice.reason:
        return "tool_calls" if has_calls and fold.status == Status.COMPLETE else None
    return "tool_calls" if choice.meaning == "stop" and has_calls else _FINISH_REASONS.get(choice.meaning, "other")


def _usage(fold: Fold) -> Usage:
    figures = fold.figures
    prompt, completion = figures.prompt_tokens(), figures.completion_tokens()
    if completion is None and fold.has_ended:
        completion = figures.get("opening_completion")
    if Dialect.COUNTS_EXACTLY in fold.dialect and prompt == completion == 0:
        prompt = completion = None
    counts = (prompt, figures.cached_tokens(), completion, figures.get("reasoning"), figures.get("cache_writes"))
    return Usage._make((*(None if count is None else int(count) for count in counts), figures.get("cost")))


def _choice_state(fold: Fold, choice: Choice) -> ChoiceState:
    text, thinking, refusal = (str(choice.texts[channel]) for channel in ("text", "thinking", "refusal"))
    calls = [call.state() for call in choice.calls.list]
    reason, kept = _finish_reason(fold, choice), json.dumps(choice.kept).encode()
    return choice.index, text, thinking, refusal, calls, choice.reason or None, reason, choice.thinking_field, kept


def _state(fold: Fold) -> State:
    figures, (line, offset) = fold.figures, _position(fold) or (None, None)
    choices = [_choice_state(fold, choice) for choice in fold.choices.values()]
    _, text, thinking, refusal, calls, raw_reason, reason, _, _ = (
        choices[0] if choices else _choice_state(fold, Choice(0))
    )
    seconds = map(figures.get, ("generation_seconds", "prompt_seconds", "load_seconds", "total_seconds"))
    return State(
        format=fold.format.name if fold.format else None,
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
        usage=_usage(fold),
        timings=Timings._make(
            (
                figures.tokens_per_second(),
                figures.prompt_tokens_per_second(),
                *seconds,
                window.span_seconds(fold),
                fold.first_token_seconds,
            )
        ),
        problems=[(kind, detail, *at) for kind, detail, at in fold.problems.list],
        last_record=fold.last_record,
        choices=choices,
        key=fold.key,
        meta=fold.meta,
        kept_records=b"[%b]" % b",".join(fold.kept_records),
        error_code=fold.error_code,
    )
