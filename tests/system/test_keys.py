"""What holds for keys of every type: expiry, watches, counts, limits and a full store. Replies are
compared with Redis's in test_differential_store.py."""

import os

import pytest

from harness.copies import THREE, followers_of, folder_of, wait_until_whole
from harness.process import Process, output_of
from harness.queues import block, is_error, pipeline, wait_for_blocked
from harness.resp import OK, QUEUED, Error, Null
from harness.waiting import wait_until

ONE_OF_EACH = [["SET", "string", "v"], ["RPUSH", "list", "v"], ["HSET", "hash", "f", "v"],
               ["SADD", "set", "m"], ["ZADD", "zset", 1, "m"], ["XADD", "stream", 1, "f", "v"]]


@pytest.fixture(autouse=True)
def empty_store(request):
    if "cluster" in request.fixturenames:
        request.getfixturevalue("cluster")[0].call("FLUSHALL")


def test_keys_expire_untouched_on_a_new_leader(new_cluster):
    cluster = new_cluster(3, queue_node=THREE)
    leader = wait_until_whole(cluster)
    other = followers_of(cluster, leader)[0]
    pipeline(other.connect(), *ONE_OF_EACH, ["SET", "kept", "v", "EX", 1000],
             *[["PEXPIRE", command[1], 300] for command in ONE_OF_EACH])

    leader.kill()

    wait_until(lambda: other.call("DBSIZE") == 1, "only one is left")
    assert other.call("KEYS", "*") == ["kept"] and 900 < other.call("TTL", "kept") <= 1000


def test_a_watch_outlives_the_leader(new_cluster):
    cluster = new_cluster(3, queue_node=THREE)
    leader = wait_until_whole(cluster)
    a, b = followers_of(cluster, leader)
    a.call("SET", "there", 1)
    watchers = {name: a.connect() for name in ("there", "absent", "brief")}
    assert [client.call("WATCH", name) for name, client in watchers.items()] == [OK] * 3
    pipeline(b.connect(), ["SET", "brief", 1], ["DEL", "brief"])

    leader.kill()

    assert [pipeline(client, ["MULTI"], ["INCR", name], ["EXEC"])[-1]
            for name, client in watchers.items()] == [[2], [1], Null.ARRAY]


def test_a_transaction_that_a_watch_stops_publishes_nothing(cluster):
    client, subscriber = cluster[1].connect(), cluster[2].connect().subscribe("news")
    assert client.call("WATCH", "k") == OK
    cluster[0].call("SET", "k", "v")

    assert pipeline(client, ["MULTI"], ["SELECT", 1], ["PUBLISH", "news", "x"], ["EXEC"],
                    ["GET", "k"]) == [OK, QUEUED, QUEUED, Null.ARRAY, "v"]
    assert subscriber.pending() == []


def test_a_watch_that_fails_stops_the_transaction(node):
    replies = pipeline(node.connect(), ["WATCH", *[f"{n:4096}" for n in range(300)]], ["MULTI"],
                       ["SET", "k", "v"], ["EXEC"], ["MULTI"], ["EXEC"])

    assert is_error(replies[0], "limit of 1 MiB") and replies[3:] == [Null.ARRAY, OK, []]


def test_client_unblock_finds_a_client_on_another_node(cluster):
    timed_out, failed = cluster[1].connect(), cluster[2].connect()
    ids = [client.call("CLIENT", "ID") for client in (timed_out, failed)]
    assert cluster[0].call("CLIENT", "UNBLOCK", ids[0]) == 0
    block(timed_out, "BZPOPMIN", "k", 0)
    block(failed, "XREAD", "BLOCK", 0, "STREAMS", "k", "$")

    assert cluster[0].call("CLIENT", "UNBLOCK", ids[0]) == 1
    assert cluster[0].call("CLIENT", "UNBLOCK", ids[1], "ERROR") == 1

    assert timed_out.read() == Null.ARRAY
    assert failed.read() == Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    wait_for_blocked(cluster[1], 0)
    assert pipeline(timed_out, ["ZADD", "k", 1, "m"], ["ZCARD", "k"]) == [1, 1]


