"""SLOWLOG and INFO commandstats."""

import re
import time
from typing import NamedTuple

import pytest

from harness.guarded import password_of, reload, sign_in, write_users
from harness.resp import OK, QUEUED, Error, Null, encode
from harness.waiting import wait_until

BUSY_US = 100_000
# A script's own clock stands still, so this one runs until script-timeout.
BUSY = ("EVAL", "while true do end", 0)


class Entry(NamedTuple):
    id: int
    seconds: int
    time_us: int
    words: list[str]
    address: str
    name: str


def entries(client, command=None):
    found = [Entry(*entry) for entry in client.call("SLOWLOG", "GET", -1)]
    return [entry for entry in found if command in (None, entry.words[0])]


def figures(node, command):
    line = node.info("commandstats").get(f"cmdstat_{command}", "calls=0,usec=0,rejected_calls=0")
    return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", line)}


@pytest.fixture(scope="module")
def shared_cluster(module_clusters):
    """It logs every command."""
    return module_clusters(3, member_timeout="20s", queue_node="node-1", slowlog_threshold=0,
                           publish_ack="local", script_timeout=f"{BUSY_US}us")


@pytest.fixture
def client(node):
    client = node.connect()
    assert client.call("SLOWLOG", "RESET") == OK
    return client


def test_an_entry_says_who_sent_what_and_when(client, node, protocol):
    sender = node.connect()
    sender.call("CLIENT", "SETNAME", "shop")
    before = time.time()
    sender.call("ECHO", "a\r\n\0\xff")

    (entry,) = entries(node.connect(protocol), "ECHO")

    assert entry[3:] == (["ECHO", "a\r\n\0\xff"], "%s:%d" % sender.socket.getsockname(), "shop")
    assert int(before) <= entry.seconds <= time.time()


def test_any_node_gives_counts_and_resets_the_entries_of_all(client, cluster):
    for number in range(12):
        cluster[number % 3].call("ECHO", number)

    assert [entry[3] for entry in client.call("SLOWLOG", "GET")] == [
        ["ECHO", str(number)] for number in range(11, 1, -1)]
    assert len(client.call("SLOWLOG", "GET", 2)) == 2
    assert client.call("SLOWLOG", "GET", 0) == []
    assert client.call("SLOWLOG", "LEN") == 12 + 4
    assert cluster[2].call("SLOWLOG", "RESET") == OK
    assert [entry.words for entry in entries(client)] == [["SLOWLOG", "RESET"]]


def test_entries_are_cut_as_redis_cuts_them(client):
    client.call("ECHO", "x" * 130)
    client.call("DEL", *range(1, 41))

    assert entries(client, "ECHO")[0].words == ["ECHO", "x" * 128 + "... (2 more bytes)"]
    assert entries(client, "DEL")[0].words == [
        "DEL", *map(str, range(1, 31)), "... (10 more arguments)"]


@pytest.mark.parametrize("arguments, error", [
    ([-2], "count should be greater than or equal to -1"),
    (["x"], "count should be greater than or equal to -1"),
    ([1, 2], "unknown subcommand or wrong number of arguments for 'GET'. Try SLOWLOG HELP."),
])
def test_a_bad_count_is_refused(client, arguments, error):
    assert client.call("SLOWLOG", "GET", *arguments) == Error(f"ERR {error}")


def test_a_command_of_the_store_takes_as_long_as_its_client_waited(client, cluster):
    sender = cluster[1].connect()
    before = figures(cluster[1], "eval")
    started = time.monotonic()
    assert "script-timeout" in sender.call(*BUSY).text
    waited_us = (time.monotonic() - started) * 1e6

    (entry,) = entries(client, "EVAL")
    assert BUSY_US <= entry.time_us <= waited_us + 1
    assert figures(cluster[1], "eval")["usec"] - before["usec"] == entry.time_us


