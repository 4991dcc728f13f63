"""Every supported HTTP client behind one shape: an async context that gives `post`, another such context."""

import http.client
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib import import_module


@asynccontextmanager
async def _async_httpx(name, url, seconds):
    async with import_module(name).AsyncClient(timeout=seconds, trust_env=False) as client:

        @asynccontextmanager
        async def post(preload=False):
            async with client.stream("POST", url) as response:
                if preload:
                    await response.aread()
                yield response

        yield post


def _closed_after(send):
    @asynccontextmanager
    async def post(preload=False):
        with closing(send(preload)) as response:
            yield response

    return post


@asynccontextmanager
async def _sync_httpx(name, url, seconds):
    with import_module(name).Client(timeout=seconds, trust_env=False) as client:
        yield _closed_after(lambda preload: client.send(client.build_request("POST", url), stream=not preload))


@asynccontextmanager
async def _requests(url, seconds):
    with import_module("requests").Session() as client:
        client.trust_env = False
        yield _closed_after(lambda preload: client.post(url, stream=not preload, timeout=seconds))


@asynccontextmanager
async def _urllib3(url, seconds):
    with import_module("urllib3").PoolManager(timeout=seconds, retries=False) as client:
        yield _closed_after(lambda preload: client.request("POST", url, preload_content=preload))


@asynccontextmanager
async def _standard(url, seconds):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=seconds)) as client:
        yield _closed_after(lambda preload: client.request("POST", "/") or client.getresponse())


@asynccontextmanager
async def _aiohttp(url, seconds):
    aiohttp = import_module("aiohttp")
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=seconds)) as client:

        @asynccontextmanager
        async def post(preload=False):
            async with client.post(url) as response:
                if preload:
                    await response.read()
                yield response

        yield post


SYNC = {
    "httpx": partial(_sync_httpx, "httpx"),
    "httpx2": partial(_sync_httpx, "httpx2"),
    "requests": _requests,
    "urllib3": _urllib3,
    "http.client": _standard,
}
ASYNC = {
    "httpx async": partial(_async_httpx, "httpx"),
    "httpx2 async": partial(_async_httpx, "httpx2"),
    "aiohttp": _aiohttp,
}
