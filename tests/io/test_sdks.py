"""The real SDKs, against a loopback server that replays streams."""

import asyncio
import base64
import inspect
import json
import os
from pathlib import Path

import pytest

import streamfold
from streamfold import ServerError, StreamTimeoutError, TruncatedError
from support.cases import capture
from support.sdks import HELLO, WAYS, aws_frame, on_loopback_only
from support.server import Reply, stall


def events_of(data):
    end = b"\n" if data.startswith(b"{") else b"\n\n"
    return [event + end for event in data.split(end) if event.strip()]


def gemini(part, finish=None):
    candidate = {"content": {"role": "model", "parts": [part]}, "index": 0} | (
        {"finishReason": finish} if finish else {}
    )
    counts = {"promptTokenCount": 5, "candidatesTokenCount": 9, "totalTokenCount": 14}
    record = {"candidates": [candidate], "usageMetadata": counts, "modelVersion": "m", "responseId": "r"}
    return b"data: %b\n\n" % json.dumps(record).encode()


SIGNATURE = base64.b64encode(bytes(range(240, 256))).decode()
GEMINI_CALL = {"functionCall": {"name": "f", "args": {"snake_case": None}}, "thoughtSignature": SIGNATURE}
CONVERSE = [
    {"messageStart": {"role": "assistant"}},
    *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": f"{n} "}}} for n in range(8)),
    {"contentBlockStop": {"contentBlockIndex": 0}},
    {"messageStop": {"stopReason": "end_turn"}},
    {"metadata": {"usage": {"inputTokens": 5, "outputTokens": 8, "totalTokens": 13}, "metrics": {"latencyMs": 9}}},
]
COHERE = [
    {"type": "message-start", "id": "c", "delta": {"message": {"role": "assistant"}}},
    {"type": "content-start", "index": 0, "delta": {"message": {"content": {"type": "text", "text": ""}}}},
    *({"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": f"{n} "}}}} for n in range(8)),
    {"type": "content-end", "index": 0},
    {"type": "message-end", "delta": {"finish_reason": "COMPLETE", "usage": {"tokens": {"output_tokens": 8}}}},
]
STREAMS = {
    "cohere": [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in COHERE],
    "openai-chat": events_of(capture("ollama-v1chat-stop.sse")),
    "openai-responses": events_of(capture("ollama-v1responses-stop.sse")),
    "anthropic": events_of(capture("ollama-v1messages-stop.sse")),
    "ollama-chat": events_of(capture("ollama-chat-stop.ndjson")),
    "ollama-generate": events_of(capture("ollama-generate-stop.ndjson")),
    "gemini": [*(gemini({"text": f"{n} "}) for n in range(8)), gemini(GEMINI_CALL, "STOP")],
    "bedrock-converse": [json.dumps(event).encode() + b"\n" for event in CONVERSE],
}
FAILURES = {
    "cohere": b'data: {"type":"message-end","delta":{"finish_reason":"ERROR","error":"Overloaded"}}\n\n',
    "openai-chat": b'data: {"error":{"message":"Overloaded","type":"server_error"}}\n\n',
    "openai-responses": b'event: error\ndata: {"type":"error","code":"server_error","message":"Overloaded"}\n\n',
    "anthropic": b'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n',
    "ollama-chat": b'{"error":"Overloaded"}\n',
    "ollama-generate": b'{"error":"Overloaded"}\n',
    "gemini": b'data: {"error":{"code":503,"message":"Overloaded","status":"UNAVAILABLE"}}\n\n',
}
CUT_AFTER = 6


@pytest.fixture(scope="module", autouse=True)
def _on_loopback():
    with on_loopback_only():
        yield


