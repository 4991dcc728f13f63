"""One tool call, and whether its arguments are whole."""

from dataclasses import dataclass, field
from typing import Literal

from streamfold._json import loads
from streamfold._response.state import CallState
from streamfold.reference.formats.partial_arguments import PartialArguments
from streamfold.reference.formats.reading import CallKind
from streamfold.reference.text import Text

_WHITESPACE = " \t\r\n"


@dataclass
class _Nesting:
    """Follows the brackets of growing JSON text, so that asking whether it has closed never reads a byte twice."""

    read: int = 0
    depth: int = 0
    in_string: bool = False
    is_escaped: bool = False
    is_closed: bool = False

    def has_closed(self, data: bytearray) -> bool:
        while self.read < len(data) and not self.is_closed:
            character = chr(data[self.read])
            if self.is_escaped or (character == "\\" and self.in_string):
                self.is_escaped = not self.is_escaped
            elif character == '"':
                self.in_string = not self.in_string
            elif character in "{}" and not self.in_string:
                self.depth += 1 if character == "{" else -1
                self.is_closed = self.depth <= 0
            self.read += 1
        return self.is_closed


@dataclass
class Call:
    kind: CallKind = "function"
    id: str = ""
    name: str = ""
    namespace: str = ""
    raw_arguments: Text = field(default_factory=Text)
    default_arguments: str = ""
    partial: PartialArguments | None = None
    is_closed: bool = False
    is_valid: bool = False
    twin: int | None = None
    """An earlier call with its id, of which it may be a copy."""
    matched: int = 0
    """How much of its arguments has been found in its twin's."""
    listed_in: int = 0
    """The latest final list that had it, counted from 1."""
    sent: Literal["nothing", "name", "unparsed", "finished"] = "nothing"
    """How far its deltas have come. Once its arguments have closed but are `unparsed`, only the end can tell more."""
    _nesting: _Nesting = field(default_factory=_Nesting)

    @property
    def is_offered(self) -> bool:
        return self.kind not in ("server", "withdrawn") and bool(self.name or self.raw_arguments.data)

    def has_closed(self) -> bool:
        """Whether its arguments have come to their closing brace."""
        return self.kind != "custom" and self._nesting.has_closed(self.raw_arguments.data)

    def is_blank(self) -> bool:
        return bytes(self.raw_arguments.data.strip(_WHITESPACE.encode())) in (b"", b"null")

    def is_object(self) -> bool:
        try:
            return isinstance(loads(str(self.raw_arguments).encode()), dict)
        except ValueError:
            return False

    def judge(self, is_finished: bool) -> None:
        """Blank arguments and free text are good only if the call was finished."""
        self.is_valid = is_finished if self.kind == "custom" or self.is_blank() else self.is_object()

    def replace_arguments(self, whole: str) -> None:
        """Blank final arguments never replace sent ones."""
        if not self.raw_arguments.data or whole.strip(_WHITESPACE) not in ("", "{}", "null"):
            self.raw_arguments.replace(whole, everything=True)
            self._nesting, self.matched = _Nesting(), 0

    def close(self) -> None:
        if self.partial:
            self.partial.close()
        if not self.raw_arguments.data and self.default_arguments != "{}":
            self.raw_arguments.add(self.default_arguments)
        self.partial, self.is_closed = None, True

    def state(self) -> CallState:
        kind = "function" if self.kind == "built_in" else self.kind
        kind = kind if self.is_offered or kind == "server" else "withdrawn"
        return self.id or None, self.name, str(self.raw_arguments), kind, self.is_valid, self.namespace or None
