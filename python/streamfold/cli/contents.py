"""Whether a log holds a model's responses at all."""

from collections.abc import Iterable

from streamfold import Response
from streamfold._files.find import Log

_EMPTY = "it is empty"
PLAIN_RECORDS = "its records are no model's responses"
_NO_RECORDS = "it holds no JSON record or event"
_ADVICE = "To validate plain records, use `streamfold check`; for a table of them, `streamfold convert --records`."
_VAGUE = ("unreadable_body", "stray_text", "invalid_json", "invalid_utf8", "not_an_object")
"""Any file of another kind has these problems. Others, such as `packed_input`, name the cause."""


def log_names(logs: list[Log]) -> dict[str, str]:
    """The log to which each file belongs. Rotated files are one log, under the name of the newest."""
    return {file.label: log[-1].label for log in logs for file in log}


def with_advice(reason: str) -> str:
    """Why an input holds no response, and what to use instead. A problem's message has advice of its own."""
    return f"{reason}. {_ADVICE}" if reason in (PLAIN_RECORDS, _NO_RECORDS) else reason


class Contents:
    """Judges one log by its responses.

    One in a known format settles it. Without any, a server's error or a stream cut in its first record counts
    too, but not among plain records, where a line with an `error` field only looks like one.
    """

    def __init__(self, responses: Iterable[Response] = ()) -> None:
        self.has_format = False
        self._has_plain_records = self._has_failure = False
        self._fault = _EMPTY
        for response in responses:
            self.add(response)

    def add(self, response: Response) -> None:
        if response.format is not None:
            self.has_format = True
            return
        errors = {problem.kind: problem.message for problem in response.problems if problem.severity == "error"}
        if "not_a_response" in errors:
            self._has_plain_records = True
        elif response.status != "malformed":
            self._has_failure = True
        elif causes := [message for kind, message in errors.items() if kind not in _VAGUE]:
            self._fault = causes[0]
        elif self._fault == _EMPTY:
            self._fault = _NO_RECORDS if "unreadable_body" in errors else next(iter(errors.values()))

    @property
    def is_plain(self) -> bool:
        return self._has_plain_records and not self.has_format

    @property
    def why_no_response(self) -> str | None:
        """`None` if the input holds one."""
        if self.is_plain:
            return PLAIN_RECORDS
        return None if self.has_format or self._has_failure else self._fault
