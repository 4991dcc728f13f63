"""Each SDK's ways to ask for a stream, with a dummy key and none of its own look-ups."""

import json
import os
import socket
import struct
import zlib
from collections.abc import Callable
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

import pytest

HELLO = [{"role": "user", "content": "Say hello."}]
_SETTINGS = {
    "no_proxy": "*",
    **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"], "dummy"),
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


@contextmanager
def on_loopback_only(url=None):
    """Turns the SDKs' look-ups off, and stops and reports any that they try all the same.

    With `url`, clients that are made without arguments go there.
    """
    refused = []

    def guarded(function, host_in):
        def call(*arguments, **options):
            if (host := host_in(arguments)) not in ("127.0.0.1", b"127.0.0.1"):
                refused.append(host)
                raise OSError(f"the tests stay on loopback, and {host} is not")
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        addresses = {"OLLAMA_HOST": url, "OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url} if url else {}
        for name, value in (_SETTINGS | addresses).items():
            patch.setenv(name, value)
        patch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda arguments: arguments[0]))
        patch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda arguments: arguments[1][0]))
        yield
    assert refused == []


def _openai(url, is_async):
    module = import_module("openai")
    return (module.AsyncOpenAI if is_async else module.OpenAI)(base_url=f"{url}/v1", api_key="dummy", max_retries=0)


def _anthropic(url, is_async):
    module = import_module("anthropic")
    return (module.AsyncAnthropic if is_async else module.Anthropic)(base_url=url, api_key="dummy", max_retries=0)


def _anthropic_on_bedrock(url, is_async):
    module = import_module("anthropic")
    keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
    return (module.AsyncAnthropicBedrock if is_async else module.AnthropicBedrock)(base_url=url, max_retries=0, **keys)


def _ollama(url, is_async):
    module = import_module("ollama")
    return (module.AsyncClient if is_async else module.Client)(url)


def _google(url, is_async):
    client = import_module("google.genai").Client(api_key="dummy", vertexai=False, http_options={"base_url": url})
    return client, (client.aio if is_async else client).models


def _cohere(url, is_async):
    module = import_module("cohere")
    return (module.AsyncClientV2 if is_async else module.ClientV2)("dummy", base_url=url, max_retries=0)


def _litellm(url, is_async):
    module = import_module("litellm")
    module.telemetry, module.suppress_debug_info = False, True
    # Its clients are kept, but each test has an event loop of its own.
    module.in_memory_llm_clients_cache.flush_cache()
    complete = module.acompletion if is_async else module.completion
    return lambda model: complete(model, HELLO, stream=True, api_base=url, api_key="dummy", max_retries=0)


def _boto3(url, is_async):
    config = import_module("botocore.config").Config(retries={"total_max_attempts": 1})
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    return import_module("boto3").client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys)


class Way(NamedTuple):
    module: str
    connect: Callable
    ask: Callable
    """Takes the client and the model. What it returns is a source, once it has been awaited if it can be."""
    format: str
    is_lazy: bool = False
    """Whether the request is sent only when the source is read."""
    in_aws_frames: bool = False


def _chat(create, **options):
    return lambda client, model: create(client.chat.completions)(model=model, messages=HELLO, max_tokens=20, **options)


def _responses(create, **options):
    return lambda client, model: create(client.responses)(model=model, input=HELLO, max_output_tokens=20, **options)


def _messages(create, **options):
    return lambda client, model: create(client.messages)(model=model, messages=HELLO, max_tokens=20, **options)


def _four_ways(name, connect, ask, format):
    module = name.split()[0]
    return {
        name: Way(module, connect, ask(lambda api: api.create, stream=True), format),
        f"{name} raw": Way(module, connect, ask(lambda api: api.with_raw_response.create, stream=True), format),
        f"{name} helper": Way(module, connect, ask(lambda api: api.stream), format, True),
        f"{name} streaming response": Way(
            module, connect, ask(lambda api: api.with_streaming_response.create, stream=True), format, True
        ),
    }


_FEW = {"num_predict": 20}
WAYS = {
    **_four_ways("openai chat", _openai, _chat, "openai-chat"),
    **_four_ways("openai responses", _openai, _responses, "openai-responses"),
    **_four_ways("anthropic", _anthropic, _messages, "anthropic"),
    "anthropic on bedrock": Way(
        "anthropic", _anthropic_on_bedrock, _messages(lambda api: api.create, stream=True), "anthropic", False, True
    ),
    "ollama chat": Way(
        "ollama", _ollama, lambda it, model: it.chat(model, HELLO, stream=True, options=_FEW), "ollama-chat", True
    ),
    "ollama generate": Way(
        "ollama",
        _ollama,
        lambda it, model: it.generate(model, "Hi", stream=True, options=_FEW),
        "ollama-generate",
        True,
    ),
    "google": Way(
        "google.genai", _google, lambda it, model: it[1].generate_content_stream(model=model, contents="Hi"), "gemini"
    ),
    "cohere": Way("cohere", _cohere, lambda it, model: it.chat_stream(model=model, messages=HELLO), "cohere", True),
    "litellm over openai": Way("litellm", _litellm, lambda ask, model: ask(f"openai/{model}"), "openai-chat"),
    "litellm over anthropic": Way("litellm", _litellm, lambda ask, model: ask(f"anthropic/{model}"), "anthropic"),
    "litellm over gemini": Way("litellm", _litellm, lambda ask, model: ask(f"gemini/{model}"), "gemini"),
    "boto3 converse": Way(
        "boto3", _boto3, lambda it, model: it.converse_stream(modelId=model), "bedrock-converse", False, True
    ),
    "boto3 invoke": Way(
        "boto3",
        _boto3,
        lambda client, model: client.invoke_model_with_response_stream(modelId=model, body=b"{}"),
        "anthropic",
        in_aws_frames=True,
    ),
}


def aws_frame(name, payload, message_type="event"):
    """One message of AWS's binary event stream."""
    fields = {f":{message_type}-type": name, ":content-type": "application/json", ":message-type": message_type}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))
