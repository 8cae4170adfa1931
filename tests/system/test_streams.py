"""Streams on three copies, while workers and nodes are killed. Replies are compared with Redis's in
test_differential_store.py."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest

from harness.copies import THREE, followers_of, wait_until_whole
from harness.queues import block, pipeline
from harness.resp import OK, Connection, Error, as_dict
from harness.waiting import wait_until
from harness.web import fetch, metrics, start_alone, status


@pytest.fixture
def three(new_cluster):
    return new_cluster(3, queue_node=THREE)


def test_new_ids_rise_and_follow_the_clock(node):
    before_ms = time.time() * 1000
    ids = pipeline(node.connect(), *[["XADD", "rising", "*", "f", "v"]] * 1000)

    pairs = [tuple(map(int, each.split("-"))) for each in ids]
    assert pairs == sorted(set(pairs)) and before_ms - 1 <= pairs[0][0] <= time.time() * 1000
    assert node.call("XADD", "rising", f"{2**60}-7", "f", "v") == f"{2**60}-7"
    assert node.call("XADD", "rising", "*", "f", "v") == f"{2**60}-8"


def test_rough_trimming_goes_by_hundreds_and_never_too_far(node):
    client = node.connect()
    pipeline(client, *[["XADD", "rough", number, "f", "v"] for number in range(1, 1051)])

    assert client.call("XTRIM", "rough", "MAXLEN", "~", 951) == 0
    assert client.call("XTRIM", "rough", "MAXLEN", "~", 0, "LIMIT", 250) == 200
    assert client.call("XTRIM", "rough", "MINID", "~", 555) == 300
    assert client.call("XRANGE", "rough", "-", "+", "COUNT", 1) == [["501-0", ["f", "v"]]]


def test_rough_trimming_leaves_no_hundred_large_entries(node):
    pipeline(node.connect(), *[["XADD", "large", "MAXLEN", "~", 3, "*", "f", "v" * 5000]] * 20)

    assert node.call("XLEN", "large") == 3


def test_a_reader_from_the_end_misses_nothing_in_a_failover(new_cluster):
    cluster = new_cluster(4, queue_node=THREE)
    leader, onlooker = wait_until_whole(cluster), cluster[3]
    other = followers_of(cluster, leader)[0]
    other.call("XADD", "news", "1-0", "n", "old")
    reader = block(onlooker.connect(), "XREAD", "BLOCK", 0, "STREAMS", "news", "$")

    onlooker.freeze()
    leader.kill()
    assert other.call("XADD", "news", "2-0", "n", "new") == "2-0"
    onlooker.thaw()

    assert reader.read() == [["news", [["2-0", ["n", "new"]]]]]


def test_one_entry_wakes_every_reader_and_one_consumer_of_each_group(cluster):
    groups = [f"g{number}" for number in range(6)]
    for group in groups:
        assert cluster[0].call("XGROUP", "CREATE", "woken", group, "$", "MKSTREAM") == OK
    readers = [block(cluster[number % 3].connect(), "XREAD", "BLOCK", 0, "STREAMS", "woken", "$")
               for number in range(300)]
    first, second = [[block(cluster[1].connect(), "XREADGROUP", "GROUP", group, name, "BLOCK", 0,
                            "STREAMS", "woken", ">") for group in groups] for name in "ab"]

    cluster[2].call("XADD", "woken", "1-0", "f", "v")
    assert [each.read() for each in readers + first] == [[["woken", [["1-0", ["f", "v"]]]]]] * 306
    cluster[2].call("XADD", "woken", "2-0", "f", "v")
    assert [each.read() for each in second] == [[["woken", [["2-0", ["f", "v"]]]]]] * 6


class Workers:
    """Three that each die now and then with entries in hand, and come back under another name."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.done = set()
        self.first_deliveries = []
        self.deaths = 0
        self.stopping = threading.Event()

    def run(self, seed):
        random = Random(seed)
        while not self.stopping.wait(0.01):
            node = random.choice(list(self.cluster))
            with suppress(EOFError, OSError), Connection(node.host, node.port) as connection:
                self.live(connection, f"worker-{random.random()}", random)

    def take(self, connection, name):
        claimed = connection.call("XAUTOCLAIM", "jobs", "all", name, 200, 0, "COUNT", 5)
        if not isinstance(claimed, Error) and claimed[1]:
            return claimed[1]
        read = connection.call("XREADGROUP", "GROUP", "all", name, "COUNT", 5, "BLOCK", 50,
                               "STREAMS", "jobs", ">")
        entries = read[0][1] if isinstance(read, list) else []
        self.first_deliveries += [identity for identity, _ in entries]
        return entries

    def live(self, connection, name, random):
        while not self.stopping.is_set():
            for identity, fields in self.take(connection, name):
                if random.random() < 0.02:
                    self.deaths += 1
                    return
                self.done.add(int(fields[1]))
                connection.call("XACK", "jobs", "all", identity)


