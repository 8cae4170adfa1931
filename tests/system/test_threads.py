"""Several workers in one node still look like one Redis."""

import os
import random
import re
from pathlib import Path

import pytest

from harness.resp import PONG, encode
from harness.streams import Stream
from harness.traffic import KIB
from harness.waiting import wait_until

WORKERS = 4


@pytest.fixture
def node(new_cluster):
    node = new_cluster(0).new_node(threads=WORKERS)
    node.start()
    return node


@pytest.fixture(params=[1, 3], ids=["alone", "cluster"])
def nodes(request, new_cluster):
    if request.param == 1:
        return [request.getfixturevalue("node")]
    return new_cluster(3, threads=WORKERS, member_timeout="20s").nodes


def clients_per_worker(node):
    """Each worker has an epoll set, and the kernel shows which sockets are in it."""
    process = Path(f"/proc/{node.pid}")
    connected = {int(row.split()[9]) for row in (process / "net/tcp").read_text().splitlines()
                 if row.split()[1].endswith(f":{node.port:04X}") and row.split()[3] == "01"}
    counts = []
    for descriptor in (process / "fdinfo").iterdir():
        try:
            watched = re.findall(r"^tfd:.* ino:(\w+)", descriptor.read_text(), re.MULTILINE)
        except FileNotFoundError:
            continue
        counts.append(len(connected & {int(inode, 16) for inode in watched}))
    return [count for count in counts if count > 0]


def connect_evenly(node, each):
    """Returns clients of which every worker has `each`."""
    first = node.connect()
    wait_until(lambda: "connected_clients:1\r" in first.call("INFO"), "earlier clients are gone")
    clients = [first] + [node.connect() for _ in range(each * WORKERS - 1)]
    assert {client.call("PING") for client in clients} == {PONG}
    return clients


def test_connections_are_spread_evenly_also_after_some_have_left(node):
    clients = connect_evenly(node, 10)
    assert clients_per_worker(node) == [10] * WORKERS

    for client in clients[1::WORKERS]:
        client.close()
    wait_until(lambda: "connected_clients:30\r" in clients[0].call("INFO"), "they are gone")
    assert [node.connect().call("PING") for _ in range(10)] == [PONG] * 10

    assert clients_per_worker(node) == [10] * WORKERS


@pytest.mark.parametrize("size, messages", [(16, 20_000), (20 * KIB, 50)])
def test_every_workers_subscribers_get_every_message_in_order(nodes, size, messages):
    stream = Stream(size=size)
    checkers = [stream.checker(nodes[-1]) for _ in range(WORKERS)]
    publishers = [stream.publisher(nodes[0], paced_by=checkers) for _ in range(WORKERS)]

    for publisher in publishers:
        publisher.start(messages)
    for publisher in publishers:
        publisher.join()
        assert publisher.counts == {WORKERS: messages}

    for checker in checkers:
        checker.expect_all(*publishers)


def test_a_confirmed_subscription_gets_what_another_worker_publishes_next(nodes):
    clients = connect_evenly(nodes[0], 2)
    subscribers = clients[:WORKERS]
    publishers = clients[WORKERS:] + [node.connect() for node in nodes]

    for turn in range(700):
        channel = f"channel.{turn}"
        subscriber = subscribers[turn % WORKERS].subscribe(channel)
        assert publishers[turn % len(publishers)].call("PUBLISH", channel, "now") == 1
        assert subscriber.read() == ["message", channel, "now"]


def test_a_pipeline_over_many_channels_has_each_channels_own_count(nodes):
    """Worker N has the channels whose number has bit N set."""
    channels = range(1 << WORKERS)
    subscribers = [client.subscribe(*(f"c{n}" for n in channels if n >> worker & 1))
                   for worker, client in enumerate(connect_evenly(nodes[-1], 1))]
    sent = [n for n in random.Random(1).choices(channels, k=3000) for _ in range(1 + n % 3)]
    publisher = nodes[0].connect()

    publisher.write(b"".join(encode("PUBLISH", f"c{n}", i) for i, n in enumerate(sent)))

    assert publisher.read_many(len(sent)) == [n.bit_count() for n in sent]
    for worker, subscriber in enumerate(subscribers):
        assert subscriber.pending() == [["message", f"c{n}", str(i)]
                                        for i, n in enumerate(sent) if n >> worker & 1]


