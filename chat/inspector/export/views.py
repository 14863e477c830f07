from uuid import UUID

from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from chat import erasure
from chat.inspector import access
from chat.inspector.export.files import FORMATS, export
from chat.models import Conversation, Turn


@never_cache
@require_safe
def export_turn(request: HttpRequest, turn_id: int, format: str) -> HttpResponse:
    return _download(access.read_turn(request, turn_id, "export"), f"turn-{turn_id}", format)


@never_cache
@require_safe
def export_conversation(request: HttpRequest, key: UUID, format: str) -> HttpResponse:
    conversation = access.read_conversation(request, key, "export")
    return _download(conversation, f"conversation-{key}", format)


@never_cache
@require_http_methods(["GET", "POST"])
def delete_conversation(request: HttpRequest, key: UUID) -> HttpResponse:
    """A GET asks first. Being allowed to read a conversation is not enough to delete it."""
    own = Q(owner=request.user)
    if request.user.is_superuser:
        own |= Q(owner=None)
    doomed = Conversation.objects.filter(own, key=key)
    conversation = get_object_or_404(doomed)
    if request.method == "GET":
        return render(request, "inspector/export/delete.html", {"conversation": conversation})
    erasure.delete_conversations(doomed)
    return redirect("chat")


def _download(subject: Turn | Conversation, name: str, format: str) -> HttpResponse:
    if format not in FORMATS:
        raise Http404
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.{format}")}
    return HttpResponse(export(subject, format), FORMATS[format], headers=headers)
