"""Puts unwrapping before a decoder of frames."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from streamfold._engine.decoder import Decoder
from streamfold._engine.tables import Framer
from streamfold._io.local import blocks_of
from streamfold._noise import Noise


class Unwrapping:
    def __init__(self, decoder: Decoder, unwrapper: Framer) -> None:
        self._decoder, self._unwrapper = decoder, unwrapper
        self.wants_input, self.stop = decoder.wants_input, decoder.stop
        self.response, self.is_done = decoder.response, decoder.is_done

    def _framed(self, chunk: bytes | Noise | None) -> Iterator[bytes | Noise | None]:
        if isinstance(chunk, bytes):
            yield from map(self._unwrapper.feed, blocks_of(memoryview(chunk)))
            return
        # The unended line before an interruption is no record, even if it parses.
        yield (b"" if chunk else self._unwrapper.feed(None)) + self._unwrapper.close()
        yield chunk

    def push(self, chunk: bytes | Noise | None, /) -> None:
        for frames in [self._unwrapper.feed(chunk)] if isinstance(chunk, bytes) else self._framed(chunk):
            self._decoder.push(frames)

    def pull_from(self, chunks: Iterable[bytes | Noise | None], /) -> None:
        self._decoder.pull_from(chain.from_iterable(map(self._framed, chain(chunks, [None]))))

    def step(self, chunk: bytes, /) -> Any:
        self.push(chunk)
        return self

    def __iter__(self) -> Decoder:
        return self._decoder

    def __next__(self) -> Any:
        return next(self._decoder)
