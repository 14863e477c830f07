"""Carry events between processes over the channel layer, through one channel for each process."""

import asyncio
import logging
from contextlib import suppress
from typing import Any, get_args

from channels.layers import get_channel_layer
from django.utils.crypto import salted_hmac

from chat.events import Changed, Event, hub

MAX_BACKLOG = 5000
PATIENCE_SECONDS = 2
ECHO_SECONDS = 5
KINDS = {kind.__name__: kind for kind in get_args(Event)}

logger = logging.getLogger(__name__)
# It logs a traceback for each second of an outage, which the bridge reports once.
logging.getLogger("channels_redis.pubsub").setLevel(logging.CRITICAL)


class Bridge:
    def __init__(self, layer: Any) -> None:
        self._layer, self._channel = layer, ""
        self._outbox: asyncio.Queue[tuple[str, Event]] = asyncio.Queue(MAX_BACKLOG)
        self._stale, self._echoed = asyncio.Event(), asyncio.Event()
        self._down = False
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
                    cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
                    if not self._down:
                        logger.warning("Redis is out of reach (%r). Polling meanwhile.", cause)
                    self._down = True
                    with suppress(Exception):
                        await asyncio.wait_for(self._layer.flush(), PATIENCE_SECONDS)
                    await asyncio.sleep(0.5)
                    self._outbox = asyncio.Queue(MAX_BACKLOG)  # Old news.
        finally:
            hub.outlet = None

    async def _carry(self) -> None:
        self._channel = await asyncio.wait_for(self._layer.new_channel(), PATIENCE_SECONDS)
        async with asyncio.TaskGroup() as tasks:
            for job in (self._join, self._receive, self._transmit, self._probe):
                tasks.create_task(job())

    async def _join(self) -> None:
        joined: set[str] = set()
        while True:
            self._stale.clear()
            wanted = set(hub.listeners)
            for topic in wanted - joined:
                await self._layer.group_add(self._site + topic, self._channel)
                if topic.startswith("conversation."):
                    hub.deliver(topic, Changed())  # It may have changed while we were deaf.
            for topic in joined - wanted:
                await self._layer.group_discard(self._site + topic, self._channel)
            joined = wanted
            await self._stale.wait()

    async def _receive(self) -> None:
        while True:
            message = await self._layer.receive(self._channel)
            if message["type"] == "echo":
                self._echoed.set()
            elif message["sender"] != self._channel:
                hub.deliver(message["topic"], KINDS[message["type"]](**message["fields"]))

    async def _transmit(self) -> None:
        while True:
            topic, event = await self._outbox.get()
            message = {"type": type(event).__name__, "fields": vars(event), "topic": topic}
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._layer.group_send(
                    self._site + topic, message | {"sender": self._channel}
                )

    async def _probe(self) -> None:
        """A process that only listens would never notice that its subscription had gone."""
        while True:
            self._echoed.clear()
            async with asyncio.timeout(ECHO_SECONDS):
                await self._layer.send(self._channel, {"type": "echo"})
                await self._echoed.wait()
            if self._down:
                logger.warning("Redis is back.")
            self._down = False
            await asyncio.sleep(1)


async def carry_events() -> None:
    """Run for as long as the process does. Without Redis there is nothing to do."""
    if layer := get_channel_layer():
        await Bridge(layer).run()


async def layer_is_up() -> bool:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await get_channel_layer().group_send("health", {"type": "ping"})  # type: ignore[union-attr]
    except Exception:
        return False
    return True
