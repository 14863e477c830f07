"""Which tools are on in a conversation, which may not have begun yet."""

import uuid

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from chat import actions
from chat.models import Conversation
from tools_app import policy


@require_safe
def show(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    conversation = Conversation.objects.filter(key=key).first()
    if conversation and conversation.owner_id != request.user.pk:
        raise Conversation.DoesNotExist
    context = {
        "key": key,
        "offers": list(policy.offered(request.user.pk).items()),
        "off": conversation.tools_off.split() if conversation else [],
    }
    return render(request, "chat/tool_menu.html", context)


@require_POST
def switch(request: HttpRequest, key: uuid.UUID, name: str) -> HttpResponse:
    actions.switch_tool(key, request.user.pk, name, on="on" in request.POST)
    return HttpResponse(status=204)
