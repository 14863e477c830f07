"""Usage over a range of time: the stored tallies, plus the turns that are still under way."""

import itertools
import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from django.contrib.auth.models import AnonymousUser, User
from django.utils import timezone

from chat.agent.status import LIVE
from chat.agent.text import to_json
from chat.inspector import digest
from chat.inspector.access import may_read_all
from chat.inspector.overview import tallies
from chat.inspector.overview.periods import MONTH, RANGES, Grain, Range
from chat.models import Tally, Turn, records


class Cell(NamedTuple):
    period: str
    dimension: str
    name: str
    sums: tallies.Counts
    times: str  # JSON, read only if a percentile is asked for.


class Figures:
    """The sum of some cells: of turns for a model or a user, and of calls for a tool."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.cells = list(cells)
        sums = defaultdict(int, tallies.total((cell.sums for cell in self.cells), {}))
        self.count, self.failed, self.denied = sums["count"], sums["failed"], sums["denied"]
        self.input_tokens, self.cached_tokens = sums["input"], sums["cached"]
        self.output_tokens, self.overhead_tokens = sums["output"], sums["overhead"]
        self.tokens = self.input_tokens + self.output_tokens + self.overhead_tokens
        self.result_tokens = sums["result"]
        self.live, self.unpriced = sums["live"], sums["unpriced"]
        # What is known of it, when some turns have no price.
        self.cost = sums["cost"] if sums["cost"] or not self.unpriced else None

    @property
    def failure_rate(self) -> float | None:
        ended = self.count - self.live
        return self.failed / ended if ended else None

    @property
    def p50(self) -> float | None:
        return self._percentile(50)

    @property
    def p95(self) -> float | None:
        return self._percentile(95)

    def _percentile(self, percent: int) -> float | None:
        """In seconds, by nearest rank."""
        times, ranks = self._ranked
        return times[bisect_left(ranks, ranks[-1] * percent / 100)] / 1000 if times else None

    @cached_property
    def _ranked(self) -> tuple[list[int], list[int]]:
        times = tallies.total(_parse(cell.times for cell in self.cells), {})
        order = sorted(times, key=int)
        return list(map(int, order)), list(itertools.accumulate(times[ms] for ms in order))

    def by(self, attribute: str) -> dict[str, "Figures"]:
        """Split it by the cells' `name` or `period`."""
        groups = defaultdict(list)
        for cell in self.cells:
            groups[getattr(cell, attribute)].append(cell)
        return {value: Figures(cells) for value, cells in groups.items()}


class Usage:
    """Each turn is counted once by model and once by user, in the period when it was sent."""

    def __init__(self, scope: str, span: Range, *, experiments: bool = False) -> None:
        now, self.grain, self.experiments = timezone.now(), span.grain, experiments
        scopes = {scope, tallies.apart(scope)} if experiments else {scope}
        first = span.first(now)
        stored = Tally.objects.filter(scope__in=scopes, grain=self.grain.name, period__gte=first)
        rows = stored.values_list("period", "dimension", "name", "sums", "times")
        sums = _parse(row[3] for row in rows)
        cells = [Cell(*row[:3], each, row[4]) for row, each in zip(rows, sums, strict=True)]
        cells += (cell for cell in _live_cells(scopes, self.grain) if cell.period >= first)
        self.model, self.user, self.tool = (
            Figures(cell for cell in cells if cell.dimension == dimension)
            for dimension in ("model", "user", "tool")
        )
        used = {self.grain.period(now), *(cell.period for cell in self.model.cells)}
        self.periods = [first or min(used)]
        while self.periods[-1] < max(used):
            self.periods.append(self.grain.next(self.periods[-1]))


def _parse(texts: Iterable[str]) -> list[tallies.Counts]:
    """One call for thousands of small objects is quicker than a call for each."""
    return list(json.loads(f"[{','.join(texts)}]"))


def _live_cells(scopes: set[str], grain: Grain) -> Iterator[Cell]:
    live = Turn.objects.filter(status__in=LIVE)
    rows = [row for row in live if not scopes.isdisjoint(tallies.scopes(row))]
    for row, turn in zip(rows, records.load(rows), strict=True):
        for dimension, name, sums, times in tallies.shares(row, turn):
            yield Cell(grain.period(row.created_at), dimension, name, sums, to_json(times))


def scope_of(user: User | AnonymousUser) -> str:
    return tallies.EVERYONE if may_read_all(user) else tallies.own_scope(user.pk)


def names(scope: str) -> dict[str, list[str]]:
    """The models and tools that have been used, to suggest in the filters."""
    used = Tally.objects.filter(scope=scope, grain=MONTH.name).exclude(dimension="user")
    found: dict[str, list[str]] = {"model": [], "tool": []}
    for dimension, name in sorted(used.values_list("dimension", "name").distinct()):
        found[dimension].append(name)
    return found


def tool_statistics(span: str = "30d") -> dict[str, Figures]:
    """Everyone's calls in one of RANGES, by tool. A tool that was not called is left out.

    Read `count`, `failed`, `failure_rate`, `p50`, `p95`, `denied` and `result_tokens`.
    """
    digest.catch_up()
    return Usage(tallies.EVERYONE, RANGES[span]).tool.by("name")
