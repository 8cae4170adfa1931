"""List commands on a healthy cluster. test_differential.py compares their replies with Redis's."""

import itertools
import socket
import struct
import time

import pytest
import redis

from harness.copies import THREE, folder_of, wait_for_leader
from harness.queues import (QUEUE_NODE, block, contents, empty_queues, is_error, pipeline,
                            wait_for_blocked)
from harness.resp import OK, PONG, QUEUED, Error, Null, Simple, encode
from harness.waiting import DEADLINE_S, wait_until


@pytest.fixture(scope="module", params=[QUEUE_NODE, THREE], ids=["one-copy", "three-copies"])
def shared_cluster(module_clusters, request):
    cluster = module_clusters(3, member_timeout="20s", queue_node=request.param)
    leader = wait_for_leader(cluster)
    cluster.nodes.sort(key=lambda node: node is not leader)
    return cluster


@pytest.fixture
def cluster(cluster, shared_cluster):
    yield cluster
    for node in cluster:
        node.close_connections()
        wait_for_blocked(node, 0)
    empty_queues(cluster[0])


@pytest.fixture(params=[0, 1], ids=["queue-node", "other-node"])
def node(cluster, request):
    return cluster[request.param]


def test_lists_are_the_same_from_every_node_and_stored_on_the_queue_nodes(cluster):
    names = [node.name for node in cluster]
    assert [node.call("RPUSH", "jobs", node.name) for node in cluster] == [1, 2, 3]

    assert [contents(node, "jobs") for node in cluster] == [names] * 3
    assert {node.name for node in cluster if folder_of(node).exists()} == set(
        cluster.flags["queue_node"].split(","))


def test_each_database_has_its_own_lists_and_waiters(node):
    client, waiter = node.connect(), node.connect()
    assert waiter.call("SELECT", 15) == OK
    block(waiter, "BLPOP", "jobs", 0)

    for database in range(16):
        assert pipeline(client, ["SELECT", database], ["RPUSH", "jobs", database]) == [OK, 1]

    assert waiter.read() == ["jobs", "15"]
    for database in range(15):
        assert pipeline(client, ["SELECT", database], ["LPOP", "jobs"]) == [OK, str(database)]


def test_a_bad_index_is_an_error_only_if_the_list_exists(node):
    assert pipeline(node.connect(), ["LINDEX", "jobs", "x"], ["RPUSH", "jobs", "a"],
                    ["LINDEX", "jobs", "x"]) == [
        Null.BULK, 1, Error("ERR value is not an integer or out of range")]


def test_names_and_values_are_any_bytes(node):
    every_byte = "".join(map(chr, range(256)))
    names = ["", "\0", every_byte, "n" * 1024, "n" * 4095 + "a", "n" * 4095 + "b"]
    client = node.connect()

    for name in names:
        assert client.call("RPUSH", name, name, every_byte * 5000) == 2

    assert sorted(client.call("SCAN", 0, "COUNT", 100)[1]) == sorted(names)
    for name in names:
        assert client.call("BLPOP", name, 0) == [name, name]
        assert client.call("RPOP", name) == every_byte * 5000
    assert client.call("RPUSH", "n" * 4097, "x") == Error(
        "ERR a name is over the limit of 4096 bytes")


def test_a_scan_visits_every_list_once(node):
    client = node.connect()
    names = [f"list:{number}" for number in range(300)]
    pipeline(client, *(["RPUSH", name, "x"] for name in names))

    cursor, found = client.call("SCAN", 0)
    assert cursor != "0"
    while cursor != "0":
        cursor, more = client.call("SCAN", cursor)
        found += more

    assert sorted(found) == sorted(names)
    for cursor in (2**48, 2**63, 2**64 - 1):
        assert client.call("SCAN", cursor) == ["0", []]
    assert client.call("SCAN", 2**64) == client.call("SCAN", -1) == Error("ERR invalid cursor")


def test_several_names_are_tried_from_left_to_right(node):
    client = node.connect()
    pipeline(client, ["RPUSH", "low", "c"], ["RPUSH", "high", "a"], ["RPUSH", "normal", "b"])

    assert pipeline(client, *[["BRPOP", "high", "normal", "low", 0]] * 3) == [
        ["high", "a"], ["normal", "b"], ["low", "c"]]


