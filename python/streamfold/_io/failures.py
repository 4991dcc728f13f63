"""What an exception from a source means: a cut, a server's error, or else a mistake in the caller's program."""

import errno
import json
import traceback
from typing import Any, NamedTuple

from streamfold._io.lineage import SDKS, is_a

_TRANSPORT = (
    *("builtins.OSError", "builtins.EOFError", "http.HTTPException"),
    *("httpx.RequestError", "httpx2.RequestError", "httpcore", "httpcore2", "h11.RemoteProtocolError"),
    *("urllib3.HTTPError", "aiohttp.ClientError", "aiohttp.HttpProcessingError", "websockets.ConnectionClosed"),
    *("anyio.BrokenResourceError", "anyio.EndOfStream", "trio.BrokenResourceError", "trio.TooSlowError"),
    *("botocore.HTTPClientError", "botocore.ConnectionError", "botocore.IncompleteReadError", "botocore.ParserError"),
    *("openai.APIConnectionError", "anthropic.APIConnectionError", "grpc.RpcError"),
    *("zlib.error", "_lzma.LZMAError", "compression.ZstdError"),
)
_MISUSE = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError, TypeError, ValueError)
"""Some of these are `OSError`s too, but trying again would not help."""
_WRITING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
"""Only a source that also saves its chunks meets these."""
_HTTP_STATUS = (
    *("httpx.HTTPStatusError", "httpx2.HTTPStatusError", "requests.HTTPError", "urllib.HTTPError"),
    "aiohttp.ClientResponseError",
)


class Report(NamedTuple):
    """An error that the server sent, and a client turned into an exception."""

    http_status: int | None
    record: dict[str, Any]


def underlying(error: BaseException) -> BaseException:
    """The error that one of LiteLLM's stands for: it calls much a connection error, a server's own among it."""
    chain = [error]
    while is_a(last := chain[-1], "litellm"):
        wrapped = getattr(last, "original_exception", None) or last.__cause__ or last.__context__
        if wrapped is None or wrapped in chain:
            break
        chain.append(wrapped)
    faults = [one for one in chain if not getattr(one, "original_exception", None) and (is_cut(one) or report_in(one))]
    return faults[-1] if faults else error


def is_status_error(error: BaseException) -> bool:
    """Whether an HTTP client has raised it for the status alone, as `raise_for_status` does."""
    return is_a(error, *_HTTP_STATUS)


def is_cut(error: BaseException) -> bool:
    if is_status_error(error) or getattr(error, "errno", None) in _WRITING:
        return False
    if is_a(error, *_TRANSPORT):
        # A bad certificate is a `ValueError` too.
        return not isinstance(error, _MISUSE) or is_a(error, "ssl")
    # An SDK that parses half a record fails on its JSON.
    if isinstance(error, (json.JSONDecodeError, UnicodeDecodeError)):
        frames = traceback.walk_tb(error.__traceback__)
        return any(frame.f_globals.get("__name__", "").partition(".")[0] in SDKS for frame, _ in frames)
    return is_a(error, *SDKS) and error.__cause__ is not None and is_cut(error.__cause__)


def report_in(error: Any) -> Report | None:
    """Ask `is_cut` first: some SDKs derive their errors for a lost connection from those for a server's."""
    if is_a(error, "ollama.ResponseError"):
        return _report(error.status_code, error.error)
    if is_a(error, "botocore.ClientError"):
        fault = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return _report(status, {"message": fault.get("Message") or str(error), "code": fault.get("Code")})
    response = getattr(error, "response", None)
    status = _first(error, "status_code") or _first(response, "status_code", "status") or _first(error, "status")
    if is_a(error, "google.APIError"):
        return _report(status, error.details)
    if is_a(error, "openai.APIError", "anthropic.APIError", "litellm.BaseLLMException", "cohere.ApiError"):
        return _report(status, _first(error, "body", "message"))
    return _report(status, str(error)) if is_status_error(error) else None


def _first(value: object, *names: str) -> Any:
    return next(filter(None, (getattr(value, name, None) for name in names)), None)


def _report(status: object, said: Any) -> Report:
    # Some SDKs keep the whole body, and others only its `error`.
    said = said.model_dump(exclude_none=True) if hasattr(said, "model_dump") else said
    fault = said.get("error") or said if isinstance(said, dict) else str(said)
    return Report(status if isinstance(status, int) and status >= 300 else None, {"error": fault or "unknown"})
