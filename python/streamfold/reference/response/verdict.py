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

from streamfold._json import clean, dumps
from streamfold._response.state import ChoiceState, State
from streamfold._types import FinishReason, Status, Timings, Usage
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.framing import Position
from streamfold.reference.records.items import IN_ARRAY
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.continuity import loss_in, start_of
from streamfold.reference.response.fold import UNKNOWN, Fold
from streamfold.reference.response.label import Label, seconds_between
from streamfold.reference.response.ollama import quirks, window
from streamfold.reference.response.problems import is_damage

_FINISH_REASONS: dict[str, FinishReason] = {"stop": "stop", "length": "length", "filter": "content_filter"}
_WARNINGS = {"length": "token_limit", "filter": "content_filter", "other": "other_finish"}


def conclude(fold: Fold, may_go_on: bool, here: Position) -> State:
    """With `may_go_on`, a missing end is no fault. `here` stands in for the position of a response that has none."""
    problems, label = fold.problems, fold.label or Label()
    has_text = fold.first is None and any(held.noise.action in ("text", "corrupt") for held in fold.pending)
    for held in fold.pending:
        held.report(False, problems)
    at, has_ended = fold.latest or fold.position or here, False
    judge_calls(fold)
    for choice in fold.choices.values():
        if choice.meaning == "failure":
            fold.fail(choice.cause, None, at, "failed_finish")
    if fold.has_http_error:
        problems.add("http_error", fold.head or at, str(fold.http_status))
        fold.error = fold.error if fold.has_failed else fold.body or f"HTTP {fold.http_status}"
    if has_text and not fold.has_failed and (not may_go_on or problems.fault == "malformed"):
        problems.add("unreadable_body", at, fold.content_type)
    elif fold.has_failed or (may_go_on and not fold.has_ended) or (fold.format is UNKNOWN and problems.fault):
        pass
    elif fold.format is UNKNOWN:
        problems.add("not_a_response" if fold.unknown_count else "empty_input", at)
    elif has_ended := _has_whole_end(fold):
        _judge_ended(fold, at)
    else:
        problems.add(quirks.silent_stop(fold) or "no_end", at)
    if label.clock.problem and problems.fault == "truncated":
        problems.insert(0, (*label.clock.problem, at))
    return _state(fold, label, problems.fault or ("complete" if has_ended else "in_progress"))


def judge_calls(fold: Fold) -> None:
    for choice in fold.choices.values():
        has_stopped = bool(choice.reason and not choice.is_reopened) or (fold.has_ended and not fold.has_failed)
        choice.calls.judge(has_stopped, bool(choice.reason) and choice.meaning != "stop")


def _has_whole_end(fold: Fold) -> bool:
    if fold.format.ends_by == "own_record" or (fold.carrier in IN_ARRAY and not fold.has_ended):
        return fold.has_ended
    if fold.format.ends_by == "finish_reason":
        # No stream spreads a bare chunk over several lines.
        return fold.ends_on_reasons or (bool(fold.choices) and fold.is_unstreamed and b"\n" in fold.last_record)
    # Final counts stand in for a finish reason. If any choice has one, the first must.
    reasons = [choice.reason for choice in fold.choices.values()]
    has_counts = fold.has_final_counts and bool(reasons) and (bool(reasons[0]) or not any(reasons))
    has_counts &= all(call.is_valid for call in fold.calls if call.is_offered)
    if fold.has_ended:
        is_whole_body = fold.is_unstreamed and fold.opening.is_shown and Dialect.STOPS_SILENTLY not in fold.dialect
        return fold.is_finished or is_whole_body or has_counts
    if any(is_damage(it.noise) and not it.is_unowned for it in fold.pending) or fold.problems.count_of("curl_error"):
        return False
    # Outside SSE there is no `[DONE]` to wait for.
    if fold.carrier == "bare":
        return fold.ends_on_reasons or has_counts
    has_gone_on = any(choice.has_gone_on for choice in fold.choices.values())
    return fold.is_finished and not (has_gone_on or Dialect.ALWAYS_SENDS_DONE in fold.dialect)


