"""Ollama's `/v1` ids are `chatcmpl-` and a number below 999, and when Ollama fails it may stop without a word."""

from streamfold.reference import time
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold

_PAUSE, _LONG_PAUSE = 30_000_000, 600_000_000
"""Under a reused id, a pause of this many microseconds splits an overtaken response. A long one leaves no doubt."""
_MAX_REPEATS, _MAX_TOKEN_BYTES = 30, 32
"""Ollama gives up once a token has come more often than this."""


def _pause_before(fold: Fold, record: Record) -> int:
    now = time.parse(record.reading.time) if Dialect.REUSES_IDS in fold.dialect else None
    return abs(now - fold.last_time) if now and fold.last_time else 0


def reuses_id(fold: Fold, record: Record, was_overtaken: bool) -> bool:
    """Whether a chunk with a role and this response's id is another's, by its time."""
    pause = _pause_before(fold, record)
    # Where only the first chunk has a role, all have the same time. Elsewhere the clock may have stepped.
    has_waited = was_overtaken and (pause > _PAUSE or fold.is_still_blank)
    return pause > 0 and (not fold.had_role or fold.is_finished or has_waited)


def may_go_on_in(fold: Fold, record: Record) -> bool:
    """Whether only a pause says that the record, which has ended this response, begins another."""
    is_proved = not fold.had_role or fold.is_finished or fold.is_still_blank
    return not is_proved and 0 < _pause_before(fold, record) <= _LONG_PAUSE


def silent_stop(fold: Fold) -> str | None:
    """The kind of problem that explains why the stream has no end."""
    loops = any(text.endswith(text[-n - 1 :] * _MAX_REPEATS) for text in fold.texts() for n in range(_MAX_TOKEN_BYTES))
    kind = "runner_died" if fold.is_unnamed else "repeated_token" if loops else None
    return kind if Dialect.STOPS_SILENTLY in fold.dialect else None
