"""A replicated store, in /metrics, /status.json and /readyz/store."""

import shutil

from harness.copies import THREE, folder_of, followers_of, recover_store, wait_until_whole, wipe
from harness.ports import reserve_port
from harness.waiting import wait_until
from harness.web import fetch, metrics, status, with_http


def shown(node, name):
    """The labels of the series of that name that are not zero."""
    return {series.removeprefix(name) for series, value in metrics(node).items()
            if series.startswith(name + "{") and value}


def copies_in_status(node):
    return {copy["name"]: copy for copy in status(node)["store"]["copies"]}


def wait_until_ready(*nodes, path="/readyz/store"):
    for node in nodes:
        wait_until(lambda: fetch(node, path).status == 200, f"{node.name} answers {path}")


def assert_only_the_store_holds_it_back(node):
    wait_until_ready(node, path="/readyz")
    response = fetch(node, "/readyz/store")
    assert response.status == 503 and "not yet a voter" in response.text


def test_any_node_shows_the_leader_a_lost_copy_and_a_lost_majority(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=THREE), 4)
    first, onlooker = wait_until_whole(cluster), cluster[3]
    assert onlooker.call("RPUSH", "jobs", "x") == 1
    wait_until(lambda: len(shown(onlooker, "fanbus_store_copy_sound")) == 3, "all are sound")
    assert shown(onlooker, "fanbus_store_leader") == {f'{{copy="{first.name}"}}'}
    assert metrics(first)["fanbus_store_disk_free_bytes"] > 0
    assert "fanbus_store_disk_free_bytes" not in metrics(onlooker)

    first.stop()
    assert onlooker.call("RPUSH", "jobs", "y") == 2
    wait_until(lambda: copies_in_status(onlooker)[first.name]["lag_entries"] > 0, "it lags")
    store = status(onlooker)["store"]
    (second,) = [node for node in cluster.running() if node.name == store["leader"]]
    (third,) = set(followers_of(cluster, second)) - {onlooker}
    states = {first.name: "away", second.name: "leading", third.name: "following"}
    assert (store["available"], store["id"]) == (True, str(
        onlooker.info()["fanbus_store_id"]).zfill(16))
    assert {copy["name"]: (copy["state"], copy["voter"], copy["sound"]) for copy in store["copies"]
            } == {name: (state, True, state != "away") for name, state in states.items()}
    assert shown(onlooker, "fanbus_store_copy_state") == {
        f'{{copy="{name}",state="{state}"}}' for name, state in states.items()}
    assert f'{{copy="{first.name}"}}' in shown(onlooker, "fanbus_store_copy_lag_entries")
    wait_until(lambda: metrics(second).get("fanbus_queue_jobs") == 2, "the new leader counts jobs")

    third.stop()
    wait_until(lambda: metrics(onlooker)["fanbus_store_available"] == 0, "the majority is lost")
    assert shown(onlooker, "fanbus_store_leader") == set()
    store = status(onlooker)["store"]
    assert (store["available"], store["leader"]) == (False, None)
    wait_until(lambda: "fanbus_queue_jobs" not in metrics(second), "nobody counts jobs")
    wait_until_ready(second, onlooker)


def test_a_cluster_without_a_queue_node_shows_no_store(new_cluster):
    (node,) = with_http(new_cluster(0), 1)
    assert "fanbus_store" not in fetch(node, "/metrics").text
    assert "store" not in status(node)
    wait_until_ready(node)


def test_with_no_leader_one_node_is_ready_and_no_other(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=THREE), 1)
    wait_until_ready(cluster[0])
    second = cluster.add_node(http_port=reserve_port())
    assert_only_the_store_holds_it_back(second)
    cluster[0].stop()
    wait_until_ready(second)


def test_a_node_whose_copy_fails_is_no_longer_ready(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=THREE), 3)
    node = followers_of(cluster, wait_until_whole(cluster))[0]
    node.stop()
    clone = cluster.new_node(node_name=node.name)
    shutil.copytree(folder_of(node), folder_of(clone))
    node.start()
    wait_until_ready(node)

    clone.seed_with(cluster.nodes)
    clone.start()

    wait_until(lambda: "has failed" in fetch(node, "/readyz/store").text, "it says so")
    assert [fetch(node, path).status for path in ("/readyz/store", "/readyz")] == [503, 200]


def test_with_a_leader_a_node_is_ready_once_its_copy_counts(new_cluster, program):
    cluster = with_http(new_cluster(0, queue_node=THREE), 3)
    leader = wait_until_whole(cluster)
    node = followers_of(cluster, leader)[0]
    node.stop()
    recover_store(program, node)
    node.start()
    assert_only_the_store_holds_it_back(node)
    wait_until(lambda: copies_in_status(leader)[node.name]["state"] == "lone", "it is a stray")
    assert not copies_in_status(leader)[node.name]["sound"]

    node.stop()
    wipe(node)
    node.start()
    wait_until_ready(node)
    wait_until(lambda: copies_in_status(leader)[node.name]["sound"], "it counts")
