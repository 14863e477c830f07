"""A load balancer on loopback, which also drops connections and loses replies."""

import asyncio
from contextlib import suppress

LOST_REPLIES = 0.04  # Of messages sent: the server has stored them, and the page is not told.


class Balancer:
    def __init__(self, ports, rng):
        self.ports, self.rng = ports, rng
        self.lost_replies = 0
        self._open = set()

    async def start(self):
        self.server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def drop_all(self):
        for writer in self._open:
            writer.transport.abort()

    async def _connect(self):
        for port in self.rng.sample(self.ports, len(self.ports)):
            with suppress(OSError):
                return await asyncio.open_connection("127.0.0.1", port)
        raise ConnectionError

    async def _relay(self, from_page, to_page):
        doomed = False

        async def carry(reader, writer):
            nonlocal doomed
            with suppress(OSError):
                while data := await reader.read(65536):
                    if doomed and writer is to_page:
                        self.lost_replies += 1
                        break
                    if data.startswith(b"POST") and b"/send/ " in data:
                        doomed = self.rng.random() < LOST_REPLIES
                    writer.write(data)
            writer.close()

        self._open.add(to_page)
        with suppress(OSError, asyncio.CancelledError):
            from_site, to_site = await self._connect()
            await asyncio.gather(carry(from_page, to_site), carry(from_site, to_page))
        self._open.discard(to_page)
        to_page.close()
