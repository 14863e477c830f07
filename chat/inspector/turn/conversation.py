"""A conversation's whole tree of turns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from chat.agent import state
from chat.inspector import charts
from chat.models import Conversation, Turn, records

CALLS_SHOWN = 20


@dataclass(frozen=True)
class Node:
    id: int
    number: int  # In the order of time.
    branches_from: int | None  # Set where it does not follow the node before. 0 is the start.
    in_chat: bool


@dataclass(frozen=True)
class Entry:
    node: Node
    row: Turn
    turn: state.Turn

    @property
    def calls(self) -> list[tuple[str, state.Call]]:
        """The first few, each with what the model said before it. The trace has the rest."""
        steps = self.turn.steps
        said = [(s.text if c is s.calls[0] else "", c) for s in steps for c in s.calls]
        return said[:CALLS_SHOWN]


def tree(conversation: Conversation) -> list[Node]:
    """Depth first, so that each branch reads on to its end."""
    numbers: dict[int | None, int] = {None: 0}
    children: dict[int | None, list[tuple[int, int | None]]] = defaultdict(list)
    for turn_id, parent_id in conversation.turns.order_by("id").values_list("id", "parent_id"):
        numbers[turn_id] = len(numbers)
        children[parent_id].append((turn_id, parent_id))
    in_chat = set(conversation.path(conversation.head_id))
    nodes: list[Node] = []
    stack, previous = children[None][::-1], None
    while stack:
        turn_id, follows = stack.pop()
        origin = None if follows == previous else numbers[follows]
        nodes.append(Node(turn_id, numbers[turn_id], origin, turn_id in in_chat))
        stack += children[turn_id][::-1]
        previous = turn_id
    return nodes


def entries(nodes: Sequence[Node]) -> list[Entry]:
    by_id = Turn.objects.in_bulk([node.id for node in nodes])
    rows = [by_id[node.id] for node in nodes]
    return [Entry(*each) for each in zip(nodes, rows, records.load(rows), strict=True)]


def chart(shown: Sequence[Entry]) -> SafeString:
    rows = [entry.row for entry in shown]
    cached = [min(row.cached_tokens, row.input_tokens) for row in rows]
    fresh = [row.input_tokens - count for row, count in zip(rows, cached, strict=True)]
    series = [
        charts.Series("Cached input", cached, "c5"),
        charts.Series("Uncached input", fresh, "c1"),
        charts.Series("Output", [row.output_tokens for row in rows], "c2"),
        charts.Series("Overhead", [row.overhead_tokens for row in rows], "bad"),
    ]
    return charts.stacked_bars(
        "Tokens in each turn",
        [str(entry.node.number) for entry in shown],
        [each for each in series if any(each.values)],
        [row.get_absolute_url() for row in rows],
    )
