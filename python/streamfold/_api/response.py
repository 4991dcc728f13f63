"""One model response, whole or as deltas."""

from streamfold._api.base import Feeder
from streamfold._api.readers import Stream, finish
from streamfold._engine import Bound
from streamfold._engine.decoder import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Decoder, Limits, limits
from streamfold._io.kinds import ReplySource
from streamfold._io.sources import Source
from streamfold._response import Response
from streamfold._types import Delta


class ResponseApi(Bound):
    def collect(
        self,
        source: ReplySource,
        *,
        check: bool = True,
        timeout: float | None = None,
        think_tags: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Read one model response from `source`, and raise a `StreamfoldError` unless it arrived whole.

        `source` is as for `iter_ndjson`, or an SDK's stream, or dicts or an SDK's objects. With `check=False`
        reading goes on after a fault, and the response's `status` and `problems` tell of it. `timeout` is in
        seconds, for all of the response. `think_tags` moves a leading `<think>…</think>` to `thinking`.
        """
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout, True)
        decoder = self._response_decoder(opened, both, False, check, think_tags)
        decoder.pull_from(opened.chunks())
        next(decoder, None)
        return finish(decoder, opened, check)

    async def acollect(
        self,
        source: ReplySource,
        *,
        check: bool = True,
        timeout: float | None = None,
        think_tags: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Like `collect`, for a source that is read with `await`."""
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout, True)
        stream = Stream(self._response_decoder(opened, both, False, check, think_tags), opened, check)
        await anext(aiter(stream), None)
        return stream.response

    def stream(
        self,
        source: ReplySource,
        *,
        check: bool = True,
        timeout: float | None = None,
        think_tags: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Stream:
        """Iterate over the `Delta`s of one response as they arrive, then raise as `collect` does.

        The arguments are those of `collect`. The result's `response` is the state so far.
        """
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout, True)
        return Stream(self._response_decoder(opened, both, True, check, think_tags), opened, check)

    def _response_decoder(self, source: Source, both: Limits, deltas: bool, check: bool, think_tags: bool) -> Decoder:
        status, content_type = source.http_head()
        decoder = self._engine.response(both, status, content_type, deltas, not source.body.is_stored, bool(check))
        return _with_think_tags(decoder) if think_tags else decoder


def _with_think_tags(decoder: Decoder) -> Decoder:
    from streamfold._api.think_tags import TaggedStream

    return TaggedStream(decoder)


class Assembler(Feeder[Delta]):
    """Turns the chunks of one response into `Delta`s, or with `deltas=False` only folds them.

    It raises nothing over content: look at `response.status` after `close()`.
    """

    _takes_objects = True

    def __init__(
        self,
        http_status: int | None = None,
        deltas: bool = True,
        *,
        think_tags: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> None:
        both = limits(max_record_bytes, max_response_bytes)
        decoder = self._engine.response(both, http_status, "", bool(deltas), False, False)
        self._decoder = _with_think_tags(decoder) if think_tags else decoder

    @property
    def response(self) -> Response:
        """The response so far, with the status `in_progress` until it has ended."""
        return self._decoder.response()

    @property
    def done(self) -> bool:
        """Whether the end has come: the server's, or that of the input."""
        return self._decoder.is_done()
