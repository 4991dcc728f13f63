"""What a response amounts to, once no more of it will come. Its figures must add up, by five rules:

1. Order. Where records are numbered, or blocks are opened and closed, a gap, a piece of a block that is not open, or a
   block left open at a natural stop is a loss, unless the final record restates the answer.
2. Counts. What the server counted must be explained by what arrived. Only plain text can be counted so.
3. Promises. A stream whose finish reason promises a call needs one. A final record belongs to the response that it
   ends. A relay's native finish reason decides a failure or the token limit.
4. Starts. A start is shown, unsure or lost. It is unsure where a chat stream's first choice has no role. In a log, that
   is lost if it comes first, or after damage or a response that has not finished. Otherwise it is a warning.
5. One verdict. `conclude` alone gives a status, by the first row that applies:

| State | Status |
|---|---|
| the server reported an error, in a record, by its HTTP status or as a finish reason | error |
| something in it could not be read, it is mixed with another, or none of its records has a known format | malformed |
| it has no whole end, and more may come | in progress |
| it has no whole end, or its last record is torn | truncated |
| it breaks one of the first four rules | malformed |
| otherwise | complete |
"""

import json

from streamfold._json import clean, dumps
from streamfold._response.state import ChoiceState, State
from streamfold._types import FinishReason, Timings, Usage
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.framing import Position
from streamfold.reference.records.items import IN_ARRAY
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.continuity import loss_in
from streamfold.reference.response.fold import Clock, Fold, Label, seconds_between
from streamfold.reference.response.ollama import quirks, window
from streamfold.reference.response.problems import Status
from streamfold.reference.response.start import start_of

_FINISH_REASONS: dict[str, FinishReason] = {"stop": "stop", "length": "length", "filter": "content_filter"}


def conclude(fold: Fold, may_go_on: bool, here: Position) -> State:
    """With `may_go_on`, a missing end is no fault. `here` stands in for the position of a response that has none."""
    problems, has_text = fold.problems, any(held.noise.action in ("text", "corrupt") for held in fold.pending)
    for held in fold.pending:
        held.report(False, problems)
    at = fold.latest or fold.position or here
    judge_calls(fold)
    for choice in fold.choices.values():
        if choice.meaning == "failure" and not fold.has_failed:
            problems.flag(Status.ERROR, "failed_finish", choice.cause, at)
            fold.error = choice.cause
    if fold.has_http_error:
        problems.flag(Status.ERROR, "http_error", str(fold.http_status), fold.head or at)
        fold.error = fold.error if fold.has_failed else fold.body or f"HTTP {fold.http_status}"
    if fold.has_failed:
        pass
    elif fold.first is None and has_text and (not may_go_on or problems.status == Status.MALFORMED):
        problems.flag(Status.MALFORMED, "unreadable_body", fold.content_type, at)
    elif (may_go_on and not fold.has_ended) or (fold.format is None and problems.status >= Status.TRUNCATED):
        pass
    elif fold.format is None and fold.unknown_count:
        fold.flag("not_a_response", at)
    elif fold.format is None:
        problems.flag(Status.TRUNCATED, "empty_input", "", at)
    elif _has_whole_end(fold):
        _judge_ended(fold, fold.format, at)
    else:
        problems.flag(Status.TRUNCATED, quirks.silent_stop(fold) or "no_end", "", at)
    if (clock := fold.label and fold.label.clock) and clock.problem and problems.status == Status.TRUNCATED:
        problems.list.insert(0, (*clock.problem, at))
    return _state(fold)


def judge_calls(fold: Fold) -> None:
    for choice in fold.choices.values():
        has_stopped = bool(choice.reason and not choice.is_reopened) or (fold.has_ended and not fold.has_failed)
        choice.calls.judge(has_stopped, bool(choice.reason) and choice.meaning != "stop")


def _has_whole_end(fold: Fold) -> bool:
    if fold.ends_by == "own_record" or (fold.carrier in IN_ARRAY and not fold.has_ended):
        return fold.has_ended
    if fold.ends_by == "finish_reason":
        # No stream spreads a bare chunk over several lines.
        return fold.ends_on_reasons or (bool(fold.choices) and fold.is_unstreamed and b"\n" in fold.last_record)
    # Final counts stand in for a finish reason. If any choice has one, the first must.
    reasons = [choice.reason for choice in fold.choices.values()]
    has_counts = fold.has_final_counts and bool(reasons) and (bool(reasons[0]) or not any(reasons))
    has_counts = has_counts and all(call.is_valid for call in fold.all_calls if call.is_offered)
    if fold.has_ended:
        is_whole_body = fold.is_unstreamed and fold.opening.is_shown and Dialect.STOPS_SILENTLY not in fold.dialect
        return fold.is_finished or is_whole_body or has_counts
    if any(held.is_damage and not held.is_unowned for held in fold.pending) or fold.problems.has("curl_error"):
        return False
    # Outside SSE there is no `[DONE]` to wait for.
    if fold.carrier == "bare":
        return fold.ends_on_reasons or has_counts
    has_gone_on = any(choice.has_gone_on for choice in fold.choices.values())
    return fold.is_finished and not (has_gone_on or Dialect.ALWAYS_SENDS_DONE in fold.dialect)