class Caller:
    def __init__(self, server, way, is_async):
        self.server, self.way, self.is_async = server, way, is_async
        self.events = STREAMS[way.format]
        self.whole = streamfold.collect(self.events)
        self.text_so_far = streamfold.collect(self.events[:CUT_AFTER], check=False).text

    def steps(self, count=None):
        if not self.way.in_aws_frames:
            return self.events[:count]
        records = list(streamfold.iter_payloads(self.events[:count]))
        if self.way.format == "bedrock-converse":
            return [aws_frame(*record.popitem()) for record in records]
        return [aws_frame("chunk", {"bytes": base64.b64encode(json.dumps(it).encode()).decode()}) for it in records]

    def run(self, read, *replies):
        async def main():
            client = self.way.connect(self.server.url, self.is_async)
            for _ in replies:
                source = self.way.ask(client, "m")
                result = read(await source if inspect.isawaitable(source) else source)
                result = await result if inspect.isawaitable(result) else result
            return result

        kind = "application/vnd.amazon.eventstream" if self.way.in_aws_frames else "text/event-stream"
        self.server.replies += [
            reply._replace(headers=[("Content-Type", kind if reply.status == 200 else "application/json")])
            for reply in replies
        ]
        return asyncio.run(main())

    def collect(self, *replies, sf=streamfold, **options):
        return self.run(lambda source: (sf.acollect if self.is_async else sf.collect)(source, **options), *replies)

    def fails(self, kind, reply, **options):
        with pytest.raises(kind) as caught:
            self.collect(reply, **options)
        return caught.value


def callers(is_wanted=lambda name, way: True):
    names = [name for name, way in WAYS.items() if is_wanted(name, way)]
    modes = [(name, mode) for name in names for mode in ("sync", "async") if mode == "sync" or "boto3" not in name]
    return pytest.mark.parametrize("caller", modes, ids=" ".join, indirect=True)


@pytest.fixture
def caller(request, server):
    name, mode = request.param
    pytest.importorskip(WAYS[name].module)
    if WAYS[name].in_aws_frames:
        pytest.importorskip("botocore")
    return Caller(server, WAYS[name], mode == "async")


def reads_bytes(name, way):
    return way.module in ("openai", "anthropic") and not way.in_aws_frames


def essence(response):
    calls = [(call.name, call.arguments) for call in response.tool_calls]
    return response.status, response.text, response.thinking, calls, response.finish_reason


@callers()
def test_a_whole_stream(sf, caller):
    response = caller.collect(Reply(caller.steps()), sf=sf)
    assert essence(response) == essence(caller.whole)
    assert [problem.kind for problem in response.problems if problem.severity != "info"] == []
    assert caller.way.module == "litellm" or response.usage == caller.whole.usage


@callers()
def test_its_deltas(caller):
    async def read(source):
        stream = streamfold.stream(source)
        return [delta async for delta in stream] if caller.is_async else list(stream)

    deltas = caller.run(read, Reply(caller.steps()))
    assert "".join(delta.text for delta in deltas if delta.kind == "text") == caller.whole.text


@callers()
@pytest.mark.parametrize("cut", ["between records", "inside a record", "dropped"])
def test_a_cut_stream_raises(caller, cut):
    *steps, following = caller.steps(CUT_AFTER + 1)
    steps += [following[:-25]] if cut == "inside a record" else []
    error = caller.fails(TruncatedError, Reply(steps, drops=cut == "dropped"))
    assert error.response.text == caller.text_so_far != ""


@callers()
def test_a_failure_in_the_stream(caller):
    in_frame = aws_frame("throttlingException", {"message": "Overloaded"}, "exception")
    failure = in_frame if caller.way.in_aws_frames else FAILURES[caller.way.format]
    error = caller.fails(ServerError, Reply([*caller.steps(CUT_AFTER), failure]))
    assert "Overloaded" in error.response.error
    assert (error.response.text, error.http_status or 200) == (caller.text_so_far, 200)


@callers(lambda name, way: way.is_lazy or name == "google")
def test_an_http_error_of_a_request_that_reading_sends(caller):
    body = (
        b'{"error":"Slow down"}' if caller.way.module in ("ollama", "cohere") else b'{"error":{"message":"Slow down"}}'
    )
    error = caller.fails(ServerError, Reply([body], "length", status=429))
    assert (error.http_status, error.response.error) == (429, "Slow down")
    assert type(error.__cause__).__module__.startswith(caller.way.module)


