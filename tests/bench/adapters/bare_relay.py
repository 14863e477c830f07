"""The floor of our stack (apps/bare_relay.py). It has no tools and no page."""

import contextlib
import sys
from collections.abc import AsyncIterator, Callable

from harness import HERE, Adapter, Ask, http_client


class BareRelay(Adapter):
    runs_tools = False
    through_layer = "1"

    def command(self) -> list[str]:
        daphne = [sys.executable, "-m", "daphne", "-v0", "-b", "127.0.0.1"]
        return [*daphne, "-p", str(self.port), "bare_relay:application"]

    def env(self) -> dict[str, str]:
        return {
            "PYTHONPATH": str(HERE / "apps"),
            "OPENAI_BASE_URL": self.model_url,
            "OPENAI_API_KEY": "none",
            "FRAME_MS": "70",
            "THROUGH_LAYER": self.through_layer,
        }

    @contextlib.asynccontextmanager
    async def chat(self, url: str, user: int) -> AsyncIterator[Ask]:
        async def ask(text: str, feed: Callable[[str], None]) -> None:
            await socket.send_str(text)
            async for frame in socket:
                feed(frame.data)
                if "RELAYDONE" in frame.data:
                    return

        async with http_client() as http, http.ws_connect(url) as socket:
            yield ask


class BareRelayNoLayer(BareRelay):
    through_layer = "0"
