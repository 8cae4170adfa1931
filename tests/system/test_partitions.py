"""Three nodes on hosts of their own, and a network that drops packets without a word."""

import pytest

from harness.copies import cut_off
from harness.marks import needs_root
from harness.network import BUS_PORT, Network
from harness.streams import Stream
from harness.traffic import KIB, NO_WAIT_S, ONE_WAIT_S, Traffic, assert_counted_everywhere
from harness.waiting import wait_until

pytestmark = needs_root


@pytest.fixture
def network(new_cluster, tmp_path):
    with Network(new_cluster(0), tmp_path) as network:
        yield network


def start_three(network, **flags):
    nodes = [network.new_node(**flags) for _ in range(3)]
    network.cluster.start()
    return nodes


def wait_for_members(network, counts):
    wait_until(lambda: [node.members() for node in network.cluster] == counts,
               f"the nodes have {counts} members")


def heal(network, node):
    network.hosts[node].heal()
    network.cluster.wait_until_formed()


def assert_waited_once(traffic):
    assert traffic.longest_wait_s() <= ONE_WAIT_S
    assert traffic.next_wait_s() < NO_WAIT_S


def test_both_sides_of_a_partition_serve_and_get_everything_once_it_heals(network):
    a, b, c = nodes = start_three(network)

    with Traffic(nodes) as traffic:
        cut_off(network, c)
        wait_for_members(network, [2, 2, 1])
        traffic.flow(1000)
        assert [node.call("PUBSUB", "NUMSUB", "traffic")[1] for node in nodes] == [2, 2, 1]
        heal(network, c)

    assert_waited_once(traffic)
    assert_counted_everywhere(nodes)


@pytest.mark.parametrize("match", ["", f"tcp dport {BUS_PORT}"], ids=["packets", "connections"])
def test_a_one_way_partition_loses_nothing(network, match):
    a, b, c = nodes = start_three(network)

    with Traffic(nodes) as traffic:
        network.hosts[c].drop("input", f"ip saddr {a.host} {match}")
        wait_for_members(network, [2, 3, 2])
        traffic.flow(1000)
        heal(network, c)

    assert_waited_once(traffic)
    assert set(traffic.publishers[1].counts) == {3}
    assert_counted_everywhere(nodes)


def test_a_partition_that_outlasts_the_log_disconnects_only_those_who_missed_something(network):
    a, b, c = nodes = start_three(network, replay_log_size="1MiB")
    stream = Stream(size=KIB)
    *near, far = [stream.checker(node) for node in nodes]
    bystander = c.connect()
    publisher = stream.publisher(a)
    publisher.publish(10)

    cut_off(network, c)
    publisher.publish(8000)
    heal(network, c)

    far.expect_disconnect()
    assert 10 <= far.received < publisher.answered
    for checker in near:
        checker.expect_all(publisher)
    assert bystander.pending() == []
    assert [node.info()["fanbus_disconnects_loss"] for node in nodes] == [0, 0, 1]
    assert_counted_everywhere(nodes)
