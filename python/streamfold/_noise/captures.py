"""What curl adds to a saved stream. Engines ask only about text that is no record, so clean input pays nothing."""

import re

from streamfold._noise import Noise, damage

_SIZE = rb" +[\d.]+[kMGTPE]?"
_METER = rb"\d{1,3}(?:%b){7}(?: +(?:[\d-]+:[\d:-]+|\d+d(?: \d+h)?)){0,3}%b" % (_SIZE, _SIZE)
_NOISE = re.compile(
    _METER
    + rb"|[*>](?: .*)?(?:\r?\n|\Z)"  # `-v`: its notes, and the request, whose headers may hold a key
    + rb"|[{}] \[\d+ bytes data\]"
    + rb"|% Total +% Received.*|Dload +Upload.*"
    + rb"|[#=O-]{3}[#=O -]*(?:\d+\.\d%)?"  # `-#`
)
_NOISE_INSIDE = re.compile(rb"\r *" + _METER + rb"|\* (?:Connection|Closing|TLS|Leftovers)|[{}] \[\d+ bytes data\]")
_STATUS_LINE = re.compile(rb"(< )?HTTP/\d(?:\.\d)? (\d{3})\b[^\r\n]*")
_HEADER = re.compile(rb"(?:< )?([\w-]+):[ \t]*([^\r\n]*)|<(?=\s|\Z)")
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,8})(\r?)\n")
_CURL_ERROR = re.compile(rb"curl: (\(\d+\) [^\r\n]*)")


class NoiseReader:
    """Explains text that is no record, and follows HTTP heads and chunk sizes from line to line."""

    def __init__(self) -> None:
        self.in_chunks = False
        """Whether `--raw` framing is being followed."""
        self._next_chunk = -1
        self._status: int | None = None
        """That of the latest head, until its body begins."""
        self._headers: dict[bytes, bytes] = {}
        self._is_verbose = False
        self._head_line = 0

    def read(self, fragment: bytes, line: int, offset: int, after_record: bool, failing: bool) -> Noise:
        """Explain the start of `fragment`, which runs to a line end unless the input or a limit stops it.

        `failing` says that it stands in an `error` field or event.
        """
        if after_record:
            self._status = None
        in_head = self._status is not None and line <= self._head_line + 1
        if match := _STATUS_LINE.match(fragment):
            return self._read_status(match, line)
        if (match := _HEADER.match(fragment)) and (in_head or fragment.startswith(b"<")):
            return self._read_header(match, line)
        if match := _NOISE.match(fragment):
            self._head_line = line if in_head else self._head_line
            return Noise("skip", match.end())
        if match := _CURL_ERROR.match(fragment):
            return Noise("note", match.end(), "curl_error", damage.text_of(match[1]).rstrip("."))
        if match := _CHUNK_SIZE.fullmatch(fragment):
            return self._read_chunk_size(match, offset)

        noise = damage.diagnose(fragment, failing)
        self._status = self._status if noise.action == "skip" else None
        if noise.action in ("skip", "error"):
            return noise
        if self.in_chunks and b"\r\n" in fragment:
            return noise._replace(kind="curl_raw", detail="")
        if _NOISE_INSIDE.search(fragment, 0, noise.length):
            return noise._replace(action="corrupt", kind="curl_output", detail="")
        return noise

    def _read_status(self, match: re.Match[bytes], line: int) -> Noise:
        is_verbose, earlier = bool(match[1]), self._status
        # `100 Continue`, a redirect, a proxy's reply, or `-i` repeating what `-v` has shown.
        is_same = earlier is not None and (
            earlier < 200
            or 300 <= earlier < 400
            or earlier == 407
            or (earlier < 300 and b"content-type" not in self._headers)
            or (self._is_verbose and not is_verbose)
        )
        self._status, self._headers, self._is_verbose, self._head_line = int(match[2]), {}, is_verbose, line
        self.in_chunks, self._next_chunk = False, -1
        return Noise("same_head" if is_same else "head", match.end(), detail=str(self._status))

    def _read_header(self, match: re.Match[bytes], line: int) -> Noise:
        self._head_line = line
        name = (match[1] or b"").lower()
        if name in (b"content-type", b"transfer-encoding") and self._status is not None:
            self._headers[name] = match[2]
            if name == b"content-type":
                return Noise("content_type", match.end(), detail=name_content_type(damage.text_of(match[2])))
        return Noise("skip", match.end())

    def _read_chunk_size(self, match: re.Match[bytes], offset: int) -> Noise:
        """A size is harmless only where the one before it, or the head, says that one must stand."""
        is_first = self._status is not None and b"transfer-encoding" in self._headers
        if not match[2] or not (is_first or offset in (0, self._next_chunk)):
            return Noise("text", match.end(), "curl_raw", damage.quote(match[1]))
        size = int(match[1], 16)
        self._status, self.in_chunks = None, size > 0
        self._next_chunk = offset + match.end() + size + 2 if size else -1
        return Noise("skip" if offset else "note", match.end(), "outside_text", damage.quote(match[1]))


def name_content_type(content_type: str | None) -> str:
    """The detail of `unreadable_body`."""
    return f" (its Content-Type is {content_type})" if content_type else ""
