"""Text from a stream must stay text: it may not move the cursor, recolour the screen or reverse a line."""

import json
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_TEXT = re.compile(f"[{_UNSAFE}]")
_IN_LINE = re.compile(f"[\t\n{_UNSAFE}]")


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def visible(text: str) -> str:
    """With control characters as escapes, but for tabs and line ends."""
    return _IN_TEXT.sub(_escape, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return _IN_LINE.sub(_escape, text)


def as_json(value: Any, indent: int | None = None) -> str:
    """JSON that means the same with its unsafe characters escaped."""
    return safe_json(json.dumps(value, ensure_ascii=False, indent=indent, default=lambda time: time.isoformat()))


def safe_json(text: str) -> str:
    """Of control characters, valid JSON has only CR and tab outside its strings."""
    return _IN_TEXT.sub(lambda match: " " if match[0] == "\r" else f"\\u{ord(match[0]):04x}", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tell(line: str) -> None:
    # If standard error cannot be written either, the exit status still tells.
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(f"streamfold: {one_line(message)}")


def console(stderr: bool = False) -> Console:
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    return Plain(stderr=stderr, markup=False, emoji=False, highlight=False)
