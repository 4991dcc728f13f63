"""Reads files, pipes and pastes in order, and gives each response as it ends."""

import os
import sys
from collections.abc import Callable, Iterator
from itertools import chain, groupby

import streamfold
from streamfold import Envelope, Response
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._io.sources import Source
from streamfold._tables.logs import label_of, read_logs
from streamfold.cli.contents import PLAIN_RECORDS, Contents, log_names, with_advice
from streamfold.cli.files import STANDARD
from streamfold.cli.paste import read_paste
from streamfold.cli.terminal import complain

_PLAIN_RUN = 10
"""Fewer plain records than this may be only what a server sends before its answer."""


class Reading:
    """Gives each response with its path. `preview` gets the chunks of a pipe until its first response has ended.

    A log of plain records gets one line on standard error, and is in `passed_over` unless a model's response
    follows them. Any other log without a response gives a response that says why, except while the user
    `is_choosing`: `stats` does not count it, so no row of `stats` may lead to it.
    """

    def __init__(
        self, paths: list[str], envelope: Envelope | None, preview: Callable[[bytes], None] | None, is_choosing: bool
    ) -> None:
        self._paths, self._envelope, self._preview, self._is_choosing = paths, envelope, preview, is_choosing
        self._log_of = log_names(paths)
        self.logs, self.passed_over = set(self._log_of.values()), set[str]()

    def __iter__(self) -> Iterator[tuple[str, Response]]:
        unstarted = set(self.logs)
        for path, responses in self._batches():
            log = self._log_of[path]
            if responses and log in unstarted:
                unstarted.remove(log)
                reason = Contents(responses).why_no_response
                if reason == PLAIN_RECORDS or (reason and self._is_choosing):
                    complain(f"{path}: {with_advice(reason)}")
                    self.passed_over.add(log)
            if log in self.passed_over and Contents(responses).has_format:
                self.passed_over.remove(log)
            if log not in self.passed_over:
                yield from ((path, response) for response in responses)
        if not self._is_choosing:
            yield from ((log, streamfold.collect(b"", check=False)) for log in sorted(unstarted))

    def _batches(self) -> Iterator[tuple[str, list[Response]]]:
        """Files are read as `stats` reads them, a rotated set as one log, so that both see the same responses."""
        for are_files, paths in groupby(self._paths, lambda path: path != STANDARD and os.path.isfile(path)):
            if are_files:
                for piece in read_logs(streamfold._loaded, list(paths), 1, limits(MAX_RECORD_BYTES), self._envelope):
                    yield piece.path, piece.rows.responses()
            else:
                for path in paths:
                    yield from ((label_of(path), responses) for responses in self._from_pipe(path))

    def _from_pipe(self, path: str) -> Iterator[list[Response]]:
        source = Source(path if path != STANDARD else read_paste() if sys.stdin.isatty() else sys.stdin.buffer)
        log, preview = streamfold._loaded.log(limits(MAX_RECORD_BYTES), self._envelope), self._preview
        for number, chunk in enumerate(chain(source.chunks(), [None])):
            if number == 0 and isinstance(chunk, bytes):
                yield self._plain_start(chunk)
            log.push(chunk)
            if responses := list(log):
                preview = None
            yield responses
            if preview and isinstance(chunk, bytes):
                preview(chunk)

    def _plain_start(self, chunk: bytes) -> list[Response]:
        """The first chunk read by itself, if it is plain records. A run of them would end only when the pipe does."""
        log = streamfold.LogAssembler(envelope=self._envelope)
        responses = log.feed(chunk) + log.close()
        is_long = sum(response.record_count for response in responses) >= _PLAIN_RUN
        return responses if is_long and Contents(responses).is_plain else []
