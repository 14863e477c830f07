"""A public web page or document, as text."""

import socket
from typing import TYPE_CHECKING

from tools_app import ToolError, reading, tool
from tools_app.builtins import network

if TYPE_CHECKING:
    from aiohttp import AddrInfoType, ClientResponse

MAX_SECONDS = 20.0
MAX_REDIRECTS = 5


@tool(side_effects=False, timeout=45)
async def fetch_url(url: str) -> str:
    """Read a web page or PDF."""
    response, data = await _download(url.strip() if "://" in url else f"https://{url.strip()}")
    try:
        page = await reading.read_download(
            data, str(response.url), response.content_type, response.charset or ""
        )
    except reading.Unreadable as error:
        raise ToolError(str(error)) from None
    if page.image_type:
        raise ToolError("That is an image, and this tool reads only text.")
    return f"URL: {response.url}\n{page.note}".rstrip() + f"\n\n{page.text}"


vars(fetch_url)["tool"].visits = "url"


async def _download(url: str) -> tuple["ClientResponse", bytes]:
    import aiohttp

    try:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=_public_socket),
                timeout=aiohttp.ClientTimeout(total=MAX_SECONDS),
                headers=network.HEADERS,
                max_field_size=2**16,  # Some sites have a very long Content-Security-Policy.
                trust_env=False,
            ) as session,
            session.get(url, max_redirects=MAX_REDIRECTS + 1) as response,
        ):
            if response.status >= 300:
                raise ToolError(f"The server answered {response.status} {response.reason}.")
            return response, await network.body(response, reading.MAX_BYTES)
    except TimeoutError:
        raise ToolError(f"The page did not arrive within {MAX_SECONDS:g} seconds.") from None
    except aiohttp.TooManyRedirects:
        raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.") from None
    except aiohttp.RedirectClientError:
        raise ToolError("The page redirects to something other than an http(s) URL.") from None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError, UnicodeError):
        raise ToolError("That is not a valid http or https URL.") from None
    except aiohttp.ClientError as error:
        raise ToolError(f"The page could not be fetched: {error}") from None


def _public_socket(target: "AddrInfoType") -> socket.socket:
    """Every connection starts here, with the very address that it will use.

    Checking the URL instead would miss redirects, and names whose answer changes.
    """
    family, kind, protocol, _, address = target
    if not network.is_public(str(address[0])):
        # An OSError, so that the host's other addresses are tried.
        raise PermissionError(0, "private, loopback and other non-public addresses are refused")
    return socket.socket(family, kind, protocol)
