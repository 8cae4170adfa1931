"""What SIGHUP does to limits, time-outs and the log."""

import json
import signal
import threading

import pytest

from harness.guarded import reload
from harness.resp import OK, PONG, Error, as_dict
from harness.waiting import wait_until

MIB = 1 << 20
RESTART = "changed, but not applied until a restart: "


def write(node, **settings):
    """In one step, since a reload may be under way."""
    draft = node.directory / "draft.yaml"
    draft.write_text(json.dumps(settings))
    draft.replace(node.directory / "fanbus.yaml")


def change(node, **settings):
    write(node, **settings)
    reload(node)


def config(client, *names):
    return as_dict(client.call("CONFIG", "GET", *names))


@pytest.fixture
def start(new_cluster):
    def start(**settings):
        node = new_cluster(0).new_node(config="fanbus.yaml")
        write(node, **settings)
        node.start()
        return node
    return start


def test_max_clients_refuses_new_clients_and_keeps_the_old(start):
    node = start()
    old = [node.connect(3) for _ in range(3)]

    change(node, max_clients=1)

    assert node.connect().read() == Error("ERR max number of clients reached")
    assert [client.call("PING") for client in old] == [PONG] * 3
    assert "maxclients:1\r" in old[0].call("INFO", "clients").text
    assert 'and changed max-clients to "1"\n' in node.log()
    change(node)
    assert node.call("PING") == PONG


def test_max_subscriptions_follows(start):
    node = start(max_subscriptions=1)
    client = node.connect(3).subscribe("a")
    assert isinstance(client.call("SUBSCRIBE", "b"), Error)

    change(node, max_subscriptions=2)

    client.subscribe("b")
    assert isinstance(client.call("SUBSCRIBE", "c"), Error)


def test_max_message_size_follows_for_clients_that_are_connected(start):
    node = start(max_message_size="1KiB")
    client = node.connect(3)

    change(node, max_message_size="4KiB")
    assert client.call("PUBLISH", "news", "x" * 4096) == 0
    change(node, max_message_size="2KiB")
    assert "Protocol error" in client.call("PUBLISH", "news", "x" * 4096).text


