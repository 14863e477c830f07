"""What `ask` and `eval` share: a worker in the command's own process, which a signal stops."""

import asyncio
import signal
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from chat import actions, database
from chat.events.bridge import carry_events
from chat.runtime import leases
from chat.runtime.worker import Worker

T = TypeVar("T")
SIGNALS = signal.SIGINT, signal.SIGTERM


def run(main: Coroutine[Any, Any, T]) -> T:
    """The worker replaces the signal handlers, so they are put back afterwards."""
    handlers = {number: signal.getsignal(number) for number in SIGNALS}
    try:
        return asyncio.run(main)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class PinnedWorker(Worker):
    lease_seconds = leases.PINNED_LEASE_SECONDS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._interrupted = asyncio.Event()

    @asynccontextmanager
    async def at_work(self, live: Collection[int]) -> AsyncIterator[None]:
        """A signal stops the turns that are in `live` when it comes."""
        loop = asyncio.get_running_loop()
        for number in SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(self._interrupted.set))
        chores = [asyncio.create_task(c) for c in (self.attend(), carry_events(), self._stop(live))]
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            await self.providers.close()

    async def _stop(self, live: Collection[int]) -> None:
        await self._interrupted.wait()
        for turn_id in list(live):
            await database.write(actions.stop, turn_id)
