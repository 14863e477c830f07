"""The floor: the driver reads the model server itself."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness import Adapter, Ask, http_client


class Direct(Adapter):
    def __init__(self, venvs: Path, state: Path, port: int, model_url: str) -> None:
        super().__init__(venvs, state, urlsplit(model_url).port or port, model_url)

    @contextlib.asynccontextmanager
    async def chat(self, url: str, user: int) -> AsyncIterator[Ask]:
        async def ask(text: str, feed: Callable[[str], None]) -> None:
            messages: list[dict[str, Any]] = [{"role": "user", "content": text}]
            tools = [{"type": "function", "function": {"name": "calculate"}}]
            while True:
                body = {"model": "paced", "stream": True, "messages": messages, "tools": tools}
                calls = None
                async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                    async for line in response.content:
                        feed(line.decode())
                        if b'"tool_calls":[' in line:
                            calls = json.loads(line[6:])["choices"][0]["delta"]["tool_calls"]
                if not calls:
                    return
                messages.append({"role": "assistant", "tool_calls": calls})
                messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": "0"})

        async with http_client() as http:
            yield ask