def test_a_command_that_gets_in_line_behind_another_is_timed_to_its_own_reply(client, cluster):
    sender = cluster[1].connect()
    sender.call("EXISTS", "key")
    cluster[0].freeze()
    try:
        for count, command in enumerate([("GET", "key"), BUSY], 1):
            before = cluster[1].info("stats")["total_commands_processed"]
            polls = iter(range(1, 1_000_000))
            sender.send(*command)
            wait_until(lambda: cluster[1].info("stats")["total_commands_processed"]
                       > before + next(polls), f"the node has read command {count}")
    finally:
        cluster[0].thaw()
    sender.read_many(2)

    assert entries(client, "EVAL")[0].time_us >= BUSY_US
    assert len(entries(client, "GET")) == 1


def test_a_blocking_read_is_counted_without_its_wait(client, node):
    client.write(encode("LLEN", "jobs") + encode("BRPOP", "jobs", "0.02"))
    assert client.read_many(2) == [0, Null.ARRAY]
    client.call("XREAD", "STREAMS", "events", 0)

    assert [entry.words[0] for entry in entries(client)] == ["XREAD", "LLEN", "SLOWLOG"]
    assert figures(node, "brpop").items() >= {"calls": 1, "usec": 0}.items()


def test_every_call_is_counted_however_it_comes(client, node):
    before = {name: figures(node, name) for name in ("publish", "incr", "exec", "client|id")}
    publish, incr = encode("PUBLISH", "news", "x"), encode("INCR", "n")

    client.write(5000 * publish + 300 * incr + 200 * (incr + publish))
    client.read_many(5700)
    client.write(encode("MULTI") + publish + incr + encode("EXEC"))
    assert client.read_many(4)[:3] == [OK, QUEUED, QUEUED]
    client.call("CLIENT", "ID")
    client.call("INCR")

    def added(name, field="calls"):
        return figures(node, name)[field] - before[name][field]

    assert list(map(added, before)) == [5201, 501, 1, 1]
    assert added("incr", "rejected_calls") == 1


def test_a_run_of_publishes_is_logged_as_its_first(client):
    client.write(b"".join(encode("PUBLISH", "news", number) for number in range(5)))
    client.read_many(5)

    assert entries(client, "PUBLISH")[-1].words == ["PUBLISH", "news", "0"]


def test_info_has_commandstats_only_when_asked(node):
    node.call("PING")

    assert "cmdstat_ping" not in node.info() | node.info("default")
    for section in "commandstats", "all", "everything":
        assert re.fullmatch(r"calls=\d+,usec=\d+,usec_per_call=\d+\.\d\d,rejected_calls=0",
                            node.info(section)["cmdstat_ping"])


def test_no_password_is_kept_and_an_admin_sees_only_the_data_that_it_may_read(new_cluster):
    node = new_cluster(0).new_node(slowlog_threshold=0)
    every = {"publish": ["*"], "subscribe": ["*"], "queues": ["*"]}
    write_users(node, app=every, operator={"admin": True}, root={"admin": True, **every})
    node.start()
    app, operator, root = (sign_in(node, name) for name in ("app", "operator", "root"))
    app.call("HELLO", 2, "AUTH", "app", password_of("app"))
    root.call("CONFIG", "SET", "requirepass", "hunter2")
    app.call("PUBLISH", "news", "private")
    app.call("MSET", "a", "private", "b", "private")

    for command in "GET", "LEN", "RESET":
        assert app.call("SLOWLOG", command).text.startswith("NOPERM")
    assert "hunter2" not in str(entries(root))
    assert entries(root, "AUTH")[0].words == ["AUTH", "(redacted)", "(redacted)"]
    assert entries(root, "PUBLISH")[0].words == ["PUBLISH", "news", "private"]
    assert "private" not in str(entries(operator))
    assert entries(operator, "MSET")[0].words == ["MSET", "a", "(redacted)", "b", "(redacted)"]


def test_the_threshold_and_the_length_follow_a_reload(new_cluster):
    node = new_cluster(0).new_node(config="fanbus.yaml")
    settings = node.directory / "fanbus.yaml"
    settings.write_text("slowlog-threshold: 0")
    node.start()
    client = node.connect()
    client.write(200 * encode("PING"))
    client.read_many(200)
    assert client.call("SLOWLOG", "LEN") == 128

    settings.write_text("{slowlog-threshold: 1h, slowlog-max-len: 5}")
    reload(node)

    client.call("ECHO", "fast")
    assert (client.call("SLOWLOG", "LEN"), entries(client, "ECHO")) == (5, [])
