"""Where webhooks may go. Private networks are fine, since receivers on a site live there."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings

from portal.notify.models import Undelivered

# Clouds' metadata services that are not link-local, and "this network".
ALSO_REFUSED = [
    ip_network(name) for name in ("0.0.0.0/8", "100.100.100.200", "fd00:ec2::/32", "fd20:ce::254")
]


def is_allowed(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if any(address in network for network in settings.WEBHOOK_ALLOWED_NETWORKS):
        return True
    special = address.is_loopback or address.is_link_local or address.is_multicast or address.is_reserved
    return not (special or any(address in network for network in ALSO_REFUSED))


def resolve(host: str) -> list[str]:
    """The host's allowed IP addresses. Connecting to these, not the name, prevents DNS rebinding."""
    try:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError) as error:
        raise Undelivered(f"Can't find {host}: {error}") from error
    if allowed := list(filter(is_allowed, found)):
        return allowed
    advice = "To allow it, list it in TENANTRY_WEBHOOK_ALLOW."
    raise Undelivered(f"{found[0]} is a loopback, link-local or reserved address. {advice}", final=True)
