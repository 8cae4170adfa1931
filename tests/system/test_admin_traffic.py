"""Who is flooding: the busiest channels and publishers, and queues that grow."""

from harness.waiting import wait_until
from harness.web import start_alone, status, with_http


def publish(client, channels, payload="x", command="PUBLISH"):
    for channel in channels:
        client.send(command, channel, payload)
    client.read_many(len(channels))


def publisher(node, name):
    client = node.connect()
    client.call("CLIENT", "SETNAME", name)
    return client


def names(rows):
    return [row["name"] for row in rows]


def test_any_node_names_the_floods_of_messages_and_of_bytes(new_cluster):
    a, b, c = with_http(new_cluster(0, threads=2), 3)
    chatty, bulky, calm = publisher(a, "chatty"), publisher(b, "bulky"), publisher(b, "calm")

    def find_leaders():
        publish(calm, [f"quiet.{i}" for i in range(20)])
        publish(chatty, ["ticks"] * 2000)
        publish(bulky, ["images"] * 2, bytes(100_000), "SPUBLISH")
        answer = status(c)
        leaders = [names(answer[top][order])[:1] for top in ("top_channels", "top_publishers")
                   for order in ("by_messages", "by_bytes")]
        return leaders == [["ticks"], ["images"], ["chatty"], ["bulky"]] and answer
    answer = wait_until(find_leaders, "the floods are named")

    images, flooder = answer["top_channels"]["by_bytes"][0], answer["top_publishers"]["by_bytes"][0]
    assert images["kind"] == "shard"
    assert round(images["bytes_per_second"] / images["messages_per_second"], -2) == 100_000
    assert (flooder["id"], flooder["node"], flooder["user"]) == (
        bulky.call("CLIENT", "ID"), b.name, "default")
    assert f" addr={flooder['address']} " in str(bulky.call("CLIENT", "INFO"))
    assert len(answer["top_channels"]["by_messages"]) <= 10


def test_a_channel_is_added_up_over_nodes_and_workers(new_cluster):
    cluster = with_http(new_cluster(0, threads=2), 2)
    clients = [node.connect() for node in cluster for _ in range(3)]

    def is_ahead():
        for i, client in enumerate(clients):
            publish(client, ["spread"] * 10 + [f"own.{i}"] * 15)
        found = names(status(cluster[0])["top_channels"]["by_messages"])
        assert found.count("spread") <= 1
        return found[:1] == ["spread"]
    wait_until(is_ahead, "the channel that leads on no worker leads in the cluster")


def test_a_channel_that_scripts_flood_is_named(new_cluster):
    node = start_alone(new_cluster(0))

    def busiest():
        node.call("EVAL", "redis.call('PUBLISH', 'news', 'x')", 0)
        return names(status(node)["top_channels"]["by_messages"])
    wait_until(lambda: busiest() == ["news"], "it is named")


def test_a_small_queue_that_grows_is_shown_beside_ten_long_ones(new_cluster):
    node = start_alone(new_cluster(0))
    client = node.connect()
    for i in range(10):
        client.call("RPUSH", f"long.{i}", *["x"] * 2000)
    # Or they would count as growing for some seconds more.
    node.restart()
    client = node.connect()

    def queues():
        client.call("RPUSH", "small", "x")
        found = status(node)["nodes"][0].get("queues", {})
        return found.get("growing") and found
    found = wait_until(queues, "a queue grows")
    assert names(found["growing"]) == ["small"] and found["growing"][0]["growth_per_second"] > 0
    assert [(queue["length"], queue["growth_per_second"]) for queue in found["longest"]
            ] == [(2000, 0)] * 10
