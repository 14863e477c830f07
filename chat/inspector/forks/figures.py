"""The change in tokens, cost and time from one turn to another."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from chat.agent import state
from chat.inspector.forks.comparison import Side
from chat.templatetags.display import cost, duration, number, percent


@dataclass(frozen=True)
class Figure:
    label: str
    left: str
    right: str
    change: str


class Figures:
    """A played-back step cost nothing, which is no saving, so neither side counts its number."""

    def __init__(self, left: Side, right: Side) -> None:
        self.skipped = max(left.played_back, right.played_back)
        self._final = not left.row.live and not right.row.live
        a, b = self._counted(left.turn), self._counted(right.turn)
        self.reused = sum(bool(call.recorded) for call in [*a.calls, *b.calls])
        x, y = state.Usage.of(a.attempts), state.Usage.of(b.attempts)
        self.estimated = x.estimated or y.estimated
        self.all = [
            self._figure("Steps", len(left.steps), len(right.steps), number),
            self._figure("Tool calls", len(left.turn.calls), len(right.turn.calls), number),
            self._figure("Input tokens", x.input_tokens, y.input_tokens, number),
            self._figure("Output tokens", x.output_tokens, y.output_tokens, number),
            self._figure("Cost", a.cost if x.tokens else 0, b.cost if y.tokens else 0, cost),
            self._figure("Time at work", a.seconds, b.seconds, duration),
        ]
        if left.offline or right.offline:
            del self.all[2:]

    def _counted(self, turn: state.Turn) -> state.Turn:
        if not self.skipped:
            return turn
        part = replace(turn, attempts=[s for s in turn.attempts if s.number > self.skipped])
        part.seconds = _at_work(part)
        return part

    def _figure(
        self, label: str, a: float | None, b: float | None, show: Callable[[float], str]
    ) -> Figure:
        left, right = ("unknown" if value is None else show(value) for value in (a, b))
        if a is None or b is None:
            return Figure(label, left, right, "no price")
        if not self._final or a == b:
            return Figure(label, left, right, "no change" if self._final else "so far")
        sign, share = "+" if b > a else "\N{MINUS SIGN}", percent(abs(b - a) / a) if a else ""
        return Figure(label, left, right, sign + show(abs(b - a)) + (share and f" ({sign}{share})"))


def _at_work(turn: state.Turn) -> float:
    """Calls that ran together count once."""
    items: list[state.Step | state.Call] = [*turn.attempts, *turn.calls]
    spans = [(i.started_at, i.ended_at) for i in items if i.started_at and i.ended_at]
    total = until = 0.0
    for start, end in sorted((a.timestamp(), b.timestamp()) for a, b in spans):
        total += max(0, end - max(start, until))
        until = max(until, end)
    return total
