"""Hosts on a private network: namespaces that have no name and no route out, and end with the test.

The test's own thread moves to the namespace that holds the bridge, so it reaches every host.
"""

import ctypes
import os
from contextlib import ExitStack
from pathlib import Path

from .cluster import Cluster, Node
from .process import Command, output_of

CLONE_NEWNET = 0x40000000
BUS_PORT = 7379
SECRET = "the secret of this cluster"
BRIDGE_ADDRESS = "10.77.0.254"

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _ip(*commands: str, prefix: Command = ()) -> None:
    for command in commands:
        output_of(*prefix, "ip", *command.split())


class Host:
    """`prefix` runs a command on this host."""

    def __init__(self, number: int, namespace: str) -> None:
        self.ipv4 = f"10.77.0.{number}"
        self.second_ipv4 = f"10.77.0.{100 + number}"
        self.ipv6 = f"fd77::{number}"
        self.prefix = ["nsenter", f"--net={namespace}"]
        _ip(f"link add host{number} type veth peer name eth0 netns {namespace}",
            f"link set host{number} master bridge0 up")
        _ip(f"address add {self.ipv4}/24 dev eth0", f"address add {self.second_ipv4}/24 dev eth0",
            f"address add {self.ipv6}/64 dev eth0 nodad", "link set eth0 up", "link set lo up",
            prefix=self.prefix)

    def drop(self, hook: str, match: str) -> None:
        """Silently drops the packets that nftables' `match` selects at "input" or "output"."""
        chain = f"type filter hook {hook} priority 0; {match} drop;"
        output_of(*self.prefix, "nft", f"table inet faults {{ chain {hook} {{ {chain} }}; }}")

    def heal_for_resets(self) -> None:
        """A process that has ended leaves sockets behind, which would still send what they hold."""
        output_of(*self.prefix, "nft", "flush table inet faults; "
                  "add rule inet faults output tcp flags & rst == 0 drop")

    def heal(self) -> None:
        output_of(*self.prefix, "nft", "delete table inet faults")


class Network(ExitStack):
    def __init__(self, cluster: Cluster, directory: Path) -> None:
        super().__init__()
        self.cluster = cluster
        self.hosts: dict[Node, Host] = {}
        self._hosts_file = directory / "hosts"
        self._hosts_file.touch()

    def __enter__(self) -> "Network":
        self.callback(self._enter, self._hold_namespace())
        _check(_libc.unshare(CLONE_NEWNET))
        self._home = self._hold_namespace()
        return self

    def new_node(self, **flags: object) -> Node:
        """Returns a node on a host of its own, with the bus on BUS_PORT. It is not started."""
        if not self.hosts:
            _ip("link set lo up", "link add bridge0 up address 02:00:00:00:77:00 type bridge",
                f"address add {BRIDGE_ADDRESS}/24 dev bridge0")
        _check(_libc.unshare(CLONE_NEWNET))
        namespace = self._hold_namespace()
        self._enter(self._home)
        host = Host(len(self.hosts) + 1, f"/proc/{os.getpid()}/fd/{namespace}")
        with_our_names = ["unshare", "--mount", "sh", "-c",
                          'mount --bind "$0" /etc/hosts && exec "$@"', self._hosts_file]
        node = self.cluster.new_node(host=host.ipv4, prefix=host.prefix + with_our_names,
                                     cluster_port=BUS_PORT, cluster_secret=SECRET,
                                     env={"FANBUS_ALLOW_ANONYMOUS": "true"}, **flags)
        node.cluster_port = BUS_PORT
        self.hosts[node] = host
        return node

    def start_node(self, **flags: object) -> Node:
        node = self.new_node(**flags)
        node.start()
        return node

    def set_name(self, name: str, *addresses: str) -> None:
        """From now on this is the one name that resolves."""
        self._hosts_file.write_text("".join(f"{address} {name}\n" for address in addresses))

    def _hold_namespace(self) -> int:
        descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.callback(os.close, descriptor)
        return descriptor

    @staticmethod
    def _enter(namespace: int) -> None:
        _check(_libc.setns(namespace, CLONE_NEWNET))
