"""Text that arrives in pieces."""

import re

from streamfold._json import clean

_HIGH_SURROGATE = re.compile(rb"\xed[\xa0-\xaf].", re.DOTALL)


def encode(text: str) -> bytes:
    """A lone surrogate is kept: the other half of the pair may come in the next record."""
    return text.encode(errors="surrogatepass")


def decode(data: bytes | bytearray) -> str:
    return clean(data.decode(errors="surrogatepass"))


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
