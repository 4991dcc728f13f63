"""OpenAI's chat completions with their dialects, and the legacy completions."""

from dataclasses import replace
from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    first,
    first_of,
    get,
    has_any,
    integer,
    is_container,
    items,
    members,
    number,
    string,
    text,
)

_OF_A_CHUNK = (
    "id",
    "object",
    "created",
    "model",
    "choices",
    "usage",
    "system_fingerprint",
    "service_tier",
    "obfuscation",
    "timings",
    "x_groq",
    "time_info",
)
"""The fields that say nothing of a record's format, or that an operation carries."""
_OF_A_CHOICE = ("index", "delta", "message", "text", "logprobs", "finish_reason", "content_filter_results")
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_OF_A_MESSAGE = ("role", "content", "refusal", "tool_calls", "function_call", *_THINKING_FIELDS, "name", "channel")
_CACHED = ("num_cached_tokens", "cached_tokens", "prompt_cache_hit_tokens")
"""Mistral's, Moonshot's and Together's, and DeepSeek's."""
_CACHE_WRITES = ("cache_creation_input_tokens", "cache_creation_tokens", "cache_write_tokens")
"""Qwen's, LiteLLM's and OpenRouter's."""


def _dialect(fingerprint: str, model: str) -> Dialect:
    if fingerprint == "fp_ollama":
        return Dialect.REUSES_IDS | Dialect.ALWAYS_SENDS_DONE | Dialect.STOPS_SILENTLY | Dialect.COUNTS_EXACTLY
    if model.startswith("groq/"):
        return Dialect.CHANGES_IDS | Dialect.HIDES_TOKENS | Dialect.OMITS_ROLE
    return Dialect.OMITS_ROLE if model.startswith("@cf/") else Dialect.NONE


_CHAT = Format(
    "openai-chat",
    {
        "stop": "stop tool_calls function_call eos eos_token",
        "length": "length model_length",
        "filter": "content_filter sensitive",
        "failure": "error abort aborted network_error insufficient_system_resource",
    },
    told_apart_by="id",
    ends_by="done_marker",
    goes_on_after_error=True,
    opens_with_role=True,
    may_hide_reasoning=True,
    dialect=_dialect,
)
_COMPLETIONS = replace(_CHAT, name="openai-completions", sibling=_CHAT, opens_with_role=False)
FORMATS = (_CHAT, _COMPLETIONS)


def _has_marks(record: Any, shape: str) -> bool:
    """Other records have `choices` or a `usage` too: a quiz, an embedding, our own `to_dict()`."""
    has_choices, choices = has_any(record, "choices"), items(record, "choices")
    looks_right = has_any(choices[0], *_OF_A_CHOICE) if choices else has_choices
    return (
        shape.startswith("chat.completion")
        or shape == "text_completion"
        or has_any(record, "x_groq")
        or (has_choices and has_any(record, "created"))
        or (looks_right and not has_any(record, "format"))
        or (has_any(record, "usage") and not shape and not members(record, *_OF_A_CHUNK))
    )


def read(record: Any, kind: str, out: Reading) -> bool:
    if not _has_marks(record, shape := text(record, "object")):
        return False
    out.format, out.only_family_known = _COMPLETIONS if shape == "text_completion" else _CHAT, True
    out.id, out.model, out.time = string(record, "id"), string(record, "model"), number(record, "created")
    out.fingerprint = string(record, "system_fingerprint")
    choices = out.objects(record, "choices")
    for choice in choices:
        _read_choice(choice, shape == "chat.completion.chunk", out)

    # Perplexity counts what its search took.
    if has_any(record, "citations"):
        out.dialect = Dialect.HIDES_TOKENS
    if has_any(record, "x_groq"):
        out.dialect |= Dialect.CHANGES_IDS
        out.fail_on(get(record, "x_groq", "error"))
    for usage in (get(record, "x_groq", "usage"), get(record, "usage"), get(record, "time_info")):
        _read_usage(usage, out)
    timings = get(record, "timings")
    out.figures(timings, 1, timed_prompt="prompt_n", timed_cache="cache_n", timed_completion="predicted_n")
    out.figures(timings, 1, claimed_prompt_speed="prompt_per_second")
    out.figures(timings, 1e3, generation_seconds="predicted_ms", prompt_seconds="prompt_ms")
    out.figures(record, 1, cost="cost")
    # Counts that come with text are running ones, and a later record has the last.
    has_text = any(text(choice, "delta", key) for choice in choices for key in ("content", *_THINKING_FIELDS[:2]))
    has_extras = any(map(is_container, members(record, *_OF_A_CHUNK).values()))
    out.is_worth_keeping |= not choices or (has_any(record, "usage") and not has_text) or has_extras
    return True


