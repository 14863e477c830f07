"""Every change that a person can ask for. Each locks, writes, and announces after the commit."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction
from django.db.models import BooleanField, ExpressionWrapper, F, Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.text import Truncator

from chat import events
from chat.agent import state
from chat.agent.status import LIVE, CallStatus, TurnStatus
from chat.agent.text import clean, parse_arguments, to_json
from chat.events import hub
from chat.models import Conversation, ToolCall, Turn, records
from tools_app import ToolError, policy

MAX_MESSAGE = 200_000
MAX_REASON = 2_000
MAX_LIVE_TURNS = 50  # For each person.


class Refused(Exception):
    """The message tells the person why."""


class Conflict(Refused):
    """It would have been fine at another moment."""


def send(
    key: uuid.UUID, owner_id: int | None, text: str, send_key: str = "", **columns: object
) -> Turn:
    """Start a turn, and the conversation if it is new. The same send twice gives the same turn."""
    text = clean(text).replace("\r\n", "\n")
    if not text.strip():
        raise Refused("Type a message first.")
    if len(text) > MAX_MESSAGE:
        raise Refused(f"The message has {len(text):,} characters. The limit is {MAX_MESSAGE:,}.")
    # With the text in it, a message that was edited after a lost reply is not taken for a double.
    send_key = _digest(f"{send_key or uuid.uuid4()}:{text}")
    try:
        return _send(key, owner_id, text, send_key, columns)
    except IntegrityError:  # A double submit made the conversation at the same moment.
        return _send(key, owner_id, text, send_key, columns)


@transaction.atomic
def _send(
    key: uuid.UUID, owner_id: int | None, text: str, send_key: str, columns: dict[str, object]
) -> Turn:
    conversation = Conversation.objects.select_for_update().filter(key=key).first()
    if conversation is None:
        title = Truncator(" ".join(text[:400].split())).chars(80)[:80]
        conversation = Conversation.objects.create(key=key, owner_id=owner_id, title=title)
    elif conversation.owner_id != owner_id:
        raise Conversation.DoesNotExist
    return _start(conversation, send_key, None, question=text, **columns)


@transaction.atomic
def carry_on(turn: Turn) -> Turn:
    """Continue or Retry: a new turn, with fresh limits, on the same history."""
    conversation = Conversation.objects.select_for_update().get(pk=turn.conversation_id)
    return _start(conversation, _digest(f"after {turn.pk}"), after=turn.pk)


def _start(conversation: Conversation, send_key: str, after: int | None, **columns: object) -> Turn:
    """The caller holds the conversation's lock."""
    if conversation.head_id:
        rivals = conversation.turns.filter(Q(send_key=send_key) | Q(status__in=LIVE))
        if rival := rivals.order_by("id").first():
            if rival.send_key == send_key:
                return rival
            raise Conflict("An answer is still under way. Wait for it, or stop it.")
    if after and after != conversation.head_id:
        raise Conflict("The conversation has gone on since then.")
    if _live_turns(conversation.owner_id) >= MAX_LIVE_TURNS:
        raise Conflict(f"You have {MAX_LIVE_TURNS} answers under way. Stop or finish some first.")
    turn = Turn.objects.create(
        conversation=conversation,
        parent_id=conversation.head_id,
        owner_id=conversation.owner_id,
        send_key=send_key,
        **columns,
    )
    Conversation.objects.filter(pk=conversation.pk).update(head=turn, updated_at=timezone.now())
    hub.publish_on_commit(events.WORKERS, events.Wake())
    announce(conversation, settled=False)
    return turn


@transaction.atomic
def stop(turn_id: int) -> None:
    held = ExpressionWrapper(Q(status=TurnStatus.RUNNING, lease_until__gt=Now()), BooleanField())
    row = Turn.objects.select_for_update().annotate(held=held).get(pk=turn_id)
    if not row.live:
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


def announce(conversation: Conversation, *, settled: bool) -> None:
    topic = events.topic(conversation.owner_id, conversation.key)
    hub.publish_on_commit(topic, events.Changed(settled))


def _live_turns(owner_id: int | None) -> int:
    # Filtering here keeps the query on the index of statuses, where few turns are live.
    owners = Turn.objects.filter(status__in=LIVE).values_list("owner_id", flat=True)
    return list(owners).count(owner_id) if owner_id else 0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