@pytest.mark.parametrize("command", [["BLPOP", "a", "b"], ["BRPOPLPUSH", "a", "b"],
                                     ["BLMOVE", "a", "b", "LEFT", "LEFT"]], ids=lambda c: c[0])
def test_a_fractional_timeout_is_waited_out_and_leaves_no_waiter(node, command):
    client = node.connect()
    started = time.monotonic()

    assert client.call(*command, "0.05") == Null.ARRAY

    assert time.monotonic() - started >= 0.05
    assert pipeline(client, ["RPUSH", "a", "job"], ["LLEN", "a"]) == [1, 1]


def test_waiters_are_served_first_come_first_served_across_nodes(cluster):
    waiters = [block(cluster[number * 2 % 3].connect(), "BLPOP", f"own:{number}", "jobs", 0)
               for number in range(12)]

    cluster[1].call("RPUSH", "jobs", *range(6))
    for number in range(6, 12):
        cluster[number % 3].call("RPUSH", "jobs", number)

    assert [waiter.read() for waiter in waiters] == [["jobs", str(n)] for n in range(12)]


def test_a_blocked_move_feeds_the_next_waiter(cluster):
    last = block(cluster[0].connect(), "BLPOP", "c", 0)
    second = block(cluster[1].connect(), "BRPOPLPUSH", "b", "c", 0)
    first = block(cluster[2].connect(), "BLMOVE", "a", "b", "LEFT", "RIGHT", 0)

    assert cluster[1].call("LPUSH", "a", "job") == 1

    assert (first.read(), second.read(), last.read()) == ("job", "job", ["c", "job"])
    assert cluster[0].call("EXISTS", "a", "b", "c") == 0


def test_commands_behind_a_blocked_one_wait_for_it(node):
    waiter = block(node.connect(), "BLPOP", "jobs", 0)
    waiter.write(encode("RPUSH", "later", "x") + encode("PING"))
    assert node.call("EXISTS", "later") == 0

    node.call("RPUSH", "jobs", "job")

    assert waiter.read_many(3) == [["jobs", "job"], 1, PONG]


def test_a_pipeline_keeps_its_order_through_errors_and_other_commands(node):
    client = node.connect()
    commands, expected = [], []
    for length in range(1, 101):
        commands += [["RPUSH", "jobs", length], ["LRANGE", "jobs", "x", 1], ["LLEN", "jobs"],
                     ["LPUSH"], ["LINDEX", "jobs", -1], ["PUBLISH", "news", "x"],
                     ["TYPE", "jobs"], ["BLPOP", "jobs", -1], ["SCAN", 0, "TYPE", "set"], ["PING"]]
        expected += [length, Error("ERR value is not an integer or out of range"), length,
                     Error("ERR wrong number of arguments for 'lpush' command"), str(length), 0,
                     Simple("list"), Error("ERR timeout is negative"), ["0", []], PONG]

    assert pipeline(client, *commands) == expected


def test_a_pipeline_whose_replies_need_several_answers_is_applied_once(node):
    client, job = node.connect(), "j" * 2**20
    client.call("RPUSH", "large", job)

    replies = pipeline(client, *[["LINDEX", "large", 0], ["RPUSH", "jobs", "x"]] * 10)

    assert replies[1::2] == list(range(1, 11))
    assert all(reply == job for reply in replies[::2])


def test_a_transaction_mixes_lists_messages_databases_and_subscriptions(cluster, node):
    client, reader = node.connect(3), cluster[2].connect().subscribe("news")
    body = [["RPUSH", "jobs", "a"], ["PUBLISH", "news", "one"], ["SELECT", 1],
            ["RPUSH", "jobs", "b", "c"], ["LPOP", "jobs", "x"], ["SUBSCRIBE", "other"],
            ["BLPOP", "nothing", 0], ["PUBLISH", "news", "two"]]

    replies = pipeline(client, ["MULTI"], *body, ["EXEC"], ["PUBLISH", "news", "three"],
                       ["LLEN", "jobs"])

    assert replies == [OK, *[QUEUED] * len(body), [
        1, 1, OK, 2, Error("ERR value is out of range, must be positive"),
        client.push("subscribe", "other", 1), Null.RESP3, 1], 1, 2]
    assert [frame[2] for frame in reader.pending()] == ["one", "two", "three"]
    assert contents(node, "jobs") == ["a"]


