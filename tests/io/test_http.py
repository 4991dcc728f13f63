"""The real clients, against a loopback server."""

import asyncio
import gzip
import json
import os
import signal
import sys
import threading
from itertools import cycle

import pytest

import streamfold
from streamfold import MalformedError, ServerError, StreamTimeoutError, TruncatedError
from support import clients
from support.cases import capture, in_pieces
from support.server import Reply, stall

BODY = capture("ollama-chat-korean.ndjson")
LINES = BODY.splitlines(keepends=True)
WHOLE = streamfold.collect(BODY)
assert WHOLE.text
START = LINES[:3]
TEXT_SO_FAR = streamfold.collect(START, check=False).text
FRAMINGS = pytest.mark.parametrize("framing", ["chunked", "length", "close"])


class Caller:
    def __init__(self, sf, server, name):
        self.sf, self.server, self.name, self.is_async = sf, server, name, name in clients.ASYNC

    async def collect(self, response, **options):
        return await self.sf.acollect(response, **options) if self.is_async else self.sf.collect(response, **options)

    def run(self, read, *replies, preload=False, read_timeout=20):
        async def main():
            async with (clients.SYNC | clients.ASYNC)[self.name](self.server.url, read_timeout) as post:
                for _ in replies:
                    async with post(preload) as response:
                        result = await read(response)
                return result

        self.server.replies += replies
        # Unlike `asyncio.run`, this leaves Ctrl-C alone.
        loop = asyncio.new_event_loop()
        try:
            return loop.run_until_complete(main())
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()

    def fails(self, kind, reply, read_timeout=20, **options):
        with pytest.raises(kind) as caught:
            self.run(lambda response: self.collect(response, **options), reply, read_timeout=read_timeout)
        return caught.value


@pytest.fixture(params=[*clients.SYNC, *clients.ASYNC])
def caller(request, sf, server):
    pytest.importorskip(request.param.split()[0])
    yield Caller(sf, server, request.param)
    assert "streamfold" not in [thread.name for thread in threading.enumerate()]


@FRAMINGS
@pytest.mark.parametrize("preload", [False, True], ids=["streamed", "read"])
def test_one_byte_at_a_time(caller, framing, preload):
    response = caller.run(caller.collect, Reply(in_pieces(BODY, 1), framing), preload=preload)
    assert (response.text, response.usage, response.http_status) == (WHOLE.text, WHOLE.usage, 200)


@pytest.mark.parametrize("preload", [False, True], ids=["streamed", "read"])
def test_a_compressed_body(caller, preload):
    reply = Reply(in_pieces(gzip.compress(BODY), 9), headers=[("Content-Encoding", "gzip")])
    assert caller.run(caller.collect, reply, preload=preload).text == WHOLE.text


@FRAMINGS
@pytest.mark.parametrize("name", ["urllib3", "requests"])
def test_urllib3_without_read1_as_before_2_2(sf, server, monkeypatch, name, framing):
    pytest.importorskip(name)
    for base in pytest.importorskip("urllib3").HTTPResponse.__mro__:
        if "read1" in vars(base):
            monkeypatch.delattr(base, "read1")
    caller = Caller(sf, server, name)
    for preload in (False, True):
        assert caller.run(caller.collect, Reply(LINES, framing), preload=preload).text == WHOLE.text
    assert caller.fails(TruncatedError, Reply(START, framing, drops=True)).response.text == TEXT_SO_FAR


def test_unicode_line_breaks_are_text(caller):
    body = capture("ollama-chat-nel.ndjson")
    assert caller.run(caller.collect, Reply([body])).text == streamfold.collect(body).text


@FRAMINGS
def test_a_delta_comes_before_the_server_sends_more(caller, framing):
    has_seen, waits = threading.Event(), []

    async def read(response):
        stream = caller.sf.stream(response)
        first = await anext(stream) if caller.is_async else next(stream)
        has_seen.set()
        return [first, *([delta async for delta in stream] if caller.is_async else stream)]

    deltas = caller.run(read, Reply([*START, lambda _: waits.append(has_seen.wait(10)), *LINES[3:]], framing))
    assert ("".join(delta.text for delta in deltas), waits) == (WHOLE.text, [True])


@FRAMINGS
def test_a_clean_cut(caller, framing):
    error = caller.fails(TruncatedError, Reply(START, framing))
    assert (error.kind, error.response.text) == ("no_end", TEXT_SO_FAR)


@pytest.mark.parametrize("framing", ["chunked", "length"])
def test_a_dropped_connection(caller, framing):
    error = caller.fails(TruncatedError, Reply(START, framing, drops=True))
    assert (error.kind, error.response.text) == ("interrupted", TEXT_SO_FAR)
    assert isinstance(error.__cause__, Exception)


