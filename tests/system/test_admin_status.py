"""/status.json: the whole cluster from any node."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.resuming import break_off, named
from harness.waiting import wait_until
from harness.web import stall_subscriber, start_alone, status, with_http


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
    assert [(queue["database"], queue["name"], queue["length"]) for queue in queues()["longest"]
            ] == [(0, r'"long\xff"', 2), (0, "short", 1)]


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


def test_the_latest_cuts_of_all_nodes_say_who_where_when_and_why(cluster):
    started_us = time.time() * 1e6
    for i in range(25):
        client = cluster[1 + i % 2].connect()
        client.call("CLIENT", "SETNAME", f"rude-{i}")
        client_id, described = client.call("CLIENT", "ID"), str(client.call("CLIENT", "INFO"))
        client.write(b"*x\r\n")
        client.read_until_closed()
    cuts = status(cluster[0])["cuts"]
    assert len(cuts) == 20 and [cut["time_us"] for cut in cuts] == sorted(
        (cut["time_us"] for cut in cuts), reverse=True)
    cut, = [cut for cut in cuts if cut["name"] == "rude-24"]
    assert (cut["id"], cut["node"], cut["reason"]) == (client_id, cluster[1].name, "protocol")
    assert f" addr={cut['address']} " in described and cut["detail"] in cluster[1].log()
    assert started_us < cut["time_us"] < time.time() * 1e6 and cut["age_us"] > 0


def test_long_names_are_given_whole(new_cluster):
    node = start_alone(new_cluster(0))
    text, resuming = "队" * 1000, "resume:" + "x" * 1000
    node.call("LPUSH", text.encode(), "x")
    node.connect().subscribe("\xff" * 1000 + "a")
    break_off(named(node.connect(), resuming).subscribe("news"))

    def names():
        answer = status(node)
        own, = answer["nodes"]
        lists = answer["topics"], own.get("queues", {}).get("longest", []), own["resume"]["absent"]
        return {each["name"] for rows in lists for each in rows}
    wait_until(lambda: names() == {text, resuming, '"' + r"\xff" * 1000 + 'a"'}, "all are listed")


def test_many_readers_share_few_queries(cluster):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(status, [cluster[0]] * 64))
    times_us = sorted({by_name(answer)["node-2"]["uptime_us"] for answer in answers})
    assert all(later - earlier >= 500_000 for earlier, later in zip(times_us, times_us[1:]))
