"""MULTI, EXEC and DISCARD."""

import pytest

from harness.resp import OK, QUEUED, Error, Push, Simple, encode
from harness.streams import Stream

ABORTED = Error("EXECABORT Transaction discarded because of previous errors.")


@pytest.fixture
def subscriber(cluster):
    return cluster[1].connect().subscribe("a")


def begin(client, *commands):
    assert client.call("MULTI") == OK
    for command in commands:
        assert client.call(*command) == QUEUED
    return client


def test_nothing_is_published_before_exec(node, protocol, subscriber):
    client = begin(node.connect(protocol), ("PUBLISH", "a", 1), ("ECHO", "between"),
                   ("PUBSUB", "NUMSUB", "a"), ("PUBLISH", "b", 2), ("PUBLISH", "a", 3))
    assert subscriber.pending() == []

    assert client.call("EXEC") == [1, "between", ["a", 1], 0, 1]
    assert subscriber.pending() == [["message", "a", "1"], ["message", "a", "3"]]


@pytest.mark.parametrize("ending, reply", [("DISCARD", OK), ("RESET", Simple("RESET"))])
def test_a_dropped_transaction_publishes_nothing(node, subscriber, ending, reply):
    client = begin(node.connect(), ("PUBLISH", "a", "dropped"))

    assert client.call(ending) == reply
    assert client.call("EXEC") == Error("ERR EXEC without MULTI")
    assert subscriber.pending() == []


@pytest.mark.parametrize("mistake", [("NOSUCH", "x"), ("PUBLISH", "a"), ("PUBSUB", "nope")])
def test_a_queueing_error_aborts_the_transaction(node, subscriber, mistake):
    client = begin(node.connect(), ("PUBLISH", "a", "dropped"))

    assert isinstance(client.call(*mistake), Error)
    assert client.call("EXEC") == ABORTED
    assert subscriber.pending() == []
    assert begin(client).call("EXEC") == []


def test_an_error_while_running_does_not_stop_the_rest(node, subscriber):
    client = begin(node.connect(), ("SELECT", 99), ("PUBLISH", "a", "sent"))

    assert client.call("EXEC") == [Error("ERR DB index is out of range"), 1]


def test_misplaced_transaction_commands_are_refused(node):
    client = node.connect()

    assert client.call("DISCARD") == Error("ERR DISCARD without MULTI")
    assert begin(client, ("ECHO", "kept")).call("MULTI") == Error(
        "ERR MULTI calls can not be nested")
    assert client.call("EXEC") == ["kept"]


def test_messages_keep_coming_while_a_transaction_is_open(cluster):
    client = begin(cluster[0].connect(3).subscribe("a"), ("ECHO", "queued"))

    assert cluster[1].call("PUBLISH", "a", "meanwhile") == 1

    assert client.read() == Push(["message", "a", "meanwhile"])
    assert client.call("EXEC") == ["queued"]


def test_a_message_to_oneself_comes_after_the_whole_reply(node):
    client = begin(node.connect(3).subscribe("a"), ("PUBLISH", "a", "hi"), ("ECHO", "last"))

    client.send("EXEC")

    assert client.pending() == [[1, "last"], Push(["message", "a", "hi"])]


def test_messages_from_others_never_split_the_reply(cluster):
    client = cluster[0].connect(3).subscribe("busy")
    stream = Stream("busy")
    publishers = [stream.publisher(node).start_steady(3, pause_s=0.001) for node in cluster]
    transaction = b"MULTI\r\nECHO a\r\nPUBLISH b c\r\nPUBSUB NUMPAT\r\nECHO d\r\nEXEC\r\n"

    pushes = 0
    while pushes < 1000:
        client.write(transaction)
        frames = client.pending()
        replies = [frame for frame in frames if not isinstance(frame, Push)]
        assert replies == [OK, *4 * [QUEUED], ["a", 0, 0, "d"]]
        pushes += len(frames) - len(replies)

    for publisher in publishers:
        publisher.stop()


def test_the_messages_of_a_transaction_arrive_together(cluster, subscriber):
    clients = [node.connect() for node in cluster]

    for name, client in enumerate(clients):
        client.write(50 * (b"MULTI\r\n" + 4 * encode("PUBLISH", "a", name) + b"EXEC\r\n"))

    for _ in range(3 * 50):
        first, *rest = subscriber.read_many(4)
        assert rest == 3 * [first]


def test_a_muted_exec_sends_no_part_of_its_reply(cluster):
    client = cluster[1].connect()

    client.write(b"MULTI\r\nLLEN skipped\r\nECHO a\r\nEXEC\r\n")
    assert client.read_many(4)[-1] == [0, "a"]
    client.write(b"CLIENT REPLY OFF\r\nMULTI\r\nLLEN skipped\r\nECHO a\r\nEXEC\r\n"
                 b"CLIENT REPLY ON\r\n")

    assert client.read() == OK and client.pending() == []


def test_a_transaction_that_the_store_refuses_selects_nothing(new_cluster):
    client = new_cluster(1, queue_node="node-1", max_queue_size="1MiB")[0].connect()
    begin(client, ("SELECT", 3), ("RPUSH", "jobs", bytes(4 << 20)))

    assert client.call("EXEC").text.startswith("EXECABORT")
    assert " db=0 " in client.call("CLIENT", "INFO")
