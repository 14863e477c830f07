"""Stop a turn, decide on its calls, and choose its tools."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, F, Q
from django.db.models.functions import Now
from django.utils import timezone

from chat import events
from chat.actions.common import Conflict, Refused, announce
from chat.actions.sending import MAX_MESSAGE, locked_conversation
from chat.agent import state
from chat.agent.status import CallStatus, TurnStatus
from chat.agent.text import parse_arguments, to_json
from chat.events import hub
from chat.models import ToolCall, Turn, records
from tools_app import ToolError, policy

MAX_REASON = 2_000


@transaction.atomic
def stop(turn_id: int) -> None:
    held = ExpressionWrapper(Q(status=TurnStatus.RUNNING, lease_until__gt=Now()), BooleanField())
    row = Turn.objects.select_for_update().annotate(held=held).filter(pk=turn_id).first()
    if not row or not row.live:
        return
    if row.held:  # Its worker has the partial text, and so must be the one to end it.
        Turn.objects.filter(pk=row.pk).update(stop_requested=True, version=F("version") + 1)
    else:
        with records.editing(row) as turn:
            turn.end(TurnStatus.STOPPED)
    hub.publish_on_commit(events.WORKERS, events.Stop(row.pk))
    announce(row.conversation, settled=not row.held)


def approve(call: ToolCall, by: str, edited_arguments: str | None = None) -> None:
    with _deciding(call, by) as decided:
        if edited_arguments is not None:
            decided.edited_arguments = _checked_edit(decided, edited_arguments, call.turn.owner_id)
        decided.status = CallStatus.PENDING


def deny(call: ToolCall, by: str, reason: str = "") -> None:
    if len(reason) > MAX_REASON:
        raise Refused(f"The reason may have at most {MAX_REASON:,} characters.")
    because = f" Their reason: {reason.strip()}" if reason.strip() else ""
    with _deciding(call, by) as decided:
        decided.end(CallStatus.DENIED, f"The user denied this call, and it was not run.{because}")


@contextmanager
def _deciding(call: ToolCall, by: str) -> Iterator[state.Call]:
    """A call starts waiting in the transaction that parks its turn, so no worker holds it."""
    with transaction.atomic():
        row = Turn.objects.select_for_update().get(pk=call.turn_id)
        with records.editing(row) as turn:
            waiting = {each.id: each for each in turn.calls if each.status == CallStatus.WAITING}
            if (decided := waiting.pop(call.pk, None)) is None:
                raise Conflict("This call has already been decided.")
            decided.decided_at, decided.decided_by = timezone.now(), by
            yield decided
            if not waiting:
                turn.status = TurnStatus.QUEUED
                hub.publish_on_commit(events.WORKERS, events.Wake())
        announce(row.conversation, settled=bool(waiting))


def _checked_edit(call: state.Call, text: str, owner_id: int | None) -> str:
    arguments = parse_arguments(text) if 0 < len(text.strip()) <= MAX_MESSAGE else None
    if arguments is None:
        raise Refused('The arguments must be a JSON object, such as {"name": "value"}.')
    if offer := policy.offered(owner_id).get(call.name):
        try:
            offer.tool.validate(arguments)
        except ToolError as error:
            raise Refused(str(error)) from error
    return "" if arguments == call.parsed else to_json(arguments)


@transaction.atomic
def switch_tool(key: uuid.UUID, owner_id: int | None, name: str, *, on: bool) -> None:
    """It holds for this conversation alone, at once, and can only take tools away."""
    if name not in policy.offered(owner_id):
        raise Refused("That tool is not available.")
    conversation = locked_conversation(key, owner_id)
    off = set(conversation.tools_off.split())
    conversation.tools_off = " ".join(sorted(off - {name} if on else off | {name}))
    conversation.save(update_fields=["tools_off"])
