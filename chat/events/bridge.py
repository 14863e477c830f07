"""Carry events between processes over the channel layer, through one channel for each process."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, get_args

from channels.layers import get_channel_layer
from django.utils.crypto import salted_hmac

from chat.events import Changed, Event, hub

MAX_BACKLOG = 5000
PATIENCE_SECONDS = 2
MAX_UNECHOED = 5
KINDS = {kind.__name__: kind for kind in get_args(Event)}

logger = logging.getLogger(__name__)
# It logs a traceback for each second of an outage, which the bridge reports once.
logging.getLogger("channels_redis.pubsub").setLevel(logging.CRITICAL)


class Bridge:
    def __init__(self, layer: Any) -> None:
        self._layer, self._channel = layer, ""
        self._outbox: asyncio.Queue[tuple[str, Event]] = asyncio.Queue(MAX_BACKLOG)
        self._stale = asyncio.Event()
        self._down, self._unechoed = False, 0
        # Redis publishes across all its databases, and another site's Stop must not reach ours.
        self._site = salted_hmac("site", "", algorithm="sha256").hexdigest()[:12]

    def send(self, topic: str, event: Event) -> None:
        with suppress(asyncio.QueueFull):
            self._outbox.put_nowait((topic, event))

    def topics_changed(self) -> None:
        self._stale.set()

    async def run(self) -> None:
        hub.outlet, hub.loop = self, asyncio.get_running_loop()
        try:
            while True:
                try:
                    await self._carry()
                except Exception as error:
                    if not self._down:
                        logger.warning("Redis is out of reach (%r). Polling meanwhile.", error)
                    self._down = True
                    with suppress(Exception):
                        await _promptly(self._layer.flush())
                    await asyncio.sleep(0.5)
                    self._outbox = asyncio.Queue(MAX_BACKLOG)  # Old news.
        finally:
            hub.outlet = None

    async def _carry(self) -> None:
        self._channel, self._unechoed = await _promptly(self._layer.new_channel()), 0
        jobs = (self._join, self._receive, self._transmit, self._probe)
        # Not a TaskGroup, which in Python 3.11 drops a cancellation that comes with an error.
        tasks = [asyncio.create_task(job()) for job in jobs]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _join(self) -> None:
        joined: set[str] = set()
        while True:
            self._stale.clear()
            wanted = set(hub.listeners)
            for topic in wanted - joined:
                await _promptly(self._layer.group_add(self._site + topic, self._channel))
                if topic.startswith("conversation."):
                    hub.deliver(topic, Changed())  # It may have changed while we were deaf.
            for topic in joined - wanted:
                await _promptly(self._layer.group_discard(self._site + topic, self._channel))
            joined = wanted
            await self._stale.wait()

    async def _receive(self) -> None:
        while True:
            message = await self._layer.receive(self._channel)
            if message["type"] == "echo":
                if self._down:
                    logger.warning("Redis is back.")
                self._down, self._unechoed = False, 0
            elif message["sender"] != self._channel:
                hub.deliver(message["topic"], KINDS[message["type"]](**message["fields"]))

    async def _transmit(self) -> None:
        while True:
            topic, event = await self._outbox.get()
            message = {"type": type(event).__name__, "fields": vars(event), "topic": topic}
            message["sender"] = self._channel
            await _promptly(self._layer.group_send(self._site + topic, message))

    async def _probe(self) -> None:
        """A process that only listens would never notice that its subscription had gone."""
        while self._unechoed < MAX_UNECHOED:
            self._unechoed += 1
            await _promptly(self._layer.send(self._channel, {"type": "echo"}))
            await asyncio.sleep(1)
        raise ConnectionError("It delivers nothing.")


async def _promptly(call: Awaitable[Any]) -> Any:
    """The Redis client swallows a cancellation that comes just as a write completes."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await call
    finally:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError


async def carry_events() -> None:
    """Run for as long as the process does. Without Redis there is nothing to do."""
    if layer := get_channel_layer():
        await Bridge(layer).run()


async def layer_is_up() -> bool:
    try:
        await _promptly(get_channel_layer().group_send("health", {"type": "ping"}))  # type: ignore[union-attr]
    except Exception:
        return False
    return True
