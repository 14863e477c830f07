"""The messages that a model is sent for a history, in no protocol's spelling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from chat.agent.state import Call, Step, Turn
from chat.agent.status import ENDINGS, StepStatus


@dataclass(slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    source: Turn | Step | Call | None = None  # None for words that we add.


def transcript(system_prompt: str, turns: Iterable[Turn]) -> list[Message]:
    """Roles always alternate, and the last is never the assistant's: strict servers insist."""
    messages = [Message("system", system_prompt)] if system_prompt else []
    previous = None
    for turn in turns:
        answered = previous is None or messages[-1].role == "assistant"
        if turn.question:
            if previous and not answered:
                messages.append(Message("assistant", f"({ENDINGS[previous.status]})"))
            messages.append(Message("user", turn.question, turn))
        elif answered:
            messages.append(Message("user", "Continue."))
        messages += _replies(turn)
        previous = turn
    return messages


def _replies(turn: Turn) -> Iterator[Message]:
    for step in turn.attempts:
        kept = step.status in (StepStatus.DONE, StepStatus.STOPPED)
        if kept and (step.text.strip() or step.calls):
            yield Message("assistant", step.text, step)
            for call in step.calls:
                yield Message("tool", _result(call), call)


def _result(call: Call) -> str:
    text = call.result[: call.result_cap]
    if len(text) < len(call.result):
        text += f"\n\n[Cut: these are the first {len(text):,} of {len(call.result):,} characters.]"
    if call.edited_arguments:
        return f"[The user changed the arguments to {call.edited_arguments}]\n{text}"
    return text or "(no output)"
