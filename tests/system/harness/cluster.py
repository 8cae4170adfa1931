"""Real fanbus nodes, alone or as a cluster."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from .ports import reserve_port
from .process import LOOPBACK, SANITIZER_REPORT, Command, Server
from .waiting import wait_until


@dataclass(frozen=True)
class Program:
    """The binary under test, and the flags that every node gets."""

    path: Path
    flags: Mapping[str, object]


class Node(Server):
    """`flags` maps `member_timeout` to the value of `--member-timeout`; None leaves a flag out.

    They may be changed between starts. `prefix` goes before the command, as in `ip netns exec a`.
    """

    def __init__(self, program: Program, directory: Path, host: str = LOOPBACK,
                 prefix: Command = (), env: Mapping[str, str] = {}, **flags: object) -> None:
        super().__init__(directory, host, env)
        self.cluster_port = reserve_port()
        self.flags = {"bind": host, "port": self.port, "node_name": self.name,
                      **program.flags, **flags}
        self._executable = [*prefix, program.path]

    @property
    def bus_address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.cluster_port}"

    def seed_with(self, seeds: Sequence["Node"]) -> None:
        """Turns the bus on from the next start."""
        self.flags["cluster_port"] = self.cluster_port
        self.flags["peers"] = ",".join(seed.bus_address for seed in seeds) or None

    def start(self) -> None:
        self.command = list(self._executable)
        for name, value in self.flags.items():
            if value is not None:
                self.command += ["--" + name.replace("_", "-"), value]
        super().start()

    def members(self) -> int:
        return self.info()["fanbus_members"]

    def wait_for_members(self, count: int) -> None:
        wait_until(lambda: self.members() == count, f"{self.name} has {count} members")

    def finish(self) -> None:
        """Stops the node if it runs, and asserts that no start of it upset a sanitizer."""
        self.close_connections()
        if self.started:
            self.stop()
        assert not SANITIZER_REPORT.search(self.log()), self.log()


class Cluster:
    """A sequence of nodes, as in `a, b, c = cluster`, that all get `flags`."""

    def __init__(self, program: Program, directory: Path, **flags: object) -> None:
        self.nodes: list[Node] = []
        self.flags = flags
        self._program = program
        self._directory = directory

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __getitem__(self, index: int) -> Node:
        return self.nodes[index]

    def __len__(self) -> int:
        return len(self.nodes)

    def new_node(self, **options: object) -> Node:
        """Returns a node that has no bus and is not started. See `Node` for the options."""
        directory = self._directory / f"node-{len(self) + 1}"
        self.nodes.append(Node(self._program, directory, **(self.flags | options)))
        return self.nodes[-1]

    def start(self) -> None:
        """Starts the nodes, each with all of them as seeds, and waits until they have met."""
        for node in self:
            node.seed_with(self.nodes)
            node.start()
        self.wait_until_formed()

    def add_node(self, seeds: Sequence[Node] | None = None, **options: object) -> Node:
        """Starts one more node, by default with the running ones as seeds. It has yet to join."""
        node = self.new_node(**options)
        node.seed_with(self.running() if seeds is None else seeds)
        node.start()
        return node

    def add_outsider(self, **options: object) -> Node:
        """Adds a node that the others refuse, and that serves since it did not see that in time."""
        members = self.running()
        for member in members:
            member.freeze()
        outsider = self.add_node(**options)
        outsider.call("PING")
        for member in members:
            member.thaw()
        return outsider

    def running(self) -> list[Node]:
        return [node for node in self if node.started]

    def wait_until_formed(self) -> None:
        """Waits until every running node has all the running nodes in step, and no other."""
        for node in self.running():
            node.wait_for_members(len(self.running()))

    def disconnect_clients(self) -> None:
        """Leaves the nodes as the next test expects them: with no client but the one that asks."""
        for node in self:
            node.close_connections()
        for node in self:
            wait_until(lambda: node.info()["connected_clients"] == 1, f"{node.name} is idle")

    def logs(self) -> dict[str, str]:
        return {str(node.directory): node.log() for node in self}

    def finish(self) -> None:
        with ExitStack() as every_node:
            for node in self:
                every_node.callback(node.finish)