def test_every_node_counts_the_keys_of_the_whole_store(cluster):
    pipeline(cluster[1].connect(), *ONE_OF_EACH, ["WATCH", "absent"], ["SELECT", 3],
             ["SET", "k", "v", "EX", 1000])

    for node in cluster:
        # A busy machine may not have the answer in time for the first.
        info = wait_until(lambda: "db3" in (info := node.info("keyspace")) and info, "it knows")
        assert info["db0"] == "keys=6,expires=0,avg_ttl=0"
        counts, average = info["db3"].split(",avg_ttl=")
        assert counts == "keys=1,expires=1" and 900_000 < int(average) <= 1_000_000
    assert cluster[2].info()["maxmemory_policy"] == "noeviction"
    assert cluster[2].call("CONFIG", "GET", "databases") == ["databases", "16"]


def test_info_answers_while_the_store_does_not(cluster):
    owner, other, _ = cluster
    owner.call("SET", "k", "v")
    client = other.connect()
    wait_until(lambda: "db0:keys=1," in client.call("INFO"), "it knows")

    owner.freeze()
    try:
        assert "db0:keys=1," in client.call("INFO")
    finally:
        owner.thaw()


def test_info_makes_no_store(new_cluster):
    node = new_cluster(0).new_node()
    node.start()

    assert node.call("INFO").endswith("# Keyspace\r\n") and not folder_of(node).exists()


def test_redis_cli_surveys_the_keys(cluster, tmp_path):
    pipeline(cluster[0].connect(), *ONE_OF_EACH)
    cli = ["redis-cli", "-p", cluster[1].port]

    for option in "--bigkeys", "--memkeys":
        report = output_of(*cli, option)
        assert "Sampled 6 keys" in report and report.count("found so far") == 6
    with Process(tmp_path / "stat", ["stdbuf", "-oL", *cli, "--stat", "-i", 0.05]) as stat:
        stat.wait_for_log("\n6 ")


def test_long_binary_members_keep_their_order(node):
    members = ["", "\0", *["\xff" * size + end for size in (255, 256, 511, 4072, 100_000)
                           for end in ("", "\0", "a")]]
    client = node.connect()
    pipeline(client, *[["ZADD", "z", 0, member] for member in reversed(members)],
             *[["HSET", "h", member, member] for member in members])

    assert client.call("ZRANGE", "z", 0, -1) == sorted(members)
    assert client.call("ZRANGEBYLEX", "z", "(" + members[-3], "+") == members[-2:]
    assert client.call("HMGET", "h", *members) == members


@pytest.mark.parametrize("command, limit", [
    (["XADD", "k" * 4097, "*", "f", "v"], "4096 bytes"),
    (["XREAD", "STREAMS", "k" * 4097, 0], "4096 bytes"),
    (["XGROUP", "CREATE", "stream", "g" * 4097, 0], "4096 bytes"),
    (["BITFIELD", "k", "SET", "u8", 2**27, 1], "16 MiB"),
    (["SRANDMEMBER", "set", -10**6 - 1], "at most 1000000"),
], ids=range(5))
def test_what_is_over_a_limit_gets_an_error_that_names_it(node, command, limit):
    pipeline(node.connect(), *ONE_OF_EACH)

    assert is_error(node.call(*command), limit) and node.call("DBSIZE") == 6


def fill(client):
    for size in 20_000, 1000, 1:
        for number in range(10_000):
            if is_error(client.call("SET", f"{size}.{number}", "v" * size), "OOM"):
                break