def test_workers_with_no_subscriber_sleep_through_publishes(node):
    def count_sleeps():
        return sorted(int(re.search(r"\nvoluntary_\w+:\s+(\d+)", status.read_text())[1])
                      for status in Path(f"/proc/{node.pid}/task").glob("*/status"))

    publisher = node.connect()
    before = count_sleeps()
    assert {publisher.call("PUBLISH", "nobody", "x") for _ in range(2000)} == {0}

    # The publisher's worker, and the first, which keeps messages for those who resume.
    assert count_sleeps()[-3] - before[-3] < 1000


def test_publishes_that_follow_a_reply_arrive_in_order_across_workers(nodes):
    clients = [connect_evenly(node, 2) for node in nodes]
    subscribers = [client.subscribe("turns") for each in clients for client in each[:WORKERS]]
    publishers = [client for each in clients for client in each[WORKERS:]]

    for turn in range(600):
        assert publishers[turn % len(publishers)].call("PUBLISH", "turns", turn) == len(subscribers)

    for subscriber in subscribers:
        assert subscriber.pending() == [["message", "turns", str(turn)] for turn in range(600)]


def test_a_transaction_counts_the_subscribers_of_every_worker(node):
    publisher, *others = connect_evenly(node, 1)
    subscribers = [client.subscribe("a") for client in others]

    publisher.write(encode("MULTI") + encode("PUBLISH", "a", "one") + encode("PING")
                    + encode("PUBLISH", "a", "two") + encode("EXEC"))

    assert publisher.read_many(5)[-1] == [3, PONG, 3]
    for subscriber in subscribers:
        assert subscriber.pending() == [["message", "a", "one"], ["message", "a", "two"]]


def test_info_and_pubsub_count_a_name_once_however_many_workers_have_it(node):
    for index, client in enumerate(connect_evenly(node, 2)):
        for command in ("subscribe", "psubscribe", "ssubscribe"):
            client.subscribe("shared", f"own.{index}", command=command)
    assert node.call("PUBLISH", "shared", "hello") == 16

    expected = {"pubsub_clients": 8, "pubsub_channels": 9, "pubsub_patterns": 9,
                "pubsubshard_channels": 9, "fanbus_subscriptions": 48, "fanbus_delivered": 16}
    assert expected.items() <= node.info().items()
    assert node.info()["fanbus_workers"] == WORKERS
    assert node.call("PUBSUB", "NUMPAT") == len(node.call("PUBSUB", "CHANNELS")) == 9
    assert node.call("PUBSUB", "NUMSUB", "shared") == ["shared", 8]

    node.close_connections()
    gauges = dict.fromkeys(expected.keys() - {"fanbus_delivered"}, 0) | {"connected_clients": 1}
    wait_until(lambda: gauges.items() <= node.info().items(), "every figure is back to nothing")


def test_client_list_and_kill_reach_every_worker(node):
    def listed():
        return sorted(map(int, re.findall(r"^id=(\d+)", admin.call("CLIENT", "LIST"), re.M)))

    admin, *others = clients = connect_evenly(node, 2)
    ids = [client.call("CLIENT", "ID") for client in clients]
    assert listed() == sorted(set(ids)) and len(set(ids)) == 8

    assert admin.call("CLIENT", "KILL", "ID", ids[1]) == 1
    for client in others[1:5]:
        client.subscribe("a")
    assert admin.call("CLIENT", "KILL", "TYPE", "pubsub") == 4

    assert [client.read_until_closed() for client in others[:5]] == [b""] * 5
    assert listed() == sorted([ids[0], *ids[6:]])


@pytest.mark.parametrize("cpus", [1, 2, 4])
def test_threads_auto_follows_the_cpus_that_the_node_may_use(new_cluster, cpus):
    allowed = sorted(os.sched_getaffinity(0))[:cpus]
    if len(allowed) < cpus:
        pytest.skip(f"needs {cpus} CPUs")

    node, = new_cluster(1, threads="auto", prefix=["taskset", "-c", ",".join(map(str, allowed))])

    assert node.info()["fanbus_workers"] == max(1, cpus - 1)