def _read_choice(choice: Any, is_chunk: bool, out: Reading) -> None:
    out.push("choice", out.index(choice, "index") or 0)
    out.has_choice = True
    delta, message = get(choice, "delta"), get(choice, "message")
    has_delta, has_reason = out.expect(delta, dict, "delta"), bool(text(choice, "finish_reason"))
    # Perplexity's whole body has its answer in `message`, beside an empty `delta`.
    is_delta_blank = not any(text(value) or is_container(value) for value in members(delta, "role").values())
    if has_delta and not (has_reason and isinstance(message, dict) and is_delta_blank):
        _read_message(delta, False, out)
    elif out.expect(message, dict, "message"):
        out.is_whole, out.shows_start = not has_delta and not is_chunk, has_reason
        out.ending = "if_alone" if out.is_whole else "if_alone_and_finished"
        if not has_reason:
            out.push("fragments")
        _read_message(message, has_reason, out)
    elif has_any(choice, "text"):
        out.format, out.only_family_known, out.ending = _COMPLETIONS, False, "if_alone_and_finished"
        out.add("text", choice, "text")
    out.offer("keep", "logprobs", get(choice, "logprobs"))
    out.offer("finish", get(choice, "finish_reason"))
    for parent in (get(choice, "provider_specific_fields"), choice):
        out.offer("native_finish", string(parent, "native_finish_reason"))
    out.fail_on(get(choice, "error"))
    out.is_worth_keeping |= has_reason or any(map(is_container, members(choice, *_OF_A_CHOICE).values()))


def _read_message(message: Any, is_final: bool, out: Reading) -> None:
    """With `is_final`, the message replaces what was streamed."""
    out.format, out.only_family_known = _CHAT, False
    out.has_role |= bool(text(message, "role"))
    parts = {"thinking": _read_thinking(message, out), "text": [], "refusal": []}
    if isinstance(get(message, "content"), list):
        for part in out.objects(message, "content"):
            _read_content_part(part, parts, out)
    else:
        parts["text"].append(out.string(message, "content"))
    parts["refusal"].append(out.string(message, "refusal"))
    for channel, pieces in parts.items():
        if is_final:
            out.push("replace", channel, "".join(filter(None, pieces)), True)
        else:
            for piece in pieces:
                out.offer("add", channel, piece)

    calls = out.objects(message, "tool_calls")
    for place, call in enumerate(calls):
        _read_call(call, place if is_final else None, out)
    if is_final and calls:
        out.push("withdraw_unlisted_calls")
    legacy = get(message, "function_call")
    if text(legacy, "name") or text(legacy, "arguments"):
        _push_call(CallPiece(place=0 if is_final else None, name=string(legacy, "name")), get(legacy, "arguments"), out)
        out.offer("keep", "function_call", get(legacy, "name"))
    for key, value in members(message, *_OF_A_MESSAGE).items():
        if is_container(value) or text(value):
            # The dot keeps a vendor's field apart from our own tags.
            out.push("keep", f".{key}", value)
        if key in ("audio", "images") and (isinstance(value, dict) or items(value)):
            out.push("media")


def _read_thinking(message: Any, out: Reading) -> list[str | None]:
    """Some servers send the same thinking under several names, so only one is taken."""
    for field in _THINKING_FIELDS:
        if thinking := out.string(message, field):
            out.push("thinking_field", field)
            return [thinking]
    return [
        string(first(get(detail, "text"), get(detail, "summary"))) for detail in items(message, "reasoning_details")
    ]


def _read_content_part(part: Any, parts: dict[str, list[str | None]], out: Reading) -> None:
    match text(part, "type"):
        case "text":
            parts["text"].append(out.string(part, "text"))
        case "thinking":
            parts["thinking"] += [
                string(part, "thinking"),
                *(string(piece, "text") for piece in items(part, "thinking")),
            ]
            out.push("thinking_field", "content")
            out.offer("keep", "thinking_signature", get(part, "signature"))
        case _:
            out.push("media")
            out.push("keep", "content_part", part)


def _read_call(call: dict[str, Any], place: int | None, out: Reading) -> None:
    function, custom = get(call, "function"), get(call, "custom")
    # Some gateways write an empty `custom` beside every function.
    custom = custom if function is None or text(custom, "name") or text(custom, "input") else None
    out.expect(function, dict, "function")
    piece = CallPiece(
        opens=out.is_whole and not has_any(call, "index"),
        place=place,
        key=out.index(call, "index"),
        id=string(call, "id"),
        name=string(first(function, custom), "name"),
        kind="function" if custom is None else "custom",
    )
    _push_call(piece, first(get(function, "arguments"), get(custom, "input")), out)
    if members(call, "index", "id", "type", "function", "custom"):
        out.push("keep", "call", call)


def _push_call(piece: CallPiece, arguments: Any, out: Reading) -> None:
    if piece.place is None:
        out.push("call", piece._replace(arguments=arguments))
    else:
        out.push("call", piece)
        out.offer("replace_arguments", arguments)


def _read_usage(usage: Any, out: Reading) -> None:
    # Vendors' names come first, so that the standard ones win.
    details = first_of(usage, "prompt_tokens_details", "prompt_token_details")
    # Databricks gives Anthropic's name, with a 0 whether or not there is a cache.
    if not has_any(details, "cached_tokens") and integer(usage, "cache_read_input_tokens") != 0:
        out.figures(usage, 1, cached="cache_read_input_tokens")
    for name in _CACHED:
        out.figures(usage, 1, cached=name)
    out.figures(
        usage, 1, reasoning="reasoning_tokens", cache_writes="cache_creation_input_tokens", cost="estimated_cost"
    )
    out.figures(usage, 1, cost="cost", total="total_tokens", prompt="prompt_tokens", completion="completion_tokens")
    out.figures(
        usage, 1, generation_seconds="completion_time", prompt_seconds="prompt_time", total_seconds="total_time"
    )
    out.figures(get(usage, "cost"), 1, cost="total_cost")
    for name in _CACHE_WRITES:
        out.figures(details, 1, cache_writes=name)
    out.figures(details, 1, cached="cached_tokens")
    out.figures(get(usage, "completion_tokens_details"), 1, reasoning="reasoning_tokens")
