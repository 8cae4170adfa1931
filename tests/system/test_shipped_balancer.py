"""Whose connections deploy/compose/haproxy.cfg cuts, and what becomes of the bytes on them."""

import re
import signal
import time
from contextlib import suppress

import pytest

from harness.cluster import Node
from harness.marks import applications
from harness.process import output_of
from harness.resp import OK, PONG, encode
from harness.waiting import sooner_than, wait_until

pytestmark = applications

# The balancer cuts a node's clients at most 3.1 s after the first check could have failed.
LONGER_THAN_THE_CHECKS_S = 4
LONGER_THAN_THE_OVERLAP_S = 2
MESSAGE_SIZE = 16 << 10
FITS_THE_READERS_SOCKET = 2
FILLS_THE_BALANCERS_SEND_BUFFER = 240  # Linux lets it grow to 4 MiB
FILLS_THE_BALANCER = 768

each_ending = pytest.mark.parametrize("end", [Node.stop, Node.kill], ids=["drain", "kill"])
# Each worker closes its first client at once, so all clients must be on one.
slow_drain = pytest.mark.parametrize("node_flags", [{"drain_time": "60s", "threads": 1}])


@pytest.fixture
def balancer(shipped_balancer):
    return shipped_balancer


@pytest.fixture
def cluster(shipped_balancer):
    return shipped_balancer.cluster


def is_served(connection):
    with suppress(EOFError, ConnectionError):
        return connection.call("PING") == PONG
    return False


def test_only_a_frozen_nodes_clients_are_cut_and_it_is_used_again_when_it_thaws(cluster, balancer):
    unlucky, *others = [balancer.connect_to(node) for node in cluster]

    cluster[0].freeze()

    with sooner_than(5):
        assert unlucky.read_until_closed() == b""
        assert all(is_served(balancer.connect()) for _ in cluster)
    assert all(map(is_served, others))
    cluster[0].thaw()
    balancer.wait_until_all_are_used()


def test_a_short_freeze_cuts_nobody(cluster, balancer):
    connection = balancer.connect_to(cluster[0])

    cluster[0].freeze()
    time.sleep(1.2)
    cluster[0].thaw()

    assert is_served(connection)
    assert "DOWN" not in balancer.log()


@slow_drain
def test_a_draining_node_keeps_its_clients_and_gets_no_new_ones(cluster, balancer):
    # The node closes one of them at once, and the next after 20 s.
    connections = [balancer.connect_to(cluster[0]) for _ in range(3)]
    wait_until(lambda: cluster[0].info()["connected_clients"] == 4, "only these are connected")

    cluster[0].send_signal(signal.SIGTERM)
    balancer.wait_for_log("is stopping")
    time.sleep(LONGER_THAN_THE_CHECKS_S)

    assert sum(map(is_served, connections)) >= 2
    assert all(is_served(balancer.connect()) for _ in cluster)
    assert "DOWN" not in balancer.log()
    cluster[0].kill()


@slow_drain
def test_a_node_that_freezes_while_it_drains_is_cut(cluster, balancer):
    connections = [balancer.connect_to(cluster[0]) for _ in range(3)]
    cluster[0].send_signal(signal.SIGTERM)
    balancer.wait_for_log("is stopping")

    cluster[0].freeze()

    with sooner_than(5):
        assert not any(map(is_served, connections))
    cluster[0].kill()


def test_a_thawed_node_does_not_run_the_publishes_of_connections_that_were_cut(cluster, balancer):
    frozen, healthy, _ = cluster
    subscriber = healthy.connect().subscribe("news")
    connections = [balancer.connect_to(frozen)]

    frozen.freeze()
    # One of these waits in the frozen node's listen queue.
    connections += [balancer.connect() for _ in cluster]
    sent, cut = [], 0
    pipelines = [[f"{index}:{number}" for number in range(100)] for index in range(4)]
    for connection, pipeline in zip(connections, pipelines):
        connection.write(b"".join(encode("PUBLISH", "news", text) for text in pipeline))
    for connection, pipeline in zip(connections, pipelines):
        sent += pipeline
        try:
            connection.read_many(len(pipeline))
        except (EOFError, ConnectionError):
            cut += 1
            with balancer.connect() as second:
                for text in pipeline:
                    second.call("PUBLISH", "news", text)
    frozen.thaw()
    balancer.wait_until_all_are_used()
    wait_until(lambda: frozen.info()["connected_clients"] == 1, "it has seen that they are cut")
    frozen.call("PUBLISH", "news", "last")

    assert cut == 2
    assert sorted(text for _, _, text in subscriber.pending()) == sorted([*sent, "last"])


