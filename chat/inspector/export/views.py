from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse


def export_turn(request: HttpRequest, turn_id: int, format: str) -> HttpResponse:
    raise Http404


def export_conversation(request: HttpRequest, key: UUID, format: str) -> HttpResponse:
    raise Http404


def delete_conversation(request: HttpRequest, key: UUID) -> HttpResponse:
    raise Http404
