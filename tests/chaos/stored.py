"""Print what the database holds, for the verdict. It runs in `manage.py shell`."""

import hashlib
import json

from chat.models import Conversation, Recovery, Step, ToolCall, Turn, requests


def steps():
    for conversation_id in Conversation.objects.values_list("id", flat=True):
        rows = list(Step.objects.filter(turn__conversation_id=conversation_id).order_by("id"))
        for step, request in zip(rows, requests.rebuild(conversation_id, rows), strict=True):
            yield {
                "id": step.pk,
                "turn": step.turn_id,
                "text": step.text,
                "answered": step.status == "done" or bool(step.first_token_at),
                "rebuilt": hashlib.sha256(request.body).hexdigest(),
            }


def dump():
    calls = ToolCall.objects.filter(name__in=["pay", "wire"])
    stored = {
        "turns": list(Turn.objects.values("id", "question", "status", "error")),
        "steps": list(steps()),
        "calls": list(calls.values("name", "arguments", "status", "ask_reason", "decided_by")),
        "handed_over": list(Recovery.objects.values_list("handed_over", flat=True)),
    }
    print(json.dumps(stored))
