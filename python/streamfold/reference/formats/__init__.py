"""What a record means. A format declares its rules, turns one record into a `Reading`, and keeps no state."""

from typing import Any

from streamfold.reference.formats import anthropic, bedrock, chat, cohere, errors, gemini, ollama, responses
from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.rules import Format, Meaning
from streamfold.reference.formats.value import has_any, text

_MODULES = (responses, anthropic, cohere, chat, gemini, ollama, bedrock)
"""Each has `FORMATS`, and a `read` that takes a record only if it bears the format's own marks."""
ALL: list[Format] = [one for module in _MODULES for one in module.FORMATS]
_OF_A_FAILURE = ("error", "fail", "timeout", "abort", "malformed")
"""A finish reason that no format knows is a failure if it holds one of these."""


def meaning_of(own: Format | None, reason: str) -> Meaning:
    """A gateway may pass another format's reason on, so all formats are asked, the response's own first."""
    word = reason.encode().lower().decode()
    classes = (item for one in (own, *ALL) if one for item in one.reasons.items())
    names_failure = any(part in word for part in _OF_A_FAILURE)
    unknown: Meaning = "failure" if names_failure else "other"
    return next((meaning for meaning, words in classes if word in words.split()), unknown)


def read(record: dict[str, Any], event: str) -> Reading:
    """`event` is the name of the record's event, which counts only where the record does not say what it is."""
    plain = _read(record, "")
    is_unclear = not plain.is_typed and (plain.format is None or plain.only_family_known)
    return _read(record, event) if event == "error" or (event and is_unclear) else plain


def _read(record: dict[str, Any], event: str) -> Reading:
    # SSE calls every event without a name "message".
    kind = text(record, "type") or ("" if event == "message" else event)
    out = Reading(is_typed=bool(kind))
    if not any(module.read(record, kind, out) for module in _MODULES):
        out.is_ping = kind == "ping"
        out.is_bystander = event != "error" and _is_bystander(record)
    if not out.is_bystander:
        errors.read(record, "error" in (kind, event), out)
    return out


def _is_bystander(record: dict[str, Any]) -> bool:
    """Whether a record of no format is a line of the program's own log, or a request."""
    is_request = has_any(record, "messages", "contents") or (
        has_any(record, "model") and has_any(record, "prompt", "input")
    )
    return has_any(record, "level", "levelname", "severity", "log.level", "@level") or (
        is_request and not has_any(record, "response", "output", "completion", "error")
    )
