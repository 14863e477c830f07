"""What the web tools share: which addresses are public, and reading a bounded body."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

from tools_app import ToolError

if TYPE_CHECKING:
    from aiohttp import ClientResponse

HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Agentsite)"}

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Some versions of Python call these global. The last is Azure's channel to its own machines.
_NOT_PUBLIC = [
    ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20", "168.63.129.16")
]


def is_public(host: str) -> bool:
    """Whether a numeric address, in its standard spelling, is on the public internet."""
    try:
        address = ip_address(host)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in block for block in _NOT_PUBLIC)
    return address.is_global and not special


async def body(response: "ClientResponse", limit: int) -> bytes:
    """The limit counts unpacked bytes, which aiohttp produces only as fast as they are read."""
    data = bytearray()
    if (response.content_length or 0) <= limit:
        while len(data) <= limit and (chunk := await response.content.read(2**16)):
            data += chunk
        if len(data) <= limit:
            return bytes(data)
    raise ToolError(f"The response is larger than the limit of {limit / 10**6:g} MB.")