def test_a_transaction_changes_its_lists_before_its_messages_go_out(cluster, node):
    client, looker = node.connect(), cluster[2].connect()
    reader = cluster[2].connect().subscribe("news")

    for length in range(1, 31):
        client.write(encode("MULTI") + encode("PUBLISH", "news", length)
                     + encode("RPUSH", "jobs", "x") + encode("EXEC"))
        assert reader.read() == ["message", "news", str(length)]
        assert looker.call("LLEN", "jobs") == length


def test_no_waiter_sees_the_middle_of_a_transaction(cluster, node):
    waiter = block(cluster[2].connect(), "BLPOP", "jobs", 0)

    replies = pipeline(node.connect(), ["MULTI"], ["RPUSH", "jobs", "undone"], ["DEL", "jobs"],
                       ["RPUSH", "jobs", "kept"], ["LLEN", "jobs"], ["EXEC"])

    assert replies[-1] == [1, 1, 1, 1]
    assert waiter.read() == ["jobs", "kept"]


def test_a_half_closed_client_gets_the_replies_to_what_it_sent(node):
    client = node.connect()

    client.write(encode("RPUSH", "jobs", "a", "b") + encode("LPOP", "jobs") + encode("MULTI")
                 + encode("LLEN", "jobs") + encode("EXEC"))
    client.socket.shutdown(socket.SHUT_WR)

    assert client.read_until_closed() == b":2\r\n$1\r\na\r\n+OK\r\n+QUEUED\r\n*1\r\n:1\r\n"


def test_a_half_closed_client_is_served_past_a_blocking_pop_that_need_not_wait(node):
    client = node.connect()

    client.write(encode("RPUSH", "jobs", "a") + encode("BLPOP", "jobs", 0) + encode("LLEN", "jobs")
                 + encode("BLPOP", "jobs", 0) + encode("RPUSH", "jobs", "never"))
    client.socket.shutdown(socket.SHUT_WR)

    assert client.read_until_closed() == b":1\r\n" + encode("jobs", "a") + b":0\r\n"
    assert contents(node, "jobs") == []


def half_close(connection):
    connection.socket.shutdown(socket.SHUT_WR)


def reset(connection):
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def close_with_more_to_say(connection):
    connection.send("PING")
    connection.close()


def close_with_much_more_to_say(connection):
    connection.write(encode("PING") * 500_000)
    connection.close()


@pytest.mark.parametrize("leave", [half_close, reset, close_with_more_to_say,
                                   close_with_much_more_to_say])
def test_a_waiter_that_has_left_takes_no_job(node, leave):
    gone = block(node.connect(), "BLPOP", "jobs", 0)
    next_in_line = block(node.connect(), "BLPOP", "jobs", 0)

    leave(gone)
    wait_for_blocked(node, 1)

    assert node.call("RPUSH", "jobs", "a", "b") == 2
    assert next_in_line.read() == ["jobs", "a"]
    assert contents(node, "jobs") == ["b"]


@pytest.mark.parametrize("command, add, show", [
    ("BLPOP jobs 0", "RPUSH jobs a b", "LRANGE"),
    ("BLMOVE jobs mine LEFT LEFT 0", "RPUSH jobs a b", "LRANGE"),
    ("BLMPOP 0 1 jobs LEFT COUNT 2", "RPUSH jobs a b", "LRANGE"),
    ("BZPOPMAX jobs 0", "ZADD jobs 1 a 1.5 b", "ZRANGE")], ids=lambda text: text.split()[0])
def test_a_job_taken_for_a_client_that_has_gone_goes_back_to_the_front(cluster, command, add, show):
    owner, other, _ = cluster
    waiter = block(other.connect(), *command.split())
    producer = other.connect()

    # The push reaches the queue node before word of the waiter's leaving does.
    owner.freeze()
    with_polls = itertools.count(other.info("stats")["total_commands_processed"] + 1)
    producer.send(*add.split())
    wait_until(lambda: other.info("stats")["total_commands_processed"] > next(with_polls),
               "the push is on its way")
    half_close(waiter)
    for _ in range(8):
        other.call("PING")
    owner.thaw()

    assert producer.read() == 2
    assert waiter.read_until_closed() == b""
    wait_until(lambda: owner.call(show, "jobs", 0, -1) == ["a", "b"], "the job is back")
    assert contents(owner, "mine") == []


