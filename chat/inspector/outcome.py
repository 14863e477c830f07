"""A turn as `ask --json` prints it."""

import json

from chat.agent import state
from chat.agent.text import Json
from chat.inspector.forks import sent
from chat.models import Turn, records


def outcome(row: Turn) -> Json:
    [turn] = records.load([row])
    return {
        "id": turn.id,
        "status": turn.status,
        "answer": turn.answer,
        "error": turn.error or None,
        "usage": vars(state.Usage.of(turn.steps)),
        "steps": [
            {
                "request": json.loads(request.body),
                "reasoning": step.reasoning,
                "usage": vars(step.usage),
                "tool_calls": [_call(call) for call in step.calls],
            }
            for step, request in zip(turn.steps, sent.load(row, turn), strict=True)
        ],
    }


def _call(call: state.Call) -> Json:
    return {
        "id": call.provider_id,
        "name": call.name,
        "arguments": call.arguments if call.parsed is None else call.parsed,
        "status": call.status,
        "result": call.result,
    }
