"""HAProxy with the files in deploy/, in which the addresses are changed."""

import re
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Mapping

from .cluster import Cluster, Node
from .companions import find_program
from .ports import reserve_port
from .process import LOOPBACK, REPOSITORY, Server, parse_info
from .resp import Connection
from .waiting import wait_until

# Tests reach the nodes from another address, and so need no PROXY header.
BALANCER_SOURCE = "127.0.0.254"

DNS_HEADER = struct.Struct(">6H")
DNS_QUESTION_END = struct.Struct(">2H")
DNS_RECORD = struct.Struct(">3HIH4s")
DNS_ANSWER = 0x8180
DNS_NAME_OF_QUESTION = 0xC000 | DNS_HEADER.size
DNS_TYPE_A = DNS_CLASS_INTERNET = 1


def start_alike(cluster: Cluster, size: int = 3) -> Cluster:
    """Starts nodes in an empty cluster that differ in their address only, as containers do."""
    port, http_port = reserve_port(), reserve_port()
    for index in range(size):
        cluster.new_node(host=f"127.0.0.{index + 2}", port=port, http_port=http_port,
                         trusted_proxies=BALANCER_SOURCE).port = port
    cluster.start()
    return cluster


class NameServer(socketserver.UDPServer):
    """Answers every name with the addresses of `hosts`, as a container engine does `nodes`."""

    def __init__(self, hosts: Iterable[str]) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.hosts = list(hosts)

    def finish_request(self, request: tuple[bytes, socket.socket], asker: tuple[str, int]) -> None:
        query, connection = request
        name_end = query.index(0, DNS_HEADER.size) + 1
        kind, _ = DNS_QUESTION_END.unpack_from(query, name_end)
        records = [DNS_RECORD.pack(DNS_NAME_OF_QUESTION, kind, DNS_CLASS_INTERNET, 0, 4,
                                   socket.inet_aton(host))
                   for host in self.hosts if kind == DNS_TYPE_A]
        identity, *_ = DNS_HEADER.unpack_from(query)
        header = DNS_HEADER.pack(identity, DNS_ANSWER, 1, len(records), 0, 0)
        question = query[DNS_HEADER.size:name_end + DNS_QUESTION_END.size]
        connection.sendto(header + question + b"".join(records), asker)


class Haproxy(Server):
    """Stands in front of nodes from `start_alike`. Its log has every change in their state."""

    def __init__(self, directory: Path, cluster: Cluster) -> None:
        super().__init__(directory)
        self.cluster = cluster
        self.command = [find_program("haproxy", "haproxy"), "-db", "-f", "haproxy.cfg"]

    def configure(self, shipped_file: Path, changes: Mapping[str, str]) -> None:
        text = shipped_file.read_text()
        for shipped, ours in {
            "bind :6379": f"bind {self.host}:{self.port}",
            "check port 8379": f"check port {self.cluster[0].flags['http_port']}",
            "send-proxy-v2": f"send-proxy-v2 source {BALANCER_SOURCE}",
            **changes,
        }.items():
            assert text.count(shipped) == 1, f"{shipped_file} should say {shipped!r} once"
            text = text.replace(shipped, ours)
        (self.directory / "haproxy.cfg").write_text(text)

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self.close_connections()

    def connect_to(self, node: Node) -> Connection:
        """Connects until the balancer chooses `node`. No node may be frozen."""
        def attempt() -> Connection | None:
            connection = self.connect()
            with suppress(EOFError, ConnectionError):
                if parse_info(connection.call("INFO"))["run_id"] == run_id:
                    return connection
            connection.close()
            return None

        run_id = node.info()["run_id"]
        return wait_until(attempt, f"the balancer uses {node.name}")

    def wait_until_all_are_used(self) -> None:
        self.cluster.wait_until_formed()
        for node in self.cluster:
            self.connect_to(node).close()


class FixedBalancer(Haproxy):
    """The one for fixed hosts, without what only root can do."""

    def __init__(self, directory: Path, cluster: Cluster) -> None:
        super().__init__(directory, cluster)
        self.configure(REPOSITORY / "deploy/haproxy.cfg", {
            "maxconn 9000": "maxconn 100", "log /dev/log": "log stderr",
            "user haproxy": "", "group haproxy": "",
            **{f"10.0.0.{number}:6379": f"{node.host}:{node.port}"
               for number, node in enumerate(cluster, 1)}})


class ShippedBalancer(Haproxy):
    """The one of docker-compose."""

    def __init__(self, directory: Path, cluster: Cluster) -> None:
        super().__init__(directory, cluster)
        self.names = NameServer(node.host for node in cluster)
        self.configure(REPOSITORY / "deploy/compose/haproxy.cfg", {
            "parse-resolv-conf": "nameserver test %s:%d" % self.names.server_address,
            "bind :8379": f"bind {self.host}:{reserve_port()}",
            "bind 127.0.0.1:8380": f"bind {self.host}:{reserve_port()}",
            "nodes:6379": f"nodes:{cluster[0].port}",
            "nodes:8379": f"nodes:{cluster[0].flags['http_port']}"})

    def __enter__(self) -> "ShippedBalancer":
        threading.Thread(target=self.names.serve_forever, args=(0.05,), daemon=True).start()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.names.shutdown()
        self.names.server_close()

    def wait_until_down(self, node: Node) -> None:
        """Returns once the balancer has cut the clients of `node`, for the first time."""
        slot = re.search(rf"(clients/\w+) changed its IP from \S+ to {node.host} ", self.log())[1]
        self.wait_for_log(f"{slot} is DOWN")
