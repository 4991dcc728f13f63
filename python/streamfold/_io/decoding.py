"""Undoes compression and UTF-16, and refuses archives and the like. The first bytes give each away."""

import codecs
import importlib
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from streamfold._json import COMPRESSIONS
from streamfold._noise import Noise

BLOCK_BYTES = 256 * 1024
START_BYTES = 512
"""How much of the start `is_plain` needs."""
_PACKED_BYTES = 16 * 1024
"""What a decompressor gets at once. It copies what is left of that at the end of each member of a file."""
_MAX_GZIP_HEADER_BYTES = 128 * 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MARKS = (*COMPRESSIONS, *_UTF16_MARKS)
_USUAL_STARTS = (b'{"', b"data: ", b"event: ")
"""Known at a glance, since matching the patterns below would add a tenth to a short response's time."""

_YAML_PREAMBLE = rb"(?:\xef\xbb\xbf)?(?:(?:---|\#[^\n]*|version: [^\n]*|)\r?\n){0,20}"
_REFUSED = {
    rb"PK(?:\x03\x04|\x05\x06|\x07\x08)": "a zip archive. Unpack it, and pass the files or their folder",
    rb".{257}ustar(?:\x0000|  \x00)": "a tar archive. Unpack it, and pass the files or their folder",
    rb"\x00.{3}\x00.{8}(?::(?:event|message|content|exception)-type|:error-code)\x07": (
        "AWS's binary event stream. Pass what boto3's converse_stream returns, or save its events as JSON lines"
    ),
    _YAML_PREAMBLE + rb"(?:(?:http_)?interactions|responses|- request):\r?\n": (
        "a YAML cassette, whose quoting changes the text. Load it with a YAML library, and pass a response's body"
    ),
}
_match_refused = re.compile(b"|".join(b"(%b)" % start for start in _REFUSED), re.DOTALL).match
# A line end or a bracket may complete a record, which must not wait for more input.
_could_be_anything = re.compile(_YAML_PREAMBLE + rb"[^\r\n{\[]*|\x00.{0,30}", re.DOTALL).fullmatch


class DecodingError(Exception):
    """Its argument is the `Noise` that ends the input."""


def as_bytes(chunk: Any) -> bytes:
    """A copy of any other buffer, since its owner may change it."""
    try:
        return chunk if type(chunk) is bytes else bytes(memoryview(chunk))
    except TypeError:
        message = f"a chunk must be bytes, not {type(chunk).__name__}: pass the stream undecoded, with its line ends"
        raise TypeError(message) from None


def is_plain(start: bytes) -> bool:
    """Whether `decoded` leaves input that starts so as it is."""
    return start.startswith(_USUAL_STARTS) or not (start.startswith(_MARKS) or _match_refused(start))


def refusal(start: bytes) -> Noise | None:
    """Why input that starts so is not read, if it holds a stream in a form that would be misread."""
    match = _match_refused(start)
    if not match or not match.lastindex:
        return None
    return Noise("corrupt", kind="packed_input", detail=list(_REFUSED.values())[match.lastindex - 1])


def decoded(chunks: Iterable[Any], convert: Callable[[Any], bytes] = as_bytes) -> Iterator[bytes]:
    """The chunks as UTF-8. Reading them raises `DecodingError` once no more can be decoded.

    Chunks that need no decoding are passed on untouched; `convert` makes bytes of those that are looked into.
    """
    start, rest = _peek(iter(chunks), convert)
    if is_plain(start):
        return chain([start], rest)
    for magic, compression in COMPRESSIONS.items():
        if start.startswith(magic):
            start, rest = _peek(_decompressed(map(convert, chain([start], rest)), compression), convert)
            break
    if start.startswith(_UTF16_MARKS):
        start, rest = _peek(_from_utf16(map(convert, chain([start], rest))), convert)
    if noise := refusal(start):
        return failing(DecodingError(noise))
    return chain([start], rest)


def failing(error: Exception) -> Iterator[bytes]:
    """Chunks whose reading raises `error`."""
    yield from ()
    raise error


def _peek(chunks: Iterator[Any], convert: Callable[[Any], bytes]) -> tuple[bytes, Iterator[Any]]:
    """Reads no more than it takes to tell what the input is, so a live stream is not held up."""
    start = b""
    try:
        for chunk in chunks:
            start += convert(chunk)
            if len(start) >= START_BYTES or not _could_be_anything(start) or start.startswith(_MARKS):
                break
    except Exception as error:
        return start, failing(error)
    return start, chunks


