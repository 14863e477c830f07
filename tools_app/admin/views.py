from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from tools_app import statistics
from tools_app.admin import changes, trials
from tools_app.admin.entries import Entry, add_calls, entry_or_404, every_entry
from tools_app.admin.forms import Terms, Trial
from tools_app.mcp import catalog
from tools_app.models import Event

CHANGE, VIEW = "tools_app.change_toolpolicy", "tools_app.view_toolpolicy"
RECENT_EVENTS, EVENTS_ON_A_PAGE = 10, 100
# A button names the state it wants, so a double click or a stale page cannot flip it back.
SWITCHES: dict[str, dict[str, Any]] = {
    "enable": {"enabled": True},
    "disable": {"enabled": False},
    "ask": {"asks": True},
    "automatic": {"asks": False},
}
SHOW: dict[str, Callable[[Entry], object]] = {
    "on": lambda entry: entry.row.enabled,
    "off": lambda entry: not entry.row.enabled,
    "automatic": lambda entry: not entry.offer.asks,
    "restricted": lambda entry: entry.row.restricted,
    "failing": lambda entry: entry.calls and entry.calls.failed,
    "changed": lambda entry: entry.changed,
}
REVIEW_FIRST = "Its server changed it. Look at the difference and accept it first."

may_change = permission_required(CHANGE, raise_exception=True)


@require_safe
def tool_list(request: HttpRequest) -> HttpResponse:
    _require_reader(request)
    entries = every_entry()
    add_calls(entries, request, _span(request))
    shown = SHOW.get(request.GET.get("show", ""), bool)
    sources = defaultdict(list)
    for entry in entries:
        if shown(entry) and entry.matches(request.GET.get("q", "")):
            sources[entry.source].append(entry)
    offered = [entry for entry in entries if entry.on_offer]
    return _page(
        request,
        "tools.html",
        tab="tools",
        sources=list(sources.items()),
        total=len(entries),
        offered=len(offered),
        schema_tokens=sum(entry.schema_tokens for entry in offered),
        changed=sum(entry.changed for entry in entries),
        filters=list(SHOW),
        user_groups=Group.objects.order_by("name"),
    )


@require_safe
def tool_page(request: HttpRequest, pk: int) -> HttpResponse:
    _require_reader(request)
    entry = entry_or_404(pk)
    return _tool_page(request, entry, Terms(entry))


@require_safe
def history(request: HttpRequest) -> HttpResponse:
    _require_reader(request)
    events = Event.objects.order_by("-pk")
    if name := request.GET.get("tool", "").replace("\0", ""):
        events = events.filter(tool=name)
    page = Paginator(events, EVENTS_ON_A_PAGE).get_page(request.GET.get("page"))
    return _page(request, "history.html", tab="history", name=name, page=page)


@require_POST
@may_change
def switch(request: HttpRequest, pk: int) -> HttpResponse:
    entry = entry_or_404(pk)
    if not (edits := SWITCHES.get(request.POST.get("change", ""))):
        return HttpResponseBadRequest(f"change must be one of: {', '.join(SWITCHES)}.")
    try:
        changes.apply(entry, edits, request.user.get_username())
    except changes.Unreviewed:
        messages.error(request, f"{entry.tool.name} still asks. {REVIEW_FIRST}")
        return _back(request, entry.url)
    return _back(request, entry.url) if "stay" in request.POST else _back(request, at=pk)


@require_POST
@may_change
def bulk(request: HttpRequest) -> HttpResponse:
    ticked = set(request.POST.getlist("tool"))
    chosen = [entry for entry in every_entry() if entry.tool.name in ticked]
    if not chosen or not (edits := _bulk_actions().get(request.POST.get("change", ""))):
        messages.error(request, "Nothing changed. Tick some tools and choose an action.")
        return _back(request)
    count, skipped = 0, []
    with transaction.atomic():
        for entry in chosen:
            try:
                count += changes.apply(entry, edits, request.user.get_username())
            except changes.Unreviewed:
                skipped.append(entry.tool.name)
    messages.success(request, f"Changed {count} of {len(chosen)} tool{pluralize(len(chosen))}.")
    if skipped:
        messages.error(request, f"Left at ask until reviewed: {', '.join(skipped)}.")
    return _back(request)


@require_POST
@may_change
def save(request: HttpRequest, pk: int) -> HttpResponse:
    entry = entry_or_404(pk)
    terms = Terms(entry, request.POST)
    if terms.is_valid():
        try:
            changed = changes.apply(entry, terms.edits(), request.user.get_username())
        except changes.Unreviewed:
            terms.add_error("harmless", REVIEW_FIRST)
        else:
            messages.success(request, "Saved." if changed else "Nothing changed.")
            return _back(request, entry.url)
    return _tool_page(request, entry, terms)


@require_POST
@may_change
def accept(request: HttpRequest, pk: int) -> HttpResponse:
    entry = entry_or_404(pk)
    if changes.accept(entry.tool.name, request.POST.get("seen", ""), request.user.get_username()):
        messages.success(request, "Accepted. It asks until you set it to automatic.")
    else:
        messages.error(request, "Nothing was accepted: that page was out of date.")
    return _back(request, entry.url)


@require_POST
@may_change
def try_it(request: HttpRequest, pk: int) -> HttpResponse:
    """The answer is a part of the page, so that reloading cannot repeat a side effect."""
    entry, result = entry_or_404(pk), None
    trial = Trial(entry, request.POST)
    if trial.is_valid():
        try:
            result = trials.run(entry, trial.cleaned_data["arguments"], cast(User, request.user))
        except trials.NotRun as reason:
            trial.add_error(None, str(reason))
    return _page(request, "tried.html", entry=entry, trial=trial, result=result, **_recent(entry))


def _require_reader(request: HttpRequest) -> None:
    if not (request.user.has_perm(VIEW) or request.user.has_perm(CHANGE)):
        raise PermissionDenied


def _bulk_actions() -> dict[str, dict[str, Any]]:
    actions = SWITCHES | {"everyone": {"restricted": False, "groups": []}}
    for group in Group.objects.all():
        actions[f"group-{group.pk}"] = {"restricted": True, "groups": [group]}
    return actions


def _tool_page(request: HttpRequest, entry: Entry, terms: Terms) -> HttpResponse:
    add_calls([entry], request, _span(request))
    context = {
        "entry": entry,
        "change": catalog.change(entry.tool.name),
        "terms": terms,
        "trial": Trial(entry),
        "obstacle": trials.obstacle(entry, cast(User, request.user)),
    }
    return _page(request, "tool.html", tab="tools", **context, **_recent(entry))


def _recent(entry: Entry) -> dict[str, Any]:
    events = Event.objects.filter(tool=entry.tool.name).order_by("-pk")[:RECENT_EVENTS]
    return {"events": events, "name": entry.tool.name}


def _span(request: HttpRequest) -> str:
    span = request.GET.get("range", "")
    return span if span in statistics.source.ranges else statistics.source.default_range


def _page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    context |= {
        "can_change": request.user.has_perm(CHANGE),
        "ranges": statistics.source.ranges,
        "range": _span(request),
        "query": _query(request),
    }
    return render(request, f"admin/tools_app/toolpolicy/{template}", context)


def _query(request: HttpRequest) -> str:
    return f"?{request.GET.urlencode()}" if request.GET else ""


def _back(request: HttpRequest, url: str = "", at: int | None = None) -> HttpResponse:
    """To the list unless told, with the search and range that the form's page had."""
    url = url or reverse("admin:tools_app_toolpolicy_changelist")
    return redirect(url + _query(request) + (f"#tool-{at}" if at else ""))
