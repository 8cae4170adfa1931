"""Deliver or disconnect: three real nodes under load, and things that go wrong with one."""

import time

import pytest

from harness.marks import heavy, is_sanitized
from harness.streams import Stream
from harness.traffic import KIB, MIB, NO_WAIT_S, ONE_WAIT_S, Traffic, assert_counted_everywhere
from harness.waiting import wait_until


def times_lagging(nodes):
    return sum(node.info()["fanbus_times_lagging"] for node in nodes)


def test_a_short_freeze_delays_one_reply_and_loses_nothing(new_cluster):
    a, b, c = cluster = new_cluster(3)

    with Traffic([a, b], listeners=[c]) as traffic:
        c.freeze()
        time.sleep(3)
        assert [a.members(), b.members()] == [2, 2]
        c.thaw()
        cluster.wait_until_formed()

    assert traffic.longest_wait_s() <= ONE_WAIT_S
    assert traffic.next_wait_s() < NO_WAIT_S
    assert traffic.counts() == {2, 3}


@heavy
def test_a_freeze_that_outlasts_the_log_ends_in_a_disconnect_and_not_a_gap(new_cluster, program):
    a, b, c = cluster = new_cluster(3)
    stream = Stream(size=1_000_000)
    *healthy, frozen = [stream.checker(node) for node in cluster]
    publisher = stream.publisher(a, paced_by=healthy)
    publisher.publish(10)

    c.freeze()
    publisher.publish(1200)
    wait_until(lambda: a.info()["fanbus_overflown_bytes"] > 0, "the log has overflown")
    info = a.info()
    c.thaw()

    frozen.expect_disconnect()
    assert 10 <= frozen.received < publisher.answered
    assert c.info()["fanbus_disconnects_loss"] == 1
    assert info["fanbus_replay_log_bytes"] <= 256 * MIB + MIB, "the limit and a call under way"
    for checker in healthy:
        checker.expect_all(publisher)
    cluster.wait_until_formed()
    assert_counted_everywhere(cluster)
    print(f"origin's peak: {a.peak_rss_bytes() / MIB:.0f} MiB, wait {max(publisher.waits_s):.3f} s")
    assert max(publisher.waits_s) <= ONE_WAIT_S
    assert is_sanitized(program) or a.peak_rss_bytes() < 500 * MIB


@pytest.mark.parametrize("count, outbox_mib, mib_per_s", [
    (2000, 16, 40), pytest.param(1000, 12, 1.5, marks=heavy),
])
def test_replay_is_paced_for_a_subscriber_whose_outbox_is_smaller_than_the_backlog(
        new_cluster, count, outbox_mib, mib_per_s):
    a, b = cluster = new_cluster(2, max_outbox_size=f"{outbox_mib}MiB")
    stream = Stream(size=32 * KIB)
    subscriber = b.connect().subscribe(stream.channel)
    b.freeze()
    stream.publisher(a).publish(count)
    expected = stream.frames(0, range(count))

    b.thaw()
    received = bytearray()
    while len(received) < len(expected) and (data := subscriber.read_bytes()):
        received += data
        time.sleep(len(data) / (mib_per_s * MIB))

    assert b.info()["fanbus_disconnects_outbox"] == 0
    is_whole = received == expected
    assert is_whole and subscriber.pending() == []
    assert a.info()["fanbus_replayed_bytes"] > 2 * outbox_mib * MIB
    cluster.wait_until_formed()


def test_a_killed_node_delays_nobody_and_counts_as_soon_as_it_is_back(new_cluster):
    a, b, c = new_cluster(3)

    with Traffic([a, b]) as traffic:
        for _ in range(5):
            c.kill()
            traffic.flow()
            c.start()
            subscriber = c.connect().subscribe("back")
            assert [node.call("PUBLISH", "back", node.name) for node in (a, b)] == [1, 1]
            assert subscriber.pending() == [["message", "back", node.name] for node in (a, b)]
            latecomer = traffic.stream.checker(c, from_start=False)
            traffic.flow()
            latecomer.expect_all(*traffic.publishers)

    assert traffic.longest_wait_s() < NO_WAIT_S


def test_a_rolling_restart_disturbs_nobody_on_the_other_nodes(new_cluster):
    cluster = new_cluster(3, drain_time="100ms")

    for node in cluster:
        others = [other for other in cluster if other is not node]
        with Traffic(others, channel=node.name) as traffic:
            leaver = traffic.stream.checker(node, from_start=False)
            traffic.flow()
            node.restart()
            leaver.expect_disconnect()
            cluster.wait_until_formed()
        assert traffic.longest_wait_s() < NO_WAIT_S

    assert_counted_everywhere(cluster)


def test_scaling_from_three_to_five_and_back_disturbs_nobody(new_cluster):
    cluster = new_cluster(3)

    with Traffic(cluster) as traffic:
        extras = [cluster.add_node(seeds=cluster[:3]) for _ in range(2)]
        cluster.wait_until_formed()
        assert_counted_everywhere(cluster)
        for node in extras:
            node.stop()
            traffic.flow()
        cluster.wait_until_formed()

    assert traffic.counts() == {3}
    assert traffic.longest_wait_s() < NO_WAIT_S


def test_a_subscriber_that_never_reads_is_cut_and_nobody_else_notices(new_cluster):
    a, b, c = cluster = new_cluster(3)
    stream = Stream(size=32 * KIB)
    stuck = b.connect().subscribe(stream.channel)
    checkers = [stream.checker(node) for node in cluster]
    publisher = stream.publisher(a, paced_by=checkers)

    publisher.publish(2000)
    assert publisher.counts == {4: 2000}, "62.5 MiB fit the default outbox"
    publisher.publish(500)

    assert b.info()["fanbus_disconnects_outbox"] == 1
    prefix = stuck.read_until_closed()
    assert prefix and stream.frames(0, range(publisher.answered)).startswith(prefix)
    for checker in checkers:
        checker.expect_all(publisher)
    print(f"longest wait: {max(publisher.waits_s):.3f} s")
    assert max(publisher.waits_s) < NO_WAIT_S
    assert times_lagging(cluster) == 0


@heavy
def test_the_largest_message_crosses_without_any_member_lagging(new_cluster):
    cluster = new_cluster(3)
    stream = Stream(size=32 * MIB)
    checkers = [stream.checker(node) for node in cluster]
    publisher = stream.publisher(cluster[0])

    with Traffic(cluster) as traffic:
        publisher.publish(1)
        for checker in checkers:
            checker.expect_all(publisher)

    print(f"answered after {publisher.waits_s[0]:.3f} s")
    assert publisher.counts == {3: 1}
    assert traffic.counts() == {3}
    assert times_lagging(cluster) == 0
