"""A framework's worker and producer, and what became of the jobs."""

import os
import re
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Protocol, Sequence

from harness import copies
from harness.process import REPOSITORY, Process, Server
from harness.shipped_balancer import ShippedBalancer
from harness.waiting import wait_until

CLIENTS = REPOSITORY / "tests/clients"
# Debian's Celery closes a connection that has an unread job whenever another of its own breaks.
FRAMEWORKS = {"celery": [REPOSITORY / "build/celery/bin/python", CLIENTS / "load_celery.py"],
              "sidekiq": ["/usr/bin/ruby", CLIENTS / "load_sidekiq.rb"],
              "bullmq": ["node", CLIENTS / "load_bullmq.js"]}
ENDLESS = 10**9


class Jobs:
    """Enqueues up to 50 jobs a second, and runs them, for as long as the `with` block."""

    def __init__(self, directory: Path, framework: str, **env: str) -> None:
        self.framework = framework
        self.runs_path = directory / f"{framework}-runs"
        self.runs_path.touch()
        env = {"RUNS_FILE": str(self.runs_path), "JOB_SECONDS": "0.05", "PAUSE_SECONDS": "0.02",
               "C_FORCE_ROOT": "1", "PYTHONDONTWRITEBYTECODE": "1"} | env
        program = FRAMEWORKS[framework]
        # In a process group of its own, so that its children can be ended with it.
        self.worker = Process(directory / f"{framework}-worker", ["setsid", *program, "work"], env)
        self.producer = Process(directory / f"{framework}-producer",
                                [*program, "enqueue", ENDLESS], env)

    def __enter__(self) -> "Jobs":
        self.worker.start()
        self.producer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.producer.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.worker.pid, signal.SIGKILL)
        self.worker.kill()

    def answered(self) -> set[int]:
        return set(map(int, re.findall(r"^answered (\d+)\n", self.producer.log(), re.M)))

    def runs(self) -> Counter[int]:
        return Counter(map(int, re.findall(r"(\d+)\n", self.runs_path.read_text())))

    def missing(self) -> set[int]:
        return self.answered() - self.runs().keys()

    def dropped_count(self) -> int:
        """Celery drops a job that it has been given if the connection breaks as it notes that."""
        failures = self.worker.log().split("Connection to broker lost")[1:]
        return sum(", in append\n" in failure for failure in failures)

    def wait_for_progress(self, count: int = 20) -> None:
        goal = len(self.runs()) + count
        wait_until(lambda: self.worker.assert_alive() or len(self.runs()) >= goal, "jobs run")

    def stop_after(self, count: int) -> None:
        """Ends the producer once so many jobs are answered."""
        wait_until(lambda: self.producer.assert_alive() or len(self.answered()) >= count,
                   f"{count} jobs are answered", timeout_s=90)
        self.producer.kill()


class Broker(Protocol):
    """Three copies of the jobs."""

    nodes: Sequence[Server]

    def wait_until_whole(self) -> Server:
        """Returns the leader."""

    def wipe(self, node: Server) -> None:
        """Kills it, and empties its disk."""


class Fanbus:
    def __init__(self, balancer: ShippedBalancer) -> None:
        self.balancer = balancer
        self.nodes = balancer.cluster.nodes
        self.env = {"REDIS_URL": f"redis://{balancer.host}:{balancer.port}"}

    def wait_until_whole(self) -> Server:
        self.balancer.wait_until_all_are_used()
        return copies.wait_until_whole(self.balancer.cluster)

    wipe = staticmethod(copies.wipe)


def lose_leader(broker: Broker, jobs: Jobs) -> None:
    leader = broker.wait_until_whole()
    jobs.wait_for_progress()
    broker.wipe(leader)
    jobs.wait_for_progress()
    leader.start()


def restart_each(broker: Broker, jobs: Jobs) -> None:
    for node in broker.nodes:
        broker.wait_until_whole()
        jobs.wait_for_progress()
        node.restart()
    broker.wait_until_whole()
    jobs.wait_for_progress()
