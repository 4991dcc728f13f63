"""What is wrong with a line of plain records, and what its file looks like."""

import json
import re

from streamfold import _json
from streamfold._errors import StreamfoldError
from streamfold._problems import error_for

LOG_LINE = re.compile(
    rb"""(?:\x1b\[[\d;]*m)*(?:
        \[?(?:
            \d{4}(?:-\d\d-\d\d[T ]|/\d\d/\d\d[ ])\d\d:\d\d
          | (?:[A-Z][a-z]{2}[ ][\d ]\d[ ]|[A-Z]\d{4}[ ])?\d\d:\d\d:\d\d
          | \d{10}\.\d{3}
          | (?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)[ :\t]
          | (?:time|ts|level)=
          | \d*\.[\d.]*[ ][-\[]  # an access log's address
          | [\w./-]+[ ]+\|  # compose
        )
      | \[[\w./-]+\][ ]  # kubectl
    )""",
    re.VERBOSE,
)
"""How the lines that a logger writes begin."""

UNWRAP = "unwrap=True, or --unwrap, takes that off"
_TABLES_READ_IT = "read_ndjson and `streamfold filter` read it as it is"
_PREFIXED = re.compile(rb"""[^{}"']*\{(?:"|\s*\})|\S+ std(?:out|err) P """)
_WORDS = re.compile(rb"[ \t]*[A-Za-z][^{}\x80-\xff]*")
_NEXT_OBJECT = re.compile(r"[\s,]*\{")
_LOOKALIKES = {
    "“": "Its quotes are typographic ones, as a word processor makes them",
    "\xa0": "It has a no-break space between its values, as a web page or a word processor makes them",
    "'": "Its strings are in single quotes, as Python's repr writes them; use json.dumps",
}


def opens_document(record: bytes | None, line: int | None) -> bool:
    """Whether a bad line shows that its file is indented JSON, the commonest thing to be taken for NDJSON."""
    return line == 1 and (record or b"").strip() in (b"[", b"{")


def record_error(
    kind: str, detail: str, record: bytes, line: int | None, offset: int, path: str | None
) -> StreamfoldError:
    """The error for a fault. An engine calls a record only `unreadable`, or `unreadable_end` if it has no line end."""
    looks = None
    if kind in ("unreadable", "unreadable_end"):
        is_last = kind == "unreadable_end"
        text = record if _json.encoding_of(record) else _json.without_marks(record)
        kind, detail = _json.explain(text)
        if kind in ("invalid_json", "invalid_utf8"):
            looks = _what_it_looks_like(text, line, is_last)
            kind = "invalid_json" if looks else "torn_record" if is_last else kind
    error = error_for(kind, detail, line, offset)
    if looks:
        error.args = (f"A record is not valid JSON. {looks}.",)
    error.path, error.record = path, record
    return error


def _what_it_looks_like(record: bytes, line: int | None, is_last: bool) -> str | None:
    if opens_document(record, line):
        return f"The input is JSON that spans lines, not one value a line. {_TABLES_READ_IT}; `jq -c .` rewrites it"
    if LOG_LINE.match(record) and _PREFIXED.match(record):
        return f"It has a logger's prefix; {UNWRAP}"
    if record.lstrip().startswith(b"```"):
        return "It is a Markdown fence, which was copied with the records"
    if record.lstrip().startswith((b"#", b"//")):
        return "It is a comment, which JSON does not have"
    if LOG_LINE.match(record) or (_WORDS.fullmatch(record) and not is_last):
        return "It is plain text; in Python, on_error lets reading go on past such lines"
    text = record.decode(errors="replace").strip()
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except json.JSONDecodeError as error:
        return _LOOKALIKES.get(text[error.pos : error.pos + 1]) if text.startswith(("{", "\xa0")) else None
    except ValueError, RecursionError:
        return None
    if text.startswith("}\r{", end - 1):
        return f"Its lines end in CR alone, where NDJSON needs LF or CRLF. {_TABLES_READ_IT}"
    if text.startswith("{") and (text[end:] == "," or _NEXT_OBJECT.match(text, end)):
        advice = _TABLES_READ_IT if line == 1 else "A file without a last line end may have been joined to another"
        return f"Objects stand in a row, not one a line. {advice}"
    return None
