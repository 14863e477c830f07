"""Spell a prompt as a request body, piece by piece.

What changes least comes first, so that each step shares most of its pieces with the one before.
"""

import re
from collections.abc import Iterator

from chat.agent.providers.base import NO_IMAGES, Piece, Prompt, Request
from chat.agent.state import Call, Step, ToolSpec
from chat.agent.text import Json, to_json
from chat.agent.transcript import Message

# A server that names one of these in a rejection gets the request again without it.
OPTIONAL_FIELDS = (
    "stream_options",
    "tool_choice",
    "reasoning_content",
    "reasoning_details",
    "reasoning",
    "extra_content",
    "thinking",
)
# OpenAI's newer models take tools over this protocol only with reasoning turned off.
NO_REASONING = "reasoning_effort"
IMAGES_LEFT_OUT = "[The images were left out, as this model cannot see images. Tell the user.]"
BLIND = re.compile(
    r"(?=.*(image|vision|multi.?modal))"
    r".*(not support|unsupported|only supported|not a multi"
    r"|unknown variant|no endpoints|must be a)",
    re.I | re.S,
)


def pieces(prompt: Prompt, model: str, maker: str, adaptations: frozenset[str]) -> list[Piece]:
    parameters: Json = {"model": model, "stream": True}
    if "stream_options" not in adaptations:
        parameters["stream_options"] = {"include_usage": True}
    if NO_REASONING in adaptations:
        parameters["reasoning_effort"] = "none"
    parameters |= prompt.parameters
    tools = [] if prompt.closing and "tool_choice" in adaptations else prompt.tools
    if prompt.closing and tools:
        parameters["tool_choice"] = "none"  # Leaving the tools in keeps the cached prefix.

    schemas = f'"tools":{to_json([_schema(tool) for tool in tools])},' if tools else ""
    result = [Piece("tools", "{" + schemas + '"messages":[')]
    for position, message in enumerate(prompt.messages):
        text = to_json(_message(message, maker, adaptations))
        result.append(Piece(message.role, "," + text if position else text, message.source))
    result.append(Piece("parameters", "]," + to_json(parameters)[1:]))
    return result


def objections(status: int, error: str, request: Request) -> frozenset[str]:
    """The adaptations that a rejection calls for."""
    if request.images and BLIND.match(error):  # llama.cpp says so with a 500.
        return frozenset([NO_IMAGES])
    if status not in (400, 422):
        return frozenset()
    if NO_REASONING in error and "'none'" in error:
        return frozenset([NO_REASONING]) - request.adaptations
    error = error.replace("include_usage", "stream_options")
    named = (name for name in OPTIONAL_FIELDS if re.search(rf"\b{name}\b", error))
    return frozenset(name for name in named if f'"{name}":'.encode() in request.body)


def _schema(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _message(message: Message, maker: str, dropped: frozenset[str]) -> Json:
    source = message.source
    if isinstance(source, Call):
        return {"role": "tool", "tool_call_id": source.provider_id, "content": message.text}
    if message.images and NO_IMAGES in dropped:
        return {"role": message.role, "content": f"{message.text}\n\n{IMAGES_LEFT_OUT}"}
    if message.images:
        urls = (f"data:{image.image_type};base64,{image.text}" for image in message.images)
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return {"role": message.role, "content": [*images, {"type": "text", "text": message.text}]}
    if not isinstance(source, Step):
        return {"role": message.role, "content": message.text}
    result: Json = {"role": "assistant", "content": message.text or None}
    own = source.maker == maker
    if own:
        result |= {name: value for name, value in _extras(source, dropped) if name not in dropped}
    if source.calls:
        result["tool_calls"] = [_call(call, own, dropped) for call in source.calls]
    return result


def _extras(step: Step, dropped: frozenset[str]) -> Iterator[tuple[str, object]]:
    """Reasoning goes back in the form in which it came."""
    yield from step.extras.get("fields", {}).items()
    match step.extras.get("reasoning_in"):
        case "tags":
            yield "content", f"<think>{step.reasoning}</think>{step.text}"
        case "parts" if "thinking" not in dropped:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": step.reasoning}]}
            text = [{"type": "text", "text": step.text}] if step.text else []
            yield "content", [thinking, *text]
        case "reasoning" | "reasoning_content" as name:
            yield name, step.reasoning


def _call(call: Call, own: bool, dropped: frozenset[str]) -> Json:
    """Servers reject a history with a malformed name or arguments, so this copy is repaired."""
    name, arguments = call.request
    if not isinstance(arguments, dict):
        text = "{}"
    elif call.arguments.startswith("{") and call.arguments.isprintable():
        text = call.arguments
    else:
        text = to_json(arguments)
    function = {"name": re.sub(r"[^\w-]", "_", name, flags=re.A)[:64] or "_", "arguments": text}
    extras = {key: value for key, value in call.extras.items() if own and key not in dropped}
    return {"id": call.provider_id, "type": "function", "function": function, **extras}
