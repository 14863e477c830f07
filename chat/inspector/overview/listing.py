"""Rows of the list, with their tools and findings, in the same few queries for any number."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Left

from chat.inspector.findings import KINDS
from chat.inspector.search import TOOL_OUTCOMES
from chat.models import Finding, ToolCall, Turn

PAGE = 50
MOST_COUNTED = 1000
PREVIEW = 160


@dataclass(frozen=True)
class ToolUse:
    name: str
    calls: int
    failed: int


@dataclass(frozen=True)
class Row:
    turn: Turn
    user: str
    question: str
    tools: list[ToolUse]  # Those that failed come first.
    findings: dict[str, Finding]  # The first of each kind, by its label.

    @property
    def tokens(self) -> int:
        return self.turn.tokens + self.turn.overhead_tokens

    @property
    def unused(self) -> bool:
        """It has no cost because it has spent nothing, and not because the price is unknown."""
        return self.turn.cost is None and not self.tokens


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    count: int  # On a first page, how many turns match, up to one more than MOST_COUNTED.
    newer: bool
    older: bool


def page(turns: QuerySet[Turn], before: int | None, after: int | None) -> Page:
    """Pages are cut at turn numbers, so the last is as quick as the first and none shifts."""
    ids = turns.values_list("pk", flat=True)
    if after is not None:
        found = list(ids.filter(pk__gt=after).order_by("pk")[: PAGE + 1])
        if len(found) > PAGE:
            return Page(rows(found[:PAGE]), 0, newer=True, older=True)
    if before is not None:
        found = list(ids.filter(pk__lt=before).order_by("-pk")[: PAGE + 1])
        return Page(rows(found[:PAGE]), 0, newer=True, older=len(found) > PAGE)
    found = list(ids.order_by("-pk")[: MOST_COUNTED + 1])
    return Page(rows(found[:PAGE]), len(found), newer=False, older=len(found) > PAGE)


def rows(ids: Sequence[int], whole_questions: bool = False) -> list[Row]:
    """Newest first."""
    tools = defaultdict(list)
    uses = ToolCall.objects.filter(turn_id__in=ids).values_list("turn_id", "name")
    failed = Count("pk", filter=Q(status__in=TOOL_OUTCOMES["failed_tool"]))
    counted = uses.annotate(calls=Count("pk"), failed=failed).order_by("-failed", "-calls", "name")
    for turn_id, name, calls, failures in counted:
        tools[turn_id].append(ToolUse(name, calls, failures))
    findings: dict[int, dict[str, Finding]] = defaultdict(dict)
    for finding in Finding.objects.filter(turn_id__in=ids).order_by("pk"):
        findings[finding.turn_id].setdefault(KINDS[finding.kind], finding)
    turns = Turn.objects.filter(pk__in=ids).defer("question", "error").order_by("-pk")
    shown = turns.annotate(
        username=F("owner__username"),
        asked=F("question") if whole_questions else Left("question", PREVIEW),
    )
    return [Row(t, t.username or "", t.asked, tools[t.pk], findings[t.pk]) for t in shown]
