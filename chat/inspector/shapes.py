"""What each step's request was made of, without reading its text.

The cost grows with the number of pieces, and not with the number of times that each was sent.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Case, TextField, When

from chat.models import Piece, Step, Turn, requests

SYSTEM, SCHEMAS, HISTORY = "System prompt", "Tool schemas", "History"
SOURCES = {"system": SYSTEM, "tools": SCHEMAS, "user": HISTORY, "assistant": HISTORY}


@dataclass(frozen=True, slots=True)
class Outline:
    """A piece without its text."""

    key: str
    kind: str
    tool: str
    size: int
    result_parts: str | None

    @property
    def source(self) -> str | None:
        """Its share of the context goes under this name. Parameters are not context."""
        return f"{self.tool} results" if self.kind == "tool" else SOURCES.get(self.kind)

    @property
    def call_id(self) -> int | None:
        """The call whose result this is. Only results long enough to be quoted name one."""
        parts = json.loads(self.result_parts or "[]")
        return next((part[1] for part in parts if isinstance(part, list)), None)


@dataclass
class Shape:
    """The tool schemas come first and the parameters last, so message N is piece N."""

    pieces: list[Outline] = field(default_factory=list)
    shared: int = 0  # How many leading pieces the request before also had.
    dropped: list[Outline] = field(default_factory=list)  # What that one had after them.
    sizes: Counter[str] = field(default_factory=Counter)  # Bytes, by source.

    @property
    def message_count(self) -> int:
        return max(0, len(self.pieces) - 2)

    def tokens_per_byte(self, input_tokens: int) -> float:
        """Providers count only the whole, so each part gets its share by size."""
        return input_tokens / (self.sizes.total() or 1)

    def followed_by(self, shared: int, added: list[Outline]) -> "Shape":
        dropped = self.pieces[shared:]
        sizes = self.sizes + _sizes(added) - _sizes(dropped)
        return Shape(self.pieces[:shared] + added, shared, dropped, sizes)


def load(rows: Sequence[Turn]) -> dict[int, Shape]:
    """The shapes of these turns' steps, by step id, in three queries."""
    conversations, turn_ids = {row.conversation_id for row in rows}, {row.pk for row in rows}
    steps = Step.objects.filter(turn__conversation_id__in=conversations).order_by("id")
    found = list(steps.values_list("id", "turn_id", "base_id", "shared", "added"))
    links = {step_id: (base, shared, added) for step_id, _, base, shared, added in found}
    outlines = _outlines(conversations, {key for *_, added in found for key in added.split()})

    shapes: dict[int, Shape] = {}
    for step_id in (step_id for step_id, turn_id, *_ in found if turn_id in turn_ids):
        base_id, shared, added = links[step_id]
        base = shapes.get(base_id or 0) or Shape().followed_by(
            0, [outlines[key] for key in requests.keys_of(links, base_id)]
        )
        shapes[step_id] = base.followed_by(shared, [outlines[key] for key in added.split()])
    return shapes


def _outlines(conversations: set[int], keys: set[str]) -> dict[str, Outline]:
    result_parts = Case(When(kind="tool", then="parts"), output_field=TextField())
    pieces = Piece.objects.values_list("key", "kind", "tool", "size", result_parts)
    # By conversation where possible: a long one has more keys than a query may have parameters.
    outlines = {row[0]: Outline(*row) for row in pieces.filter(conversation__in=conversations)}
    return outlines | {row[0]: Outline(*row) for row in pieces.filter(pk__in=keys - set(outlines))}


def _sizes(pieces: list[Outline]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for piece in pieces:
        if source := piece.source:
            sizes[source] += piece.size
    return sizes