def _judge_ended(fold: Fold, at: Position) -> None:
    problems, figures, rules, start = fold.problems, fold.figures, fold.format, start_of(fold)
    if not problems.fault and (kind := "missing_start" if start == "lost" else loss_in(fold)):
        problems.add(kind, (fold.first or at) if kind == "missing_start" else at)
    for choice in fold.choices.values():
        if choice.meaning == "model_load":
            return problems.add("model_loaded", at, choice.cause)
        only_thought = choice.texts["thinking"].data and not (choice.texts["text"].data or choice.calls)
        if choice.cause and (kind := _WARNINGS.get(choice.meaning)):
            problems.add("limit_spent_thinking" if kind == "token_limit" and only_thought else kind, at, choice.cause)
        for call in choice.calls:
            if call.is_offered and not call.is_valid:
                problems.add("invalid_arguments", at, call.name)
            if call.is_offered and not call.name:
                problems.add("unnamed_call", at)
    is_bare_body, sends_done = fold.record_count == 1 and fold.carrier == "bare", rules.ends_by == "done_marker"
    lacks_counts = rules.ends_by == "finish_reason" and not fold.has_ended and figures.prompt_tokens() is None
    # The server's own prompt speed counts cached tokens, unless it has left them out as `cache_n`.
    counts_cached = figures.get("cached", 0) > 0 and "timed_cache" not in figures
    notes = {
        "no_done_marker": sends_done and not fold.has_ended and fold.carrier == "event",
        "unsure_start": start == "unsure" and not problems.fault,
        "no_final_counts" if rules.has_trailing_counts else "unsure_end": lacks_counts,
        "no_finish_reason": not fold.is_finished,
        "empty_output": fold.is_empty,
        "several_choices": len(fold.choices) > 1,
        "not_streamed": is_bare_body,
        "no_usage": sends_done and not is_bare_body and _usage(fold).completion_tokens is None,
        "inflated_prompt_speed": counts_cached and "claimed_prompt_speed" in figures,
        "cache_unknown": figures.cached_tokens() is None and figures.prompt_tokens_per_second() is not None,
    }
    problems += [(kind, "", at) for kind in notes if notes[kind]]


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
    figures, clock, speed = fold.figures, label.clock, fold.figures.tokens_per_second()
    if not (generation := figures.get("generation_seconds")):
        generation = seconds_between(clock.first_token, clock.last_token) or None
        # Reasoning that is not shown took its time before the first token.
        tokens = (figures.completion_tokens() or 0) if fold.texts("thinking") else figures.answer_tokens()
        speed = tokens / generation if generation and tokens > 0 else None
    total = figures.get("total_seconds") or seconds_between(clock.sent, clock.latest)
    wait = seconds_between(clock.sent, clock.first_token) if clock.sent else label.first_token_seconds
    seconds = generation, figures.get("prompt_seconds"), figures.get("load_seconds"), total
    return Timings(speed, figures.prompt_tokens_per_second(), *seconds, window.span_seconds(fold), wait)


def _choice_state(choice: Choice, status: Status) -> ChoiceState:
    text, thinking, refusal = (str(choice.texts[channel]) for channel in ("text", "thinking", "refusal"))
    reason = _FINISH_REASONS.get(choice.meaning, "other") if choice.reason else None
    if any(call.is_offered for call in choice.calls) and (reason == "stop" or (not reason and status == "complete")):
        reason = "tool_calls"
    calls, kept = [call.state() for call in choice.calls], b"[%b]" % b",".join(choice.kept)
    return choice.index, text, thinking, refusal, calls, choice.reason or None, reason, choice.thinking_field, kept


def _state(fold: Fold, label: Label, status: Status) -> State:
    choices = [_choice_state(choice, status) for choice in fold.choices.values()]
    line, offset = fold.position or (None, None)
    return State(
        fold.format.name or None,
        status,
        fold.error,
        clean(fold.id) or None,
        clean(fold.model) or None,
        fold.http_status or label.status,
        label.clock.began or fold.started or label.time,
        fold.record_count,
        line,
        offset,
        *(choices[0] if choices else _choice_state(Choice(0), status))[1:7],
        usage=_usage(fold),
        timings=_timings(fold, label),
        problems=[(kind, detail, *at) for kind, detail, at in fold.problems],
        last_record=fold.last_record,
        choices=choices,
        key=label.key,
        meta=None if label.meta is None else clean(dumps(label.meta)),
        kept_records=b"[%b]" % b",".join(fold.kept_records),
        error_code=fold.error_code,
    )
