"""A node ends after it has answered publishes: subscribers elsewhere have them, or are closed."""

import pytest

from harness.marks import needs_root
from harness.network import Network
from harness.resp import encode
from harness.streams import Stream
from harness.traffic import MIB, Traffic
from harness.waiting import wait_until


@pytest.mark.parametrize("end, restarts, count, size", [
    ("kill", False, 2000, 10_000), ("kill", True, 2000, 10_000), ("stop", False, 2000, 10_000),
    ("stop", True, 1, 8 * MIB), ("kill", False, 1, 8 * MIB),
])
def test_a_node_that_was_frozen_meanwhile_closes_its_subscribers_first(
        new_cluster, end, restarts, count, size):
    a, b, c = new_cluster(3)
    stream = Stream(size=size)
    subscriber = b.connect().subscribe(stream.channel)
    b.freeze()
    stream.publisher(a).publish(count)
    getattr(a, end)()
    wait_until(lambda: "has ended" in c.log() or "said goodbye" in c.log(), "the third node knows")
    if restarts:
        a.start()

    b.thaw()
    c.call("PUBLISH", stream.channel, "later")

    received = subscriber.read_until_closed()
    is_unbroken = stream.frames(0, range(count)).startswith(received)
    assert is_unbroken and not received.endswith(encode("message", stream.channel, "later"))
    assert b.info()["fanbus_disconnects_loss"] == 1


@pytest.mark.parametrize("size", [2, 3])
def test_a_kill_under_load_disconnects_nobody_elsewhere(new_cluster, size):
    victim, *others = cluster = new_cluster(size, member_timeout="5s")
    stream = Stream()
    checkers = [stream.checker(node) for node in others]

    for _ in range(3):
        publisher = stream.publisher(victim).start_steady(pause_s=0)
        wait_until(lambda: publisher.answered > 100, "publishes are answered")
        victim.kill()
        with pytest.raises((EOFError, ConnectionError)):
            publisher.join()
        victim.start()
        cluster.wait_until_formed()
        for checker in checkers:
            checker.expect_all(publisher)

    assert [node.info()["fanbus_disconnects_loss"] for node in others] == [0] * len(others)


@needs_root
def test_an_origin_that_dies_behind_a_partition_closes_subscribers(new_cluster, tmp_path):
    with Network(new_cluster(0), tmp_path) as network:
        a, b, c = [network.new_node() for _ in range(3)]
        network.cluster.start()
        stream = Stream()
        checkers = [stream.checker(node) for node in (b, c)]
        publisher = stream.publisher(a)
        publisher.publish(10)

        network.hosts[a].drop("input", f"ip saddr {{ {b.host}, {c.host} }}")
        network.hosts[a].drop("output", f"ip daddr {{ {b.host}, {c.host} }}")
        publisher.publish(10)
        a.kill()
        network.hosts[a].heal_for_resets()

        for checker in checkers:
            checker.expect_disconnect()
            assert checker.received < 20
        with Traffic([b, c]):
            pass
