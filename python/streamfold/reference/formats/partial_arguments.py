"""Turns Vertex's `partialArgs`, values that come in document order with a path each, into JSON text."""

import json
import re
from typing import Any

from streamfold._json import MAX_DEPTH, dumps
from streamfold.reference.formats.value import first, first_of, string, text
from streamfold.reference.text import Text

_STEP = re.compile(r"""\.([^.[]*)|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]|\[([0-9]{1,9})\]""", re.DOTALL)


def _unquoted(name: str) -> str:
    """RFC 9535 has JSON's escapes, and `\\'`."""
    as_json = re.sub(r'(?s)\\.|"', lambda match: {"\\'": "'", '"': '\\"'}.get(match[0], match[0]), name)
    return str(json.loads(f'"{as_json}"'))


def _steps(path: str) -> list[str | int] | None:
    """Reads `$.key[0]['other key']`."""
    steps: list[str | int] = []
    at = 1
    while match := _STEP.match(path, at):
        try:
            steps.append(
                int(match[4]) if match[4] else match[1] if match[1] is not None else _unquoted(first(*match.groups()))
            )
        except ValueError:
            return None
        at = match.end()
    return steps if path.startswith("$") and at == len(path) and 1 <= len(steps) <= MAX_DEPTH else None


class PartialArguments:
    def __init__(self, out: Text) -> None:
        self._out = out
        self._path: list[str | int] = []
        """The way to the latest value."""
        self._taken: list[set[str | int]] = []
        """The steps taken so far in each open container."""
        self._in_string = False

    def add(self, item: Any) -> bool:
        """Writes a value, and tells whether it had a place."""
        steps, piece = (
            _steps(text(first_of(item, "jsonPath", "json_path"))),
            string(first_of(item, "stringValue", "string_value")),
        )
        continues = piece is not None and self._in_string and steps == self._path
        if steps is None or not (continues or self._move_to(steps)):
            return False
        if piece is None:
            self._out.add(dumps(first_of(item, "numberValue", "number_value", "boolValue", "bool_value")))
        else:
            # The string stays open: its closing quote is written when the path moves on.
            self._out.add(dumps(piece)[continues:-1])
            self._in_string = True
        return True

    def close(self, depth: int = 0) -> None:
        self._out.add('"' * self._in_string)
        self._out.add("".join("}" if isinstance(step, str) else "]" for step in reversed(self._path[depth:])))
        self._in_string = False
        del self._path[depth:], self._taken[depth:]

    def _move_to(self, steps: list[str | int]) -> bool:
        """Fails on a path that goes back, or that skips an item."""
        shared = 0
        while shared < min(len(steps), len(self._path)) and steps[shared] == self._path[shared]:
            shared += 1
        if shared == len(steps) or 0 < shared == len(self._path):
            return False
        self.close(shared + 1)
        for depth, step in enumerate(steps[shared:], shared):
            if depth == len(self._path):
                self._out.add("{" if isinstance(step, str) else "[")
                self._path.append(step)
                self._taken.append(set())
            else:
                self._out.add(",")
            taken = self._taken[depth]
            if (
                type(step) is not type(self._path[depth])
                or step in taken
                or (isinstance(step, int) and step != len(taken))
            ):
                return False
            self._out.add(dumps(step) + ":" if isinstance(step, str) else "")
            taken.add(step)
            self._path[depth] = step
        return True
