from django.http import HttpRequest, HttpResponse

from chat.inspector import access
from chat.inspector.turn.views import trace


def fork(request: HttpRequest, turn_id: int) -> HttpResponse:
    return trace(request, turn_id)


def compare(request: HttpRequest, left_id: int, right_id: int) -> HttpResponse:
    access.read_turn(request, left_id)
    return trace(request, right_id)
