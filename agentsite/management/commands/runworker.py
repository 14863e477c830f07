import asyncio
import signal
from typing import Any

from django.core.management.base import BaseCommand

from agentsite import event_loop
from agentsite.background import Background


class Command(BaseCommand):
    help = "Run turns for `serve --no-worker`. Needs PostgreSQL and Redis."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        background = Background(serves_pages=False, runs_turns=True)
        event_loop.choose()
        asyncio.run(self._work(background))

    async def _work(self, background: Background) -> None:
        loop, leaving = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(leaving.set))
        await background.start()
        self.stdout.write("The worker is ready.")
        self.stdout.flush()
        await leaving.wait()
        await background.stop()
