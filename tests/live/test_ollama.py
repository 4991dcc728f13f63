"""A real Ollama with a real model, on loopback. `make test-live` installs both."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from streamfold import ServerError, TruncatedError

httpx = pytest.importorskip("httpx")
pytestmark = pytest.mark.live

HERE = Path(__file__).parent
HOME = HERE.parents[1] / ".live"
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


@pytest.fixture(scope="module")
def client():
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    program = HOME / "ollama/bin/ollama"
    place = {"cwd": HOME, "env": os.environ | {"HOME": str(HOME), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}}
    with (
        (HOME / "server.log").open("w") as log,
        subprocess.Popen([program, "serve"], stdout=log, stderr=log, **place) as server,
        httpx.Client(base_url=f"http://{host}", timeout=120, trust_env=False) as client,
    ):
        try:
            while subprocess.run([program, "list"], capture_output=True, **place).returncode:
                assert server.poll() is None, f"Ollama has stopped: see {log.name}"
                time.sleep(0.1)
            for name, recipe in [("smol", "Modelfile"), ("smol-tools", "Modelfile.tools")]:
                copy = shutil.copy(HERE / recipe, HOME)
                subprocess.run([program, "create", name, "-f", copy], check=True, stdout=log, stderr=log, **place)
            yield client
        finally:
            server.terminate()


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
    streamed, whole = ask(sf, client, name), ask(sf, client, name, stream=False)
    assert (streamed.format, whole.format, streamed.model) == (name, name, "smol")
    assert streamed.text == whole.text != ""
    assert streamed.record_count > whole.record_count == 1
    assert whole.usage.completion_tokens > 0


def result_of(name, call):
    if name == "openai-responses":
        return {"type": "function_call_output", "call_id": call.id, "output": "Sunny"}
    if name == "anthropic":
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}]}
    return {"role": "tool", "tool_call_id": call.id, "content": "Sunny"}


@pytest.mark.parametrize("name", TOOLS)
def test_the_server_accepts_its_tool_call_back(sf, client, name):
    history = "input" if name == "openai-responses" else "messages"
    limit = {"options": {"num_predict": 60}, "max_tokens": 60, "max_output_tokens": 60}
    fields = {"model": "smol-tools", "tools": [TOOLS[name]], **limit}
    first = ask(sf, client, name, **fields, **{history: WEATHER})
    call = first.tool_calls[0]
    assert (first.finish_reason, call.name, call.arguments) == ("tool_calls", "get_weather", {"city": "Paris"})
    second = ask(sf, client, name, **fields, **{history: [*WEATHER, *first.to_messages(), result_of(name, call)]})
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
