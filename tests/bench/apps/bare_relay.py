"""The floor of our stack: model -> openai SDK -> channel layer -> Daphne, and nothing else.

No accounts, database, tools or Markdown, so no product on this stack can cost less.
"""

import asyncio
import os
import uuid

import django
import openai
from django.conf import settings

settings.configure(CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}})
django.setup()

from channels.consumer import get_handler_name  # noqa: E402
from channels.generic.websocket import AsyncWebsocketConsumer  # noqa: E402
from channels.routing import ProtocolTypeRouter  # noqa: E402

FRAME_S = float(os.environ["FRAME_MS"]) / 1e3
THROUGH_LAYER = os.environ["THROUGH_LAYER"] == "1"
clients: list[openai.AsyncOpenAI] = []


class Relay(AsyncWebsocketConsumer):
    async def dispatch(self, message):  # Without Channels' hop to the database thread.
        await getattr(self, get_handler_name(message))(message)

    async def receive(self, text_data):
        self.group = uuid.uuid4().hex
        await self.channel_layer.group_add(self.group, self.channel_name)
        self.task = asyncio.create_task(self.run(text_data))

    async def text(self, message):
        await self.send(message["text"])

    async def publish(self, text):
        if THROUGH_LAYER:
            await self.channel_layer.group_send(self.group, {"type": "text", "text": text})
        else:
            await self.send(text)

    async def run(self, prompt):
        if not clients:
            clients.append(openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()))
        stream = await clients[0].post(
            "/chat/completions",
            body={
                "model": "paced",
                "stream": True,
                "messages": [{"role": "user", "content": prompt}],
            },
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        clock, pending, sent_at = asyncio.get_running_loop().time, "", 0.0
        async for chunk in stream:
            pending += "".join(c["delta"].get("content") or "" for c in chunk["choices"])
            if pending and clock() - sent_at >= FRAME_S:
                await self.publish(pending)
                pending, sent_at = "", clock()
        await self.publish(pending + " RELAYDONE")


async def page(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b""})


application = ProtocolTypeRouter({"http": page, "websocket": Relay.as_asgi()})
