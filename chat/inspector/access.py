"""Whose traces a person may read."""

from django.db.models import Q, QuerySet
from django.http import HttpRequest

from chat.models import Turn


def readable_turns(request: HttpRequest) -> QuerySet[Turn]:
    """Their own, and for superusers those that `ask` ran for nobody."""
    allowed = Q(owner=request.user)
    if request.user.is_superuser:
        allowed |= Q(owner=None)
    return Turn.objects.filter(allowed)
