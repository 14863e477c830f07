"""The SDK's two transports, with bounds on what a server can make this process hold."""

import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tools_app.mcp import keeper
from tools_app.mcp.config import Config

_REFUSALS = {
    401: "It wants a key, or another one (HTTP 401). Check the headers.",
    403: "It refused access (HTTP 403). Check the headers.",
    429: "It is getting too many requests (HTTP 429).",
}


class Refused(httpx2.RequestError):
    """The SDK hides the status of a response, but passes on an error of this kind."""


class LastWords:
    """Where the keeper leaves the end of a server's stderr."""

    def __enter__(self) -> None:
        self.file = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def read(self) -> str:
        if self.file.closed:
            return ""
        self.file.seek(0)
        return self.file.read()


def to(config: Config, last_words: LastWords) -> AbstractAsyncContextManager[Any]:
    if config.url:
        return _http(config)
    kept = ["-I", "-S", str(Path(keeper.__file__)), config.cwd, config.command, *config.args]
    parameters = StdioServerParameters(command=sys.executable, args=kept, env=config.env)
    return stdio_client(parameters, last_words.file)


@asynccontextmanager
async def _http(config: Config) -> AsyncIterator[Any]:
    async with (
        httpx2.AsyncClient(
            # Uncompressed, so that the bytes counted are the bytes held.
            headers=config.headers | {"Accept-Encoding": "identity"},
            timeout=httpx2.Timeout(None, connect=10),  # Every request has a time-out of its own.
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_vet]},
        ) as http,
        streamable_http_client(
            config.url,
            http_client=http,
            max_sse_event_size=keeper.MAX_MESSAGE,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


async def _vet(response: httpx2.Response) -> None:
    if reason := _REFUSALS.get(response.status_code):
        raise Refused(reason, request=response.request)
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > keeper.MAX_MESSAGE:
                raise httpx2.RequestError(keeper.TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
