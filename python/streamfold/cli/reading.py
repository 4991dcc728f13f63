"""Reads files, pipes and pastes in order, and gives each response as it ends."""

from collections.abc import Callable, Iterator

import streamfold
from streamfold import Envelope, Response
from streamfold._files.find import Log
from streamfold.cli.contents import PLAIN_RECORDS, Contents, log_names, with_advice
from streamfold.cli.files import log_reading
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
        self, inputs: list[Log], envelope: Envelope | None, preview: Callable[[bytes], None] | None, is_choosing: bool
    ) -> None:
        self._inputs, self._envelope, self._preview, self._is_choosing = inputs, envelope, preview, is_choosing
        self._log_of = log_names(inputs)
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
        for log in self._inputs:
            preview = self._preview
            for number, result in enumerate(log_reading(self._envelope).over([log], 1)):
                if number == 0 and result.live_chunk:
                    yield result.path, self._plain_start(result.live_chunk)
                if responses := result.rows.responses():
                    preview = None
                yield result.path, responses
                if preview and result.live_chunk:
                    preview(result.live_chunk)

    def _plain_start(self, chunk: bytes) -> list[Response]:
        """The first chunk read by itself, if it is plain records. A run of them would end only when the pipe does."""
        log = streamfold.LogAssembler(envelope=self._envelope)
        responses = log.feed(chunk) + log.close()
        is_long = sum(response.record_count for response in responses) >= _PLAIN_RUN
        return responses if is_long and Contents(responses).is_plain else []
