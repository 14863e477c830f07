"""From a reply's short form to server-sent events."""

import json
from collections.abc import Iterator
from typing import Any

from tests.wire.values import Json, as_list, encode


def has_calls(reply: Json) -> bool:
    items = [item for item in reply.get("stream", []) if isinstance(item, dict)]
    return any("call" in item or "tool" in item for item in items)


def long_form(stream: list[Any]) -> Iterator[Json]:
    """Spell out the text and `call` items."""
    index = 0
    for item in stream:
        if isinstance(item, str):
            yield {"delta": {"content": item}}
        elif "call" in item:
            call_id, name, arguments = item["call"]
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield {"tool": {"index": index, "id": call_id, "name": name, "arguments": ""}}
            for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
                yield {"tool": {"index": index, "arguments": piece}}
            index += 1
        else:
            yield item


def tool_delta(flat: Json) -> Json:
    delta = dict(flat)
    if function := {key: delta.pop(key) for key in ("name", "arguments") if key in delta}:
        delta["function"] = function
    return {"type": "function"} | delta if "name" in flat else delta


def wire_usage(counts: list[int]) -> Json:
    prompt, completion, *details = counts
    usage: Json = {"prompt_tokens": prompt, "completion_tokens": completion}
    if details:
        usage["prompt_tokens_details"] = {"cached_tokens": details[0]}
        usage["completion_tokens_details"] = {"reasoning_tokens": details[1]}
    return usage | {"total_tokens": prompt + completion}


def events(reply: Json, request: Json, number: int) -> Iterator[bytes]:
    """The reply as the server-sent events that answer the server's `number`th request."""
    end = reply.get("newline", "\n").encode() * 2
    items = list(long_form(reply["stream"]))
    if "end" not in reply:
        if finish := reply.get("finish", "tool_calls" if has_calls(reply) else "stop"):
            items.append({"finish": finish})
        usage = reply.get("usage", [100, 10])
        if usage and (request.get("stream_options") or {}).get("include_usage"):
            items.append({"chunk": {"choices": []}, "usage": usage})
        items.append({"raw": "data: [DONE]"})
    role = {"role": "assistant"}
    for item in items:
        if "raw" in item:
            yield item["raw"].encode() + end
            continue
        delta = role | item.get("delta", {})
        if "chunk" not in item:
            role = {}
        if "tool" in item:
            delta["tool_calls"] = [tool_delta(flat) for flat in as_list(item["tool"])]
        chunk = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion.chunk",
            "created": 1700000000,
            "model": request["model"],
            "choices": [{"index": 0, "delta": delta, "finish_reason": item.get("finish")}],
        }
        if "usage" in item:
            chunk["usage"] = wire_usage(item["usage"])
        yield b"data: " + encode(chunk | item.get("chunk", {})) + end
