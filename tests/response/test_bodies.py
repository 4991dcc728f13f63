"""`to_body()` against `collect`, and against the vendors' own types and accumulators."""

import json
import re

import pytest

import streamfold
from streamfold import ServerError, TruncatedError
from support.cases import capture, whole_answers
from support.request_types import assert_fits_bedrock_shape

WHOLE = list(whole_answers("captures", "vectors/*"))
URL = re.compile(rb'"(?:url|uri)": ?("https?://(?:[^"\\]|\\.)*")')


def answer_in(response):
    def calls(choice):
        return [(call.id, call.name, call.arguments, call.namespace) for call in choice.tool_calls]

    choices = [(choice.text, choice.thinking, choice.refusal, calls(choice)) for choice in response.choices]
    # A body must have a finish reason and counts, so it may have them where its stream had none.
    return response.format, response.model, choices, response.finish_reason or "stop", [n or 0 for n in response.usage]


@pytest.mark.parametrize(("data", "expected"), WHOLE)
def test_collect_reads_the_body_back(data, expected):
    (response,) = streamfold.iter_responses(data)
    body = json.dumps(response.to_body())
    assert answer_in(streamfold.collect(body.encode())) == answer_in(response)
    assert [url for url in URL.findall(data) if json.dumps(json.loads(url)) not in body] == []


def test_a_body_is_the_callers_to_change(sf):
    response = sf.collect(capture("ollama-v1messages-tool.sse"))
    before = json.dumps(response.to_body())
    response.to_body()["content"][-1]["input"].clear()
    assert json.dumps(response.to_body()) == before


@pytest.mark.parametrize(
    ("data", "error"), [(b'{"response":"a","done":false}\n', TruncatedError), (b'{"error":"no"}', ServerError)]
)
def test_only_a_complete_response_has_a_body(sf, data, error):
    with pytest.raises(error):
        sf.collect(data, check=False).to_body()


BODY_TYPES = {
    "ollama-chat": ("ollama", "ChatResponse", "ollama"),
    "ollama-generate": ("ollama", "GenerateResponse", "ollama"),
    "openai-chat": ("openai.types.chat", "ChatCompletion", "openai-chat/openai-|ollama-v1"),
    "openai-completions": ("openai.types", "Completion", "openai-completions/openai-|ollama-v1"),
    "openai-responses": ("openai.types.responses", "Response", "openai-responses/openai-"),
    "anthropic": ("anthropic.types.beta", "BetaMessage", "anthropic/anthropic-(?!text-2)|ollama-v1"),
    "gemini": ("google.genai.types", "GenerateContentResponse", r"gemini/.*\.sse"),
    "cohere": ("cohere", "V2ChatResponse", "cohere"),
}
"""Each format's type, and the names of the cases to hold it to. Other vendors' imitations have values of their own,
and `anthropic-text-2` is a made-up sample from before `fallback` blocks had a `trigger`."""


def made_by_the_vendor(*formats):
    for case in WHOLE:
        name = case.values[1].get("format")
        if name in formats and re.match(BODY_TYPES[name][2], case.id):
            yield pytest.param(name, case.values[0], id=case.id)


@pytest.mark.parametrize(("name", "data"), list(made_by_the_vendor(*BODY_TYPES)))
def test_the_sdks_type_validates_the_body(name, data):
    module, type_name, _ = BODY_TYPES[name]
    (response,) = streamfold.iter_responses(data)
    body_type = getattr(pytest.importorskip(module), type_name)
    try:
        body_type.model_validate_json(json.dumps(response.to_body()))
        faults = []
    except ValueError as error:
        faults = error.errors()
    # The SDKs require counts that servers did not send when older recordings were made.
    assert [
        fault for fault in faults if (fault["type"], fault["loc"][0], len(fault["loc"])) != ("missing", "usage", 3)
    ] == []


@pytest.mark.parametrize(
    ("data", "expected"), [case for case in WHOLE if case.values[1].get("format") == "bedrock-converse"]
)
def test_botocores_model_validates_the_body(data, expected):
    assert_fits_bedrock_shape(streamfold.collect(data).to_body(), "ConverseResponse")


def accumulated(name, data):
    """The body that the vendor's SDK makes of the stream, which it gets through a mock transport."""
    httpx, sdk = pytest.importorskip("httpx2"), pytest.importorskip(name.split("-")[0])
    reply = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=data)
    options = {"api_key": "dummy", "base_url": "http://127.0.0.1"}
    with httpx.Client(transport=httpx.MockTransport(lambda request: reply)) as options["http_client"]:
        if name == "anthropic":
            with sdk.Anthropic(**options).beta.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
                return stream.get_final_message()
        if name == "openai-responses":
            with sdk.OpenAI(**options).responses.stream(model="m", input="") as stream:
                return [event.response for event in stream if hasattr(event, "response")][-1]
        with sdk.OpenAI(**options).chat.completions.stream(model="m", messages=[]) as stream:
            return stream.until_done().current_completion_snapshot


def essence(value):
    """Without what is empty, and without what the SDKs add or leave from the chunks."""
    if isinstance(value, list):
        return list(map(essence, value))
    if not isinstance(value, dict):
        return value
    fields = {key: essence(member) for key, member in value.items() if key not in ("obfuscation", "index")}
    return {key: member for key, member in fields.items() if member}


@pytest.mark.parametrize(
    ("name", "data"),
    [case for case in made_by_the_vendor("openai-chat", "openai-responses", "anthropic") if case.id.endswith(".sse")],
)
def test_the_sdk_accumulates_the_same_body(name, data):
    response = streamfold.collect(data)
    if any(call.arguments is None for call in response.tool_calls) and name == "anthropic":
        pytest.skip("the SDK repairs unfinished arguments, which must not look whole")
    try:
        theirs = essence(accumulated(name, data).to_dict(mode="json", warnings=False))
    except (RuntimeError, TypeError) as error:
        pytest.skip(f"the SDK cannot accumulate it: {error}")
    ours = essence(response.to_body())
    # The openai SDK forgets the counts if another chunk follows them.
    assert {"usage": None} | ours == {"usage": ours.get("usage")} | theirs
