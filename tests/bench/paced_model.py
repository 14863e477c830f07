"""A paced, OpenAI-compatible model server for benchmarks. Standard library only.

    python paced_model.py --port 9100      # base URL: http://127.0.0.1:9100/v1

The last user message scripts the reply: "bench tokens=500 rate=50 tools=2".

* tools:  sequential calls of `calculate` to ask for first, if the request offers it.
* tokens: chunks of Markdown in the answer. The last one carries END_MARKER.
* rate:   chunks per second; 0 is unpaced.
* shape:  code, table, paragraph or list makes the answer one long block of that kind.

Every 10th chunk, from the first, is the word mk<serial>t<microseconds since the epoch>z.
It survives Markdown rendering, so a client can find lost text and compute relay lag.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

MODEL = "paced"
TOOL = "calculate"
END_MARKER = "BENCHEND"
MARKER = re.compile(r"mk(\d+)t(\d+)z")
MARKER_EVERY = 10

Json = dict[str, Any]

# Each @ is a marker word. The text up to the next one is cut into nine chunks.
_DOCUMENT = """\
@ The report compares **three regions** over @ the last quarter, and the totals agree @ \
with the ledger once refunds are *netted* @ out. Two things stand out from the rest.

@ First, most of the growth came from the @ north, where `repeat_orders` doubled in @ \
March. Second, the costs stayed flat.

## Next steps @ for the team to take this month

- Check @ the invoices that are still open
- Ask @ each **regional lead** for a forecast
- Rerun @ the totals with the script below

```python
# @ Sum the orders.
def total(orders):
    # @ Skip refunds.
    paid = filter(None, orders)
    # @ Then add.
    return sum(paid)
```

| Region @ | Orders | Change |
| --- | ---: | ---: |
| North @ | 1,204 | +18% |
| South | 987 | +2% |
| West @ | 1,050 | -1% |

In short, the plan holds.

"""

# What opens the answer, and the text that is then repeated.
SHAPES = {
    "mixed": ("", _DOCUMENT),
    "code": ("```python\n", "@ = total(orders, refunds=False) * 2  # Once more.\n"),
    "table": (
        "| Id | Region | Orders |\n| --- | --- | ---: |\n| ",
        "@ | Northern isles | 1,204 |\n| ",
    ),
    "paragraph": ("", "@ and the **totals** still agree with the ledger, "),
    "list": ("- ", "@ needs **one** more look before Friday\n- "),
}


def _cut(text: str, parts: int) -> list[str]:
    return [text[len(text) * i // parts : len(text) * (i + 1) // parts] for i in range(parts)]


def _chunks(text: str) -> list[str]:
    return [c for part in text.split("@")[1:] for c in ("@", *_cut(part, MARKER_EVERY - 1))]


@dataclass(frozen=True)
class Script:
    """What a user message asks the model to do."""

    tokens: int = 50
    rate: int = 0
    tools: int = 0
    shape: str = "mixed"

    @classmethod
    def parse(cls, text: str) -> Self:
        counts = {k: int(v) for k, v in re.findall(r"\b(tokens|rate|tools)=(\d+)", text)}
        shape = re.search(rf"\bshape=({'|'.join(SHAPES)})\b", text)
        return cls(**counts, shape=shape[1] if shape else "mixed")

    def __str__(self) -> str:
        return f"bench tokens={self.tokens} rate={self.rate} tools={self.tools} shape={self.shape}"

    @property
    def markers(self) -> int:
        """How many marker words the whole answer holds."""
        return len(range(0, self.tokens - 1, MARKER_EVERY))


def answer(script: Script) -> Iterator[str]:
    """Yield the answer's chunks, stamping each marker as it is taken."""
    opening, repeated = SHAPES[script.shape]
    backticks = 0
    for i, chunk in zip(range(script.tokens - 1), itertools.cycle(_chunks(repeated))):
        text = f"mk{i // MARKER_EVERY}t{time.time_ns() // 1000}z" if chunk == "@" else chunk
        text = text if i else opening + text
        backticks += text.count("`")
        yield text
    close_fence = "\n```" if backticks % 2 else ""
    yield f"{close_fence}\n\n{END_MARKER}"


