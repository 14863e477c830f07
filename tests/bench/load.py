"""Measurements over the products' browser protocols, with no browser."""

import asyncio
import contextlib
import statistics
import time
from dataclasses import dataclass, field
from typing import Any, Self

import paced_model
import psutil
from harness import Adapter, Ask, Relay, Server
from paced_model import Script

Row = dict[str, Any]
DEADLINE_S = 40  # A turn still running then counts as unfinished.
RAMP_S = 1  # Chats send their message evenly over this time.
SETTLE_S = 0.5  # Writes that follow a turn count towards its CPU.


@dataclass
class Turn:
    """What one client saw of one answer."""

    script: Script
    lags: dict[str, float] = field(default_factory=dict)  # Marker serial -> ms.
    began: float = 0
    first_ms: float | None = None
    total_ms: float = 0
    payload: int = 0
    ended: bool = False
    saw_last_tool: bool = False
    error: str = ""

    def feed(self, frame: str) -> None:
        now = time.time()
        self.payload += len(frame)
        for serial, sent in paced_model.MARKER.findall(frame):
            self.lags.setdefault(serial, now * 1e3 - int(sent) / 1e3)
        if self.first_ms is None and self.lags:
            self.first_ms = (now - self.began) * 1e3
        self.ended = self.ended or paced_model.END_MARKER in frame
        if self.script.tools and f"{self.script.tools + 1} * 21 + 1" in frame:
            self.saw_last_tool = True

    async def run(self, ask: Ask, delay: float = 0) -> Self:
        await asyncio.sleep(delay)
        self.began = time.time()
        try:
            await asyncio.wait_for(ask(str(self.script), self.feed), DEADLINE_S)
        except Exception as error:  # A failed turn is a result.
            self.error = repr(error)[:240]
        self.total_ms = (time.time() - self.began) * 1e3
        return self

    @property
    def whole(self) -> bool:
        tools_shown = self.saw_last_tool or not self.script.tools
        text_shown = self.ended and len(self.lags) == self.script.markers
        return tools_shown and text_shown and not self.error


def percentile(values: list[float], share: float) -> float | None:
    return sorted(values)[int(share * len(values))] if values else None


async def warm_up(adapter: Adapter) -> None:
    async with adapter.chat(adapter.url, 0) as ask:
        turn = await Turn(Script(tokens=100, tools=2 if adapter.runs_tools else 0)).run(ask)
    if not turn.whole:
        raise RuntimeError(f"The warm-up turn failed: {turn}")
    await asyncio.sleep(SETTLE_S)


async def stream(adapter: Adapter, server: Server, chats: int) -> Row:
    """Concurrent chats, one user each, 500 tokens at 50 a second."""
    script = Script(tokens=500, rate=50)
    async with contextlib.AsyncExitStack() as stack:
        asks = [await stack.enter_async_context(adapter.chat(adapter.url, i)) for i in range(chats)]
        await asyncio.sleep(SETTLE_S)
        before = server.cpu()
        everyone, harness = psutil.cpu_times(), time.process_time()
        turns = await asyncio.gather(
            *(Turn(script).run(ask, RAMP_S * i / chats) for i, ask in enumerate(asks))
        )
        await asyncio.sleep(SETTLE_S)
        cpu, after = server.cpu() - before, psutil.cpu_times()
        busy = after.user + after.system - everyone.user - everyone.system
        harness = time.process_time() - harness
    lags = [lag for turn in turns for lag in turn.lags.values()]
    firsts = [turn.first_ms for turn in turns if turn.first_ms is not None]
    return {
        "cpu_ms_per_1k_tokens": cpu * 1e6 / max(1, len(lags) * paced_model.MARKER_EVERY),
        "lag_p50_ms": percentile(lags, 0.5),
        "lag_p95_ms": percentile(lags, 0.95),
        "first_token_p50_ms": percentile(firsts, 0.5),
        "first_token_p95_ms": percentile(firsts, 0.95),
        "turn_p50_s": statistics.median(turn.total_ms for turn in turns) / 1e3,
        "unfinished": sum(not turn.whole for turn in turns),
        "rss_mb": server.rss_mb(),
        "other_cpu_s": busy - cpu - harness,  # The model server, and any noise.
        "errors": sorted({turn.error for turn in turns if turn.error}),
    }


async def tools(adapter: Adapter, server: Server, steps: int) -> Row:
    """Ten unpaced turns with tool calls against ten without, each in a new chat."""
    if not adapter.runs_tools:
        return {}
    wall, cpu, unfinished = {}, {}, 0
    for count in (0, steps):
        async with contextlib.AsyncExitStack() as stack:
            asks = [
                await stack.enter_async_context(adapter.chat(adapter.url, i)) for i in range(10)
            ]
            before = server.cpu()
            turns = [await Turn(Script(tokens=10, tools=count)).run(ask, 0.1) for ask in asks]
            await asyncio.sleep(SETTLE_S)
            cpu[count] = (server.cpu() - before) * 1e3 / len(turns)
        wall[count] = statistics.median(turn.total_ms for turn in turns)
        unfinished += sum(not turn.whole for turn in turns)
    return {
        "step_ms": (wall[steps] - wall[0]) / steps,
        "step_cpu_ms": (cpu[steps] - cpu[0]) / steps,
        "bare_turn_ms": wall[0],
        "bare_turn_cpu_ms": cpu[0],
        "unfinished": unfinished,
    }


async def long(adapter: Adapter, server: Server, tokens: int, shape: str = "mixed") -> Row:
    """One answer at 500 tokens a second, through a relay that counts wire bytes."""
    relay = Relay(adapter.port)
    async with relay.running(), adapter.chat(relay.url, 0) as ask:
        await asyncio.sleep(SETTLE_S)
        before, relay.bytes_down = server.cpu(), 0
        turn = await Turn(Script(tokens=tokens, rate=500, shape=shape)).run(ask)
        await asyncio.sleep(SETTLE_S)
        return {
            "cpu_ms": (server.cpu() - before) * 1e3,
            "wire_kb": relay.bytes_down / 1e3,
            "payload_kb": turn.payload / 1e3,
            "lag_p95_ms": percentile(list(turn.lags.values()), 0.95),
            "unfinished": int(not turn.whole),
        }
