"""Two turns side by side, aligned by the numbers of their steps."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from chat.agent import state
from chat.agent.status import OPEN, CallStatus, StepStatus
from chat.inspector.forks import sent
from chat.inspector.forks.differences import Differ, Span
from chat.models import Turn, records
from chat.models.requests import SentRequest
from chat.templatetags.display import number, words

STRETCH = 600
ANSWER_STRETCH = 20_000


@dataclass
class Cell:
    text: str | None = ""  # None while it is still to come.
    status: str = ""
    note: str = ""  # Unlike the status, it is no difference.
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Line:
    label: str
    cells: tuple[Cell, Cell]
    differs: bool
    code: bool


@dataclass(frozen=True)
class Head:
    link: str
    played_back: bool
    tokens: str


@dataclass(frozen=True)
class Pair:
    """The two steps that have one number."""

    number: int
    heads: list[Head | None]
    same_request: bool
    lines: list[Line]

    @property
    def differences(self) -> list[Line]:
        return [line for line in self.lines if line.differs]


class Side:
    def __init__(self, row: Turn) -> None:
        self.row = row
        [self.turn] = records.load([row])
        self.steps, self.requests = self.turn.steps, sent.load(row, self.turn)
        self.played_back = sum(step.recorded for step in self.steps)
        self.offline = not row.live and 0 < self.played_back == len(self.steps)
        self.url = row.get_absolute_url()

    def step(self, index: int) -> state.Step | None:
        return self.steps[index] if index < len(self.steps) else None

    def request(self, index: int) -> SentRequest | None:
        return self.requests[index] if index < len(self.steps) else None

    def head(self, index: int) -> Head | None:
        if not (step := self.step(index)):
            return None
        usage, about = step.usage, "~" * step.usage.estimated
        tokens = f"{about}{number(usage.input_tokens)} in, {number(usage.output_tokens)} out"
        return Head(f"{self.url}#step-{step.id}", step.recorded, tokens)

    def settled(self, index: int) -> bool:
        step = self.step(index)
        return step.status != StepStatus.RUNNING if step else not self.row.live

    def reply(self, index: int, part: str) -> Cell:
        if not self.settled(index):
            return Cell(None)
        return Cell(getattr(self.step(index), part, ""))

    def calls(self, index: int) -> list[state.Call]:
        step = self.step(index)
        return step.calls if step else []

    def call(self, index: int, call: state.Call | None) -> tuple[Cell, Cell]:
        """What was asked for, and what came of it."""
        if not call:
            nothing = "" if self.settled(index) else None
            return Cell(nothing), Cell(nothing)
        name, arguments = call.request
        if isinstance(arguments, dict):
            arguments = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
        approved = call.edited_arguments and f"\napproved as {call.edited_arguments}"
        status = "" if call.status == CallStatus.OK else call.status
        result = Cell(None if call.status in OPEN else call.result, status, call.recorded)
        return Cell(f"{name} {arguments}{approved}"), result

    def answer(self) -> Cell:
        if self.row.live:
            return Cell(None)
        ending = "" if self.row.status == "completed" else words(self.row.status)
        return Cell(self.turn.answer or self.row.reason, ending)


class Comparison:
    def __init__(self, left: Turn, right: Turn) -> None:
        self.sides = a, b = Side(left), Side(right)
        self._differ, self._changes = Differ(), sent.Changes()
        self._parted = False  # Whether a reply or a result has differed.
        self.question = self._line("Question", Cell(left.question), Cell(right.question))
        self.answer = self._line("Answer", a.answer(), b.answer(), ANSWER_STRETCH)
        self.pairs = [self._pair(index) for index in range(max(len(a.steps), len(b.steps)))]
        self.first_pair = next((pair for pair in self.pairs if pair.differences), None)

    def _pair(self, index: int) -> Pair:
        a, b = self.sides
        ours, theirs = a.request(index), b.request(index)
        same = bool(ours and theirs and ours.recorded_hash == theirs.recorded_hash)
        lines = []
        # What a played-back step would have sent matters only where that is all there is.
        matters = a.offline or b.offline or index >= max(a.played_back, b.played_back)
        if ours and theirs and matters and not same:
            changes = self._changes.between(ours, theirs, replies=not self._parted)
            lines = [self._line(label, Cell(x), Cell(y), code=True) for label, x, y in changes]
        replies = list(self._replies(index))
        self._parted |= any(line.differs for line in replies)
        return Pair(index + 1, [a.head(index), b.head(index)], same, lines + replies)

    def _replies(self, index: int) -> Iterator[Line]:
        a, b = self.sides
        for label, part in (("Reasoning", "reasoning"), ("Reply", "text"), ("Error", "error")):
            cells = a.reply(index, part), b.reply(index, part)
            if any(cell.text for cell in cells):
                yield self._line(label, *cells)
        for ours, theirs in zip_longest(a.calls(index), b.calls(index)):
            (x, x_result), (y, y_result) = a.call(index, ours), b.call(index, theirs)
            yield self._line("Call", x, y, code=True)
            yield self._line("Result", x_result, y_result, code=True)

    def _line(
        self, label: str, a: Cell, b: Cell, longest: int = STRETCH, *, code: bool = False
    ) -> Line:
        if a.text is None or b.text is None:
            a.spans, b.spans = (self._differ.plain(cell.text or "", longest) for cell in (a, b))
            return Line(label, (a, b), False, code)
        a.spans, b.spans = self._differ.mark(a.text, b.text, longest)
        return Line(label, (a, b), (a.text, a.status) != (b.text, b.status), code)
