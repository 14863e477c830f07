"""Read the pieces of a stored request back, as chat.agent.providers spelled them."""

import json
from typing import Any

from chat.agent.text import Json, to_json

SHOWN_AS_TEXT = ("role", "content", "tool_calls")


def tools(piece: str) -> list[Json]:
    """Each has a name, a description and parameters."""
    return [tool["function"] for tool in json.loads(piece + "]}").get("tools", [])]


def parameters(piece: str) -> Json:
    found: Json = json.loads("{" + piece.removeprefix("],"))
    return found


def message(piece: str) -> tuple[str, Json]:
    """What it says, calls included, and its other fields."""
    fields = json.loads(piece.removeprefix(","))
    calls = [
        (c["function"]["name"], c["function"]["arguments"]) for c in fields.get("tool_calls", [])
    ]
    others = {name: value for name, value in fields.items() if name not in SHOWN_AS_TEXT}
    return with_calls(_text(fields["content"]), calls), others


def with_calls(text: str, calls: list[tuple[str, str]]) -> str:
    return "\n".join(filter(None, [text, *(f"{name}({arguments})" for name, arguments in calls)]))


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    return "\n".join(map(_part, content))


def _part(part: Json) -> str:
    if part["type"] == "image_url":  # The exact request has its bytes.
        return "[an image]"
    return str(part["text"]) if part["type"] == "text" else to_json(part)
