"""A turn as the chat draws it: the question, a part for each step and call, and a footer.

A loaded page and a live one are drawn from these same parts, which is what keeps them equal.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models.functions import Left, Length
from django.template.loader import render_to_string

from chat.agent.status import GUARDS, StepStatus, TurnStatus
from chat.agent.text import Json, parse_arguments
from chat.models import Step, ToolCall, Turn

RESULT_PREVIEW = 4000
NEXT_MOVES = {
    **dict.fromkeys([*GUARDS, TurnStatus.STOPPED, TurnStatus.TRUNCATED], "Continue"),
    **dict.fromkeys([TurnStatus.FAILED, TurnStatus.EMPTY], "Retry"),
}


@dataclass(frozen=True)
class StepPart:
    step: Step

    @property
    def stamp(self) -> tuple[str, str]:
        """Its id in the page, and a value that changes whenever its look does."""
        return f"step-{self.step.pk}", self.step.status

    def html(self) -> str:
        return render_to_string("chat/step.html", {"step": self.step})


@dataclass(frozen=True)
class CallPart:
    call: ToolCall

    @property
    def stamp(self) -> tuple[str, str]:
        return f"call-{self.call.pk}", f"{self.call.status} {self.call.decided_at}"

    def html(self) -> str:
        raw = self.call.edited_arguments or self.call.arguments
        arguments: Json | None = parse_arguments(raw)
        template = "chat/approval.html" if self.call.status == "waiting" else "chat/call.html"
        return render_to_string(template, {"call": self.call, "arguments": arguments, "raw": raw})


@dataclass
class TurnParts:
    turn: Turn
    parts: list[StepPart | CallPart] = field(default_factory=list)
    last_step: Step | None = None

    def html(self) -> str:
        return render_to_string("chat/turn.html", {"turn": self.turn, "shown": self})

    def footer(self) -> str:
        last = self.last_step
        context: dict[str, Any] = {
            "turn": self.turn,
            "retrying": last.error if last and last.status == StepStatus.RETRIED else "",
            "next_move": NEXT_MOVES.get(TurnStatus(self.turn.status)),
        }
        return render_to_string("chat/footer.html", context)


def load(turns: list[Turn], from_step: int = 0) -> list[TurnParts]:
    """Steps are read after their turns and before their calls, so none is older than its owner."""
    shown = {turn.pk: TurnParts(turn) for turn in turns}
    begun = [turn.pk for turn in turns if turn.model]
    steps = Step.objects.filter(turn_id__in=begun, id__gte=from_step).order_by("id")
    found = list(steps.only("turn_id", "status", "error", "text", "reasoning")) if begun else []

    calls = defaultdict(list)
    answered = any(step.status == StepStatus.DONE for step in found)
    if answered and any(turn.call_count or turn.live for turn in turns):
        rows = ToolCall.objects.filter(turn_id__in=begun, step_id__gte=from_step).defer("result")
        previewed = rows.annotate(preview=Left("result", RESULT_PREVIEW), size=Length("result"))
        for call in previewed.order_by("id"):
            calls[call.step_id].append(CallPart(call))
    for step in found:
        shown[step.turn_id].parts += [StepPart(step), *calls[step.pk]]
        shown[step.turn_id].last_step = step
    return list(shown.values())
