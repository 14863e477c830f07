"""Run many unattended turns in this process, for `eval`. No other worker ever takes one over."""

import asyncio
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from chat import actions, database, events
from chat.events import hub
from chat.models import Turn
from chat.runtime import leases, pinned


class Job(NamedTuple):
    """The functions may block and use the database."""

    start: Callable[..., Turn]  # Makes the turn, and passes its keywords on as columns.
    ended: Callable[[Turn], None]
    refused: Callable[[str], None]


def run_many(jobs: Iterable[Job], at_once: int, watch: Callable[[events.Event], None]) -> bool:
    """Return False if a signal came. The turns that were under way are then stopped."""
    leases.recover_pinned()
    return pinned.run(BatchWorker(watch).finish(iter(jobs), at_once))


class BatchWorker(pinned.PinnedWorker):
    def __init__(self, watch: Callable[[events.Event], None]) -> None:
        super().__init__(uuid.uuid4().hex)
        self._watch = watch
        self._live: set[int] = set()

    async def finish(self, jobs: Iterator[Job], at_once: int) -> bool:
        async with self.at_work(self._live), asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(self._work_through(jobs))
        return not self._interrupted.is_set()

    async def _work_through(self, jobs: Iterator[Job]) -> None:
        while not self._interrupted.is_set() and (job := next(jobs, None)):
            until = await database.read(leases.expiry, self.lease_seconds)
            try:
                start = partial(job.start, pinned=True, worker=self.name, lease_until=until)
                row = await database.write(start)
                await self._run_to_the_end(row)
                await database.read(row.refresh_from_db)
            except actions.Refused as error:
                await database.read(job.refused, str(error))
            except Turn.DoesNotExist:
                await database.read(job.refused, "Its turn was deleted while it ran.")
            else:
                if not self._interrupted.is_set():
                    await database.read(job.ended, row)

    async def _run_to_the_end(self, row: Turn) -> None:
        self._live.add(row.pk)
        try:
            with hub.listening(events.topic(row.owner_id, row.conversation.key), self._watch):
                for ours in await database.write(
                    leases.take, [row.pk], self.name, self.lease_seconds
                ):
                    if self._interrupted.is_set():  # `_stop` may have come before it was ours.
                        ours.stop_requested = True
                    await self.start(ours)
        finally:
            self._live.remove(row.pk)
            await database.write(actions.stop, row.pk)  # In case it did not end.
