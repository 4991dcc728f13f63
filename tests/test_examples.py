import asyncio
import json

import pytest

import streamfold
from cases import capture, in_pieces
from server import Reply


@pytest.mark.parametrize(
    "captures",
    [("ollama-chat-tool.ndjson", "ollama-chat-stop.ndjson"), ("llamacpp-v1chat-tool.sse", "llamacpp-v1chat-stop.sse")],
)
def test_the_chat_loop(server, capsys, captures):
    example = pytest.importorskip("examples.chat_with_tools")
    server.replies += [Reply([capture(name)]) for name in captures]
    messages = example.chat(server.url, "smol", "Weather in Paris?")
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"]
    assert server.requests[1]["messages"] == messages[:3]
    assert messages[2]["content"].startswith("Sunny in ")
    assert (capsys.readouterr().out, server.connections) == (messages[3]["content"] + "\n", 1)


def test_the_gateway(server, capsys):
    example, tools = map(pytest.importorskip, ("examples.gateway", "aiohttp.test_utils"))
    body = capture("ollama-chat-stop.ndjson")
    server.replies += [Reply(in_pieces(body, 40)), Reply([body[:300]])]

    async def ask_twice():
        async with tools.TestClient(tools.TestServer(example.gateway(server.url))) as client:
            return [await (await client.post("/api/chat", json={})).read() for _ in range(2)]

    assert asyncio.run(ask_twice()) == [body, body[:300]]
    whole, cut = map(json.loads, capsys.readouterr().out.splitlines())
    assert whole == {"model": "smol", "status": "complete", **streamfold.collect(body).usage._asdict()}
    assert cut["status"] == "truncated"
