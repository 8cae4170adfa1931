"""How each server is found, configured and seen to be ready."""

import json
import os
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .machine import HOST, await_condition
from .model import BenchError, Setup

REDIS_SLOTS = 16384
CERTIFICATE_FILE = "certificate.pem"
KEY_FILE = "key.pem"


@dataclass(frozen=True)
class Node:
    index: int
    port: int
    bus_port: int
    tls_port: int
    folder: Path

    def tls_arguments(self) -> list[str]:
        """fanbus and Redis spell these alike. The files are in the folder above the node's."""
        return ["--tls-port", str(self.tls_port), "--tls-cert-file", f"../{CERTIFICATE_FILE}",
                "--tls-key-file", f"../{KEY_FILE}"]

    def ask(self, command: str) -> str:
        """Sends an inline command, and returns the raw reply."""
        with socket.create_connection((HOST, self.port), timeout=10) as connection:
            connection.sendall(f"{command}\r\nQUIT\r\n".encode())
            reply = connection.makefile(newline="").read()
        if reply.startswith("-"):
            raise BenchError(f"{command}: {reply.splitlines()[0]}")
        return reply


@dataclass(frozen=True)
class Program:
    path: Path

    def version(self) -> str:
        output = subprocess.run([self.path, "--version"], capture_output=True, text=True).stdout
        found = re.search(r"\d+\.\d+\.\d+", output)
        return found[0] if found else "of unknown version"

    def arguments(self, node: Node, nodes: list[Node], setup: Setup) -> list[str]:
        raise NotImplementedError

    def join(self, node: Node, nodes: list[Node]) -> None:
        """Adds a node that has just started to those before it, if its arguments do not."""

    def is_ready(self, node: Node, members: int) -> bool:
        raise NotImplementedError

    def load_options(self) -> tuple[str, ...]:
        return ()


class Fanbus(Program):
    def arguments(self, node: Node, nodes: list[Node], setup: Setup) -> list[str]:
        words = ["--port", str(node.port), *setup.fanbus_flags]
        if setup.tls:
            words += node.tls_arguments()
        if len(nodes) > 1:
            peers = ",".join(f"{HOST}:{peer.bus_port}" for peer in nodes)
            words += ["--cluster-port", str(node.bus_port), "--peers", peers,
                      "--node-name", f"node{node.index}"]
        if setup.bus_tls:
            words += ["--cluster-tls-cert-file", f"../{CERTIFICATE_FILE}", "--cluster-tls-ca-file",
                      f"../{CERTIFICATE_FILE}", "--cluster-tls-key-file", f"../{KEY_FILE}"]
        if setup.replicated:
            words += ["--queue-node", ",".join(f"node{peer.index}" for peer in nodes)]
        return words

    def is_ready(self, node: Node, members: int) -> bool:
        info = node.ask("INFO")
        return f"fanbus_members:{members}\r" in info and (
            "fanbus_store_copies:0" in info or info.count("voter=1") == members
            and info.count("state=following") == members - 1 and "fanbus_store_available:1" in info)


class Redis(Program):
    """Valkey too."""

    def arguments(self, node: Node, nodes: list[Node], setup: Setup) -> list[str]:
        words = ["--bind", HOST, "--port", str(node.port), "--save", "", "--maxclients", "15000",
                 "--tcp-backlog", "4096", "--client-output-buffer-limit", "pubsub 0 0 0",
                 *setup.redis_flags]
        if setup.tls:
            words += [*node.tls_arguments(), "--tls-auth-clients", "no"]
        if setup.replicated and node is not nodes[-1]:
            words += ["--replicaof", HOST, str(nodes[-1].port)]
        elif setup.replicated:
            words += ["--repl-diskless-sync-delay", "0"]
        elif len(nodes) > 1:
            words += ["--cluster-enabled", "yes", "--cluster-port", str(node.bus_port)]
        return words

    def join(self, node: Node, nodes: list[Node]) -> None:
        if "cluster_enabled:0" in node.ask("INFO cluster"):
            return
        first, end = (REDIS_SLOTS * i // len(nodes) for i in (node.index, node.index + 1))
        node.ask(f"CLUSTER ADDSLOTSRANGE {first} {end - 1}")
        node.ask(f"CLUSTER SET-CONFIG-EPOCH {node.index + 1}")
        for peer in nodes[:node.index]:
            node.ask(f"CLUSTER MEET {HOST} {peer.port} {peer.bus_port}")

    def is_ready(self, node: Node, members: int) -> bool:
        info = node.ask("INFO")
        if "cluster_enabled:1" in info:
            return "cluster_state:ok" in node.ask("CLUSTER INFO")
        if "role:slave" in info:
            return "master_link_status:up" in info and "aof_rewrite_in_progress:0" in info
        return info.count("state=online") == members - 1


class Nats(Program):
    def arguments(self, node: Node, nodes: list[Node], setup: Setup) -> list[str]:
        settings: dict[str, object] = {
            "listen": f"{HOST}:{node.port}", "max_payload": 8 << 20, "max_pending": 1 << 30,
            "write_deadline": "60s", "ping_interval": "1h"}
        if len(nodes) > 1:
            # Two nodes that dial each other drop one of the links, and what is on it.
            seeds = [f"nats://{HOST}:{nodes[0].bus_port}"] if node.index > 0 else []
            settings["cluster"] = {
                "name": "bench", "listen": f"{HOST}:{node.bus_port}", "routes": seeds}
        path = node.folder / "nats.conf"
        path.write_text(json.dumps(settings, indent=1))
        return ["--config", str(path)]

    def join(self, node: Node, nodes: list[Node]) -> None:
        for peer in nodes[:node.index + 1]:
            await_condition(lambda: self.is_ready(peer, node.index + 1), "NATS did not join up")

    def is_ready(self, node: Node, members: int) -> bool:
        with socket.create_connection((HOST, node.port), timeout=10) as connection:
            info = json.loads(connection.makefile().readline().removeprefix("INFO"))
        return len(info.get("connect_urls", [HOST])) == members

    def load_options(self) -> tuple[str, ...]:
        return ("--nats",)


class Bare(Program):
    def arguments(self, node: Node, nodes: list[Node], setup: Setup) -> list[str]:
        return [str(node.port)]

    def is_ready(self, node: Node, members: int) -> bool:
        return True


KINDS: dict[str, type[Program]] = {
    "fanbus": Fanbus, "redis": Redis, "valkey": Redis, "nats": Nats, "bare": Bare}
BUILT = {"fanbus": "fanbus", "bare": "fanbus-bare"}
"""The kinds that are found in the build folder, and their files there."""


def find(name: str, given: Path | None, scratch: Path) -> Program | None:
    """The program at the given path, or else NAME-server on the PATH."""
    if given:
        if not shutil.which(given.absolute()):
            raise BenchError(f"--{name}: {given} is not a program")
        return KINDS[name](given.absolute())
    if found := shutil.which(f"{name}-server", path=os.pathsep.join([*os.get_exec_path(),
                                                                     "/usr/sbin"])):
        return KINDS[name](Path(found).absolute())
    if name == "redis" and (checker := shutil.which("redis-check-rdb")):
        # Debian's redis-tools holds the whole server, which goes by the name it is called by.
        link = scratch / "redis-server"
        link.symlink_to(checker)
        return Redis(link)
    return None
