"""Chainlit: cookie sign-in, then Socket.IO."""

import contextlib
import secrets
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any

from harness import HERE, Adapter, Ask, http_client

from .socket_io import SocketIO

PASSWORD = secrets.token_hex(32)


class Chainlit(Adapter):
    venv_name = "chainlit"
    message_box = "#chat-input"

    def command(self) -> list[str]:
        app = str(HERE / "apps" / "chainlit_app.py")
        return [str(self.venv / "bin" / "chainlit"), "run", app, "--headless"]

    def env(self) -> dict[str, str]:
        return {
            "CHAINLIT_HOST": "127.0.0.1",
            "CHAINLIT_PORT": str(self.port),
            "CHAINLIT_AUTH_SECRET": PASSWORD,
            "BENCH_PASSWORD": PASSWORD,
            "OPENAI_BASE_URL": self.model_url,
            "TRACELOOP_TELEMETRY": "false",
        }

    async def sign_in(self, context: Any, url: str) -> None:
        await context.request.post(f"{url}/login", form={"username": "web", "password": PASSWORD})

    @contextlib.asynccontextmanager
    async def chat(self, url: str, user: int) -> AsyncIterator[Ask]:
        async def ask(text: str, feed: Callable[[str], None]) -> None:
            message = {"id": str(uuid.uuid4()), "name": name, "type": "user_message"}
            message |= {"output": text, "createdAt": "2000-01-01T00:00:00Z"}
            await socket.emit("client_message", {"message": message, "fileReferences": []})
            while not (frame := await socket.receive()).startswith('42["task_end"'):
                feed(frame)

        name = f"user{user}"
        async with http_client() as http:
            await http.post(f"{url}/login", data={"username": name, "password": PASSWORD})
            auth = {"clientType": "webapp", "sessionId": str(uuid.uuid4()), "userEnv": "{}"}
            socket = await SocketIO.connect(http, url, auth)
            await socket.emit("connection_successful")
            await socket.until('42["clear_call_fn"')
            yield ask
