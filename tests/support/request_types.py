"""Holds messages to the types that the vendors' SDKs take in a request."""

from collections.abc import Iterator
from functools import cache

import pytest

REQUEST_TYPES = {
    "ollama-chat": ("ollama", "Message"),
    "openai-chat": ("openai.types.chat", "ChatCompletionMessageParam"),
    "openai-responses": ("openai.types.responses", "ResponseInputItemParam"),
    "anthropic": ("anthropic.types.beta", "BetaContentBlockParam"),
    "gemini": ("google.genai.types", "Content"),
    "cohere": ("cohere", "ChatMessageV2"),
}
FORMATS_WITH_MESSAGES = (*REQUEST_TYPES, "bedrock-converse")


@cache
def bedrock_shape(name):
    return pytest.importorskip("botocore.session").Session().get_service_model("bedrock-runtime").shape_for(name)


def assert_fits_bedrock_shape(value, name):
    report = pytest.importorskip("botocore.validate").ParamValidator().validate(value, bedrock_shape(name))
    assert report.generate_report() == ""


@cache
def _adapter(name):
    module, type_name = REQUEST_TYPES[name]
    return pytest.importorskip("pydantic").TypeAdapter(getattr(pytest.importorskip(module), type_name))


def _read_through(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, (dict, list, Iterator)):
        for inner in value.values() if isinstance(value, dict) else value:
            _read_through(inner)


def assert_accepted(name, messages):
    if name == "bedrock-converse":
        return assert_fits_bedrock_shape(messages, "Messages")
    for item in [block for message in messages for block in message["content"]] if name == "anthropic" else messages:
        if name == "openai-chat" and isinstance(item["content"], list):
            item = item | {"content": [part for part in item["content"] if part["type"] == "text"]}  # Mistral's own
        _read_through(_adapter(name).validate_python(item))
    return None
