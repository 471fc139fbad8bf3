"""Where the page listens, and the links that lead there."""

import ipaddress
import socket
from typing import NamedTuple

from sorter.errors import InputError
from sorter.files import held_lock
from sorter.home import Home

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8080


class Address(NamedTuple):
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str | None) -> Address:
    """An IP address, a port, or both."""
    host, port = (text or "").strip(), str(DEFAULT_PORT)
    if host.isdecimal():
        host, port = "", host
    elif host.count(":") == 1 or "]:" in host:
        host, _, port = host.rpartition(":")
    try:
        host = str(ipaddress.ip_address(DEFAULT_HOST if host in ("", "localhost") else host.strip("[]")))
        if not 0 <= int(port) <= 65_535:
            raise ValueError(port)
    except ValueError as error:
        raise InputError(f"Cannot listen on '{text}'. Give an IP address and a port, such as 0.0.0.0:8080.") from error
    return Address(host, int(port))


def links(address: Address, token: str | None) -> list[str]:
    """The likeliest to work from a phone comes first."""
    hosts = [address.host]
    if ipaddress.ip_address(address.host).is_unspecified:
        import ifaddr

        own = (ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str))
        hosts = [*(ip for ip in own if not ip.startswith("127.")), f"{socket.gethostname()}.local"]
    return [f"http://{Address(host, address.port)}/{f'?token={token}' if token else ''}" for host in hosts]


def running_page(home: Home) -> list[str]:
    """The links to the page of a sorter that is running with this config, if one is."""
    if not (home / "page.lock").exists():
        return []
    try:
        with held_lock(home / "page.lock", "serving its page"):
            return []
    except InputError:
        address = parse_address((home / "page.address").read_text(encoding="utf-8"))
    return links(address, None if address.is_loopback else home.token())
