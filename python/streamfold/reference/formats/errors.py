"""Errors, under whatever names a vendor gives them."""

from typing import Any

from streamfold._json import clean
from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.value import (
    as_text,
    code_of,
    first,
    first_of,
    get,
    integer,
    is_container,
    items,
    members,
    text,
)

_MESSAGES = ("message", "detail", "msg", "error_message", "error_msg", "status_msg", "Message", "errorMessage")
_CODES = ("code", "error_code", "status_code", "error_type", "errorCode", "type")
_TRIMMINGS = (
    *("id", "request_id", "requestId", "object", "created", "timestamp", "model", "status", "statusCode", "title"),
    *("instance", "param", "success", "error", "system_fingerprint", "choices", "usage"),
)
"""What else a record without a code may have, and still hold only an error."""


def read(record: dict[str, Any], is_named: bool, out: Reading) -> None:
    """`is_named` says that the record's type, or its event's name, is `error`."""
    has_no_content = out.format is None or (out.only_family_known and not out.has_choice and out.ending == "never")
    listed = items(record, "errors")[:1] if has_no_content else []
    if not out.fail_on(first(get(record, "error"), *listed), first_of(record, *_CODES[:-1])) and (
        is_named or text(record, "object") == "error" or (has_no_content and _holds_only_an_error(record, out))
    ):
        out.fail_on(record)
    if integer(record, "base_resp", "status_code"):
        out.fail_on(record["base_resp"])


def _holds_only_an_error(record: dict[str, Any], out: Reading) -> bool:
    has_message = bool(text(first_of(record, *_MESSAGES))) or is_container(get(record, "detail"))
    code, others = first_of(record, *_CODES[:-1]), members(record, *_MESSAGES, *_CODES, *_TRIMMINGS)
    if code is None:
        # A vendor's own event may have a harmless message.
        return has_message and not (others or out.is_typed)
    is_fine = integer(code) in (0, 200) or code in ("0", "200")
    return has_message and not (is_fine or any(map(is_container, others.values())))


def describe_error(error: Any) -> tuple[str, str | None]:
    """An error's own words, or else all of it, and its code."""
    message = next(filter(None, (text(error, key) for key in _MESSAGES)), None) or as_text(error)
    codes = (code_of(get(error, key)) for key in _CODES)
    return clean(message), next((code for code in codes if code not in (None, "error")), None)
