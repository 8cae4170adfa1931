"""Prints what becomes of a framework's jobs when the leader is lost and all nodes are restarted.

    /usr/bin/python3 tests/system/measure_jobs.py --fanbus build/release/fanbus \\
        --redis-server build/redis8/bin/redis-server

`scripts/test frameworks redis8` installs what this needs.
"""

import argparse
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.cluster import Cluster, Program
from harness.companions import Redis
from harness.copies import THREE
from harness.process import Server
from harness.shipped_balancer import ShippedBalancer, start_alike
from harness.waiting import wait_until
from job_runs import FRAMEWORKS, Fanbus, Jobs, lose_leader, restart_each

# BullMQ takes up to a minute to find a stalled job.
PATIENCE_S = 70


class Sentinels:
    """A primary and two replicas that sync every write, and three Sentinels."""

    def __init__(self, stack: ExitStack, directory: Path, program: Path) -> None:
        self.nodes = [Redis(directory / f"redis-{number}", program) for number in range(3)]
        primary = f"{self.nodes[0].host} {self.nodes[0].port}"
        for node in self.nodes:
            self._start(stack, node, "appendonly yes", "appendfsync always",
                        "repl-diskless-sync-delay 0",
                        "" if node is self.nodes[0] else f"replicaof {primary}")
        self.sentinels = [Redis(directory / f"sentinel-{number}", program) for number in range(3)]
        for sentinel in self.sentinels:
            sentinel.command.append("--sentinel")
            self._start(stack, sentinel, f"sentinel monitor jobs {primary} 2",
                        "sentinel down-after-milliseconds jobs 1000",
                        "sentinel failover-timeout jobs 5000")
        self.env = {"SENTINEL_PORT": str(self.sentinels[0].port), "REDIS_URL": ""}

    @staticmethod
    def _start(stack: ExitStack, server: Server, *settings: str) -> None:
        (server.directory / "redis.conf").write_text("\n".join(settings) + "\n")
        server.command.insert(1, server.directory / "redis.conf")
        stack.enter_context(server)

    def wait_until_whole(self) -> Server:
        def find() -> Server | None:
            states = [dict(zip(reply[::2], reply[1::2])) for reply in
                      (each.call("SENTINEL", "MASTER", "jobs") for each in self.sentinels)]
            primary = next(node for node in self.nodes if node.port == int(states[0]["port"]))
            replicas = [node.info() for node in self.nodes if node is not primary]
            fields = "port", "flags", "num-slaves", "num-other-sentinels"
            is_watched = all([each[field] for field in fields]
                             == [str(primary.port), "master", "2", "2"] for each in states)
            is_followed = all(each.get("master_link_status") == "up" for each in replicas)
            return primary if is_watched and is_followed else None
        return wait_until(find, "the primary has its replicas", timeout_s=90)

    def wipe(self, node: Server) -> None:
        node.kill()
        shutil.rmtree(node.directory / "appendonlydir")
        (node.directory / "dump.rdb").unlink(missing_ok=True)


def start_fanbus(stack: ExitStack, directory: Path, program: Path) -> Fanbus:
    cluster = Cluster(Program(program, {"queue_node": THREE}), directory)
    stack.callback(cluster.finish)
    return Fanbus(stack.enter_context(ShippedBalancer(directory / "haproxy", start_alike(cluster))))


def measure(broker: Fanbus | Sentinels, jobs: Jobs, kills: int) -> str:
    try:
        for _ in range(kills):
            lose_leader(broker, jobs)
        restart_each(broker, jobs)
        jobs.stop_after(1000)
    except AssertionError as error:
        return str(error).splitlines()[0]
    with suppress(AssertionError):
        wait_until(lambda: not jobs.missing(), "every job has run", PATIENCE_S)
    # Time for any that run again.
    time.sleep(10)
    answered = jobs.answered()
    twice = sum(count > 1 for count in jobs.runs().values())
    refused = max(answered) + 1 - len(answered)
    return f"{len(answered)} | {refused} | {len(jobs.missing())} | {twice}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fanbus", type=Path, metavar="PATH")
    parser.add_argument("--redis-server", type=Path, metavar="PATH")
    parser.add_argument("--framework", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--kills", type=int, default=1, help="how often the leader is lost")
    parser.add_argument("--busy", action="store_true", help="enqueue short jobs with no pause")
    arguments = parser.parse_args()
    pace = {"JOB_SECONDS": "0", "PAUSE_SECONDS": "0"} if arguments.busy else {}
    brokers = [each for each in (("fanbus", start_fanbus, arguments.fanbus),
                                 ("Sentinel", Sentinels, arguments.redis_server)) if each[2]]

    print("| Framework | Broker | Answered | Refused | Not run | Ran twice |\n"
          "|---|---|--:|--:|--:|--:|")
    for framework in arguments.framework:
        for name, start, program in brokers:
            with ExitStack() as stack:
                directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                broker = start(stack, directory, program.resolve())
                broker.wait_until_whole()
                jobs = stack.enter_context(Jobs(directory, framework, **broker.env, **pace))
                print(f"| {framework} | {name} | {measure(broker, jobs, arguments.kills)} |",
                      flush=True)


if __name__ == "__main__":
    main()
