"""`to_messages()` against the request types of the official SDKs."""

import os
from pathlib import Path

import pytest

import streamfold
from cases import CAPTURES, TESTS

pydantic = pytest.importorskip("pydantic")
anthropic = pytest.importorskip("anthropic.types.beta")
chat = pytest.importorskip("openai.types.chat")
responses = pytest.importorskip("openai.types.responses")
gemini = pytest.importorskip("google.genai.types")
ollama = pytest.importorskip("ollama")

REQUEST_TYPES = {
    "ollama-chat": ollama.Message,
    "openai-chat": chat.ChatCompletionAssistantMessageParam,
    "openai-responses": responses.ResponseInputItemParam,
    "anthropic": anthropic.BetaContentBlockParam,
    "gemini": gemini.Content,
}
ADAPTERS = {name: pydantic.TypeAdapter(kind) for name, kind in REQUEST_TYPES.items()}


def answered():
    recorded = os.environ.get("STREAMFOLD_RECORDED")
    # Other vendors' imitations of these APIs leave out fields that the SDKs require.
    makers = ("openai-chat/*", "openai-responses/openai-t*", "anthropic/anthropic-t*", "gemini/*.sse")
    outside = [path for pattern in makers if recorded for path in Path(recorded).glob(pattern)]
    for path in sorted([*CAPTURES.glob("ollama-*"), *TESTS.glob("vectors/*/*"), *outside]):
        response = streamfold.collect(path, check=False)
        is_runnable = all(call.arguments is not None for call in response.tool_calls)
        if response.status == "complete" and response.format in ADAPTERS and is_runnable:
            yield pytest.param(response, id=path.name)


@pytest.mark.parametrize("response", list(answered()))
def test_the_sdk_accepts_the_messages(response):
    adapter, messages = ADAPTERS[response.format], response.to_messages()
    for item in messages[0]["content"] if response.format == "anthropic" else messages:
        if response.format == "openai-chat" and isinstance(item["content"], list):
            item["content"] = [part for part in item["content"] if part["type"] == "text"]  # Mistral's own parts
        checked = adapter.validate_python(item)
        if isinstance(checked, dict):
            # pydantic checks an `Iterable` only as it is read.
            lists = {key: list(value) for key, value in checked.items() if hasattr(value, "__next__")}
            assert all(len(value) == len(item[key]) for key, value in lists.items())
