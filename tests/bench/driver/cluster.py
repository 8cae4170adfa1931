"""The servers of one run: started afresh, and stopped whatever happens."""

import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from . import machine
from .model import BenchError, Load, Setup, options
from .programs import CERTIFICATE_FILE, KEY_FILE, Node, Program


@dataclass(frozen=True)
class Cluster:
    access: Load
    """The options that take fanbus-load to it."""
    pids: tuple[int, ...] = ()
    """Empty for a cluster that someone else runs."""
    nodes: tuple[Node, ...] = ()

    def first_address(self) -> str:
        return self.access[self.access.index("--server") + 1]

    def cpu_seconds(self) -> float:
        return sum(map(machine.cpu_seconds, self.pids))

    def counter(self, name: str) -> int:
        """The sum of one of INFO's fields over the nodes."""
        return sum(int(node.ask("INFO").partition(f"\n{name}:")[2].split()[0])
                   for node in self.nodes)

    def resident_bytes(self) -> int:
        return sum(map(machine.resident_bytes, self.pids))


def make_certificate(folder: Path) -> Path:
    made = subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-noenc", "-days", "1", "-subj", "/CN=bench", "-addext",
         f"subjectAltName=IP:{machine.HOST},DNS:fanbus", "-keyout", KEY_FILE,
         "-out", CERTIFICATE_FILE],
        cwd=folder, capture_output=True, text=True)
    if made.returncode != 0:
        raise BenchError(f"openssl: {made.stderr.strip()}")
    return folder / CERTIFICATE_FILE


def is_listening(node: Node, process: subprocess.Popen[bytes]) -> bool:
    if process.poll() is not None:
        last_words = (node.folder / "log").read_text(errors="replace").strip().splitlines()[-3:]
        raise BenchError(f"the server exited with {process.returncode}: {' '.join(last_words)}")
    socket.create_connection((machine.HOST, node.port)).close()
    return True


@contextmanager
def started_node(node: Node, command: list[str]) -> Iterator[int]:
    with open(node.folder / "log", "wb") as log, subprocess.Popen(
            command, cwd=node.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
        try:
            machine.await_condition(lambda: is_listening(node, process), "a node did not start")
            yield process.pid
        finally:
            process.kill()


@contextmanager
def started(program: Program, flags: tuple[str, ...], setup: Setup,
            scratch: Path) -> Iterator[Cluster]:
    certificate = make_certificate(scratch) if setup.tls or setup.bus_tls else None
    trust = options(tls_ca_file=certificate) if setup.tls else ()
    with ExitStack() as stack:
        ports = iter(machine.free_ports(3 * setup.nodes))
        nodes = [Node(index, next(ports), next(ports), next(ports),
                      Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch))))
                 for index in range(setup.nodes)]
        core = machine.SERVER_CORE if setup.pinned else None
        pids = []
        for node in nodes:
            command = [str(program.path), *program.arguments(node, nodes, setup), *flags]
            pids.append(stack.enter_context(started_node(node, machine.on_core(core, command))))
            if len(nodes) > 1:
                program.join(node, nodes)
        machine.await_condition(lambda: all(program.is_ready(node, len(nodes)) for node in nodes),
                                "the cluster did not form")

        addresses = [f"{machine.HOST}:{node.tls_port if setup.tls else node.port}"
                     for node in nodes[setup.nodes_without_clients:]]
        yield Cluster(options(server=addresses) + trust + program.load_options(), tuple(pids),
                      tuple(nodes))