def test_a_group_finishes_every_entry_while_workers_and_nodes_are_killed(three):
    three[0].call("XGROUP", "CREATE", "jobs", "all", 0, "MKSTREAM")
    workers, added = Workers(three), 0
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(workers.run, seed) for seed in range(3)]
        try:
            for round_ in range(4):
                leader = wait_until_whole(three)
                survivor, follower = followers_of(three, leader)
                victim = follower if round_ == 1 else leader
                pipeline(survivor.connect(),
                         *[["XADD", "jobs", "*", "n", added + number] for number in range(300)])
                added += 300
                wait_until(lambda: len(workers.done) > added - 280, "they are at work")
                victim.kill()
                victim.start()
            wait_until(lambda: len(workers.done) == added, "every entry is done")
            wait_until(lambda: three[0].call("XPENDING", "jobs", "all")[0] == 0, "none is pending")
        finally:
            workers.stopping.set()
        for run in runs:
            run.result()

    assert workers.done == set(range(added)) and workers.deaths > 0
    assert len(workers.first_deliveries) == len(set(workers.first_deliveries))
    assert as_dict(three[0].call("XINFO", "GROUPS", "jobs")[0])["lag"] == 0


def test_metrics_and_status_show_each_stream_and_group(new_cluster):
    node = start_alone(new_cluster(0))
    pipeline(node.connect(), *[["XADD", 'a"\xff', number, "f", "v"] for number in range(1, 6)],
             ["XADD", 'a"\xfe', "*", "f", "v"], ["XGROUP", "CREATE", 'a"\xff', "g\n", 0],
             ["XREADGROUP", "GROUP", "g\n", "ann", "COUNT", 2, "STREAMS", 'a"\xff', ">"],
             ["XDEL", 'a"\xff', 4], ["SET", "other", "v"])
    labels = 'database="0",stream="a%22%FF"'
    expected = {"fanbus_streams": 2, "fanbus_stream_entries": 5,
                f"fanbus_stream_length{{{labels}}}": 4,
                'fanbus_stream_length{database="0",stream="a%22%FE"}': 1,
                f'fanbus_stream_group_lag{{{labels},group="g%0A"}}': 2,
                f'fanbus_stream_group_pending{{{labels},group="g%0A"}}': 2}

    wait_until(lambda: {name: value for name, value in metrics(node).items()
                        if name.startswith("fanbus_stream")} == expected, "the metrics show them")
    streams = status(node)["nodes"][0]["queues"]["streams"]
    assert [(each["length"], each["groups"]) for each in streams if each["groups"]] == [
        (4, [{"name": "g\n", "lag": 2, "pending": 2}])]


def test_with_a_password_only_an_admins_scrape_names_streams(new_cluster):
    node = start_alone(new_cluster(0), password="sesame")
    pipeline(node.connect(), ["AUTH", "sesame"], ["XADD", "private", "*", "f", "v"])

    wait_until(lambda: "private" in fetch(node, "/metrics", credentials=":sesame").text, "it shows")
    assert metrics(node)["fanbus_streams"] == 1 and "private" not in fetch(node, "/metrics").text
    assert fetch(node, "/metrics", credentials=":guess").status == 401
