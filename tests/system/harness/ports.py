"""TCP ports that stay ours while their server is down."""

import random
import socket
from pathlib import Path

LOWEST_PORT = 12000

_claims: list[socket.socket] = []


def reserve_port() -> int:
    """Returns a free port that no other test run and no outgoing connection will take."""
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    ports = range(LOWEST_PORT, first_ephemeral)
    for port in random.SystemRandom().sample(ports, min(len(ports), 100)):
        if _claim(port):
            return port
    raise RuntimeError(f"no free port from {LOWEST_PORT} up to the ephemeral {first_ephemeral}")


def _claim(port: int) -> bool:
    # An abstract socket's name is a machine-wide lock that ends with this process.
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0fanbus-test-port-{port}")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    return True