def plan(request: Json) -> tuple[Script, Json | None]:
    """Return the request's script, and the tool call that is due, if any."""
    text, calls_made = "", 0
    for message in request["messages"]:
        if message["role"] == "user":
            content = message["content"]
            text = content if isinstance(content, str) else json.dumps(content)
            calls_made = 0
        elif message["role"] == "tool":
            calls_made += 1
    script = Script.parse(text)
    offered = any(t.get("function", {}).get("name") == TOOL for t in request.get("tools") or ())
    if not offered or request.get("tool_choice") == "none" or calls_made >= script.tools:
        return script, None
    arguments = json.dumps({"expression": f"{calls_made + 2} * 21 + 1"})
    function = {"name": TOOL, "arguments": arguments}
    return script, {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def _frame(data: str) -> bytes:
    """Wrap data as one server-sent event in one HTTP chunk."""
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(event), event)


def _send_json(writer: asyncio.StreamWriter, status: str, value: Json) -> None:
    body = json.dumps(value)
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    writer.write(f"{head}\r\n\r\n{body}".encode())


async def complete(request: Json, writer: asyncio.StreamWriter) -> None:
    """Stream the answer to one chat completion request."""
    script, call = plan(request)
    finish = "tool_calls" if call else "stop"
    sent, made = len(json.dumps(request["messages"])) // 4, 12 if call else script.tokens
    usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
    base = {"id": f"chatcmpl-{uuid.uuid4().hex[:24]}", "created": int(time.time()), "model": MODEL}

    base["object"] = "chat.completion.chunk"

    def event(delta: Json, reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return json.dumps({**base, "choices": [choice]}, separators=(",", ":"))

    writer.write(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n" + _frame(event({"role": "assistant", "content": ""}))
    )
    if call:
        writer.write(_frame(event({"tool_calls": [{"index": 0, **call}]})))
    else:
        before, after = event({"content": "@"}).split('"@"')
        start = time.monotonic()
        for i, chunk in enumerate(answer(script), 1):
            writer.write(_frame(before + json.dumps(chunk) + after))
            await writer.drain()
            if script.rate and i < script.tokens:
                await asyncio.sleep(start + i / script.rate - time.monotonic())
            elif i % 100 == 0:
                await asyncio.sleep(0)  # Let other streams run.
    totals = json.dumps({**base, "choices": [], "usage": usage})
    writer.write(_frame(event({}, finish)) + _frame(totals) + _frame("[DONE]") + b"0\r\n\r\n")


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, dict[str, str], bytes]:
    """Return the route ("GET /path"), the lower-cased headers and the body."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    headers = {k: v.strip() for k, _, v in (line.lower().partition(":") for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    if headers.get("transfer-encoding") == "chunked":
        while size := int(await reader.readline(), 16):
            body += (await reader.readexactly(size + 2))[:-2]
        await reader.readline()
    return first.rpartition(" ")[0].partition("?")[0], headers, body


async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Serve one keep-alive connection."""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, EOFError):
        while True:
            route, headers, body = await _read_request(reader)
            if route == "GET /v1/models":
                model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "bench"}
                _send_json(writer, "200 OK", {"object": "list", "data": [model]})
            elif route == "POST /v1/chat/completions":
                try:
                    await complete(json.loads(body), writer)
                except (ValueError, KeyError, TypeError) as error:
                    _send_json(writer, "400 Bad Request", {"error": {"message": repr(error)}})
            else:
                _send_json(writer, "404 Not Found", {"error": {"message": f"No route: {route}"}})
            await writer.drain()
            if headers.get("connection") == "close":
                return


async def serve(port: int) -> None:
    async with await asyncio.start_server(handle, "127.0.0.1", port, backlog=1024) as server:
        await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A paced, OpenAI-compatible model server.")
    parser.add_argument("--port", type=int, default=9100)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(parser.parse_args().port))
