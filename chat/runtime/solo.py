"""Run one turn in this process, for `ask`. No other worker ever takes it over."""

import uuid
from collections.abc import Callable

from chat import actions, database, events
from chat.agent.state import Limits
from chat.agent.status import CallStatus, TurnStatus
from chat.events import hub
from chat.models import ToolCall, Turn
from chat.runtime import leases, pinned
from chat.runtime.terminal import Terminal


def run_alone(start: Callable[..., Turn], limits: Limits, terminal: Terminal) -> Turn:
    """`start` is an action that makes the turn, and passes its keywords on as columns."""
    leases.recover_pinned()
    name = uuid.uuid4().hex
    row = start(pinned=True, worker=name, lease_until=leases.expiry(SoloWorker.lease_seconds))
    pinned.run(SoloWorker(name, row, limits, terminal).finish())
    row.refresh_from_db()
    return row


class SoloWorker(pinned.PinnedWorker):
    def __init__(self, name: str, row: Turn, limits: Limits, terminal: Terminal) -> None:
        super().__init__(name)
        self.limits, self._row, self._terminal = limits, row, terminal

    async def finish(self) -> None:
        topic = events.topic(self._row.owner_id, self._row.conversation.key)
        async with self.at_work([self._row.pk]):
            try:
                with hub.listening(topic, self._show):
                    await self._run_to_the_end()
            finally:
                await database.write(actions.stop, self._row.pk)  # In case it did not end.

    async def _run_to_the_end(self) -> None:
        ids = [self._row.pk]
        while claimed := await database.write(leases.take, ids, self.name, self.lease_seconds):
            await self.start(claimed[0])
            for call in await database.read(self._waiting_calls):
                await self._decide(call)

    async def _decide(self, call: ToolCall) -> None:
        approved = await self._terminal.approves(call, self._interrupted)
        if self._interrupted.is_set():
            await database.write(actions.stop, self._row.pk)
            return
        try:
            if approved:
                await database.write(actions.approve, call, self._terminal.decider)
            else:
                reason = "" if self._terminal.interactive else "Nobody was there to approve it."
                await database.write(actions.deny, call, self._terminal.decider, reason)
        except actions.Conflict:
            return  # Its owner was quicker, in a browser.

    def _waiting_calls(self) -> list[ToolCall]:
        calls = self._row.tool_calls.filter(turn__status=TurnStatus.WAITING)
        return list(calls.filter(status=CallStatus.WAITING).order_by("id"))

    def _show(self, event: events.Event) -> None:
        if runner := self._runners.get(self._row.pk):
            self._terminal.show(event, runner.state.turn)

    def _leased(self) -> list[int]:
        return [self._row.pk]  # Also while it waits at the prompt.
