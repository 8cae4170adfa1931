"""How bytes become commands: splits, pipelines, inline commands, mistakes and half-closing."""

import socket

import pytest

from harness.resp import OK, PONG, Error, encode


def test_a_pipeline_may_be_split_at_any_byte(node):
    pipeline = encode("ECHO", "a\r\nb") + b'ECHO "c d"\r\n' + encode("PUBLISH", "a", "x" * 10)
    client, bystander = node.connect(), node.connect()

    for split in range(1, len(pipeline)):
        client.write(pipeline[:split])
        # A turn of the node's loop, so that it reads the first part by itself.
        assert bystander.call("PING") == PONG
        client.write(pipeline[split:])
        assert client.read_many(3) == ["a\r\nb", "c d", 0], f"split at {split}"


def test_a_command_may_come_a_byte_at_a_time(node):
    client, bystander = node.connect(), node.connect()

    for byte in encode("ECHO", "one byte at a time"):
        client.write(bytes([byte]))
        assert bystander.call("PING") == PONG

    assert client.read() == "one byte at a time"


@pytest.mark.parametrize("line, reply", [
    (b"PING\r\n", PONG),
    (b"pInG\n", PONG),
    (b"\r\n\n  \r\nPING\r\n", PONG),
    (b"*0\r\n*-1\r\nPING\r\n", PONG),
    (b"  ECHO \t word  \r\n", "word"),
    (b'ECHO ""\r\n', ""),
    (b'ECHO "two words"\r\n', "two words"),
    (b'ECHO "\\x41\\xff\\n\\t\\"\\\\"\r\n', 'A\xff\n\t"\\'),
    (b"ECHO 'it\\'s \\n'\r\n", "it's \\n"),
])
def test_inline_commands_follow_the_quoting_of_redis(node, line, reply):
    client = node.connect()

    client.write(line)

    assert client.pending() == [reply]


@pytest.mark.parametrize("data, cause", [
    (b"*x\r\n", "invalid multibulk length"),
    (b"*1\r\n$x\r\n", "invalid bulk length"),
    (b"*1\r\n$-1\r\n", "invalid bulk length"),
    (b"*1\r\n$99999999999\r\n", "invalid bulk length, over the limit of 33554432 bytes"),
    (b"*1\r\n:1\r\n", "expected '$', got ':'"),
    (b'ECHO "open\r\n', "unbalanced quotes in request"),
    (b'ECHO "a"b\r\n', "unbalanced quotes in request"),
])
def test_a_protocol_error_comes_after_earlier_replies_and_ends_the_connection(node, data, cause):
    client = node.connect()

    client.write(encode("PUBLISH", "a", "first") + data)

    assert client.read_many(2) == [0, Error(f"ERR Protocol error: {cause}")]
    assert client.read_until_closed() == b""


def test_a_pipeline_is_answered_in_order_though_some_replies_wait_for_peers(cluster):
    cluster[1].connect().subscribe("one", "two")
    cluster[2].connect().subscribe("two")
    client = cluster[0].connect()
    exchanges = [exchange for turn in range(200) for exchange in [
        (("PUBLISH", "two", turn), 2),
        (("PUBLISH", "none", turn), 0),
        (("PUBLISH", "one"), Error("ERR wrong number of arguments for 'publish' command")),
        (("PUBLISH", "one", turn), 1),
        (("ECHO", turn), str(turn)),
        (("PUBSUB", "NUMSUB", "two"), ["two", 2]),
        (("PING",), PONG),
    ]]

    client.write(b"".join(encode(*command) for command, _ in exchanges))

    assert client.pending() == [reply for _, reply in exchanges]


def test_a_half_closed_connection_still_gets_its_replies(cluster):
    cluster[1].connect().subscribe("a")
    client = cluster[0].connect()

    client.write(5000 * encode("PUBLISH", "a", "hi") + encode("PING") + b"*2\r\n$4\r\nEC")
    client.socket.shutdown(socket.SHUT_WR)

    assert client.read_until_closed() == 5000 * b":1\r\n" + b"+PONG\r\n"


def test_quit_answers_what_came_before_and_runs_nothing_after(cluster):
    subscriber = cluster[1].connect().subscribe("a")
    client = cluster[0].connect()

    client.write(b"PUBLISH a before\r\nQUIT\r\nPUBLISH a after\r\n")

    assert client.read_many(2) == [1, OK]
    assert client.read_until_closed() == b""
    assert cluster[0].call("PUBLISH", "a", "later") == 1
    assert subscriber.pending() == [["message", "a", "before"], ["message", "a", "later"]]


@pytest.mark.parametrize("command, text", [
    (("DUMP", "key"), "unknown command 'DUMP', with args beginning with: 'key' "),
    (("cluster", "nodes"), "unknown command 'cluster', with args beginning with: 'nodes' "),
    (("a\r\n+OK", "b\nc"), "unknown command 'a  +OK', with args beginning with: 'b c' "),
    (("CLIENT", "MAINT_NOTIFICATIONS", "ON"),
     "unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP."),
    (("PUBSUB", "nope"), "unknown subcommand 'nope'. Try PUBSUB HELP."),
    (("SUBSCRIBE",), "wrong number of arguments for 'subscribe' command"),
    (("PUBSUB", "NUMPAT", "x"), "wrong number of arguments for 'pubsub|numpat' command"),
])
def test_a_refused_command_leaves_the_connection_open(node, command, text):
    client = node.connect()

    client.send(*command)

    assert client.pending() == [Error(f"ERR {text}")]