def _decompressed(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    decompressor = Decompressor(compression)
    for chunk in chunks:
        yield from decompressor.feed(chunk)
    yield from decompressor.close()


class Decompressor:
    """One loop for every format, since `lzma.open` and `bz2.open` take a corrupt later member for the end."""

    def __init__(self, compression: str) -> None:
        self._compression = compression
        self._new_member, self._corruption = _library(compression)
        self._member: Any = None
        self._held, self._padding = b"", b""

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        for at in range(0, len(chunk), _PACKED_BYTES):
            data, self._held = self._held + chunk[at : at + _PACKED_BYTES], b""
            while data := data if self._member else data.lstrip(self._padding):
                if not self._member and self._compression == "gzip" and _is_inside_gzip_header(data):
                    self._held = data
                    break
                data = yield from self._through_member(data)

    def close(self) -> Iterator[bytes]:
        if self._held:
            yield from self._through_member(self._held)
        if self._member:
            raise DecodingError(Noise("cut", kind="file_cut_short", detail=self._compression)) from EOFError()

    def _through_member(self, data: bytes) -> Generator[bytes, None, bytes]:
        """Returns what is left after the member's end."""
        member = self._member = self._member or self._new_member()
        while True:
            try:
                block = member.decompress(data, BLOCK_BYTES)
            except self._corruption as error:
                detail = f"{self._compression}: {error}"
                raise DecodingError(Noise("corrupt", kind="corrupt_file", detail=detail)) from error
            yield block
            if member.eof:
                # Zeros may pad a member.
                self._member, self._padding = None, b"\0"
                return bytes(member.unused_data)
            if member.needs_input and len(block) < BLOCK_BYTES:
                return b""
            data = b""


class _BrotliMember:
    """It makes brotli's decompressor look like the standard library's."""

    needs_input, unused_data, eof = True, b"", False

    def __init__(self, brotli: Any) -> None:
        self._decompressor = brotli.Decompressor()

    def decompress(self, data: bytes, max_length: int) -> bytes:
        block: bytes = self._decompressor.process(data)
        self.eof = self._decompressor.is_finished()
        return block


def _is_inside_gzip_header(data: bytes) -> bool:
    """isal gets the CRC of a header wrong unless it has all of the header at once (RFC 1952, FHCRC)."""
    if len(data) < 12:
        return True
    flags, end = data[3], 10
    if not flags & 2 or len(data) > _MAX_GZIP_HEADER_BYTES:
        return False
    end += 2 + int.from_bytes(data[10:12], "little") if flags & 4 else 0
    for _ in range((flags & 0b11000).bit_count()):
        end = data.find(b"\0", end) + 1 or len(data)
    return len(data) < end + 2


def _library(compression: str) -> tuple[Callable[[], Any], Any]:
    """What makes a decompressor of one member, and what that raises over corrupt data."""
    if compression in ("gzip", "deflate"):
        from isal import igzip_lib

        wrapper = igzip_lib.DECOMP_GZIP if compression == "gzip" else igzip_lib.DECOMP_ZLIB
        return partial(igzip_lib.IgzipDecompressor, wrapper), igzip_lib.IsalError
    if compression == "br":
        # An HTTP client asks for it only if it has loaded one of these.
        brotli = sys.modules.get("brotlicffi") or importlib.import_module("brotli")
        return partial(_BrotliMember, brotli), brotli.error
    if compression == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    if compression == "xz":
        import lzma

        return lzma.LZMADecompressor, lzma.LZMAError
    from compression import zstd

    # `zstd --long=31` needs a window of 2 GiB, of which only what is used takes memory.
    window = zstd.DecompressionParameter.window_log_max
    return partial(zstd.ZstdDecompressor, options={window: window.bounds()[1]}), zstd.ZstdError


def _from_utf16(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # A lone surrogate is passed on, to be reported as invalid UTF-8 at its place.
    try:
        for text in codecs.iterdecode(chunks, "utf-16", "surrogatepass"):
            yield text.encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise DecodingError(Noise("cut", kind="file_cut_short", detail="UTF-16")) from error
