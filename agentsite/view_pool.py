"""Serve a WSGI application from a pool of threads, which can be shut down."""

import asyncio
from typing import Any

from a2wsgi import WSGIMiddleware

VIEW_THREADS = 8


class ViewPool:
    def __init__(self, views: Any) -> None:
        # With a bounded queue, a thread whose request was cancelled would wait for room for ever.
        self._views = WSGIMiddleware(views, workers=VIEW_THREADS, send_queue_size=0)
        self._closed = False

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not self._closed:
            await self._views(scope, receive, send)
            return
        await send({"type": "http.response.start", "status": 503})
        await send({"type": "http.response.body"})

    async def close(self) -> None:
        """A view needs the event loop to finish, and the process cannot exit until it has."""
        self._closed = True
        await asyncio.to_thread(self._views.executor.shutdown)
