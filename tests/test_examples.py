import asyncio
import json

import pytest

import streamfold
from examples import chat_with_tools
from support.cases import capture, in_pieces
from support.sdks import on_loopback_only
from support.server import Reply


@pytest.mark.parametrize(
    ("sdk", "captures", "result_role"),
    [
        ("ollama", ("ollama-chat-tool.ndjson", "ollama-chat-stop.ndjson"), "tool"),
        ("openai", ("llamacpp-v1chat-tool.sse", "llamacpp-v1chat-stop.sse"), "tool"),
        ("anthropic", ("ollama-v1messages-tool.sse", "ollama-v1messages-stop.sse"), "user"),
    ],
)
def test_the_chat_loop(server, capsys, sdk, captures, result_role):
    pytest.importorskip(sdk)
    server.replies += [Reply([capture(name)]) for name in captures]
    with on_loopback_only(server.url):
        messages = chat_with_tools.chat(chat_with_tools.SDKS[sdk]("smol"), "Weather in Paris?")
    sent = server.requests[1]["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", result_role, "assistant"]
    assert [message["role"] for message in sent] == ["user", "assistant", result_role]
    assert "get_weather" in json.dumps(sent[1])
    assert "Sunny in " in json.dumps(sent[2])
    assert capsys.readouterr().out == streamfold.collect(capture(captures[1])).text + "\n"


def test_the_gateway(server, tmp_path):
    example, tools = map(pytest.importorskip, ("examples.gateway", "aiohttp.test_utils"))
    body = capture("ollama-chat-stop.ndjson")
    server.replies += [Reply(in_pieces(body, 40)), Reply([body[:300]])]

    async def ask_twice(recorder):
        async with tools.TestClient(tools.TestServer(example.gateway(server.url, recorder))) as client:
            return [await (await client.post("/api/chat", json={})).read() for _ in range(2)]

    with streamfold.Recorder(tmp_path / "llm.log") as recorder:
        assert asyncio.run(ask_twice(recorder)) == [body, body[:300]]
    whole, cut = streamfold.iter_responses(tmp_path / "llm.log")
    assert (whole.status, whole.usage, whole.meta) == (
        "complete",
        streamfold.collect(body).usage,
        {"path": "/api/chat"},
    )
    assert whole.timings.first_token_seconds > 0
    assert cut.status == "truncated"
