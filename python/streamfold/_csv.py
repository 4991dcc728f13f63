"""Text stays text in a spreadsheet."""

import re

_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def cell_of(text: str) -> str:
    # Many readers stop at a NUL.
    return ("'" + text if _FORMULA.match(text) else text).replace("\0", "\\x00")
