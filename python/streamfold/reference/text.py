"""Text that arrives in pieces."""

import re
from typing import Any

from streamfold._json import clean, dumps

_HIGH_SURROGATE = re.compile(rb"\xed[\xa0-\xaf].", re.DOTALL)
_ESCAPED_BYTE = re.compile(rb"\xed([\xb2\xb3])(.)", re.DOTALL)


def encode(text: str) -> bytes:
    """A lone surrogate is kept: the other half of the pair may come in the next record."""
    return text.encode(errors="surrogatepass")


def decode(data: bytes | bytearray) -> str:
    return clean(data.decode(errors="surrogatepass"))


def as_json(value: Any) -> bytes:
    return dumps(value).encode(errors="backslashreplace")


def bytes_of(value: Any) -> bytes:
    """What a string or a list of bytes stands for, or else the value's JSON text."""
    if isinstance(value, str):
        # A byte that is not UTF-8 stands as a lone surrogate, as under `surrogateescape`.
        return _ESCAPED_BYTE.sub(lambda match: bytes([(match[1][0] & 3) << 6 | match[2][0] & 63]), encode(value))
    if value and isinstance(value, list) and all(type(item) is int and 0 <= item < 256 for item in value):
        return bytes(value)
    return as_json(value)


class Text:
    def __init__(self) -> None:
        self.data = bytearray()
        self.sent = 0
        """How much has gone out in deltas."""
        self.settled = 0
        """How much is final, or has been copied to the kept values."""

    def __str__(self) -> str:
        return decode(self.data)

    def add(self, text: str) -> None:
        self.data += encode(text)

    def unsent(self, is_end: bool) -> str:
        """What no delta has carried yet. Half a surrogate pair waits for the other, unless it is the end."""
        unsent = self.data[self.sent :]
        if not is_end and _HIGH_SURROGATE.fullmatch(unsent[-3:]):
            del unsent[-3:]
        self.sent += len(unsent)
        return decode(unsent)

    def replace(self, text: str, everything: bool) -> None:
        """Replaces what is not final yet, or everything.

        Deltas cannot be taken back, so they go on only if `text` continues them.
        """
        whole, start = encode(text), 0 if everything else self.settled
        if whole:
            if not whole.startswith(self.data[start:]):
                self.sent = start + len(whole)
            self.data[start:] = whole
            self.settled = len(self.data)

    def drop_unsettled(self) -> None:
        """Takes back what is not final."""
        del self.data[self.settled :]
        self.sent = min(self.sent, self.settled)
