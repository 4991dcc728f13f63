"""One tool call, and whether its arguments are whole."""

from dataclasses import dataclass, field
from typing import Literal

from streamfold._json import loads
from streamfold._response.state import CallState
from streamfold.reference.formats.partial_arguments import PartialArguments
from streamfold.reference.formats.reading import CallKind
from streamfold.reference.framing import WHITESPACE
from streamfold.reference.framing.extent import Extent
from streamfold.reference.text import Text


@dataclass(eq=False)
class Call:
    number: int
    kind: CallKind = "function"
    id: str = ""
    name: str = ""
    namespace: str = ""
    arguments: Text = field(default_factory=Text)
    default_arguments: str = ""
    partial: PartialArguments | None = None
    is_closed: bool = False
    is_valid: bool = False
    twin: Call | None = None
    """An earlier call with its id, of which it may be a copy. So far, `matched` bytes of their arguments agree."""
    matched: int = 0
    listed_in: int = 0
    """The latest final list that had it, counted from 1."""
    sent: Literal["nothing", "name", "unparsed", "finished"] = "nothing"
    """How far its deltas have come. Once its arguments have closed but are `unparsed`, only the end can tell more."""
    extent: Extent = field(default_factory=Extent)

    @property
    def is_offered(self) -> bool:
        return self.kind not in ("server", "withdrawn") and bool(self.name or self.arguments.data)

    def has_closed(self) -> bool:
        """Whether its arguments have come to their closing brace. Where they are no JSON, any brace at the end does."""
        extent, data = self.extent, self.arguments.data
        extent.scan(data, len(data))
        return self.kind != "custom" and (extent.is_balanced or (extent.is_broken and data.endswith(b"}")))

    def is_free(self) -> bool:
        """Whether its arguments are blank or free text, which are good only if the call was finished."""
        return self.kind == "custom" or bytes(self.arguments.data).strip(WHITESPACE) in (b"", b"null")

    def is_object(self) -> bool:
        try:
            return isinstance(loads(str(self.arguments).encode()), dict)
        except ValueError:
            return False

    def finishes(self, is_over: bool, is_end: bool, is_last: bool) -> bool:
        """Whether it has just become certain to be valid. A blank last call may yet turn out to be cut short."""
        if not self.name or self.sent == "finished" or (self.sent == "unparsed" and not is_end):
            return False
        if is_over and not is_end and self.has_closed():
            self.sent = "unparsed"
            return self.is_object()
        return self.is_valid if is_end else self.is_closed and not is_last and self.is_free()

    def close(self) -> None:
        if self.partial:
            self.partial.close()
        if not self.arguments.data and self.default_arguments != "{}":
            self.arguments.add(self.default_arguments)
        self.partial, self.is_closed = None, True

    def may_be_copy(self) -> bool:
        """Whether all that it has so far is in its twin too."""
        own, twin, known = self.arguments.data, self.twin, self.matched
        if not (twin and twin.is_offered and twin.name == self.name):
            return False
        self.matched = len(own) if (is_alike := twin.arguments.data.startswith(own[known:], known)) else known
        return is_alike

    def is_copy(self) -> bool:
        return bool(self.twin and len(self.twin.arguments.data) == len(self.arguments.data) and self.may_be_copy())

    def state(self) -> CallState:
        kind = "function" if self.kind == "built_in" else self.kind
        kind = kind if self.is_offered or kind == "server" else "withdrawn"
        return self.id or None, self.name, str(self.arguments), kind, self.is_valid, self.namespace or None
