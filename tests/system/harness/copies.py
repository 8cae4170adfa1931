"""What the tests of a replicated store share."""

import shutil
from pathlib import Path
from typing import Sequence

from .cluster import Cluster, Node, Program
from .network import Network
from .process import output_of
from .waiting import wait_until


def names(*numbers: int) -> str:
    """The value of `queue_node` for the nodes of a cluster with these numbers, from 1."""
    return ",".join(f"node-{number}" for number in numbers)


THREE = names(1, 2, 3)


def folder_of(node: Node) -> Path:
    return node.directory / "fanbus-data"


def wipe(node: Node) -> None:
    node.kill()
    shutil.rmtree(folder_of(node))


def copies(node: Node) -> dict[str, dict[str, str]]:
    """The copies as that node sees them, by name."""
    info = node.info()
    lines = [info[f"fanbus_store_copy{i}"] for i in range(info["fanbus_store_copies"])]
    fields = [dict(pair.split("=") for pair in line.split(",")) for line in lines]
    return {copy["name"]: copy for copy in fields}


def wait_for_leader(cluster: Cluster, asked: Node | None = None) -> Node:
    """Returns a running node that `asked`, or else the first that runs, takes for the leader."""
    def find() -> Node | None:
        name = (asked or cluster.running()[0]).info()["fanbus_store_leader"]
        return next((node for node in cluster.running() if node.name == name), None)
    return wait_until(find, "the store has a leader")


def wait_until_whole(cluster: Cluster, expected: str = THREE) -> Node:
    """Waits until just these copies are voters, and each is near the leader, which it returns."""
    def find() -> Node | None:
        leader = wait_for_leader(cluster)
        seen = copies(leader)
        is_whole = sorted(seen) == expected.split(",") and all(
            copy["voter"] == "1" and copy["state"] in ("leading", "following")
            and int(copy["lag"]) < 32 for copy in seen.values())
        return leader if is_whole else None
    return wait_until(find, f"the copies are {expected}")


def followers_of(cluster: Cluster, leader: Node) -> list[Node]:
    return [node for node in cluster.running() if node is not leader]


def recover_store(program: Program, node: Node) -> None:
    output_of(program.path, "--recover-store", "--data-dir", folder_of(node),
              cwd=node.directory.parent)


def cut_off(network: Network, node: Node, hooks: Sequence[str] = ("input", "output")) -> None:
    """Drops what the node hears from the others, what it says to them, or both."""
    others = ", ".join(other.host for other in network.cluster if other is not node)
    for hook in hooks:
        end = "saddr" if hook == "input" else "daddr"
        network.hosts[node].drop(hook, f"ip {end} {{ {others} }}")
