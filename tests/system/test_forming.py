"""How nodes come to be a cluster, and who is left out."""

import signal

import pytest

from harness.waiting import sooner_than, wait_until


def assert_acts_as_one(nodes):
    subscribers = [node.connect().subscribe("roll call") for node in nodes]
    for node in nodes:
        assert node.call("PUBLISH", "roll call", node.name) == len(nodes)
    for subscriber in subscribers:
        assert subscriber.pending() == [["message", "roll call", node.name] for node in nodes]
        subscriber.call("UNSUBSCRIBE")


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_a_node_without_peers_is_a_whole_broker_and_stops_cleanly(new_cluster, stop_signal):
    node = new_cluster(0).new_node()
    node.start()
    assert node.members() == 1
    assert_acts_as_one([node])
    subscriber = node.connect().subscribe("a")
    assert node.call("PUBLISH", "a", "last") == 1

    node.stop(stop_signal)

    assert subscriber.read() == ["message", "a", "last"]
    assert subscriber.read_until_closed() == b""


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)], ids=str)
def test_nodes_start_in_any_order(new_cluster, order):
    cluster = new_cluster(0)
    nodes = [cluster.new_node() for _ in range(3)]

    for index in order:
        nodes[index].seed_with(nodes[:1])
        nodes[index].start()

    cluster.wait_until_formed()
    assert_acts_as_one(nodes)


def test_a_node_serves_while_its_peers_have_yet_to_start(new_cluster):
    cluster = new_cluster(0)
    early, late = cluster.new_node(), cluster.new_node()
    for node in cluster:
        node.seed_with(cluster)

    early.start()
    assert_acts_as_one([early])

    late.start()
    cluster.wait_until_formed()
    assert_acts_as_one([early, late])


def test_a_killed_peer_blocks_nobody_and_rejoins(new_cluster):
    a, b, c = cluster = new_cluster(3, member_timeout="20s")
    c.connect().subscribe("roll call")

    c.kill()
    with sooner_than(10):
        assert_acts_as_one([a, b])

    c.start()
    cluster.wait_until_formed()
    assert_acts_as_one([a, b, c])


@pytest.mark.parametrize("secret", ["not the secret of this cluster", None], ids=["wrong", "none"])
def test_a_node_without_the_cluster_secret_does_not_join(new_cluster, secret):
    a, b = cluster = new_cluster(2, cluster_secret="the secret of this cluster")
    subscriber = a.connect().subscribe("private")

    stranger = cluster.add_outsider(cluster_secret=secret)
    listener = stranger.connect().subscribe("private")

    wait_until(lambda: "cluster-secret" in a.log() + stranger.log(), "the log names the cause")
    assert [node.members() for node in cluster] == [2, 2, 1]
    assert stranger.call("PUBLISH", "private", "from outside") == 1
    assert b.call("PUBLISH", "private", "from inside") == 1
    assert subscriber.pending() == [["message", "private", "from inside"]]
    assert listener.pending() == [["message", "private", "from outside"]]
