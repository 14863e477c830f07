"""Findings on what the model was sent."""

from chat.agent.text import estimate_tokens
from chat.inspector.findings.evidence import Evidence, Sentences

LARGE_TOKENS = 2_000  # Each time that it is sent.
LARGE_TOTAL_TOKENS = 10_000
SMALLEST_CACHE_TOKENS = 1_024  # Providers commonly cache nothing shorter.
NEAR_WINDOW = 0.8
CHANGED = {"tools": "the tool schemas", "system": "the system prompt"}


def large_result(evidence: Evidence) -> Sentences:
    sent = [(s, evidence.shapes[s.id]) for s in evidence.turn.attempts if s.usage.input_tokens]
    total = sum(step.usage.input_tokens for step, _ in sent)
    last = sent[-1][1].pieces if sent else []
    for position, piece in enumerate(last):
        if piece.kind != "tool" or piece.size < LARGE_TOKENS:  # A token takes at least a byte.
            continue
        shares = [
            piece.size * shape.tokens_per_byte(step.usage.input_tokens)
            for step, shape in sent
            if position < len(shape.pieces) and shape.pieces[position] is piece
        ]
        spent = sum(shares)
        if max(shares) < LARGE_TOKENS or spent < LARGE_TOTAL_TOKENS or spent * 2 <= total:
            continue
        call_id = piece.call_id
        call = next((call for call in evidence.turn.calls if call.id == call_id), None)
        origin = f"at step {evidence.step_number[call]}" if call else "from an earlier turn"
        times = "once" if len(shares) == 1 else f"{len(shares)} times"
        yield (
            f"The result of {piece.tool} {origin} ({piece.size / 1024:,.0f} KB) was sent {times}, "
            f"and made up about {spent:,.0f} of the {total:,} input tokens ({spent / total:.0%}).",
            f"call-{call.id}" if call else f"step-{sent[-1][0].id}-message-{position}",
        )


def cache_break(evidence: Evidence) -> Sentences:
    for step in evidence.turn.attempts:
        shape = evidence.shapes[step.id]
        lost = estimate_tokens(sum(piece.size for piece in shape.dropped if piece.source))
        if lost >= SMALLEST_CACHE_TOKENS:
            kind = shape.dropped[0].kind
            what = CHANGED.get(kind, f"message {shape.shared} ({kind})")
            yield (
                f"At step {step.number} a change to {what} broke the cached prefix, "
                f"so about {lost:,} tokens sent before could not be reused.",
                f"step-{step.id}-" + (f"message-{shape.shared}" if shape.shared else "tools"),
            )


def near_window(evidence: Evidence) -> Sentences:
    fills = {s: s.usage.tokens / s.context_window for s in evidence.turn.steps if s.context_window}
    step = max(fills, key=fills.__getitem__, default=None)
    if step and fills[step] >= NEAR_WINDOW:
        yield (
            f"Step {step.number} used {step.usage.tokens:,} tokens, "
            f"{fills[step]:.0%} of the model's window of {step.context_window:,}.",
            f"step-{step.id}",
        )
