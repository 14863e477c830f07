"""A strict OpenAI-compatible server on 127.0.0.1 that plays one case."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from typing import Any

from tests.wire.replies import events, has_calls
from tests.wire.values import Json, encode, matches

API_KEY = "wire-test-key"
CLOSING: Json = {"stream": ["This is as far as I got."]}


def protocol_faults(request: Json, case: Json) -> Iterator[str]:
    """Mistakes that fail a case even if the product recovers from the 400."""
    if request["model"] != case["model"] or request.get("stream") is not True:
        yield "the request must name AGENTSITE_MODEL and set stream to true"
    if request.get("tools") == []:
        yield "tools is an empty list"
    if request.get("tool_choice") and not request.get("tools"):
        yield "tool_choice without tools"
    roles = [message["role"] for message in request["messages"]]
    if case.get("strict_roles") and ("tool", "user") in pairwise(roles):
        yield "a user message follows a tool result"
    yield from history_faults(request["messages"])


def history_faults(messages: list[Json]) -> Iterator[str]:
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                yield f"tool message {message.get('tool_call_id')!r} answers no preceding call"
            if not isinstance(message.get("content"), str | list):
                yield "a tool message has no text content"
            continue
        if waiting:
            break
        if message.get("tool_calls") == []:
            yield "tool_calls is an empty list"
        for call in message.get("tool_calls") or []:
            if not call.get("id") or call["id"] in waiting:
                yield f"call id {call.get('id')!r} is empty or used twice in one message"
            if call.get("type") != "function" or not call["function"].get("name"):
                yield "a call needs type 'function' and a name"
            if not isinstance(call["function"].get("arguments"), str):
                yield "call arguments must be a string"
            waiting.append(call.get("id"))
    if waiting:
        yield f"call {waiting[0]!r} has no result"


def calls_in(request: Json) -> list[Json]:
    return [call for message in request["messages"] for call in message.get("tool_calls") or []]


def is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def bad_request(message: str) -> Json:
    return {"status": 400, "body": {"error": {"message": message, "type": "invalid_request_error"}}}


class Server(HTTPServer):
    """Plays one case and keeps a record of it."""

    def __init__(self, case: Json) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.case = case
        self.received: list[Json] = []
        self.played: list[Json] = []
        self.closings = 0
        self.faults: list[str] = []
        self.last_refusal = ""
        self.not_before = 0.0

    def environment(self) -> dict[str, str]:
        """The settings that point the product here."""
        return {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1",
            "OPENAI_API_KEY": API_KEY,
            "AGENTSITE_MODEL": self.case["model"],
        }

    def fault(self, message: str) -> Json:
        self.faults.append(message)
        return bad_request(message)

    def refusal(self, request: Json) -> Json | None:
        """What this case's server objects to. The product may adapt and try again."""
        messages = request["messages"]
        rule: Json | None = self.case.get("rejects")
        if rule and any(rule["field"] in part for part in [request, *messages]):
            return rule
        arguments = [call["function"]["arguments"] for call in calls_in(request)]
        if self.case.get("parses_arguments") and not all(map(is_json_object, arguments)):
            return bad_request("the arguments of an earlier call are not a JSON object")
        for echo in (reply["echo"] for reply in self.played if "echo" in reply):
            if not any(m["role"] == "assistant" and matches(echo, m) for m in messages):
                return bad_request(f"the assistant message must come back with {echo}")
        return None

    def reply_to(self, request: Json) -> Json:
        self.received.append(request)
        if time.monotonic() < self.not_before:
            return self.fault("retried before Retry-After had passed")
        if fault := next(protocol_faults(request, self.case), None):
            return self.fault(fault)
        if refusal := self.refusal(request):
            self.last_refusal = json.dumps(refusal["body"])
            return refusal
        script, position = self.case["replies"], len(self.played)
        if position >= len(script) and not script[-1].get("repeat"):
            return self.fault("a request came after the last scripted reply")
        template = json.dumps(script[min(position, len(script) - 1)])
        reply: Json = json.loads(template.replace("$n", str(position + 1)))
        if has_calls(reply) and (request.get("tool_choice") == "none" or not request.get("tools")):
            self.closings += 1
            return self.case.get("closing", CLOSING)
        self.played.append(reply)
        self.not_before = time.monotonic() + float(reply.get("headers", {}).get("Retry-After", 0))
        return reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 10
    server: Server

    def do_POST(self) -> None:
        request: Json = {}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            request = json.loads(body)
            if self.path != "/v1/chat/completions":
                reply = self.server.fault(f"unknown path {self.path}")
            elif self.headers.get("Authorization") != f"Bearer {API_KEY}":
                reply = self.server.fault("the request does not carry OPENAI_API_KEY")
            else:
                reply = self.server.reply_to(request)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            reply = self.server.fault(f"malformed request: {error!r}")
        with suppress(ConnectionError):  # A client may hang up once it has seen enough.
            if "stream" in reply:
                self.send_stream(reply, request)
            else:
                self.send_body(reply)

    def send_stream(self, reply: Json, request: Json) -> None:
        self.begin(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
        for event in events(reply, request, len(self.server.received)):
            size = reply.get("piece_bytes", len(event))
            for start in range(0, len(event), size):
                piece = event[start : start + size]
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        if reply.get("end") != "drop":
            self.wfile.write(b"0\r\n\r\n")

    def send_body(self, reply: Json) -> None:
        is_page = isinstance(reply["body"], str)
        body = reply["body"].encode() if is_page else encode(reply["body"])
        headers = reply.get("headers", {}) | {"Content-Length": str(len(body))}
        self.begin(reply["status"], "text/html" if is_page else "application/json", headers)
        self.wfile.write(body)

    def begin(self, status: int, content_type: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def playing(case: Json) -> Iterator[Server]:
    with Server(case) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