def test_what_a_client_sent_before_it_reset_is_applied_and_never_undone(node):
    node.call("RPUSH", "jobs", "a", "b", "c")
    client = node.connect()

    client.write(encode("PING") + encode("LPOP", "jobs") + encode("DEL", "jobs")
                 + encode("RPUSH", "done", "x"))
    reset(client)

    wait_until(lambda: node.call("EXISTS", "done"), "all is applied")
    assert contents(node, "jobs") == []


def test_a_client_that_has_gone_with_many_large_reads_holds_nobody_up(cluster, node):
    node.call("RPUSH", "large", *["j" * 100_000] * 50)
    client = node.connect()

    client.write(encode("LRANGE", "large", 0, -1) * 5000 + encode("RPUSH", "done", "x"))
    assert client.read_bytes()
    assert cluster[1].call("LPUSH", "jobs", "x") == 1
    assert node.call("EXISTS", "done") == 0

    reset(client)
    wait_until(lambda: node.info()["fanbus_used_client_memory"] < 2**20, "it is gone")


@pytest.mark.parametrize("after, reply", [(["LLEN", "jobs"], 0), (["PING"], PONG)],
                         ids=["llen", "ping"])
def test_a_reader_is_not_cut_for_a_reply_larger_than_its_outbox(new_cluster, after, reply):
    node = new_cluster(1, queue_node=QUEUE_NODE, max_outbox_size="1MiB")[0]
    jobs = [f"{number:03}".ljust(100_000, "j") for number in range(200)]
    node.call("RPUSH", "jobs", *jobs)

    assert pipeline(node.connect(), ["RPOP", "jobs", 200], after) == [jobs[::-1], reply]


def test_a_message_does_not_cut_a_subscriber_that_is_reading_a_large_reply(new_cluster):
    node = new_cluster(1, queue_node=QUEUE_NODE, max_outbox_size="1MiB")[0]
    jobs = ["j" * 100_000] * 200
    node.call("RPUSH", "jobs", *jobs)
    reader = node.connect(3).subscribe("news")

    reader.send("RPOP", "jobs", 200)
    wait_until(lambda: node.info()["fanbus_jobs_popped"] == 200, "the reply is in its outbox")
    node.call("PUBLISH", "news", "x")

    assert reader.read_many(2) == [jobs, reader.push("message", "news", "x")]


def test_a_publish_between_pushes_goes_out_only_after_the_push_before_it(cluster, node):
    reader, looker = cluster[2].connect().subscribe("news"), cluster[1].connect()
    client = node.connect()

    client.write(b"".join(encode("RPUSH", "jobs", n) + encode("PUBLISH", "news", n)
                          for n in range(1, 201)))

    for number in range(1, 201):
        assert reader.read() == ["message", "news", str(number)]
        assert looker.call("LLEN", "jobs") >= number
    assert client.read_many(400) == [reply for n in range(1, 201) for reply in (n, 1)]


def test_a_pattern_that_is_too_long_is_refused(node):
    assert is_error(node.call("SCAN", 0, "MATCH", "x" * 4097), "4096 bytes")


def test_redis_py_runs_a_reliable_worker_through_a_balancer(balancer):
    def connect():
        return redis.Redis(balancer.host, balancer.port, db=2, decode_responses=True,
                           socket_timeout=DEADLINE_S)

    with connect() as producer, connect() as worker:
        assert producer.pipeline().lpush("jobs", "a", "b").publish("news", "x").execute() == [2, 0]

        assert worker.blmove("jobs", "working", 1, "RIGHT", "LEFT") == "a"
        assert sorted(producer.scan_iter()) == ["jobs", "working"]
        assert worker.lrem("working", 1, "a") == 1
        assert worker.brpop(["urgent", "jobs"]) == ("jobs", "b")
        assert worker.brpop("jobs", timeout=0.01) is None
