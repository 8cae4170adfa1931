"""Prints how long clients of the other nodes wait when a copy of the store fails, or is refilled.

    /usr/bin/python3 tests/system/measure_copies.py --fanbus build/release/fanbus

It needs root, for its network namespaces, and three times the store's size in free disk.
"""

import argparse
import re
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from harness.cluster import Cluster, Node, Program
from harness.copies import THREE, cut_off, followers_of, wait_until_whole, wipe
from harness.ledger import Ledger
from harness.network import Network
from harness.queues import pipeline
from harness.waiting import wait_until

FAULT_S = 2.5

Fault = Callable[[Network, Node], object]

FAULTS: dict[str, Fault] = {
    "stopped": lambda _, node: node.stop(),
    "killed": lambda _, node: node.kill(),
    "frozen": lambda _, node: node.freeze(),
    "cut off": cut_off,
    "cannot hear": lambda network, node: cut_off(network, node, ["input"]),
    "cannot send": lambda network, node: cut_off(network, node, ["output"]),
}


@contextmanager
def three_copies(fanbus: Path) -> Iterator[Network]:
    with tempfile.TemporaryDirectory() as directory:
        cluster = Cluster(Program(fanbus.resolve(), {}), Path(directory), queue_node=THREE)
        with Network(cluster, Path(directory)) as network:
            try:
                for _ in range(3):
                    network.new_node()
                cluster.start()
                yield network
            finally:
                for node in cluster:
                    node.kill()


def measure_pause(fanbus: Path, fault: Fault, of_leader: bool) -> float:
    with three_copies(fanbus) as network:
        cluster = network.cluster
        leader = wait_until_whole(cluster)
        victim = leader if of_leader else followers_of(cluster, leader)[0]
        others = followers_of(cluster, victim)
        with Ledger(others) as ledger:
            fault(network, victim)
            time.sleep(FAULT_S)
            ledger.wait_for_progress()
        ledger.assert_undisturbed()
        ledger.assert_linearizable(others[0])
        return ledger.longest_pause_s()


def heap_mib(node: Node) -> int:
    """The resident size also counts the pages of the store's file."""
    status = Path(f"/proc/{node.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) // 1024


def measure_refill(fanbus: Path, size_mib: int) -> str:
    with three_copies(fanbus) as network:
        cluster = network.cluster
        leader = wait_until_whole(cluster)
        victim, other = followers_of(cluster, leader)
        wipe(victim)
        client, jobs = leader.connect(), ["j" * 1024] * 1024
        for _ in range(size_mib // 4):
            pipeline(client, *[["RPUSH", "backlog", *jobs]] * 4)
        heaps = {leader: 0, victim: 0}

        def is_voter() -> bool:
            client.call("RPUSH", "busy", *jobs[:256])
            client.call("LTRIM", "busy", -1024, -1)
            for node in heaps:
                heaps[node] = max(heaps[node], heap_mib(node))
            return "promoting" in leader.log()

        with Ledger([leader, other]) as ledger:
            started_s = time.monotonic()
            victim.start()
            wait_until(is_voter, "the copy is a voter", timeout_s=600)
            seconds = time.monotonic() - started_s
        ledger.assert_undisturbed()
        leader.kill()
        ledger.assert_linearizable(victim)
        assert victim.call("LLEN", "backlog") == size_mib * 1024
        return (f"A refill of {size_mib} MiB took {seconds:.1f} s, with a longest pause of "
                f"{ledger.longest_pause_s():.3f} s. The heap reached {heaps[leader]} MiB on the "
                f"leader, and {heaps[victim]} MiB on the new copy.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fanbus", type=Path, required=True, metavar="PATH")
    parser.add_argument("--rounds", type=int, default=5, help="for each fault; 0 leaves them out")
    parser.add_argument("--refill-mib", type=int, default=2048, help="0 leaves the refill out")
    arguments = parser.parse_args()

    print("| The node is | Leader, median | Leader, longest | Follower, longest |\n"
          "|---|--:|--:|--:|")
    for name, fault in FAULTS.items() if arguments.rounds else ():
        leader, follower = ([measure_pause(arguments.fanbus, fault, of_leader)
                             for _ in range(arguments.rounds)] for of_leader in (True, False))
        print(f"| {name} | {statistics.median(leader):.2f} s | {max(leader):.2f} s "
              f"| {max(follower):.2f} s |", flush=True)
    if arguments.refill_mib:
        print(measure_refill(arguments.fanbus, arguments.refill_mib))


if __name__ == "__main__":
    main()
