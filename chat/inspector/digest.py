"""After a turn ends, and off its path: store its findings, its search entry and its usage.

All three are written in the transaction that marks the turn as digested, so each happens once
whatever crashes and however many processes try.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import QuerySet
from django.db.models.signals import post_migrate, pre_delete
from django.dispatch import receiver

from chat import database
from chat.agent import state
from chat.inspector import findings, search
from chat.inspector.export import otel
from chat.inspector.overview import tallies
from chat.models import Conversation, Finding, Turn, records

logger = logging.getLogger(__name__)

EVERY_SECONDS = 5
BATCH = 100
BATCHES_FOR_A_PAGE = 5
LOCK = 0x444947455354  # Any number that other users of the database are unlikely to pick.


@dataclass(frozen=True)
class Batch:
    """What can be worked out before the database is locked."""

    rows: list[Turn]
    turns: dict[int, state.Turn]
    entries: dict[int, str]
    findings: list[Finding]


def pending() -> QuerySet[Turn]:
    return Turn.objects.filter(digested=False, ended_at__isnull=False)


def digest_pending(**only: object) -> None:
    """Digest every ended turn, or those that match these lookups."""
    while _digest_batch(**only):
        pass


def catch_up() -> bool:
    """For a page, which cannot wait for a long backlog. Return whether that was all of it."""
    return not all(_digest_batch() for _ in range(BATCHES_FOR_A_PAGE))


async def in_background() -> None:
    while batch := await database.read(_prepare, pending()):
        await database.write(_store, batch)
        if len(batch.rows) < BATCH:
            break


def _digest_batch(**only: object) -> bool:
    """Return whether there may be more."""
    if batch := _prepare(pending().filter(**only)):
        _store(batch)
    return batch is not None and len(batch.rows) == BATCH


def _prepare(waiting: QuerySet[Turn]) -> Batch | None:
    # The newest first: after an upgrade, they are the ones that people are looking at.
    if not (rows := list(waiting.order_by("-id")[:BATCH])[::-1]):
        return None
    turns = {turn.id: turn for turn in records.load(rows)}
    return Batch(rows, turns, {pk: search.entry(turn) for pk, turn in turns.items()}, _find(rows))


def _find(rows: Sequence[Turn]) -> list[Finding]:
    """One turn that trips a finder must not hold up all the others for ever."""
    try:
        return findings.find(rows)
    except Error:
        raise
    except Exception:
        if len(rows) > 1:
            return [finding for row in rows for finding in _find([row])]
        if Turn.objects.filter(pk=rows[0].pk).exists():  # Or else it was deleted meanwhile.
            logger.exception("The findings of turn %s could not be worked out.", rows[0].pk)
        return []


def _store(batch: Batch) -> None:
    with transaction.atomic():
        _lock()
        # Waiting for a row while holding the lock could deadlock with whoever is deleting it.
        free = pending().filter(pk__in=batch.turns).select_for_update(skip_locked=True)
        ours = set(free.values_list("pk", flat=True))
        rows = [row for row in batch.rows if row.pk in ours]
        Turn.objects.filter(pk__in=ours).update(digested=True)
        Finding.objects.bulk_create(each for each in batch.findings if each.turn_id in ours)
        search.add({pk: batch.entries[pk] for pk in ours})
        tallies.change(((row, batch.turns[row.pk]) for row in rows), 1)
    otel.export_turns(rows)


def retract(turns: QuerySet[Turn]) -> None:
    """Undo the digest of these turns, in the transaction that goes on to delete them.

    Every deletion calls it. Calling it first for many turns at once is only quicker.
    """
    _lock()
    # Filtering here leaves the query to the index that the caller's turns come from.
    ids = [pk for pk, digested in turns.values_list("pk", "digested") if digested]
    for start in range(0, len(ids), BATCH):
        chosen = Turn.objects.filter(pk__in=ids[start : start + BATCH])
        rows = list(chosen)
        loaded = records.load(rows)
        search.remove({turn.id: search.entry(turn) for turn in loaded})
        tallies.change(zip(rows, loaded, strict=True), -1)
        Finding.objects.filter(turn__in=rows).delete()
        chosen.update(digested=False)


def _lock() -> None:
    """Until the transaction ends. On SQLite, having begun it is enough."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])


# Turns go only with their conversation. Django sends every pre_delete before it deletes anything,
# so their steps are still there to read.
@receiver(pre_delete, sender=Conversation)
def _conversation_going(instance: Conversation, **kwargs: Any) -> None:
    retract(instance.turns.all())


@receiver(post_migrate)
def _flushed(app_config: Any, plan: object = None, **kwargs: Any) -> None:
    """`flush` sends this signal without a plan, and empties only the tables that have a model."""
    if app_config.label == "chat" and plan is None:
        search.clear()
