"""Recording through a transport, beneath the real SDKs."""

import asyncio
import gzip
import json
import socket
import warnings
import zlib
from collections import Counter
from compression import zstd
from contextlib import suppress

import pytest

import streamfold
from support import commands
from support.cases import capture, in_pieces
from support.sdks import HELLO, on_loopback_only
from support.server import Reply, stall
from support.streams import DONE, REST, START, kinds, read

run = commands.run
EVENTS = (("Content-Type", "text/event-stream"),)
CHAT = "/v1/chat/completions"
BUSY = Reply([b'{"error":{"message":"Slow down"}}'], "length", status=429, headers=(("retry-after-ms", "1"),))
WHOLE = Reply([START, REST, DONE], headers=EVENTS)


@pytest.fixture
def recorder(tmp_path):
    with on_loopback_only(), streamfold.Recorder(tmp_path / "llm.log") as recorder:
        yield recorder


@pytest.fixture
def recorded(tmp_path):
    return lambda: read(streamfold, (tmp_path / "llm.log").read_bytes())


@pytest.fixture(params=["httpx", "httpx2"])
def http(request):
    return pytest.importorskip(request.param)


def client_of(http, recorder, server, **options):
    return http.Client(transport=recorder.transport(http.HTTPTransport(), **options), base_url=server.url)


def asker(name, url, recorder, is_async):
    """A function that asks for a stream, through an SDK whose only change is the transport."""
    sdk, http = pytest.importorskip(name), pytest.importorskip("httpx" if name == "ollama" else "httpx2")
    limits = http.Limits(max_connections=None)
    transport = recorder.transport((http.AsyncHTTPTransport if is_async else http.HTTPTransport)(limits=limits))
    if name == "ollama":
        client = (sdk.AsyncClient if is_async else sdk.Client)(url, transport=transport)
        return lambda: client.chat("m", HELLO, stream=True)
    inner = (sdk.DefaultAsyncHttpxClient if is_async else sdk.DefaultHttpxClient)(transport=transport)
    kind = getattr(sdk, "Async" * is_async + {"openai": "OpenAI", "anthropic": "Anthropic"}[name])
    client = kind(base_url=url + "/v1" * (name == "openai"), api_key="SECRET", http_client=inner)
    api = client.chat.completions if name == "openai" else client.messages
    return lambda: api.create(model="m", messages=HELLO, max_tokens=9, stream=True)


BODIES = {
    "openai": "ollama-v1chat-stop.sse",
    "anthropic": "ollama-v1messages-stop.sse",
    "ollama": "ollama-chat-stop.ndjson",
}
SDKS = pytest.mark.parametrize("name", BODIES)


@SDKS
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_an_sdk_is_recorded_with_its_retries(recorder, recorded, server, tmp_path, name, is_async):
    async def count():
        return len([chunk async for chunk in await ask()])

    ask, body, retries = asker(name, server.url, recorder, is_async), capture(BODIES[name]), name != "ollama"
    server.replies += [*[BUSY] * retries, Reply(in_pieces(body, 150), headers=EVENTS)]
    assert (asyncio.run(count()) if is_async else len(list(ask()))) > 2
    expected = [*[("error", 429, "")] * retries, ("complete", 200, streamfold.collect(body).text)]
    assert [(each.status, each.http_status, each.text) for each in recorded()] == expected
    assert not [word for word in (b"SECRET", b"Say hello") if word in (tmp_path / "llm.log").read_bytes()]


@SDKS
def test_five_hundred_streams_at_once_of_which_some_are_cancelled(recorder, recorded, server, name):
    async def main():
        async def one(number):
            chunks = aiter(await ask())
            await anext(chunks)
            await all_open.wait()
            if number % 10 == 0:
                asyncio.current_task().cancel()
                await anext(chunks)
            await cancelled.wait()
            async for _ in chunks:
                pass

        all_open, cancelled = asyncio.Barrier(500), asyncio.Event()
        tasks = [asyncio.create_task(one(number)) for number in range(500)]
        await asyncio.wait(tasks[::10])
        server.stopping.set()
        cancelled.set()
        return Counter(type(result) for result in await asyncio.gather(*tasks, return_exceptions=True))

    ask, body = asker(name, server.url, recorder, True), capture(BODIES[name])
    cut = body.index(end := b"\n" if name == "ollama" else b"\n\n") + len(end)
    server.replies += [Reply([body[:cut], stall, body[cut:]], headers=EVENTS)] * 500
    assert asyncio.run(main()) == {type(None): 450, asyncio.CancelledError: 50}
    found = Counter((each.status, *kinds(each)[:1]) for each in recorded())
    assert found == {("complete",): 450, ("truncated", "cancelled"): 50}


