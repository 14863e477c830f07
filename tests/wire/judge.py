"""Judge how a turn ended. Each function yields problems, and only the first is meaningful."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tests.wire.server import Server
from tests.wire.values import Json, as_list, matches

GUARDS = ("step_limit", "token_limit", "repeated_call")
COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")
USAGE: Json = {**dict.fromkeys(COUNTS, int), "estimated": bool}
CALL: Json = {"id": str, "name": str, "arguments": object, "status": str, "result": object}
STEP: Json = {"request": dict, "reasoning": str, "usage": USAGE, "tool_calls": [CALL]}
TURN: Json = {"status": str, "answer": str, "error": str | None, "usage": USAGE, "steps": [STEP]}


@dataclass
class Run:
    server: Server
    code: int | None  # None if it timed out.
    stdout: str
    stderr: str


def shape_problems(shape: Any, value: Any, path: str) -> Iterator[str]:
    kind = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        yield f"{path} has the wrong type: {value!r}"
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from shape_problems(shape[0], item, f"{path}[{index}]")
    elif isinstance(shape, dict):
        for key in shape:
            if key in value:
                yield from shape_problems(shape[key], value[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"


def contract_problems(turn: Json, result: Run) -> Iterator[str]:
    """What holds in every case."""
    server, status = result.server, turn["status"]
    if result.code != (0 if status == "completed" else 1):
        yield f"exit code {result.code} with status {status}"
    if status == "failed" and not turn["error"]:
        yield "status is failed but error is empty"
    if status in GUARDS and not turn["answer"].strip():
        yield f"status is {status} but answer is empty"
    if server.closings > (1 if status in ("step_limit", "repeated_call") else 0):
        yield f"{server.closings} request(s) without tools in a turn that ended as {status}"
    if server.received and server.case["prompt"] not in str(server.received[0]["messages"]):
        yield "the first request lacks the prompt"
    received = iter(server.received)
    for index, step in enumerate(turn["steps"]):
        if step["request"] not in received:  # Consumes the iterator, so order counts.
            yield f"steps[{index}].request is not a body that the server received, in order"
        for call in step["tool_calls"]:
            if not call["id"] or call["status"] not in ("ok", "error", "skipped"):
                yield f"steps[{index}] lists a call with an empty id or unknown status: {call}"
    listed = [step["request"] for step in turn["steps"]]
    if status == "completed" and (not listed or listed[-1:] != server.received[-1:]):
        yield "the last request is not listed in steps"


def is_result(wanted: list[str], got: tuple[str, str]) -> bool:
    """The same tool name, and a result that contains the wanted text."""
    return wanted[0] == got[0] and wanted[1] in got[1]


def results_sent(request: Json) -> Iterator[tuple[str, str]]:
    """The tool name and result text of every tool message in a request."""
    names: dict[str, str] = {}
    for message in request["messages"]:
        names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or []}
        if message["role"] == "tool":
            yield names[message["tool_call_id"]], str(message["content"])


def outcome_problems(turn: Json, expect: Json, server: Server) -> Iterator[str]:
    """What one of a case's accepted outcomes asks for."""
    steps, usage = turn["steps"], turn["usage"]
    calls = [call for step in steps for call in step["tool_calls"]]
    ran = [(call["name"], str(call["result"])) for call in calls if call["status"] == "ok"]
    wanted = expect.get("ran", [])
    if len(ran) != len(wanted) or not all(map(is_result, wanted, ran)):
        yield f"tools that ran: {ran}, expected {wanted}"
    if turn["status"] == "completed":
        sent = list(results_sent(server.received[-1]))
        for want in wanted:
            if not any(is_result(want, got) for got in sent):
                yield f"the model was not sent the result {want}"
    for pattern in expect.get("listed", []):
        if not any(matches(pattern, call) for call in calls):
            yield f"no call is listed with {pattern}; got {calls}"
    if "answer" in expect and turn["answer"].strip() != expect["answer"]:
        yield f"answer is {turn['answer']!r}, expected {expect['answer']!r}"
    reasoning = "\n".join(step["reasoning"] for step in steps)
    texts = {"answer": turn["answer"], "error": turn["error"] or "", "reasoning": reasoning}
    for name, text in texts.items():
        if not re.search(pattern := expect.get(f"{name}_like", ""), text, re.I | re.S):
            yield f"{name} is {text!r}, expected a match for {pattern!r}"
    for name, count in {"requests": len(server.played), "steps": len(steps)}.items():
        bounds = as_list(expect.get(name, count))
        if not bounds[0] <= count <= bounds[-1]:
            yield f"{count} {name}, expected {expect[name]}"
    if "usage" in expect:
        if not matches(expect["usage"], usage):
            yield f"usage is {usage}, expected {expect['usage']}"
        if any(usage[key] != sum(step["usage"][key] for step in steps) for key in COUNTS):
            yield "usage is not the sum of the steps' usage"
        if not all(step["usage"][key] > 0 for step in steps for key in COUNTS[:2]):
            yield "a step counts no input or no output tokens"


def problems(case: Json, result: Run) -> Iterator[str]:
    if result.code is None:
        yield "timed out"
        return
    yield from (f"bad request: {fault}" for fault in result.server.faults)
    try:
        turn = json.loads(result.stdout)
    except ValueError:
        last_line = result.stderr.strip().rpartition("\n")[2]
        yield f"stdout is not JSON (exit {result.code}): {last_line or result.stdout[:80]!r}"
        return
    yield from shape_problems(TURN, turn, "output")
    by_status = [(s, e) for e in as_list(case["expect"]) for s in as_list(e["status"])]
    candidates = [expect for status, expect in by_status if status == turn["status"]]
    if not candidates:
        accepted = " or ".join(dict.fromkeys(status for status, _ in by_status))
        detail = result.server.last_refusal or turn["error"] or turn["answer"]
        yield f"status is {turn['status']}, expected {accepted}: {detail!r}"
    yield from contract_problems(turn, result)
    found = [next(outcome_problems(turn, expect, result.server), "") for expect in candidates]
    if all(found):
        yield from found


def first_problem(case: Json, result: Run) -> str | None:
    return next(problems(case, result), None)
