"""How shared code tells an engine about input that is no record."""

from typing import Literal, NamedTuple


class Noise(NamedTuple):
    """What some bytes are, and so what to do about them.

    - `skip`: curl's own output, which loses nothing.
    - `head`: an HTTP status line that begins a response; `same_head` replaces a provisional one.
    - `content_type`: that header.
    - `error`: the server's message, as plain text.
    - `note`: a problem that leaves the status alone.
    - `text`: harmless outside a response, and a fault between two of its records.
    - `torn`: the start of a record; `glued` if another follows on the same line. A response that goes
      on after it is malformed, and one that does not is truncated.
    - `corrupt`: unreadable wherever it stands.
    - `cut`: the input ends here, before its time.
    """

    action: Literal[
        "skip", "head", "same_head", "content_type", "error", "note", "text", "torn", "glued", "corrupt", "cut"
    ]
    length: int = 0
    kind: str = ""
    detail: str = ""
    body: str = ""
    """The text as an HTTP error's message."""
    id: str = ""
    """The response's id, if the damage left it readable; likewise the record's `time`."""
    time: str = ""
    key: str | None = None
    """The same of its envelope's key."""
