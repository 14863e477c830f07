from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_list_or_404, get_object_or_404, redirect, render

from chat.agent.transcript import transcript
from chat.inspector.access import readable_turns
from chat.models import records, requests


def trace(request: HttpRequest, turn_id: int) -> HttpResponse:
    row = get_object_or_404(readable_turns(request), pk=turn_id)
    path = row.conversation.turns.filter(pk__in=row.conversation.path(row.pk)).order_by("id")
    history = records.load(list(path))
    context = {
        "turn": row,
        "attempts": history[-1].attempts,
        "history": transcript("", history),
        "recoveries": row.recoveries.order_by("id"),
    }
    return render(request, "inspector/trace.html", context)


def exact_request(request: HttpRequest, turn_id: int, step_id: int) -> HttpResponse:
    turn = get_object_or_404(readable_turns(request), pk=turn_id)
    [sent] = requests.rebuild(turn.conversation_id, [get_object_or_404(turn.attempts, pk=step_id)])
    return HttpResponse(sent.body, content_type="application/json")


def conversation_trace(request: HttpRequest, key: UUID) -> HttpResponse:
    turns = readable_turns(request).filter(conversation__key=key).order_by("-id")
    return redirect(get_list_or_404(turns[:1])[0])
