"""Nodes that are silent, or expected and absent, in /status.json and /metrics."""

from harness.ports import reserve_port
from harness.waiting import sooner_than, wait_until
from harness.web import fetch, metrics, status, with_http


def missing(node):
    return [(each.get("name"), each.get("bus_address"), each["reason"])
            for each in status(node)["missing"]]


def wait_for_missing(node, *expected):
    wait_until(lambda: fetch(node, "/readyz").status == 200, f"{node.name} is ready")
    wait_until(lambda: missing(node) == list(expected), f"{node.name} misses {expected}")


def test_a_frozen_node_is_named_long_before_member_timeout_and_holds_up_nothing(new_cluster):
    a, b, c = with_http(new_cluster(0, member_timeout="20s", publish_ack="local"), 3)
    c.freeze()

    def missing_and_answering():
        answer = status(a)
        return ([each["name"] for each in answer["missing"]],
                {each["name"] for each in answer["nodes"] if "stats" in each})
    with sooner_than(12):
        wait_until(lambda: missing_and_answering() == ([c.name], {a.name, b.name}), "it is named")
    assert metrics(a)[
        f'fanbus_member_missing_seconds{{address="{c.bus_address}",member="{c.name}"}}'] >= 2.5
    assert a.call("PUBLISH", "news", "x") == 0
    assert fetch(a, "/healthz").status == 200
    assert a.members() == 3, "it should still be waited for"
    c.thaw()
    wait_for_missing(a)


def test_a_stopped_node_is_named_until_it_returns_if_the_settings_expect_it(new_cluster):
    cluster = a, peer = with_http(new_cluster(0, queue_node="node-3"), 2)
    wait_for_missing(a, ("node-3", None, "not seen"))
    queue_node, extra = cluster.add_node(), cluster.add_node(seeds=[a])
    cluster.wait_until_formed()
    wait_for_missing(a)

    for node in extra, peer, queue_node:
        node.stop()
    wait_for_missing(a, *[(node.name, node.bus_address, "stopped") for node in (peer, queue_node)])
    assert metrics(a)["fanbus_missing_nodes"] == 2
    peer.start()
    wait_for_missing(a, (queue_node.name, queue_node.bus_address, "stopped"))


def test_a_node_names_a_peer_that_is_down_and_then_refuses_it(new_cluster):
    cluster = new_cluster(0)
    peer = cluster.new_node(cluster_secret="another secret than this one")
    node = cluster.add_node(seeds=[peer], http_port=reserve_port())
    node.wait_for_log("ready for clients")
    wait_for_missing(node, (None, peer.bus_address, "not seen"))
    peer.seed_with([])
    peer.start()
    wait_for_missing(node, (None, peer.bus_address, "refusing"))
