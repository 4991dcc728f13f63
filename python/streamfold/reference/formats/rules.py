"""What a format declares about itself. The folds and the logs ask these rules, and know no format by name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal

from streamfold import _types

Meaning = Literal["stop", "length", "filter", "failure", "model_load", "other"]
"""What a finish reason says. `model_load` is for a request that only loaded or unloaded a model."""
PROMISES_OF_A_CALL = ("tool_calls", "tool_use", "tool_call", "function_call")


class Dialect(Flag):
    """The habits of one server, among those that speak a format."""

    NONE = 0
    REUSES_IDS = auto()
    """Ollama's `/v1` ids are `chatcmpl-` and a number below 999, so two responses in a log may share one."""
    CHANGES_IDS = auto()
    ALWAYS_SENDS_DONE = auto()
    STOPS_SILENTLY = auto()
    """When it fails, or a token keeps repeating, it stops without an error."""
    COUNTS_EXACTLY = auto()
    """Each chunk holds a token or more, no token is hidden, and a count of 0 is unknown."""
    HIDES_TOKENS = auto()
    """Its count has tokens in it that it neither shows nor reports, as with Anthropic's summarised thinking."""
    OMITS_ROLE = auto()


@dataclass(frozen=True, eq=False)
class Format:
    name: _types.Format | Literal[""]
    reasons: dict[Meaning, str]
    """Its finish reasons, in lower case, with spaces between them."""
    sibling: Format | None = None
    """A format that some of this one's records cannot be told from."""
    told_apart_by: Literal["id", "model", "opening_event"] = "opening_event"
    """What shows which of several concurrent responses a record belongs to."""
    ends_by: Literal["done_marker", "own_record", "finish_reason"] = "own_record"
    goes_on_after_error: bool = False
    """Events may follow an error, such as `[DONE]`."""
    fails_by_block: bool = False
    """An error inside one of its records is one block's, such as an image's, and the other blocks still come."""
    opens_with_role: bool = False
    may_hide_reasoning: bool = False
    """Unless there is a count of the reasoning, the completion's may include some that was never sent."""
    needs_opening: bool = False
    """A stream without its opening event has lost its start, whatever its counts say."""
    has_request_window: bool = False
    """Each record has a fine time, and the last says how long the request took."""
    has_trailing_counts: bool = False
    """A record with the counts follows the finish reason."""
    dialect: Callable[[str, str], Dialect] = lambda fingerprint, model: Dialect.NONE

    @property
    def family(self) -> Format:
        """One format stands for both of a pair of siblings."""
        return self.sibling or self
