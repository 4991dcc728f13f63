"""Cuts files into blocks of whole lines, which can be read apart."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from streamfold._files.file import File
from streamfold._io import decoding

_SEARCH_BYTES = 16 * 1024


class Block(NamedTuple):
    """The lines of a plain file that begin from `start` up to `end`; with no `end`, all of any file."""

    file: File
    start: int = 0
    end: int | None = None

    def read(self) -> tuple[int, Iterator[bytes]]:
        """Where its first line begins, and its bytes."""
        if self.end is None:
            return 0, decoding.decoded(self.file.chunks())
        read, size, offset = self.file.open(), self.file.size or 0, max(self.start - 1, 0)
        chunks, first = self.file.chunks_between(read, offset, self.end), b""
        for chunk in chunks if self.start else ():
            skipped = chunk.find(b"\n") + 1
            offset += skipped or len(chunk)
            if skipped:
                first = chunk[skipped:]
                break

        def to_line_end(at: int) -> Iterator[bytes]:
            last = b"\n"
            for chunk in filter(None, chain([first], chunks)):
                yield (last := chunk)
            step = _SEARCH_BYTES
            while at < size and not last.endswith(b"\n"):
                last = next(self.file.chunks_between(read, at, min(at + step, size)))
                yield (last := last[: last.find(b"\n") + 1 or None])
                at, step = at + len(last), 2 * step

        return offset, to_line_end(self.end)


def blocks_of(file: File, step: int) -> Iterator[Block]:
    """Of about `step` bytes each, if the file can be cut."""
    count = round((file.size or 0) / step)
    if file.size and count > 1 and file.is_plain():
        cuts = (file.size * number // count for number in range(count + 1))
        yield from (Block(file, start, end) for start, end in pairwise(cuts))
    else:
        yield Block(file)