def test_a_drop_after_a_finish_reason_is_no_clean_end(caller):
    body = capture("llamacpp-v1chat-stop.sse").removesuffix(b"data: [DONE]\n\n")
    assert caller.run(caller.collect, Reply([body])).status == "complete"
    assert caller.fails(TruncatedError, Reply([body], drops=True)).kind == "interrupted"


def test_a_failure_after_http_200(caller):
    error = caller.fails(ServerError, Reply([*START, b'{"error":"runner died"}\n']))
    assert (error.response.error, error.response.text, error.http_status) == ("runner died", TEXT_SO_FAR, 200)


@pytest.mark.parametrize(
    "body", [b'{"error":"no such model"}', b'{\n "error": {"message": "no such model"}\n}', b"no such model\n"]
)
def test_an_http_error(caller, body):
    error = caller.fails(ServerError, Reply([body], "length", status=404))
    assert (error.http_status, error.response.error) == (404, "no such model")
    assert "HTTP 404: no such model" in str(error)


@pytest.mark.parametrize("reader", ["iter_ndjson", "iter_sse", "iter_payloads"])
def test_record_readers_raise_on_an_http_error(caller, reader):
    async def read(response):
        records = getattr(caller.sf, reader)(response)
        return [record async for record in records] if caller.is_async else list(records)

    with pytest.raises(ServerError, match="Slow down") as caught:
        caller.run(read, Reply([b'{"error":"Slow down"}\n'], status=429))
    assert caught.value.http_status == 429


def test_an_unreadable_body_names_its_content_type(caller):
    reply = Reply([b"<html>\n<p>Sign in</p>\n</html>\n"], headers=[("Content-Type", "text/html")])
    assert "text/html" in str(caller.fails(MalformedError, reply))


@pytest.mark.parametrize("framing", ["chunked", "length"])
def test_the_connection_is_reused(caller, framing):
    caller.run(lambda response: caller.collect(response, timeout=20), *[Reply(LINES, framing)] * 3)
    assert caller.server.connections == 1


class Silence:
    """It is shorter than the client's own timeout, so a read that nothing wakes returns only once it is over."""

    is_over = False

    def __call__(self, stopping):
        stopping.wait(10)
        self.is_over = True


def test_a_server_that_stays_silent_after_the_end(caller):
    assert caller.run(caller.collect, Reply([BODY, silence := Silence()])).text == WHOLE.text
    assert not silence.is_over


def test_the_clients_own_timeout(caller):
    error = caller.fails(TruncatedError, Reply([*START, stall]), read_timeout=0.3)
    assert (error.kind, error.response.text) == ("interrupted", TEXT_SO_FAR)


@pytest.mark.parametrize("framing", ["chunked", "close"])
@pytest.mark.parametrize("read_timeout", [20, None])
def test_timeout_on_a_silent_connection(caller, framing, read_timeout):
    error = caller.fails(StreamTimeoutError, Reply([*START, silence := Silence()], framing), read_timeout, timeout=0.3)
    assert (error.response.text, silence.is_over) == (TEXT_SO_FAR, False)


def test_timeout_on_endless_keep_alives(caller):
    reply = Reply(cycle([b": ping\n\n", lambda stopping: stopping.wait(0.005)]))
    assert caller.fails(StreamTimeoutError, reply, timeout=0.1).kind == "timeout"


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_cancellation_and_ctrl_c_keep_the_text_so_far(caller):
    async def read(response):
        stream = caller.sf.stream(response, timeout=20)
        if caller.is_async:
            task = asyncio.ensure_future(_drain(stream))
            await asyncio.sleep(0.3)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        else:
            # polars, if another test has loaded it, makes the system resume a read after a signal.
            signal.siginterrupt(signal.SIGINT, True)
            threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                list(stream)
        return stream.response

    response = caller.run(read, Reply([*START, stall]))
    assert (response.status, response.text) == ("in_progress", TEXT_SO_FAR)


async def _drain(stream):
    return [delta async for delta in stream]


def test_records_from_an_http_response(caller):
    async def read(response):
        reader = caller.sf.iter_ndjson(response)
        return await _drain(reader) if caller.is_async else list(reader)

    assert caller.run(read, Reply(in_pieces(BODY, 50))) == list(map(json.loads, BODY.splitlines()))


@pytest.mark.skipif(sys.platform == "win32", reason="a pipe is checked only between chunks there")
def test_timeout_on_a_silent_pipe(sf):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe, open(writer, "wb", buffering=0) as other_end:
        other_end.write(b"".join(START))
        response = sf.collect(pipe, timeout=0.1, check=False)
    assert (response.status, response.text, response.problems[0].kind) == ("truncated", TEXT_SO_FAR, "timeout")