@callers(reads_bytes)
def test_the_bytes_are_read_and_the_connection_is_reused(caller):
    response = caller.collect(*[Reply(caller.steps())] * 2)
    assert (response.byte_offset, response.last_record) == (caller.whole.byte_offset, caller.whole.last_record)
    assert response.text
    assert caller.server.connections == 1


@callers(lambda name, way: name in ("openai chat", "anthropic helper"))
def test_timeout_on_a_silent_connection(caller):
    error = caller.fails(StreamTimeoutError, Reply([*caller.steps(CUT_AFTER), stall]), timeout=1.5)
    assert error.response.text == caller.text_so_far


@callers(lambda name, way: name == "openai chat")
def test_a_stream_is_closed_when_it_fails_or_is_left(caller):
    async def read(source):
        async with streamfold.stream(source) as stream:
            await anext(stream)
        return source.response.is_closed

    assert caller.run(read, Reply([*caller.steps(CUT_AFTER), stall]))


@callers(lambda name, way: name == "openai chat")
def test_a_stream_that_has_been_read_from_is_refused(caller):
    async def read(source):
        await anext(source) if caller.is_async else next(source)
        return await streamfold.acollect(source)

    with pytest.raises(RuntimeError, match="already been streamed"):
        caller.run(read, Reply(caller.steps()))


async def _objects_of(source, is_async):
    if not hasattr(source, "__iter__") and not hasattr(source, "__aiter__"):
        source = await source.__aenter__() if is_async else source.__enter__()
    return [item async for item in source] if is_async else list(source)


@callers(lambda name, way: not any(word in name for word in ("raw", "streaming", "boto3")))
def test_objects_from_any_iterable(sf, caller):
    objects = caller.run(lambda source: _objects_of(source, caller.is_async), Reply(caller.steps()))
    assembler = sf.Assembler()
    deltas = [delta for item in objects for delta in assembler.feed(item)] + assembler.close()
    assert "".join(delta.text for delta in deltas if delta.kind == "text") == caller.whole.text
    [logged] = sf.iter_responses(objects)
    for response in (sf.collect(objects), logged, assembler.response):
        assert essence(response) == essence(caller.whole)
    assert sf.collect(objects[:CUT_AFTER], check=False).status == "truncated"


@callers(lambda name, way: name in ("openai chat", "anthropic"))
def test_an_sdks_exceptions_through_the_callers_own_generator(caller):
    async def relayed(source):
        async for item in source:
            yield item

    def read(source):
        return streamfold.acollect(relayed(source) if caller.is_async else (item for item in source))

    start = caller.steps(CUT_AFTER)
    for kind, reply in [
        (ServerError, Reply([*start, FAILURES[caller.way.format]])),
        (TruncatedError, Reply(start, drops=True)),
    ]:
        with pytest.raises(kind) as caught:
            caller.run(read, reply)
        assert caught.value.response.text == caller.text_so_far
        assert caught.value.response.error == ("Overloaded" if kind is ServerError else None)


@callers(lambda name, way: name == "google")
def test_googles_bytes_and_enums_are_as_on_the_wire(caller):
    response = caller.collect(Reply(caller.steps()))
    assert (response.to_messages(), response.raw_finish_reason) == (caller.whole.to_messages(), "STOP")
    assert "sdkHttpResponse" not in response.last_record