def test_a_caller_who_leaves_is_no_failure(http, recorder, server, tmp_path, run):
    server.replies += [Reply([START, stall]), Reply([stall]), Reply([START], drops=True), WHOLE]
    with client_of(http, recorder, server) as client:
        with client.stream("POST", CHAT) as reply:
            assert next(reply.iter_raw()) == START
        with client.stream("POST", CHAT):
            pass
        with pytest.raises(http.RemoteProtocolError):
            client.post(CHAT)
        assert client.post(CHAT).content == START + REST + DONE
    status, output, _ = run("stats", tmp_path, "--json", "--since", "1h", "--fail-over", "50")
    outcomes = {name: count for name, count in json.loads(output)["total"]["outcomes"].items() if count}
    assert (status, outcomes) == (0, {"complete": 1, "cancelled": 1, "truncated": 2})
    assert run("inspect", tmp_path, "--json", "--status", "failed")[1].count("\n") == 2
    assert "Cancelled" in run("stats", tmp_path)[1]
    assert json.loads(output)["total"]["problems"] == {"interrupted": 2, "cancelled": 1}


def test_an_outage_fails_its_hour(http, recorder, tmp_path, run):
    with socket.socket() as deaf, http.Client(transport=recorder.transport(http.HTTPTransport())) as client:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(http.ConnectError):
            client.post(f"http://127.0.0.1:{deaf.getsockname()[1]}{CHAT}?key=SECRET")
    assert run("stats", tmp_path, "--by", "hour", "--since", "24h", "--fail-over", "50")[0] == 1
    assert (tmp_path / "llm.log").read_bytes().endswith(b'"cause":"failed","exception":"ConnectError"}\n')


def test_only_calls_to_a_model_are_recorded(http, recorder, recorded, server):
    calls = [CHAT, "/v1/responses", "/v1/messages", "/api/generate", "/models/m:streamGenerateContent", "/v2/chat"]
    others = ["/v1/embeddings", "/v1/realtime/client_secrets", "/v1/threads/t/messages", "/v1/messages/count_tokens"]
    server.replies += [WHOLE] * 10
    with client_of(http, recorder, server, meta=lambda request: {"path": request.url.path}) as client:
        for path in calls + others:
            client.post(path)
    assert [each.meta["path"] for each in recorded()] == calls


@pytest.mark.parametrize("coding", ["gzip", "deflate", "zstd", "br", "deflate, gzip"])
def test_a_compressed_body_is_recorded_decoded(http, recorder, recorded, server, coding):
    packers = {"gzip": gzip, "deflate": zlib, "zstd": zstd, "br": pytest.importorskip("brotli")}
    packed = START + REST + DONE
    for name in coding.split(", "):
        packed = packers[name].compress(packed)
    server.replies += [Reply(in_pieces(packed, 7), headers=(("Content-Encoding", coding),))]
    with client_of(http, recorder, server) as client, client.stream("POST", CHAT) as reply:
        assert b"".join(reply.iter_raw()) == packed
    assert [(each.status, each.text) for each in recorded()] == [("complete", "Low tide.")]


@pytest.mark.parametrize("fault", ["meta", "when", "closed"])
@pytest.mark.parametrize("action", ["always", "error"])
def test_a_failure_to_record_never_costs_the_answer(http, recorder, server, fault, action):
    server.replies += [WHOLE]
    with client_of(http, recorder, server, **{fault: lambda _: 1 / 0} if fault != "closed" else {}) as client:
        if fault == "closed":
            recorder.close()
        with warnings.catch_warnings(record=True, action=action) as caught:
            assert client.post(CHAT).content == START + REST + DONE
    assert ["could not record" in str(each.message) for each in caught] == [True]


def test_an_sdks_exception_is_recorded_as_the_servers_error(recorder, recorded, server):
    openai = pytest.importorskip("openai")
    server.replies += [BUSY]
    client = openai.OpenAI(base_url=server.url, api_key="k", max_retries=0)
    with suppress(openai.RateLimitError), recorder.start() as recording:
        recording.tee(client.chat.completions.create(model="m", messages=HELLO, stream=True))
    assert [(each.status, each.http_status, each.error) for each in recorded()] == [("error", 429, "Slow down")]


@pytest.mark.parametrize("name", ["openai", "ollama"])
@pytest.mark.parametrize("leave", ["close", "drop"])
def test_leaving_a_stream_closes_the_sdks(recorder, recorded, server, name, leave):
    server.replies += [Reply([capture(BODIES[name])[:700], stall], headers=EVENTS)]
    stream = streamfold.stream(kept := asker(name, server.url, recorder, False)())
    next(stream)
    if leave == "close":
        stream.close()
    del stream
    assert ([kinds(each)[0] for each in recorded()], bool(kept)) == (["cancelled"], True)