def _judge_ended(fold: Fold, rules: Format, at: Position) -> None:
    problems, figures, choices, start = fold.problems, fold.figures, fold.choices.values(), start_of(fold, rules)
    problems.status = max(problems.status, Status.COMPLETE)
    if problems.status == Status.COMPLETE and (kind := "missing_start" if start == "lost" else loss_in(fold, rules)):
        fold.flag(kind, (fold.first or at) if kind == "missing_start" else at)
    for choice in choices:
        if choice.meaning == "model_load":
            return problems.note("model_loaded", choice.cause, at)
        only_thought = choice.texts["thinking"].data and not (choice.texts["text"].data or choice.calls.list)
        limit = "limit_spent_thinking" if only_thought else "token_limit"
        kinds = {"length": limit, "filter": "content_filter", "other": "other_finish"}
        if choice.cause and choice.meaning in kinds:
            problems.note(kinds[choice.meaning], choice.cause, at)
        for call in choice.calls.offered():
            if not call.is_valid:
                problems.note("invalid_arguments", call.name, at)
            if not call.name:
                problems.note("unnamed_call", "", at)
    is_bare_body, sends_done = fold.record_count == 1 and fold.carrier == "bare", rules.ends_by == "done_marker"
    lacks_counts = rules.ends_by == "finish_reason" and not fold.has_ended and figures.prompt_tokens() is None
    notes = {
        "no_done_marker": sends_done and not fold.has_ended and fold.carrier == "event",
        "unsure_start": start == "unsure" and problems.status == Status.COMPLETE,
        "unsure_end": lacks_counts and not rules.has_trailing_counts,
        "no_final_counts": lacks_counts and rules.has_trailing_counts,
        "no_finish_reason": not fold.is_finished,
        "empty_output": fold.is_empty,
        "several_choices": len(choices) > 1,
        "not_streamed": is_bare_body,
        "no_usage": sends_done and not is_bare_body and _usage(fold).completion_tokens is None,
        "inflated_prompt_speed": figures.claim_is_inflated(),
        "cache_unknown": figures.cached_tokens() is None and figures.prompt_tokens_per_second() is not None,
    }
    for kind in filter(notes.get, notes):
        problems.note(kind, "", at)


def _usage(fold: Fold) -> Usage:
    figures = fold.figures
    prompt, completion = figures.prompt_tokens(), figures.completion_tokens()
    if completion is None and fold.has_ended:
        completion = figures.get("opening_completion")
    if Dialect.COUNTS_EXACTLY in fold.dialect and prompt == completion == 0:
        prompt = completion = None
    counts = (prompt, figures.cached_tokens(), completion, figures.get("reasoning"), figures.get("cache_writes"))
    return Usage._make((*(None if count is None else int(count) for count in counts), figures.get("cost")))


def _timings(fold: Fold, label: Label) -> Timings:
    """A recorder's times stand in for those that the server does not give."""
    figures, clock = fold.figures, label.clock or Clock(None, False)
    sent, speed = clock.sent if clock.has_first_line else None, figures.tokens_per_second()
    if not (generation := figures.get("generation_seconds")):
        generation = seconds_between(clock.first_token, clock.last_token) or None
        # Reasoning that is not shown took its time before the first token.
        is_shown = any(choice.texts["thinking"].data for choice in fold.choices.values())
        tokens = (figures.completion_tokens() or 0) if is_shown else figures.answer_tokens()
        speed = tokens / generation if generation and tokens > 0 else None
    total = figures.get("total_seconds") or seconds_between(sent, clock.latest)
    wait = seconds_between(sent, clock.first_token) if label.clock else label.first_token_seconds
    seconds = generation, figures.get("prompt_seconds"), figures.get("load_seconds"), total
    return Timings(speed, figures.prompt_tokens_per_second(), *seconds, window.span_seconds(fold), wait)


def _choice_state(fold: Fold, choice: Choice) -> ChoiceState:
    text, thinking, refusal = (str(choice.texts[channel]) for channel in ("text", "thinking", "refusal"))
    reason = _FINISH_REASONS.get(choice.meaning, "other") if choice.reason else None
    if choice.calls.offered() and (reason == "stop" or (not reason and fold.problems.status == Status.COMPLETE)):
        reason = "tool_calls"
    calls, kept = [call.state() for call in choice.calls.list], json.dumps(choice.kept).encode()
    return choice.index, text, thinking, refusal, calls, choice.reason or None, reason, choice.thinking_field, kept


def _state(fold: Fold) -> State:
    label, (line, offset) = fold.label or Label(), fold.position or (None, None)
    choices = [_choice_state(fold, choice) for choice in fold.choices.values()]
    return State(
        fold.format.name if fold.format else None,
        fold.problems.status.name.lower(),
        fold.error,
        clean(fold.id) or None,
        clean(fold.model) or None,
        fold.http_status or label.status,
        (label.clock and label.clock.sent) or fold.started or label.time,
        fold.record_count,
        line,
        offset,
        *(choices[0] if choices else _choice_state(fold, Choice(0)))[1:7],
        usage=_usage(fold),
        timings=_timings(fold, label),
        problems=[(kind, detail, *at) for kind, detail, at in fold.problems.list],
        last_record=fold.last_record,
        choices=choices,
        key=label.key,
        meta=None if label.meta is None else clean(dumps(label.meta)),
        kept_records=b"[%b]" % b",".join(fold.kept_records),
        error_code=fold.error_code,
    )
