"""Just enough of a Socket.IO client: one WebSocket, compressed as a browser's is."""

import json
from typing import Any, Self

import aiohttp


class SocketIO:
    def __init__(self, ws: aiohttp.ClientWebSocketResponse[Any], sid: str = "") -> None:
        self.ws, self.sid = ws, sid

    @classmethod
    async def connect(cls, http: aiohttp.ClientSession, url: str, auth: Any) -> Self:
        address = f"{url}/ws/socket.io/?EIO=4&transport=websocket"
        self = cls(await http.ws_connect(address, compress=15, max_msg_size=0))
        await self.receive()
        await self.ws.send_str("40" + json.dumps(auth))
        self.sid = json.loads((await self.until("40"))[2:])["sid"]
        return self

    async def emit(self, *event: Any, ack: str = "") -> None:
        await self.ws.send_str(f"42{ack}{json.dumps(event)}")

    async def receive(self) -> str:
        while (frame := await self.ws.receive_str()) == "2":
            await self.ws.send_str("3")  # Ping, pong.
        return frame

    async def until(self, prefix: str) -> str:
        while not (frame := await self.receive()).startswith(prefix):
            pass
        return frame
