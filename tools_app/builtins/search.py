"""Web search, through the admin's own SearXNG."""

import json
from typing import Annotated, Any

from django.conf import settings
from pydantic import Field

from tools_app import ToolError, tool
from tools_app.builtins import network

MAX_RESULTS = 8
MAX_SECONDS = 20.0
_MAX_BYTES = 2_000_000
_ADVICE = {
    403: " Its admin must add json to search.formats in its settings.yml.",
    404: " Check AGENTSITE_SEARXNG_URL.",
    429: " Wait, or have its admin exempt this server from its limiter.",
}


def _missing() -> list[str]:
    return [] if settings.AGENTSITE_SEARXNG_URL else ["AGENTSITE_SEARXNG_URL"]


@tool(side_effects=False, missing=_missing)
async def web_search(query: Annotated[str, Field(min_length=1, max_length=500)]) -> dict[str, Any]:
    """Search the web."""
    body = await _get(query)
    try:
        answer = json.loads(body)
        results = [_result(found) for found in answer["results"] if found.get("url")]
        failed = [f"{name} ({why})" for name, why in answer.get("unresponsive_engines", [])]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ToolError("SearXNG sent something other than its JSON.") from None
    if failed and not results:
        raise ToolError(f"Nothing was found, but these engines failed: {', '.join(failed)}.")
    return {"results": results[:MAX_RESULTS]}


vars(web_search)["tool"].lists_urls = True


def _result(found: dict[str, Any]) -> dict[str, str]:
    result = {
        "title": (found.get("title") or "")[:200],
        "url": found["url"],
        "snippet": (found.get("content") or "")[:500],
        "published": (found.get("publishedDate") or "")[:10],
    }
    return {name: value for name, value in result.items() if value}


async def _get(query: str) -> bytes:
    import aiohttp

    url = settings.AGENTSITE_SEARXNG_URL.rstrip("/").removesuffix("/search") + "/search"
    # SearXNG answers a query such as `!!w Rome` with a redirect to another site: don't follow.
    request = aiohttp.request(
        "GET",
        url,
        params={"q": query, "format": "json"},
        headers=network.HEADERS,
        allow_redirects=False,
        timeout=aiohttp.ClientTimeout(total=MAX_SECONDS),
    )
    try:
        async with request as response:
            if response.status != 200:
                advice = _ADVICE.get(response.status, "")
                raise ToolError(f"SearXNG answered {response.status}.{advice}")
            return await network.body(response, _MAX_BYTES)
    except TimeoutError:
        raise ToolError(f"SearXNG did not answer within {MAX_SECONDS:g} seconds.") from None
    except aiohttp.ClientError as error:
        raise ToolError(f"SearXNG cannot be reached: {error}") from None
