"""/status.json: the whole cluster from any node."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.waiting import wait_until
from harness.web import fetch, stall_subscriber, start_alone, status, with_http


@pytest.fixture
def cluster(new_cluster):
    return with_http(new_cluster(0, threads=2, member_timeout="20s"), 3)


def by_name(answer):
    return {node["name"]: node for node in answer["nodes"]}


def topics(node):
    return [(each["kind"], each["name"], each["subscribers"]) for each in status(node)["topics"]]


def test_every_node_shows_the_figures_of_all(cluster):
    for count, node in enumerate(cluster, 1):
        for _ in range(count):
            node.call("PUBLISH", "news", "x")
    for node in cluster:
        answer = status(node)
        nodes = by_name(answer)
        assert nodes[node.name]["id"] == answer["self"]
        assert [(each["state"], each["stats"]["messages_published_total"])
                for _, each in sorted(nodes.items())] == [("in step", count) for count in (1, 2, 3)]


def test_a_node_without_an_http_port_is_shown_too(new_cluster):
    cluster = with_http(new_cluster(0), 1)
    quiet = cluster.add_node()
    cluster.wait_until_formed()
    assert by_name(status(cluster[0]))[quiet.name]["version"] == quiet.info()["fanbus_version"]


def test_a_node_without_a_bus_shows_itself(new_cluster):
    node = start_alone(new_cluster(0))
    node.connect().subscribe("news")
    assert [each["state"] for each in status(node)["nodes"]] == ["in step"]
    assert topics(node) == [("channel", "news", 1)]


def test_subscribers_are_counted_even_where_their_topic_is_not_a_leader(cluster):
    a, b, c = cluster
    crowded = [f"room.{i}" for i in range(20)]
    for _ in range(4):
        a.connect().subscribe(*crowded)
    a.connect().subscribe("news")
    for _ in range(6):
        b.connect().subscribe("news")
    for _ in range(5):
        c.connect().call("PSUBSCRIBE", "news")
    found = topics(c)
    assert found[:2] == [("channel", "news", 7), ("pattern", "news", 5)]
    assert [count for _, _, count in found[2:]] == [4] * 8


def test_the_leader_is_found_among_more_topics_than_one_slice_holds(new_cluster):
    node, = with_http(new_cluster(0, threads=1), 1)
    node.connect().subscribe(*(f"channel.{i}" for i in range(30_000)))
    node.connect().call("SSUBSCRIBE", "last")
    node.connect().call("SSUBSCRIBE", "last")
    wait_until(lambda: topics(node)[:1] == [("shard", "last", 2)], "the search ends")


def test_any_bytes_are_a_name(cluster):
    cluster[1].connect().subscribe("caf\xc3\xa9", "\xff\0", "a\0\n", "")
    assert {name for _, name, _ in topics(cluster[0])} == {"café", r'"\xff\x00"', "a\0\n", ""}


def test_a_subscriber_that_does_not_read_is_listed_and_others_are_not(cluster):
    cluster[2].connect().subscribe("quiet")
    stall_subscriber(cluster[1], "sleepy")
    slow, = wait_until(lambda: status(cluster[0])["slow_subscribers"], "it is listed")
    assert (slow["name"], slow["node"]) == ("sleepy", cluster[1].name)
    assert 0 < slow["backlog_bytes"] < slow["max_backlog_bytes"]


def test_queues_are_shown_even_if_their_node_has_no_http_port(new_cluster):
    cluster = with_http(new_cluster(0, queue_node="node-2"), 1)
    queue_node = cluster.add_node()
    cluster.wait_until_formed()
    cluster[0].call("LPUSH", "short", "x")
    cluster[0].call("LPUSH", "long\xff", "x", "y")

    def queues():
        return by_name(status(cluster[0]))[queue_node.name]["queues"]
    wait_until(lambda: queues()["jobs"] == 3, "the jobs are counted")
    assert queues()["longest"] == [{"database": 0, "name": r'"long\xff"', "length": 2},
                                   {"database": 0, "name": "short", "length": 1}]


def test_of_many_queues_the_ten_longest_are_shown(new_cluster):
    node = start_alone(new_cluster(0))
    for length in range(1, 31):
        node.call("LPUSH", length, *["x"] * length)

    def longest():
        queues = status(node)["nodes"][0]["queues"]["longest"]
        return [(queue["name"], queue["length"]) for queue in queues]
    wait_until(lambda: longest() == [(str(length), length) for length in range(30, 20, -1)],
               "the longest are shown")


def test_a_dead_member_is_listed_without_figures(cluster):
    cluster[2].kill()
    cluster[0].wait_for_members(2)
    dead = by_name(status(cluster[0]))[cluster[2].name]
    assert dead["state"] == "lagging" and "stats" not in dead


def test_waiting_for_a_frozen_member_holds_up_nothing_else(new_cluster):
    a, b = with_http(new_cluster(0, member_timeout="20s", publish_ack="local"), 2)
    b.freeze()
    response = fetch(a, "/status.json")
    assert (response.status, response.text) == (503, "a member is slow to answer\n")
    assert a.call("PUBLISH", "news", "x") == 0
    assert fetch(a, "/healthz").status == 200
    assert a.members() == 2, "the query should still be waiting"
    b.thaw()
    wait_until(lambda: fetch(a, "/status.json").status == 200, "the query ends")


def test_many_readers_share_few_queries(cluster):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(status, [cluster[0]] * 64))
    times_us = sorted({by_name(answer)["node-2"]["uptime_us"] for answer in answers})
    assert all(later - earlier >= 500_000 for earlier, later in zip(times_us, times_us[1:]))
