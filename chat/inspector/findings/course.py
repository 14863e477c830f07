"""Findings on where a turn's time went, and on what interrupted it."""

from statistics import median

from chat.agent.state import Call, Step
from chat.agent.status import ENDINGS, GUARDS
from chat.inspector.findings.evidence import Evidence, Sentences, seconds
from chat.templatetags.display import duration

SLOW_TOOL_SECONDS = 5
SLOW_MODEL_SECONDS = 30
SLOWER = 3


def slow_call(evidence: Evidence) -> Sentences:
    turn = evidence.turn
    suspects: list[Call | Step] = [
        call for call in turn.calls if seconds(call) >= SLOW_TOOL_SECONDS
    ]
    suspects += [step for step in turn.attempts if _stalled(step, turn.attempts)]
    # Whatever outlasts the turn's time at work has spanned a crash, which is its own finding.
    slowest = max(
        (s for s in suspects if seconds(s) <= turn.seconds + 1), key=seconds, default=None
    )
    if slowest is None or seconds(slowest) * 2 <= turn.seconds:
        return
    took = f"took {duration(seconds(slowest))} of the turn's {duration(turn.seconds)}"
    if isinstance(slowest, Call):
        yield (
            f"{slowest.name} at step {evidence.step_number[slowest]} {took}.",
            f"call-{slowest.id}",
        )
    else:
        yield f"The model call at step {slowest.number} {took}.", f"step-{slowest.id}"


def _stalled(step: Step, attempts: list[Step]) -> bool:
    """A long reply takes long, so a model call is slow only for what it wrote, beside others."""
    if seconds(step) < SLOW_MODEL_SECONDS:
        return False
    others = [_pace(other) for other in attempts if other is not step and other.first_token_at]
    return bool(others) and _pace(step) >= SLOWER * median(others)


def _pace(step: Step) -> float:
    return seconds(step) / max(1, step.usage.output_tokens)


def recovery(evidence: Evidence) -> Sentences:
    if not (recoveries := evidence.recoveries):
        return
    cause = "shut down" if all(each.handed_over for each in recoveries) else "died"
    times = "" if len(recoveries) == 1 else f" {len(recoveries)} times"
    wasted = sum(each.wasted_tokens for each in recoveries)
    yield (
        f"The turn was taken up again{times} after its worker {cause}, wasting {wasted:,} tokens.",
        f"recovery-{recoveries[0].pk}",
    )


def cut_reply(evidence: Evidence) -> Sentences:
    for step in evidence.turn.steps:
        if step.finish == "truncated" and not step.recorded:
            cut = f"was cut off after {step.usage.output_tokens:,} output tokens"
            yield f"The reply at step {step.number} {cut}.", f"step-{step.id}"


def guard(evidence: Evidence) -> Sentences:
    turn = evidence.turn
    if turn.status in GUARDS:
        why = ENDINGS[turn.status]
        yield f"A guard ended the turn at step {len(turn.steps)}: {why[0].lower()}{why[1:]}", "end"