class Feed:
    """Numbered messages from a node that stays up, and a resumable reader that is in no hurry."""

    def __init__(self, balancer):
        self.balancer = balancer
        self.node, self.publishing_node, _ = balancer.cluster
        self.published = 0
        self.reader = self._subscribe(balancer.connect_to(self.node))

    def publish(self, count):
        with self.publishing_node.connect() as publisher:
            for number in range(self.published, self.published + count):
                publisher.call("PUBLISH", "feed", str(number).ljust(MESSAGE_SIZE))
        self.published += count

    def read_to_the_close(self):
        numbers = []
        with suppress(EOFError, ConnectionError):
            while True:
                numbers.append(int(self.reader.read()[2]))
        return numbers

    def resume(self):
        """Returns what comes on a new connection, up to a message published after its return."""
        self.reader.close()
        self.publish(1)
        self.reader = self._subscribe(self.balancer.connect())
        self.publish(1)
        numbers = []
        while self.published - 1 not in numbers[-1:]:
            numbers.append(int(self.reader.read()[2]))
        return numbers

    def end_node_and_read(self, end):
        """Returns what comes on the old connection once the balancer has cut it, and on the new."""
        end(self.node)
        self.balancer.wait_until_down(self.node)
        before, after = self.read_to_the_close(), self.resume()
        assert before == list(range(len(before)))
        assert after == list(range(after[0], self.published))
        return before, after

    @staticmethod
    def _subscribe(connection):
        assert connection.call("CLIENT", "SETNAME", "resume:reader") == OK
        return connection.subscribe("feed")


@pytest.mark.parametrize("node_flags", [{"member_timeout": "20s"}])
def test_a_drain_waits_for_the_readers_own_close_and_then_nothing_is_repeated(balancer):
    feed = Feed(balancer)
    feed.publish(FILLS_THE_BALANCER)

    feed.node.send_signal(signal.SIGTERM)
    time.sleep(LONGER_THAN_THE_CHECKS_S)
    before = feed.read_to_the_close()
    time.sleep(LONGER_THAN_THE_OVERLAP_S)
    feed.node.assert_alive()
    after = feed.resume()

    assert before + after == list(range(feed.published))
    with sooner_than(10):
        assert feed.node.wait() == 0


@each_ending
def test_a_stalled_reader_misses_nothing_that_reached_its_own_socket(balancer, end):
    feed = Feed(balancer)
    feed.publish(FITS_THE_READERS_SOCKET)
    time.sleep(LONGER_THAN_THE_OVERLAP_S)

    before, after = feed.end_node_and_read(end)

    assert after[0] <= len(before)


@each_ending
@pytest.mark.parametrize("node_flags", [{"resume_overlap": "15s"}])
def test_a_stalled_reader_misses_nothing_while_it_is_within_the_overlap(balancer, end):
    feed = Feed(balancer)
    feed.publish(FILLS_THE_BALANCER)
    time.sleep(LONGER_THAN_THE_OVERLAP_S)

    before, after = feed.end_node_and_read(end)

    assert after[0] <= len(before)


@each_ending
def test_a_reader_stalled_for_longer_loses_no_more_than_the_balancer_had_taken(balancer, end):
    feed = Feed(balancer)
    # The worst case: the balancer goes on acknowledging for seconds what it cannot pass on.
    feed.publish(FILLS_THE_BALANCERS_SEND_BUFFER)
    for _ in range(30):
        feed.publish(1)
        time.sleep(0.2)
    taken = most_bytes_acknowledged(feed.node)

    before, after = feed.end_node_and_read(end)

    print(f"of {feed.published} messages, {len(before)} came, and then those from {after[0]} on")
    assert after[0] <= taken // MESSAGE_SIZE


def most_bytes_acknowledged(node):
    sockets = output_of("ss", "-Hti", "src", f"{node.host}:{node.port}")
    return max(map(int, re.findall(r"bytes_acked:(\d+)", sockets)))