def test_a_finish_reason_that_litellm_invents_is_a_cut():
    litellm = pytest.importorskip("litellm")

    class Provider(litellm.CustomLLM):
        def streaming(self, model, *arguments, **options):
            piece = {"text": "Hi", "is_finished": False, "finish_reason": "", "usage": None, "index": 0}
            yield piece
            if model == "whole":
                yield piece | {"is_finished": True, "finish_reason": "stop"}

    def ask(model):
        return litellm.completion(f"ours/{model}", HELLO, stream=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(litellm, "custom_provider_map", [{"provider": "ours", "custom_handler": Provider()}])
        assert list(ask("cut"))[-1].choices[0].finish_reason == "stop"
        responses = [streamfold.collect(ask(model), check=False) for model in ("cut", "whole")]
    assert [(it.status, it.text) for it in responses] == [("truncated", "Hi"), ("complete", "HiHi")]


def test_litellms_router_and_mock_are_not_doubted():
    litellm = pytest.importorskip("litellm")
    model = {"model": "openai/m", "api_key": "dummy", "mock_response": "Hello there"}
    router = litellm.Router([{"model_name": "m", "litellm_params": model}])

    async def ask():
        return await streamfold.acollect(await router.acompletion("m", HELLO, stream=True))

    assert streamfold.collect(litellm.completion(messages=HELLO, stream=True, **model)).text == "Hello there"
    assert streamfold.collect(router.completion("m", HELLO, stream=True)).text == "Hello there"
    assert asyncio.run(ask()).text == "Hello there"


RECORDED = Path(os.environ.get("STREAMFOLD_RECORDED", "absent"))
WAY_FOR_FOLDER = {
    "openai-chat": "openai chat",
    "openai-responses": "openai responses",
    "anthropic": "anthropic",
    "ollama-chat": "ollama chat",
    "ollama-generate": "ollama generate",
    "gemini": "google",
}


@pytest.mark.skipif(not RECORDED.is_dir(), reason="needs the recordings")
@pytest.mark.parametrize(("folder", "name"), WAY_FOR_FOLDER.items())
def test_an_sdks_objects_give_what_the_recorded_bytes_do(server, folder, name):
    way = WAYS[name]
    pytest.importorskip(way.module)
    client, paths = way.connect(server.url, False), sorted(RECORDED.glob(f"{folder}/*.*"))
    streams = {path.name: path.read_bytes() for path in paths if path.suffix in (".sse", ".ndjson")}
    assert streams
    different = []
    for label, data in streams.items():
        # An SDK drops a last event that lacks its blank line.
        server.replies.append(
            Reply([data + b"\n\n" * label.endswith(".sse")], headers=[("Content-Type", "text/event-stream")])
        )
        response = streamfold.collect((item for item in way.ask(client, "m")), check=False)
        whole = streamfold.collect(data, check=False)
        # It also stops at an error, before any counts that follow.
        is_same = whole.status == "error" or (essence(response), response.usage) == (essence(whole), whole.usage)
        if not is_same or (response.status, response.text) != (whole.status, whole.text):
            different.append((label, response.status, whole.status))
    assert different == []


def test_a_whole_body_from_an_sdk(server):
    pytest.importorskip("openai")
    body, client = capture("llamacpp-v1chat-tool-nostream.json"), WAYS["openai chat"].connect(server.url, False)
    server.replies += [Reply([body], "length", headers=[("Content-Type", "application/json")])] * 2
    for api in (client.chat.completions, client.chat.completions.with_raw_response):
        assert essence(streamfold.collect(api.create(model="m", messages=HELLO))) == essence(streamfold.collect(body))
    assert streamfold.collect(body).tool_calls
    with pytest.raises(TypeError, match="not OpenAI"):
        streamfold.collect(client)
    assert not client.is_closed()


def test_a_cut_through_litellms_router(server):
    litellm = pytest.importorskip("litellm")
    model = {"model": "openai/m", "api_key": "dummy", "api_base": server.url}
    router = litellm.Router([{"model_name": "m", "litellm_params": model}], num_retries=0)
    server.replies.append(Reply(STREAMS["openai-chat"][:CUT_AFTER], headers=[("Content-Type", "text/event-stream")]))
    with pytest.raises(TruncatedError):
        streamfold.collect(router.completion("m", HELLO, stream=True))
