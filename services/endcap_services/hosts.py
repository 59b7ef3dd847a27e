"""Tells this machine's own addresses from others. It needs only the standard library, so that a Bento can carry it."""

import ipaddress


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
