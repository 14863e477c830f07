"""What a trace or a comparison shows of experiments: the links, and the means to steer one."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from chat.agent.status import CallStatus
from chat.agent.text import Json, parse_arguments
from chat.models import ToolCall, Turn
from chat.models.experiments import Kind

MOST_FORKS = 20


@dataclass(frozen=True)
class Steering:
    row: Turn
    approvals: list[tuple[ToolCall, Json | None]]


def own_forks(request: HttpRequest, row: Turn) -> QuerySet[Turn]:
    """The latest. Another person's would tell the owner who has been reading."""
    forks = Turn.objects.filter(conversation__source=row, kind=Kind.FORK)
    return forks.filter(Q(owner=request.user)).only("status").order_by("-pk")[:MOST_FORKS]


def steering(request: HttpRequest, *rows: Turn) -> list[Steering]:
    """An experiment has no chat in which its owner could stop it or decide on its calls."""
    own = {r.pk: r for r in rows if r.kind and r.live and r.owner_id == request.user.pk}
    return [Steering(row, _approvals(row)) for row in own.values()]


def _approvals(row: Turn) -> list[tuple[ToolCall, Json | None]]:
    waiting = row.tool_calls.filter(status=CallStatus.WAITING).order_by("id")
    return [(call, parse_arguments(call.arguments)) for call in waiting]
