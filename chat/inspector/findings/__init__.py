"""Say why a turn went wrong, in one sentence for each cause. docs/findings.md has the rules."""

from collections.abc import Sequence

from chat.inspector.findings import calls, context, course
from chat.inspector.findings.evidence import Evidence, Rule, gather
from chat.models import Finding, Turn

# Causes come before their effects, and findings keep this order.
RULES: dict[str, tuple[str, Rule]] = {
    "repeated_call": ("Repeated call", calls.repeated),
    "failing_tool": ("Failing tool", calls.failing),
    "invented_tool": ("Invented tool", calls.invented),
    "invalid_arguments": ("Invalid arguments", calls.invalid),
    "large_result": ("Large result", context.large_result),
    "cache_break": ("Cache break", context.cache_break),
    "near_window": ("Context nearly full", context.near_window),
    "slow_call": ("Slow call", course.slow_call),
    "recovery": ("Recovery", course.recovery),
    "cut_reply": ("Cut reply", course.cut_reply),
    "guard": ("Guard", course.guard),
}
KINDS = {kind: label for kind, (label, _) in RULES.items()}
MAX_OF_A_KIND = 3


def find(rows: Sequence[Turn]) -> list[Finding]:
    """Unsaved findings, from a fixed number of queries."""
    return [finding for evidence in gather(rows) for finding in examine(evidence)]


def examine(evidence: Evidence) -> list[Finding]:
    return [
        Finding(turn=evidence.row, kind=kind, text=text, anchor=anchor)
        for kind, (_, rule) in RULES.items()
        for text, anchor in list(rule(evidence))[:MAX_OF_A_KIND]
    ]
