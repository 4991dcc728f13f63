"""A long read of input that never waits still answers to cancellation and to signals."""

import asyncio
import gc
import signal
import sys
from collections import deque

import pytest

import streamfold

LINE, LINES = b'{"a": [1, 2, 3]}\n', 4_000_000


@pytest.fixture(params=["path", "bytes"])
def large(request, tmp_path):
    (tmp_path / "large").write_bytes(LINE * LINES)
    return tmp_path / "large" if request.param == "path" else LINE * LINES


def test_a_cancellation_reaches_async_for_and_the_rest_is_no_clean_end(sf, large):
    async def read():
        reader, count = sf.iter_ndjson(large), 0
        with pytest.raises(TimeoutError):  # noqa: PT012
            async with asyncio.timeout(0):
                async for _ in reader:
                    count += 1
        with pytest.raises(sf.TruncatedError):
            await anext(reader)
        return count

    assert 0 < asyncio.run(read()) < LINES


def test_a_cancellation_reaches_async_for_under_trio(sf, large):
    trio = pytest.importorskip("trio")

    async def read():
        count = 0
        with trio.move_on_after(0) as scope:
            async for _ in sf.iter_ndjson(large):
                count += 1
        return scope.cancelled_caught, 0 < count < LINES

    assert trio.run(read) == (True, True)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no interval timer")
def test_a_signal_stops_a_loop_that_runs_no_bytecode_and_no_record_is_lost():
    reader, records = streamfold.iter_ndjson(LINE * LINES, fields=["a.0"]), deque()
    gc.collect()  # a finalizer that ran during the read would swallow the signal
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            records.extend(reader)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert len(records) < LINES
    assert len(records) + sum(1 for _ in reader) == LINES
