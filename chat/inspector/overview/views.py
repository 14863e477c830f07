from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from chat.inspector.access import readable_turns


def traces(request: HttpRequest) -> HttpResponse:
    turns = readable_turns(request).select_related("owner").order_by("-id")
    page = Paginator(turns, 50).get_page(request.GET.get("page"))
    return render(request, "inspector/list.html", {"page": page})
