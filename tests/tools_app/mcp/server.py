"""server.py FOLDER [PORT]: a real MCP server. It reads FOLDER/tools.json and logs to FOLDER/log."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

FOLDER = Path(sys.argv[1])
bus = InMemorySubscriptionBus()


def log(*words):
    with (FOLDER / "log").open("a") as file:
        print(*words, file=file)


async def list_tools(context, params):
    tools = json.loads((FOLDER / "tools.json").read_text())
    start = int((params and params.cursor) or 0)
    more = str(start + 300) if len(tools) > start + 300 else None
    page = [types.Tool.model_validate(tool) for tool in tools[start : start + 300]]
    return types.ListToolsResult(tools=page, next_cursor=more)


async def call_tool(context, params):
    do = params.arguments["do"]
    log("call", do)
    text = do
    if do in ("secret", "fail"):
        text = context.request.headers["authorization"] if context.request else os.environ["TOKEN"]
    elif do == "die":
        os._exit(3)
    elif do == "sleep":
        await asyncio.sleep(600)
    elif do == "freeze":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        log("pid", child.pid)
        child.wait()
    elif do == "announce":
        while "other" not in (FOLDER / "tools.json").read_text():
            await asyncio.sleep(0.01)
        await bus.publish(ToolsListChanged())
    elif do.isdigit():
        text = "x" * int(do)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=do == "fail")


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


async def guarded(scope, receive, send):
    status = FOLDER / "status"
    is_call = (b"mcp-method", b"tools/call") in scope.get("headers", [])
    if is_call and status.exists():
        await send({"type": "http.response.start", "status": int(status.read_text())})
        await send({"type": "http.response.body"})
    else:
        await app(scope, receive, send)


server = Server(
    "test",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_subscriptions_listen=ListenHandler(bus),
)
log("pid", os.getpid())
if os.environ.get("NOISY"):
    os.write(2, b"warning\n" * 3_000_000)
    os.write(1, b'Starting\xff\n{"level": "info"}\n{"jsonrpc": \n' * 50_000)
if len(sys.argv) > 2:
    app = server.streamable_http_app()
    uvicorn.run(guarded, port=int(sys.argv[2]), log_level="warning", interface="asgi3")
else:
    asyncio.run(over_stdio())
