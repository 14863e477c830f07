"""The harness must be able to fail."""

import json
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.wire.check import DEFAULTS
from tests.wire.judge import COUNTS, Run, first_problem
from tests.wire.server import API_KEY, playing, protocol_faults

USER = {"role": "user", "content": DEFAULTS["prompt"]}
CALL = {"id": "a", "type": "function", "function": {"name": "calculate", "arguments": "{}"}}
ASKS = {"role": "assistant", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "42"}
REQUEST = {"model": DEFAULTS["model"], "stream": True, "messages": [USER]}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"messages": [USER, ASKS]}, "has no result"),
        ({"messages": [USER, RESULT]}, "answers no preceding call"),
        ({"messages": [USER, ASKS, RESULT, USER]}, "follows a tool result"),
        ({"messages": [USER, ASKS | {"tool_calls": [CALL, CALL]}]}, "used twice"),
        ({"tool_choice": "none"}, "without tools"),
    ],
)
def test_a_bad_request_is_a_fault(change, fault):
    assert fault in next(protocol_faults(REQUEST | change, DEFAULTS | {"strict_roles": True}))


def test_only_the_expected_outcome_passes():
    reply = {"stream": ["42°"], "newline": "\r\n", "piece_bytes": 1}
    case = DEFAULTS | {"replies": [reply], "expect": {"status": "completed", "answer": "42°"}}
    with playing(case) as server:
        url = server.environment()["OPENAI_BASE_URL"] + "/chat/completions"
        request = Request(url, json.dumps(REQUEST).encode(), {"Authorization": f"Bearer {API_KEY}"})
        with build_opener(ProxyHandler({})).open(request) as response:
            stream = response.read().decode()
    usage = dict.fromkeys(COUNTS, 1) | {"estimated": True}
    step = {"request": REQUEST, "reasoning": "", "usage": usage, "tool_calls": []}
    turn = {"status": "completed", "answer": "42°", "error": None, "usage": usage, "steps": [step]}

    def problem(code=0, **change):
        return first_problem(case, Run(server, code, json.dumps(turn | change), ""))

    assert "42°" in stream
    assert stream.endswith("data: [DONE]\r\n\r\n")
    assert problem() is None
    assert "exit code" in problem(code=1)
    assert "answer is" in problem(answer="41")
    assert "status is" in problem(status="empty")
    assert "not a body" in problem(steps=[step | {"request": {}}])
