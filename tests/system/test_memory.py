"""Whatever some clients ask, a node stays within a real memory limit and serves the others."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness.cgroup import MemoryCap
from harness.marks import heavy
from harness.resp import Error, encode
from harness.traffic import KIB, MIB, Traffic
from harness.waiting import wait_until

CAP = 1024 * MIB

pytestmark = heavy


@pytest.fixture
def cap():
    with MemoryCap(CAP) as cap:
        yield cap


@pytest.fixture(params=[1, 8], ids=["1 worker", "8 workers"])
def node(cap, new_cluster, request):
    """Under the cap with default settings, beside a second node, and with a load on both."""
    cluster = new_cluster(0, queue_node="node-1", member_timeout="20s")
    node = cluster.new_node(prefix=cap.prefix, threads=request.param)
    cluster.new_node()
    cluster.start()
    with Traffic(cluster):
        yield node
    print(f"peak: {node.peak_rss_bytes() / MIB:.0f} MiB")
    wait_until(lambda: node.close_connections() or node.info()["fanbus_used_client_memory"] < MIB,
               "all that was counted is released")


def all_at_once(node, count, act):
    """Returns what `act` gives for each of `count` clients, or None where the node closed it."""
    def attempt(client):
        with suppress(EOFError, ConnectionError):
            return act(client)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(attempt, [node.connect() for _ in range(count)]))


def sender(request):
    return lambda client: client.write(request) or client.read()


def is_out_of_memory(reply):
    return isinstance(reply, Error) and reply.text.startswith("OOM")


def test_the_defaults_follow_the_cap(new_cluster):
    names = ["max-client-memory", "replay-log-size", "max-outbox-size", "max-message-size",
             "max-resume-size"]
    with MemoryCap(256 * MIB) as cap, new_cluster(0).new_node(prefix=cap.prefix) as node:
        sizes = [int(node.call("CONFIG", "GET", name)[1]) for name in names]

    assert sizes == [128 * MIB, 32 * MIB, 32 * MIB, 16 * MIB, 32 * MIB]


def test_many_of_the_largest_messages_at_once_all_get_through(node):
    replies = all_at_once(node, 40, sender(encode("PUBLISH", "large", bytes(32 * MIB))))

    assert replies == [0] * 40


def test_large_requests_that_never_end_are_closed(node):
    request = encode("PUBLISH", "large", bytes(32 * MIB))[:-1]

    all_at_once(node, 40, lambda client: client.write(request))

    wait_until(lambda: node.info()["fanbus_disconnects_memory"] > 0, "the largest are closed")


def test_a_crowd_of_smaller_requests_that_never_end_is_closed(node):
    request = encode("PUBLISH", "large", bytes(2 * MIB))[:-1]

    all_at_once(node, 600, lambda client: client.write(request))

    wait_until(lambda: node.info()["fanbus_disconnects_memory"] > 0, "the largest are closed")


def test_a_range_too_large_for_the_limit_is_refused_and_smaller_ones_are_served(node):
    producer = node.connect()
    for _ in range(24):
        producer.call("RPUSH", "list", *[bytes(100_000)] * 100)

    replies = all_at_once(node, 3, sender(encode("LRANGE", "list", 0, -1)))

    assert all(map(is_out_of_memory, replies))
    assert len(producer.call("LRANGE", "list", 0, 499)) == 500


def test_large_replies_that_nobody_reads_stay_within_the_limit(node):
    for _ in range(3):
        node.call("RPUSH", "list", *[bytes(100_000)] * 100)

    def ask(client):
        client.send("LRANGE", "list", 0, -1)
        return client.socket.recv(1, socket.MSG_PEEK)

    wait_until(lambda: all_at_once(node, 8, ask) and node.info()["fanbus_disconnects_memory"] > 0,
               "the largest are closed")
    assert node.call("LLEN", "list") == 300


def test_a_small_transaction_cannot_build_a_huge_reply(node):
    def transact(client):
        client.write(b"MULTI\r\n" + encode("COMMAND") * 100_000 + b"EXEC\r\nQUIT\r\n")
        return client.read_until_closed()

    assert all(b"-EXECABORT" in replies for replies in all_at_once(node, 3, transact))


def test_one_subscriber_cannot_take_all_the_room_for_names(node):
    hoarder = node.connect()
    for batch in range(CAP // (400 * 4 * KIB)):
        names = [f"{batch}.{i}.".ljust(4 * KIB, "n") for i in range(400)]
        if is_out_of_memory(hoarder.call("SUBSCRIBE", *names)):
            break
        hoarder.read_many(len(names) - 1)

    assert 64 * MIB < node.info()["fanbus_name_memory"] < CAP / 4
    node.connect().subscribe("modest")
    assert all(map(is_out_of_memory, all_at_once(node, 8, sender(encode("PUBSUB", "CHANNELS")))))
    assert node.call("PUBSUB", "CHANNELS", "mod*") == ["modest"]