@pytest.mark.parametrize("name", ["max-outbox-size", "max-client-memory"])
def test_a_lower_limit_cuts_a_subscriber_that_does_not_read(start, name):
    settings = {"max-outbox-size": "1GiB", "max-client-memory": "1GiB", "max-message-size": "1MiB"}
    node = start(**settings)
    node.connect().subscribe("news")
    publisher = node.connect()
    for _ in range(16):
        assert publisher.call("PUBLISH", "news", "x" * MIB) == 1

    change(node, **settings | {name: "4MiB"})

    publisher.send("PUBLISH", "news", "x" * (MIB // 16))
    node.wait_for_log(f"passed {name}")


def test_auth_timeout_follows_for_clients_that_are_waiting(start):
    node = start(password="hunter2", auth_timeout="1h")
    stranger = node.connect()
    assert "NOAUTH" in stranger.call("PING").text

    change(node, password="hunter2", auth_timeout="100ms")

    assert stranger.read_until_closed() == b""


def test_the_limits_of_scripts_follow(start):
    node = start(script_timeout="1m")
    hungry = "return #string.rep('x', 4 * 2^20)"
    assert node.call("EVAL", hungry, 0) == 4 * MIB

    change(node, script_timeout="1m", max_script_memory="1MiB")
    assert "max-script-memory" in node.call("EVAL", hungry, 0).text
    change(node, script_timeout="10ms")
    assert "script-timeout" in node.call("EVAL", "while true do end", 0).text


@pytest.mark.parametrize("names", ["node-1", "node-1,node-2,node-3"], ids=["one", "three"])
def test_a_full_store_takes_more_once_max_queue_size_is_raised(new_cluster, names):
    cluster = new_cluster(0, config="fanbus.yaml", queue_node=names)
    for _ in names.split(","):
        write(cluster.new_node(), max_queue_size="1MiB")
    cluster.start()

    def push():
        reply = cluster[0].call("RPUSH", "jobs", "x" * (2 * MIB))
        return reply.text.split()[0] if isinstance(reply, Error) else reply

    wait_until(lambda: push() == "OOM", "the store is full")
    for node in cluster:
        change(node, max_queue_size="4GiB")
    wait_until(lambda: push() == 1, "the store takes the job")
    wait_until(lambda: push() == 2, "the store takes another")
    for node in cluster:
        change(node, max_queue_size="1MiB")
    wait_until(lambda: push() == "OOM", "the store is full again")
    wait_until(lambda: cluster[0].call("LPOP", "jobs") == "x" * (2 * MIB), "a job comes out")


def test_the_log_follows(start):
    node = start(log_level="error")

    change(node, log_format="json")

    *_, last = map(json.loads, node.log().splitlines())
    assert last["message"].endswith('log-level to "info", log-format to "json"')


def test_trusted_proxies_follows(start):
    node = start()

    change(node, trusted_proxies=node.host)

    client = node.connect()
    client.write(b"PROXY TCP4 192.0.2.7 10.0.0.1 12345 6379\r\n")
    assert " addr=192.0.2.7:12345 " in client.call("CLIENT", "INFO")


def test_what_needs_a_restart_is_named_each_time_and_keeps_its_value(start):
    node = start(password="hunter2", cluster_secret="hunter2")

    for count in 1, 2:
        change(node, password="hunter3", cluster_secret="hunter3", member_timeout="2s",
               cluster_port=7379, max_clients=7)
        assert node.log().count(f"{RESTART}cluster-port, cluster-secret, member-timeout\n") == count

    client = node.connect()
    assert client.call("AUTH", "hunter3") == OK
    assert config(client, "max-clients", "member-timeout") == {
        "max-clients": "7", "member-timeout": "1s"}
    assert 'and changed password, max-clients to "7"\n' in node.log()
    assert "hunter" not in node.log()


@pytest.mark.parametrize("settings, cause", [
    ({"maxclients": 8}, "use max-clients"),
    ({"max_message_size": "1MiB", "max_client_memory": "1MiB"}, "twice max-message-size"),
])
def test_after_a_mistake_nothing_changes(start, settings, cause):
    node = start(max_message_size="1MiB", max_client_memory="16MiB", max_clients=9)

    write(node, max_clients=7, **settings)
    reload(node, cause)

    assert config(node, "max-clients") == {"max-clients": "9"}
    assert "reloaded" not in node.log()


def test_clients_are_served_while_the_settings_change(start):
    node = start()
    client = node.connect()

    def change_often():
        for number in range(1, 21):
            change(node, max_outbox_size=f"{number}MiB", max_subscriptions=number,
                   max_queue_size=f"{number}GiB", trusted_proxies=f"10.0.0.{number}",
                   script_timeout=f"{number + 20}s", max_client_memory=f"{number + 1}GiB")

    changer = threading.Thread(target=change_often)
    changer.start()
    while changer.is_alive():
        with node.connect(3).subscribe("news") as subscriber:
            assert client.call("EVAL", "return redis.call('incr', 'n')", 0) > 0
            assert len(config(subscriber, "trusted-proxies", "max-outbox-size")) == 2
            subscriber.call("UNSUBSCRIBE")
    assert config(client, "trusted-proxies") == {"trusted-proxies": "10.0.0.20"}


def test_a_reload_just_before_a_shutdown_is_harmless(start):
    node = start()
    assert node.call("SET", "key", "value") == OK
    write(node, max_queue_size="32GiB")

    node.send_signal(signal.SIGHUP)

    node.stop()
    assert "reloaded" in node.log()


@pytest.mark.parametrize("name, advice", [
    ("max-clients", "set max-clients in each node's YAML file, then send the node SIGHUP"),
    ("REQUIREPASS", "set password in each node's YAML file, then send the node SIGHUP"),
    ("port", "set port in each node's YAML file, then restart the node"),
    ("notify-keyspace-events", "(there are no keyspace notifications)"),
    ("a\r\nb" * 2000, "--help lists them all"),
], ids=lambda text: text[:8])
def test_config_set_says_how_to_change_a_setting(start, name, advice):
    reply = start().call("CONFIG", "SET", name, "hunter2")

    assert reply.text.startswith("ERR CONFIG SET is not supported: ")
    assert reply.text.endswith(advice)
