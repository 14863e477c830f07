"""Put what a server answered, or how it failed to, into words."""

import json
from collections.abc import Callable
from typing import Any

import httpx2
import mcp_types as types
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from tools_app.mcp.transports import Refused

# The SDK reports an unreadable answer or a gateway's error page with these codes too.
_AFTER_THE_FACT = (types.PARSE_ERROR, types.INVALID_REQUEST, types.INTERNAL_ERROR)
_NEVER_RAN = (httpx2.ConnectError, httpx2.ConnectTimeout, Refused)


def text_of(result: types.CallToolResult) -> str:
    parts = [_text_of_part(part) for part in result.content]
    if not any(parts) and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts) or "(The server's answer was empty.)"


def is_refusal(error: Exception) -> bool:
    """Whether the call is known to have failed, rather than to have got no usable answer."""
    if isinstance(error, ConnectionClosedError):
        # A stream that broke and could not be resumed also ends in a ConnectError, but of a GET.
        cause = error.__cause__
        return isinstance(cause, _NEVER_RAN) and cause.request.method == "POST"
    if isinstance(error, SessionNotFoundError):
        return True
    return isinstance(error, MCPError) and error.code not in (
        *_AFTER_THE_FACT,
        types.CONNECTION_CLOSED,
        types.REQUEST_TIMEOUT,
    )


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError):
        error = error.__cause__ or error
    match error:
        case TimeoutError() | httpx2.TimeoutException():
            return "It did not answer in time."
        case httpx2.ConnectError():
            return f"It could not be reached ({error})."
        case ConnectionClosedError() | httpx2.TransportError():
            return "The connection ended before it answered."
        case MCPError(code=types.METHOD_NOT_FOUND):
            return f"It does not offer tools over MCP there ({error})."
    return str(error) or type(error).__name__


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _text_of_part(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent():
            return part.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{part.resource.uri}: binary data, left out]"
        case types.ResourceLink():
            return f"[{part.name}: {part.uri}]"
    return f"[{part.type} ({part.mime_type}), left out]"
