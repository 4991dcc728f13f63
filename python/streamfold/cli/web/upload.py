"""Turns what was pasted or dropped into the document that the page shows."""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterator
from typing import Any

from streamfold import Response
from streamfold._files.file import InMemory
from streamfold.cli.account import account_of
from streamfold.cli.contents import PLAIN_RECORDS, Contents, with_advice
from streamfold.cli.files import log_reading
from streamfold.cli.terminal import as_json, counted, visible

MAX_BYTES = 16 * 2**20
"""Both as it is sent, and once it is decompressed."""
MAX_LISTED = 200
TOO_LARGE = f"The page reads up to {MAX_BYTES // 2**20} MiB, decompressed. For more, use `streamfold inspect`."


class TooLargeError(Exception):
    pass


def document_for(upload: bytes) -> dict[str, Any]:
    contents, statuses, offsets = Contents(), Counter[str](), list[int]()
    first, first_failed = list[Response](), list[Response]()
    for response in _responses(upload):
        contents.add(response)
        statuses[response.status] += 1
        offsets.append(_offset_of(response))
        for kept in (first,) if response.status == "complete" else (first, first_failed):
            # A cut response is known to be cut only later, but is listed where it stands.
            insort(kept, response, key=_offset_of)
            del kept[MAX_LISTED:]
    if contents.is_plain:
        return {"headline": f"The input is JSON, but {with_advice(PLAIN_RECORDS)}", "responses": []}
    later = first_failed[sum(response.status != "complete" for response in first) :]
    offsets.sort()
    numbered = [*enumerate(first, 1), *((bisect_right(offsets, _offset_of(each)), each) for each in later)]
    return {"headline": _headline(statuses, len(later)), "responses": [_entry(*each) for each in numbered]}


def _offset_of(response: Response) -> int:
    return response.byte_offset or 0


def _responses(upload: bytes) -> Iterator[Response]:
    size = 0
    for result in log_reading(None).over([[InMemory(upload)]], 1):
        if (size := size + result.decoded_size) > MAX_BYTES:
            raise TooLargeError
        yield from result.rows.responses()


def _headline(statuses: Counter[str], later_failures: int) -> str:
    total = statuses.total()
    if total <= 1:
        return f"1 response: {next(iter(statuses))}." if total else "There is no response in the input."
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    later = f", and {counted(later_failures, 'later failure')}" if later_failures else ""
    rest = f" The first {MAX_LISTED} are listed{later}; `streamfold inspect` shows all." if total > MAX_LISTED else ""
    return f"{counted(total, 'response')}: {counts}.{rest}"


def _entry(number: int, response: Response) -> dict[str, Any]:
    """Each section has its text twice: `shown` with control characters as escapes, and `exact` to be copied."""
    account = account_of(response)
    sections: list[tuple[str, str, str]] = list(account.sections)
    if account.messages:
        sections.append(("message", "Next message", ",\n".join(map(_field_a_line, account.messages))))
    return {
        "number": number,
        "status": account.status,
        "summary": account.summary,
        "findings": [finding._asdict() for finding in account.findings],
        "sections": [
            {"kind": kind, "title": title, "shown": visible(text), "exact": text} for kind, title, text in sections
        ],
    }


def _field_a_line(message: dict[str, Any]) -> str:
    """Indenting every level would make deeply nested arguments a thousand times larger."""
    return "{\n" + ",\n".join(f"  {as_json(name)}: {as_json(value)}" for name, value in message.items()) + "\n}"
