"""Which addresses sandboxed code may not reach."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

_THIS_NETWORK = ip_network("0.0.0.0/8")
_TRANSLATED = ip_network("64:ff9b::/96")
# The metadata services that are not link-local: AWS and Google on IPv6, Alibaba, Azure's host agent.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")))


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def literal(self) -> Address | None:
        try:
            return plain("127.0.0.1" if self.host == "localhost" else self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        return bool(self.literal and self.literal.is_loopback)


def endpoint_of(text: str) -> Endpoint | None:
    """Of a URL, or of "host:port"."""
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        return None
    return Endpoint(url.hostname, port) if url.hostname and port else None


def plain(text: str) -> Address:
    """Without a zone, and as IPv4 where IPv6 only wraps it."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _TRANSLATED):
        return IPv4Address(address.packed[-4:])
    return address


def is_off_limits(text: str, own: Collection[Address]) -> bool:
    """`own` are the addresses of this machine's interfaces."""
    address = plain(text)
    return (
        address.is_loopback
        or address.is_link_local
        or address.is_unspecified
        or address.is_multicast
        or address in _THIS_NETWORK
        or address in _METADATA
        or address in own
    )
