"""Findings on what the model asked of its tools."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise

from chat.agent.state import Call
from chat.agent.status import GUARDS, AskReason, CallStatus
from chat.inspector.findings.evidence import Evidence, Sentences
from chat.inspector.wording import one_line

REPEATS = 3
FAILURES = 3
NO_SUCH_TOOL = "No tool named "  # How chat.agent.vetting begins that result.


def repeated(evidence: Evidence) -> Sentences:
    for calls in twins(evidence.turn.calls):
        results = [call.result for call in calls if call.status != CallStatus.SKIPPED]
        same = next((a for a, b in pairwise(results) if a == b and a), None)
        # Polling is healthy while the results change and it gets somewhere.
        stuck = len(calls) >= REPEATS and (same or evidence.turn.status in GUARDS)
        if stuck or any(call.ask_reason == AskReason.REPEAT for call in calls[1:]):
            asked = f"{one_line(calls[0].name, 64)} {one_line(calls[0].arguments, 80)}"
            got = f", and kept getting “{one_line(same, 120)}”" if same else "."
            text = f"The model called {asked} {len(calls)} times, at {_steps(evidence, calls)}{got}"
            yield text, f"call-{calls[0].id}"


def twins(calls: Iterable[Call]) -> list[list[Call]]:
    """Calls that asked for the same thing, however they spelled it. The largest group is first."""
    groups = _grouped(calls, lambda call: json.dumps(call.request, sort_keys=True))
    return [group for group in groups if len(group) > 1]


def failing(evidence: Evidence) -> Sentences:
    for calls in _grouped((call for call in evidence.turn.calls if call.started_at), _name):
        failed = [call for call in calls if call.status == CallStatus.ERROR]
        often = len(failed) >= FAILURES and len(failed) * 2 >= len(calls)
        if often or len(failed) == len(calls) > 1:
            last = failed[-1]
            count = f"{len(failed)} of its {len(calls)} calls"
            text = f"{last.name} failed {count}, last with “{one_line(last.result, 120)}”"
            yield text, f"call-{last.id}"


def invented(evidence: Evidence) -> Sentences:
    rejected = (call for call in _rejected(evidence) if call.result.startswith(NO_SUCH_TOOL))
    for calls in _grouped(rejected, _name):
        name, where = one_line(calls[0].name, 64), _steps(evidence, calls)
        yield (
            f"At {where} the model called “{name}”, which was not on offer.",
            f"call-{calls[0].id}",
        )


def invalid(evidence: Evidence) -> Sentences:
    rejected = (call for call in _rejected(evidence) if not call.result.startswith(NO_SUCH_TOOL))
    for calls in _grouped(rejected, _name):
        first, where = calls[0], _steps(evidence, calls)
        why = one_line(first.result, 120)
        yield f"At {where} {first.name} was given invalid arguments: “{why}”", f"call-{first.id}"


def _rejected(evidence: Evidence) -> list[Call]:
    """A recorded error was not run either, but it may be the tool's own."""
    failed = (call for call in evidence.turn.calls if call.status == CallStatus.ERROR)
    return [call for call in failed if not call.started_at and not call.recorded]


def _name(call: Call) -> str:
    return call.name


def _grouped(calls: Iterable[Call], key: Callable[[Call], str]) -> list[list[Call]]:
    groups = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return sorted(groups.values(), key=len, reverse=True)


def _steps(evidence: Evidence, calls: list[Call]) -> str:
    *numbers, last = dict.fromkeys(str(evidence.step_number[call]) for call in calls)
    if len(numbers) > 4:
        return f"steps between {numbers[0]} and {last}"
    return f"steps {', '.join(numbers)} and {last}" if numbers else f"step {last}"
