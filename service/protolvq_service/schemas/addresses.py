"""The addresses to which no event is ever sent.

A cloud's metadata service answers at them, and no receiver does. Private and loopback
addresses are allowed, since a hospital's own systems have those.
"""

from ipaddress import IPv6Address, ip_address, ip_network

_FORBIDDEN_NETWORKS = (
    # Link-local addresses, where most clouds have the service.
    ip_network("169.254.0.0/16"),
    ip_network("fe80::/10"),
    # Amazon's, Google's and Oracle's over IPv6, Alibaba's, and Azure's host agent.
    ip_network("fd00:ec2::254"),
    ip_network("fd20:ce::254"),
    ip_network("fd00:c1::a9fe:a9fe"),
    ip_network("100.100.100.200"),
    ip_network("168.63.129.16"),
)


def is_forbidden(host: str) -> bool:
    """Tell whether a host is a forbidden address. A name is not looked up."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return False
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        address = address.ipv4_mapped
    return any(address in network for network in _FORBIDDEN_NETWORKS)
