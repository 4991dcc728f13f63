"""The responses of logs, as objects or as a table."""

from collections.abc import Iterable

from streamfold._api.base import Feeder
from streamfold._api.readers import Reader
from streamfold._engine import Bound
from streamfold._engine.decoder import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, limits
from streamfold._envelopes import Envelope
from streamfold._files.find import Sources
from streamfold._io.kinds import ReplySource
from streamfold._io.sources import Source
from streamfold._response import Response
from streamfold._tables.columns import columns_named
from streamfold._tables.responses import LogReading, Scan


class LogApi(Bound):
    def iter_responses(
        self,
        source: ReplySource,
        *,
        envelope: Envelope | None = None,
        think_tags: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Reader[Response]:
        """Iterate over the responses in a log, each as soon as its end is known.

        `source` is as for `collect`, as is `think_tags`. `envelope` says how JSON lines wrap the records; those of
        well-known tools need none. Nothing is raised over content: look at each `status`.
        """
        decoder = self._engine.log(limits(max_record_bytes, max_response_bytes), envelope)
        if think_tags:
            from streamfold._api.think_tags import TaggedLog

            decoder = TaggedLog(decoder)
        return Reader(decoder, Source(source, objects=True))

    def scan(
        self,
        paths: Sources,
        *,
        columns: Iterable[str] | None = None,
        threads: int | None = None,
        envelope: Envelope | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Scan:
        """A table with one row for each response in `paths`: files, folders, globs, bytes or open files.

        polars, DuckDB, pyarrow and pandas read it through the Arrow C stream interface. `columns` picks
        the columns to build. `threads` defaults to every core; it may change the rows' order, never the rows.
        `envelope` is as for `iter_responses`. The files of a rotated log are read as one.
        """
        both = limits(max_record_bytes, max_response_bytes)
        return Scan(LogReading(self._engine, both, envelope, columns_named(columns)), paths, threads)


class LogAssembler(Feeder[Response]):
    """Turns the chunks of a log into `Response`s, each as soon as its end is known. It raises nothing over content."""

    _takes_objects = True

    def __init__(
        self,
        *,
        envelope: Envelope | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> None:
        self._decoder = self._engine.log(limits(max_record_bytes, max_response_bytes), envelope)
