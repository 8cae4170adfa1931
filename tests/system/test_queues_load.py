"""Many jobs, many workers, and a queue node that keeps being killed."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from harness.marks import heavy
from harness.queues import AWAY, QUEUE_NODE, contents, pipeline
from harness.resp import Connection, Null, encode
from harness.waiting import wait_until

JOBS = 100_000
BATCH = 50


def test_nine_workers_on_three_nodes_take_each_job_exactly_once(new_cluster):
    cluster = new_cluster(3, queue_node=QUEUE_NODE, member_timeout="20s")

    def produce(number):
        producer = cluster[number].connect()
        jobs = range(number, JOBS, 3)
        for start in range(0, len(jobs), 500):
            pipeline(producer, *(["LPUSH", "jobs", job] for job in jobs[start:start + 500]))

    def work(number):
        worker, taken = cluster[number % 3].connect(), []
        while (reply := worker.call("BRPOP", "jobs", "stop", 0))[0] == "jobs":
            more = pipeline(worker, *[["RPOP", "jobs"]] * BATCH)
            taken += [int(job) for job in [reply[1], *more] if job != Null.BULK]
        return taken

    with ThreadPoolExecutor(12) as pool:
        shares = pool.map(work, range(9))
        list(pool.map(produce, range(3)))
        cluster[0].call("LPUSH", "stop", *range(9))
        shares = list(shares)

    assert sorted(itertools.chain(*shares)) == list(range(JOBS))
    for share, producer in itertools.product(shares, range(3)):
        in_order = [job for job in share if job % 3 == producer]
        assert share and in_order == sorted(in_order)


class Load:
    """Pushes and pops on one node, reconnects when it must, and notes what it was told.

    A pop that got no reply excuses a missing job, so some also go to a list that nobody pops.
    """

    def __init__(self, node, stopping):
        self.pushed, self.refused, self.popped, self.recorded = [], [], [], []
        self.unanswered_pops = 0
        self._node = node
        self._stopping = stopping
        self._jobs = (f"{node.name}:{number}" for number in itertools.count())

    def run(self):
        while not self._stopping.wait(0.005):
            try:
                with Connection(self._node.host, self._node.port) as connection:
                    while not self._stopping.is_set():
                        self._exchange(connection)
            except (EOFError, ConnectionError):
                continue

    def _exchange(self, connection):
        jobs = list(itertools.islice(self._jobs, 4))
        self.unanswered_pops += 3
        connection.write(b"".join(encode("RPUSH", "jobs", job) for job in jobs)
                         + encode("LPOP", "jobs") * 3 + encode("RPUSH", "record", jobs[0]))
        for job in jobs:
            reply = connection.read()
            assert reply == AWAY or reply > 0
            (self.refused if reply == AWAY else self.pushed).append(job)
        for _ in range(3):
            if isinstance(reply := connection.read(), str):
                self.popped.append(reply)
            self.unanswered_pops -= 1
        if connection.read() != AWAY:
            self.recorded.append(jobs[0])


@heavy
def test_fifty_kills_lose_no_answered_push_and_bring_back_no_answered_pop(new_cluster):
    cluster = new_cluster(2, queue_node=QUEUE_NODE)
    owner, random, stopping = cluster[0], Random(1), threading.Event()
    loads = [Load(node, stopping) for node in cluster]

    with ThreadPoolExecutor(len(loads)) as pool:
        runs = [pool.submit(load.run) for load in loads]
        try:
            for _ in range(50):
                goals = [len(load.pushed) + random.randint(10, 100) for load in loads]
                wait_until(lambda: all(len(load.pushed) >= goal
                                       for load, goal in zip(loads, goals)), "both have pushed")
                owner.kill()
                owner.start()
        finally:
            stopping.set()
        for run in runs:
            run.result()

    left = contents(owner, "jobs")
    found = Counter(itertools.chain(left, *(load.popped for load in loads)))
    assert max(found.values()) == 1
    assert not any(job in found for load in loads for job in load.refused)
    missing = [job for load in loads for job in load.pushed if job not in found]
    assert len(missing) <= sum(load.unanswered_pops for load in loads)
    recorded = Counter(contents(owner, "record"))
    assert max(recorded.values()) == 1
    assert all(job in recorded for load in loads for job in load.recorded)
