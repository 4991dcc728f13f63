"""A real Ollama with a real model, on loopback. `make test-live` installs both."""

import asyncio
import inspect

import pytest

import streamfold
from examples import chat_with_tools
from streamfold import ServerError, TruncatedError
from support import ollama
from support.sdks import WAYS, on_loopback_only

httpx = pytest.importorskip("httpx")
pytestmark = pytest.mark.live
client = ollama.client

HELLO = [{"role": "user", "content": "Say hello."}]
WEATHER = [{"role": "user", "content": "Weather in Paris?"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "get_weather", "description": "The weather now", "parameters": CITY}

ENDPOINTS = {
    "ollama-chat": ("/api/chat", {"messages": HELLO, "options": {"num_predict": 20}}),
    "ollama-generate": ("/api/generate", {"prompt": "Say hello.", "options": {"num_predict": 20}}),
    "openai-chat": ("/v1/chat/completions", {"messages": HELLO, "max_tokens": 20}),
    "openai-completions": ("/v1/completions", {"prompt": "Say hello.", "max_tokens": 20}),
    "openai-responses": ("/v1/responses", {"input": HELLO, "max_output_tokens": 20}),
    "anthropic": ("/v1/messages", {"messages": HELLO, "max_tokens": 20}),
}
TOOLS = {
    "ollama-chat": {"type": "function", "function": FUNCTION},
    "openai-chat": {"type": "function", "function": FUNCTION},
    "openai-responses": {"type": "function", **FUNCTION},
    "anthropic": {"name": "get_weather", "input_schema": CITY},
}


def ask(sf, client, name, **fields):
    path, request = ENDPOINTS[name]
    with client.stream(
        "POST", path, json={"model": "smol", "stream": True, "temperature": 0} | request | fields
    ) as reply:
        stream = sf.stream(reply, timeout=120)
        assert "".join(delta.text for delta in stream if delta.kind == "text") == stream.response.text
    return stream.response


@pytest.mark.parametrize("name", ENDPOINTS)
def test_every_endpoint_streamed_and_not(sf, client, name):
    # An answer may differ once its prompt is cached.
    ask(sf, client, name)
    streamed, whole = ask(sf, client, name), ask(sf, client, name, stream=False)
    assert (streamed.format, whole.format, streamed.model) == (name, name, "smol")
    assert streamed.text == whole.text != ""
    assert streamed.record_count > whole.record_count == 1
    assert whole.usage.completion_tokens > 0


@pytest.mark.parametrize("name", TOOLS)
def test_the_server_accepts_its_tool_call_back(sf, client, name):
    history = "input" if name == "openai-responses" else "messages"
    limit = {"options": {"num_predict": 60}, "max_tokens": 60, "max_output_tokens": 60}
    fields = {"model": "smol-tools", "tools": [TOOLS[name]], **limit}
    first = ask(sf, client, name, **fields, **{history: WEATHER})
    call = first.tool_calls[0]
    assert (first.finish_reason, call.name, call.arguments) == ("tool_calls", "get_weather", {"city": "Paris"})
    second = ask(
        sf,
        client,
        name,
        **fields,
        **{history: [*WEATHER, *first.to_messages(results=["Sunny"] * len(first.tool_calls))]},
    )
    assert second.status == "complete"


def test_a_cut_off_with_a_clean_http_end(sf, client):
    messages = [{"role": "user", "content": "Go on"}, {"role": "assistant", "content": " a" * 60}]
    with pytest.raises(TruncatedError) as caught:
        ask(sf, client, "ollama-chat", messages=messages, options={"repeat_penalty": 1, "num_predict": 80})
    assert (caught.value.kind, caught.value.response.text[:4]) == ("repeated_token", " a a")


@pytest.mark.parametrize("name", ENDPOINTS)
def test_an_unknown_model(sf, client, name):
    with pytest.raises(ServerError, match="not found") as caught:
        ask(sf, client, name, model="absent")
    assert caught.value.http_status == 404


SDK_WAYS = [name for name in WAYS if name.startswith(("openai", "anthropic", "ollama")) and "bedrock" not in name]


@pytest.fixture
def url(client):
    address = str(client.base_url).rstrip("/")
    with on_loopback_only(address):
        yield address


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", SDK_WAYS)
def test_every_sdks_stream(url, name, is_async):
    async def read():
        sdk = way.connect(url, is_async)
        source = way.ask(sdk, "smol")
        stream = streamfold.stream(await source if inspect.isawaitable(source) else source, timeout=120)
        deltas = [delta async for delta in stream] if is_async else list(stream)
        return deltas, stream.response

    way = WAYS[name]
    pytest.importorskip(way.module)
    deltas, response = asyncio.run(read())
    assert (response.status, response.format, response.model) == ("complete", way.format, "smol")
    assert "".join(delta.text for delta in deltas) == response.text != ""


@pytest.mark.parametrize("sdk", ["ollama", "openai", "anthropic"])
def test_a_cut_off_through_an_sdk(url, sdk):
    module = pytest.importorskip(sdk)
    messages = [{"role": "user", "content": "Go on"}, {"role": "assistant", "content": " a" * 60}]
    request = {"model": "smol", "messages": messages, "stream": True}
    if sdk == "ollama":
        source = module.Client().chat(**request)
    elif sdk == "openai":
        source = module.OpenAI().chat.completions.create(**request, temperature=0)
    else:
        source = module.Anthropic().messages.create(**request, max_tokens=80)
    with pytest.raises(TruncatedError) as caught:
        streamfold.collect(source, timeout=120)
    assert caught.value.response.text.endswith(" a" * 20)


def test_an_unknown_model_through_the_ollama_sdk(url):
    with pytest.raises(ServerError, match="HTTP 404: model 'absent' not found"):
        streamfold.collect(pytest.importorskip("ollama").Client().chat("absent", HELLO, stream=True))


@pytest.mark.parametrize("sdk", chat_with_tools.SDKS)
def test_the_example(url, sdk, monkeypatch):
    pytest.importorskip(sdk)
    # This tiny model answers a result with another call, which Ollama cannot parse.
    monkeypatch.setattr(chat_with_tools, "MAX_TURNS", 1)
    messages = chat_with_tools.chat(chat_with_tools.SDKS[sdk]("smol-tools"), "Weather in Paris?")
    assert "Sunny in Paris" in str(messages[2])
