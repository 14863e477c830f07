"""One connection to one server. The SDK must be entered and left by the same task: the owner."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import mcp_types as types
from django.db import Error as DatabaseError
from django.db import connections
from mcp import Client, MCPError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from tools_app.definition import OutcomeUnknown, ToolError
from tools_app.mcp import answers, listing, transports
from tools_app.mcp.config import Config
from tools_app.mcp.models import McpServer

CONNECT_SECONDS = 45.0  # npx and uvx may have to download the server first.
LIST_SECONDS = 15.0
WATCH_SECONDS = 5.0
RELIST_PAUSE = 1.0

T = TypeVar("T")
# The SDK logs what servers say and where they are, unredacted and as often as they like.
logging.getLogger("mcp").setLevel(logging.CRITICAL)
logging.getLogger("client").setLevel(logging.CRITICAL)


class Connection:
    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.listing: listing.Listing = {}
        self.is_closing = False
        self._config = Config()
        self._client: Client | None = None
        self._calls = 0
        self._problem = "The connection was closed."
        self._last_words = transports.LastWords()
        self._settled, self._stale = asyncio.Event(), asyncio.Event()
        self._recording = asyncio.Lock()
        self._scope = anyio.CancelScope()
        self.owner = asyncio.create_task(self._own())

    @property
    def is_open(self) -> bool:
        return bool(self._client) and not self.is_closing

    def close(self) -> None:
        self.is_closing = True
        self._scope.cancel()  # Task.cancel would cut short the SDK's ending of the process.

    async def opened(self) -> None:
        await self._settled.wait()
        if not self.is_open:
            raise ToolError(self._problem)

    async def relist(self) -> None:
        assert self._client
        try:
            # A server that does one thing at a time is silent for as long as a call takes.
            async with asyncio.timeout(CONNECT_SECONDS if self._calls else LIST_SECONDS):
                found = await self._list(self._client)
        except Exception as error:
            if not self._calls:
                self.close()
            raise ToolError(self._explain(error)) from None
        if found != self.listing:
            self.listing = found
            await self.record()

    async def record(self) -> None:
        async with self._recording:
            await _in_database(lambda: listing.record(self.server, self.listing))

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        if not (self._client and self.is_open):
            raise ToolError("The call was not sent, as the connection had just closed.")
        self._calls += 1
        try:
            # Not Client.call_tool, which sends some calls a second time.
            result = await self._client.session.call_tool(name, arguments)
        except Exception as error:
            if answers.is_refusal(error):
                raise ToolError(self._explain(error)) from None
            unknown = "The call was sent, and may have taken effect."
            raise OutcomeUnknown(f"{unknown} {self._explain(error)}") from None
        finally:
            self._calls -= 1
        if result.is_error:
            raise ToolError(self._config.redact_error(answers.text_of(result)))
        return self._config.redact_result(answers.text_of(result))

    async def _own(self) -> None:
        try:
            with self._last_words:
                await self._run()
        finally:
            self.is_closing = True
            self._settled.set()

    async def _run(self) -> None:
        try:
            self._config = self.server.unseal()
            self._scope.deadline = anyio.current_time() + CONNECT_SECONDS
            with self._scope:
                await self._serve()
            if not self.is_closing:
                raise TimeoutError
        except Exception as error:
            self.is_closing = True
            self._problem = self._explain(error)
            with suppress(DatabaseError, RuntimeError):  # No new threads once Python is exiting.
                await _in_database(lambda: listing.record_problem(self.server, self._problem))

    async def _serve(self) -> None:
        transport = transports.to(self._config, self._last_words)
        async with Client(
            transport, message_handler=self._hear, cache=None, validate_tool_results=False
        ) as client:
            self.listing = await self._list(client)
            self._scope.deadline = float("inf")
            await self.record()
            self._client = client
            self._settled.set()
            async with anyio.create_task_group() as group:
                group.start_soon(self._subscribe, client)
                group.start_soon(self._follow_changes)
                await self._while_wanted()
                self.close()

    async def _list(self, client: Client) -> listing.Listing:
        found: listing.Listing = {}
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools[: listing.MAX_TOOLS + 1]:
                found.setdefault(tool.name, self._definition(tool))
            if not (cursor := page.next_cursor) or len(found) > listing.MAX_TOOLS:
                return found

    def _definition(self, tool: types.Tool) -> str:
        description = self._config.redact_result(tool.description or tool.title or "")
        # Some providers insist on "properties".
        schema = tool.input_schema | {"properties": tool.input_schema.get("properties") or {}}
        parameters = answers.map_strings(schema, self._config.redact_result)
        parts = {"description": description.replace("\0", ""), "parameters": parameters}
        return json.dumps(parts, ensure_ascii=False)

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _subscribe(self, client: Client) -> None:
        """Since the protocol of 2026, a server tells of changes only those who ask."""
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._stale.set()

    async def _follow_changes(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            with suppress(ToolError, DatabaseError):  # The next call lists again.
                await self.relist()
            await asyncio.sleep(RELIST_PAUSE)

    async def _while_wanted(self) -> None:
        """Any process may switch the server off, delete it or give it other settings."""
        wanted = McpServer.objects.filter(sealed=self.server.sealed, enabled=True)
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(DatabaseError):
                if not await _in_database(wanted.exists) and not self._calls:
                    return

    def _explain(self, error: BaseException) -> str:
        ending, _, stderr = self._last_words.read().partition("\n")
        text = f"{ending or answers.explain(error)}\n{stderr}".strip()
        text = self._config.redact_error(text).replace("\0", "")[:3000]
        return f"MCP server {self.server.name}: {text}"


async def _in_database(work: Callable[[], T]) -> T:
    def run() -> T:
        try:
            return work()
        finally:
            connections.close_all()

    return await asyncio.to_thread(run)