def test_a_full_store_lets_workers_drain_and_acknowledge(new_cluster):
    client = new_cluster(1, queue_node="node-1", max_queue_size="4MiB")[0].connect()
    pipeline(client, *ONE_OF_EACH, ["XGROUP", "CREATE", "stream", "g", 0])
    fill(client)
    for name, key, *rest in ONE_OF_EACH:
        assert is_error(client.call(name, key + "2" * 4000, *rest), "OOM", "max-queue-size"), name

    assert pipeline(
        client, ["XGROUP", "CREATE", "stream", "g", 0],
        ["XREADGROUP", "GROUP", "g", "new", "STREAMS", "stream", ">"],
        ["XAUTOCLAIM", "stream", "g", "newer", 0, 0, "JUSTID"], ["EXPIRE", "string", 100],
        ["WATCH", "absent"], ["MULTI"], ["XACK", "stream", "g", 1], ["SET", "result", "v" * 9000],
        ["EXEC"], ["BZPOPMIN", "zset", 0], ["HDEL", "hash", "f"], ["SPOP", "set"],
        ["XTRIM", "stream", "MAXLEN", 0], ["FLUSHALL"], ["SET", "k", "v" * 20_000]
    ) == [Error("BUSYGROUP Consumer Group name already exists"),
          [["stream", [["1-0", ["f", "v"]]]]], ["0-0", ["1-0"], []], 1, OK, OK, QUEUED, QUEUED,
          [1, OK], ["zset", "m", "1"], 1, "m", 1, OK, OK]


def test_watches_that_have_ended_take_no_room(new_cluster):
    client = new_cluster(1, queue_node="node-1", max_queue_size="1MiB")[0].connect()
    other = ["WATCH", "shared"]

    for number in range(400):
        ending = [["UNWATCH"]] if number % 2 else [["MULTI"], ["EXEC"]]
        assert pipeline(client, ["WATCH", f"{number:4000}"], other, *ending)[0] == OK

    assert client.call("SET", "k", "v" * 500_000) == OK


def test_a_watch_holds_when_another_on_the_same_absent_key_ends(cluster):
    first, second = cluster[0].connect(), cluster[1].connect()
    assert first.call("WATCH", "k") == second.call("WATCH", "k") == OK

    assert pipeline(first, ["MULTI"], ["EXEC"])[-1] == []
    assert pipeline(second, ["MULTI"], ["INCR", "k"], ["EXEC"])[-1] == [1]


@pytest.mark.parametrize("grow", [["LMOVE", "list", "{:4000}", "LEFT", "LEFT"],
                                  ["RENAME", "{}", "{:4000}"]], ids=lambda words: words[0])
def test_new_names_cannot_grow_a_full_store_without_bound(new_cluster, grow):
    client = new_cluster(1, queue_node="node-1", max_queue_size="1MiB")[0].connect()
    pipeline(client, ["RPUSH", "list", *range(500)], *[["SET", n, "v"] for n in range(500)])
    fill(client)

    replies = [client.call(*[word.format(number) for word in grow]) for number in range(500)]

    assert not is_error(replies[0]) and is_error(replies[-1], "OOM")


ON_SMALL_DISK = ["unshare", "--mount", "sh", "-c",
                 'mkdir disk && mount -t tmpfs -o size=20m tmpfs disk && exec "$@"', "sh"]


@pytest.mark.parametrize("flags", [
    {"max_queue_size": "2MiB"},
    pytest.param({"data_dir": "disk/store", "prefix": ON_SMALL_DISK},
                 marks=pytest.mark.skipif(os.geteuid() != 0, reason="mounting a disk needs root")),
], ids=["limit", "disk"])
def test_a_group_that_never_acknowledges_is_stopped_before_the_store_is(new_cluster, flags):
    node = new_cluster(0).new_node(**flags)
    node.start()
    client, name = node.connect(), "c" * 1000
    pipeline(client, *[["XADD", "s", number, "f", "v"] for number in range(1, 10_001)],
             ["XGROUP", "CREATE", "s", "g", 0])
    fill(client)

    while isinstance(reply := client.call("XREADGROUP", "GROUP", "g", name, "STREAMS", "s", ">"),
                     list):
        pass

    assert is_error(reply, "OOM")
    assert client.call("XACK", "s", "g", *range(1, 501)) == 500
    assert client.call("XAUTOCLAIM", "s", "g", "new", 0, 0, "COUNT", 1, "JUSTID")[1] == ["501-0"]
    assert pipeline(client, ["FLUSHALL"], ["SET", "k", "v"]) == [OK, OK]
