"""The streams of the vendors' SDKs."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from types import AsyncGeneratorType, FrameType, GeneratorType
from typing import Any

from streamfold._io import decoding, http
from streamfold._io.body import Body
from streamfold._io.lineage import SDKS, is_a


def body_of(source: Any) -> Body | None:
    """`None` unless it is an SDK's, and needs more than iterating over."""
    if isinstance(source, dict):
        return _of_boto3(source)
    if is_a(source, "litellm.CustomStreamWrapper"):
        return _of_litellm(source)
    if not is_a(source, "openai", "anthropic"):
        return None
    if not type(source).__name__.endswith("Manager"):
        return _beneath(source)
    return _entered(source) if hasattr(source, "__enter__") else _entered_later(source)


def of_generator(source: GeneratorType[Any]) -> Body:
    """The streams of ollama, google-genai and cohere are generators, which hold their connections until closed."""
    return Body(source, close=partial(_close, source) if _is_an_sdks(source.gi_frame) else None)


def of_async_generator(source: AsyncGeneratorType[Any]) -> Body:
    return Body(None, source.__aiter__, aclose=partial(_aclose, source) if _is_an_sdks(source.ag_frame) else None)


def _is_an_sdks(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in SDKS


def _close(generator: GeneratorType[Any]) -> None:
    if not generator.gi_running:
        generator.close()


async def _aclose(generator: AsyncGeneratorType[Any]) -> None:
    if not generator.ag_running:
        await generator.aclose()


def _beneath(source: Any) -> Body | None:
    """The bytes that openai and anthropic would parse. Their streams close themselves once read, so this does too."""
    if body := http.body_of(getattr(source, "http_response", None)):
        return body
    # What a `stream()` helper gives holds a plain stream.
    stream = getattr(source, "_raw_stream", source)
    if (body := http.body_of(getattr(stream, "response", None))) is None:
        return None
    is_async = hasattr(stream, "__aiter__")
    # Only the SDK can take Bedrock's framing off.
    if "amazon.eventstream" in (body.content_type or ""):
        body = Body(async_chunks=stream.__aiter__) if is_async else Body(stream)
    return body._replace(chunks=None, aclose=stream.close) if is_async else body._replace(close=stream.close)


def _entered(manager: Any) -> Body | None:
    """Entering sends the request, whose failure is the reply's."""
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(manager)
        except Exception as error:
            return Body(decoding.failing(error))
        body = _beneath(stream)
        return body and body._replace(close=stack.pop_all().close)


def _entered_later(manager: Any) -> Body:
    """The request cannot be sent until reading begins, so only a failure's HTTP status is known."""
    stack = contextlib.AsyncExitStack()

    async def chunks() -> AsyncIterator[Any]:
        body = _beneath(await stack.enter_async_context(manager))
        if not (body and body.async_chunks):
            raise TypeError(f"this {type(manager).__name__} gives no stream over HTTP")
        async for chunk in body.async_chunks():
            yield chunk

    return Body(async_chunks=chunks, is_http=True, aclose=stack.aclose)


def _of_boto3(result: Mapping[str, Any]) -> Body | None:
    events: Any = result.get("stream") or result.get("body")
    if not hasattr(events, "close") and not isinstance(result.get("stream"), (list, Iterator, AsyncIterator)):
        return None
    status = result.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if hasattr(events, "__aiter__"):
        return Body(async_chunks=partial(aiter, events), status=status)
    return Body(events, status=status, close=getattr(events, "close", None))


def _of_litellm(stream: Any) -> Body:
    chunks, async_chunks = _from_litellm(stream), partial(_from_async_litellm, stream)
    # Its `close` would drop an asynchronous stream unclosed, before `aclose` got to it.
    close = None if hasattr(stream.completion_stream, "__anext__") else getattr(stream, "close", None)
    return Body(chunks, async_chunks, close=close, aclose=getattr(stream, "aclose", None))


def _from_litellm(stream: Any) -> Iterator[Any]:
    for chunk in stream:
        if _invents_an_end(stream, chunk):
            return
        yield chunk


async def _from_async_litellm(stream: Any) -> AsyncIterator[Any]:
    async for chunk in stream:
        if _invents_an_end(stream, chunk):
            return
        yield chunk


def _invents_an_end(stream: Any, chunk: Any) -> bool:
    """For some providers, LiteLLM ends a stream that stopped without a finish reason by a chunk that says `stop`."""
    if not stream.sent_last_chunk or getattr(stream, "is_mock", False):
        return False
    received = ("received_finish_reason", "received_finish_reasons", "intermittent_finish_reason")
    has_received_one = any(getattr(stream, name, None) for name in received)
    return not has_received_one and any(choice.finish_reason for choice in chunk.choices)
