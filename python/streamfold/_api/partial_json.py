"""The value of JSON text that is still arriving."""

import json
import re
from typing import Any

from streamfold import _json
from streamfold._errors import StreamfoldError
from streamfold._problems import error_for

# Where the reader stands between two tokens, named by what may come next. The words go into messages.
_VALUE = "a value"
_FIRST_ITEM = "a value or ']'"
_KEY = "a key"
_FIRST_KEY = "a key or '}'"
_COLON = "':'"
_NEXT_ITEM = "',' or ']'"
_NEXT_KEY = "',' or '}'"
_END = "the end"
# Or it stands inside a token. A word is a number or a literal.
_IN_STRING, _IN_KEY, _IN_WORD = "string", "key", "word"

_LITERALS = ("true", "false", "null", "NaN", "Infinity", "-Infinity")
_WORD = re.compile(r"[\w.+-]*", re.ASCII).match
_PLAIN_TEXT = re.compile(r'[^"\\\x00-\x1f]*').match
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}){1,1000}').match
_UNFINISHED_ESCAPE = re.compile(r"(?:\\(?:u[0-9a-fA-F]{0,3})?)?").fullmatch


class PartialJSON:
    """Reads one JSON value from pieces of its text, such as a tool call's arguments, in linear time."""

    def __init__(self) -> None:
        self._root: list[Any] = [None]
        self._container: Any = self._root
        self._key: Any = 0
        """The place in `_container` of the value being read."""
        self._outer: list[Any] = []
        self._state = _VALUE
        self._pieces: list[str] = []
        """Of an unfinished key or word."""
        self._held = ""
        """An escape whose meaning depends on what follows."""
        self._offset = 0
        self._error: StreamfoldError | None = None

    @property
    def value(self) -> Any:
        """The value so far, or `None` before it has begun."""
        return self._root[0]

    def feed(self, text: str) -> Any:
        """Take in the next piece, and return the value so far.

        An unfinished string is in it, and never an unfinished key or number. Its dicts and lists are
        updated in place by later calls. Text that cannot be JSON raises `MalformedError`.
        """
        if self._error:
            raise self._error.with_traceback(None)
        if not isinstance(text, str):
            raise TypeError(f"a piece of JSON must be a str, such as a delta's text, not {type(text).__name__}")
        text, self._held = self._held + text, ""
        at, end = 0, len(text)
        while at < end:
            state = self._state
            if state is _IN_STRING or state is _IN_KEY:
                at = self._read_string(text, at)
            elif state is _IN_WORD:
                at = self._read_word(text, at)
            else:
                at = self._read_mark(text[at], at)
        self._offset += end - len(self._held)
        return self._root[0]

    def close(self) -> Any:
        """End the text, and return the whole value. Raises `TruncatedError` if it is unfinished."""
        if self._error:
            raise self._error.with_traceback(None)
        # Only the end shows that a number on its own is whole.
        if self._state is _IN_WORD and not self._outer and self._pieces[-1][-1].isdigit():
            self._end_word(0)
        if self._state is not _END:
            raise error_for("torn_record", "")
        return self._root[0]

    def _read_mark(self, mark: str, at: int) -> int:
        state = self._state
        if mark in " \n\r\t":
            pass
        elif (mark == "]" and state in (_FIRST_ITEM, _NEXT_ITEM)) or (mark == "}" and state in (_FIRST_KEY, _NEXT_KEY)):
            self._container = self._outer.pop()
            self._end_value()
        elif state is _VALUE or state is _FIRST_ITEM:
            return self._begin_value(mark, at)
        elif mark == '"' and (state is _KEY or state is _FIRST_KEY):
            self._state = _IN_KEY
        elif (mark == ":" and state is _COLON) or (mark == "," and state is _NEXT_ITEM):
            self._state = _VALUE
        elif mark == "," and state is _NEXT_KEY:
            self._state = _KEY
        else:
            raise self._invalid(f"Expecting {state}", at)
        return at + 1

    def _begin_value(self, mark: str, at: int) -> int:
        if mark == '"':
            self._place("")
            self._state = _IN_STRING
        elif mark in "[{":
            if len(self._outer) == _json.MAX_DEPTH:
                raise self._failure("too_deep")
            inner: Any = [] if mark == "[" else {}
            self._place(inner)
            self._outer.append(self._container)
            self._container, self._state = inner, _FIRST_ITEM if mark == "[" else _FIRST_KEY
        elif mark in "-0123456789tfnNI":
            self._state = _IN_WORD
            return at
        else:
            raise self._invalid(f"Expecting {self._state}", at)
        return at + 1

    def _place(self, value: Any) -> None:
        if self._outer and type(self._container) is list:
            self._container.append(value)
            self._key = -1
        else:
            self._container[self._key] = value

    def _end_value(self) -> None:
        self._state = _END if not self._outer else _NEXT_ITEM if type(self._container) is list else _NEXT_KEY

    def _read_word(self, text: str, at: int) -> int:
        end = _end_of(_WORD(text, at))
        if end > at:
            self._pieces.append(text[at:end])
        if end < len(text) or (len(self._pieces) < 10 and "".join(self._pieces) in _LITERALS):
            self._end_word(end)
        return end

    def _end_word(self, end: int) -> None:
        word = "".join(self._pieces)
        self._pieces.clear()
        try:
            self._place(_json.loads(word.encode()))
        except json.JSONDecodeError:
            raise self._invalid("Expecting a value", end - len(word)) from None
        except ValueError:
            raise self._failure("integer_too_long") from None
        self._end_value()

    def _read_string(self, text: str, at: int) -> int:
        end = _end_of(_PLAIN_TEXT(text, at))
        self._extend(text[at:end])
        if end == len(text):
            return end
        if text[end] != '"':
            return self._read_escapes(text, end)
        if self._state is _IN_KEY:
            self._key, self._state = "".join(self._pieces), _COLON
            self._pieces.clear()
        else:
            self._end_value()
        return end + 1

    def _read_escapes(self, text: str, at: int) -> int:
        if match := _ESCAPES(text, at):
            characters, end = json.loads(f'"{match[0]}"'), match.end()
            # The first half of a surrogate pair waits for the second.
            may_go_on = _UNFINISHED_ESCAPE(text, end) or (len(characters) > 1 and text[end] == "\\")
            if "\ud800" <= characters[-1] <= "\udbff" and may_go_on:
                characters, end = characters[:-1], end - len(r"\ud800")
            if characters:
                self._extend(characters)
                return end
        elif not _UNFINISHED_ESCAPE(text, at):
            raise self._invalid("Invalid escape" if text[at] == "\\" else "Invalid control character", at)
        self._held = text[at:]
        return len(text)

    def _extend(self, characters: str) -> None:
        if self._state is _IN_KEY:
            self._pieces.append(characters)
            return
        # CPython grows a string in place when a local variable is all that holds it. Otherwise each piece
        # would copy the whole.
        container, key = self._container, self._key
        string, container[key] = container[key], None
        string += characters
        container[key] = string

    def _invalid(self, reason: str, at: int) -> StreamfoldError:
        return self._failure("invalid_json", f"{reason} at character {self._offset + at}")

    def _failure(self, kind: str, detail: str = "") -> StreamfoldError:
        self._error = error_for(kind, detail)
        return self._error


def _end_of(match: re.Match[str] | None) -> int:
    assert match, "the pattern also matches nothing"
    return match.end()
