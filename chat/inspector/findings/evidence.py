"""All that is known of a turn, which both its findings and its page are made from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from chat.agent import state
from chat.inspector import shapes
from chat.models import Recovery, Turn, records


@dataclass
class Evidence:
    row: Turn
    turn: state.Turn
    shapes: dict[int, shapes.Shape]  # By step id.
    recoveries: list[Recovery]

    @cached_property
    def step_number(self) -> dict[state.Call, int]:
        return {call: step.number for step in self.turn.attempts for call in step.calls}


# A rule yields sentences, each with the id of its evidence in the trace's page.
Sentences = Iterator[tuple[str, str]]
Rule = Callable[[Evidence], Sentences]


def gather(rows: Sequence[Turn]) -> list[Evidence]:
    turns = records.load(rows)
    by_step = shapes.load(rows)  # Read second, so that it has every step of a running turn.
    recoveries = defaultdict(list)
    for recovery in Recovery.objects.filter(turn__in=rows).order_by("id"):
        recoveries[recovery.turn_id].append(recovery)
    pairs = zip(rows, turns, strict=True)
    return [Evidence(row, turn, by_step, recoveries[row.pk]) for row, turn in pairs]


def seconds(item: state.Step | state.Call) -> float:
    """How long it took. 0 if it never began or has not ended."""
    if not item.started_at or not item.ended_at:
        return 0
    return (item.ended_at - item.started_at).total_seconds()
