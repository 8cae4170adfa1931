"""Publishes that follow each other take a shorter way through the node, with the same results."""

import itertools
import random

import pytest

from harness.guarded import NOPERM, sign_in, write_users
from harness.resp import Error, encode

FIRST = encode("PUBLISH", "a", "first")


def payloads(subscriber):
    return [frame[-1] for frame in subscriber.pending()]


def test_every_size_and_spelling_arrives_whole_and_is_counted(new_cluster, protocol):
    a, b = new_cluster(2)
    names = ["", "a", "n" * 9, "n" * 10, "n" * 16, "n" * 33, "n" * 4096]
    sizes = [0, 1, 9, 10, 99, 100, 999, 1000, 8100, 9999, 10_000]
    subscriber = b.connect(protocol).subscribe(*names).subscribe(*names, command="ssubscribe")
    messages = list(itertools.product(names, sizes))
    random.Random(1).shuffle(messages)
    commands = ["PUBLISH"] * 5 + ["SPUBLISH"] * 5 + ["publish"] * 5
    sent = [(command, name, ("$1\r\n" * size)[:size])
            for command, (name, size) in zip(itertools.cycle(commands), messages)]
    publisher = a.connect()

    publisher.write(b"".join(encode(*command) for command in sent))

    assert publisher.read_many(len(sent)) == [1] * len(sent)
    assert subscriber.read_many(len(sent)) == [
        subscriber.push("smessage" if command == "SPUBLISH" else "message", name, payload)
        for command, name, payload in sent]
    assert a.info()["fanbus_published"] == len(sent)


def test_they_may_be_split_at_any_byte(node):
    pipeline = FIRST + encode("PUBLISH", "a", "x" * 100) + encode("PUBLISH", "a", "last")
    client, subscriber = node.connect(), node.connect().subscribe("a")

    for split in range(1, len(pipeline)):
        client.write(pipeline[:split])
        early = payloads(subscriber)
        client.write(pipeline[split:])
        assert client.read_many(3) == [1, 1, 1]
        assert early + payloads(subscriber) == ["first", "x" * 100, "last"], f"split at {split}"


@pytest.mark.parametrize("request_, cause", [
    (encode("PUBLISH", "n" * 4097, "x"), "a name is over the limit"),
    (encode("PUBLISH", "a", "x", "y"), "wrong number of arguments"),
    (encode("PUBLISH", "a", "x" * 5000), "over the limit of 4200 bytes"),
    (b"*3\r\n$7\r\nPUBLISH\r\n$1\r\na\r\n$1\r\nxyz\r\n", "expected CRLF"),
    (b"*3\r\n$7\r\nPUBLISH\r\n$1\r\na\r\n$01\r\nx\r\n", "invalid bulk length"),
    (b"*3\r\n$7\r\nPUBLISH\r\n:1\r\na\r\n$1\r\nx\r\n", "expected '$'"),
], ids=["name", "arity", "size", "miscounted", "zero", "type"])
def test_a_bad_one_is_refused_though_it_follows_a_good_one(new_cluster, request_, cause):
    node = new_cluster(0).new_node(max_message_size=4200)
    node.start()
    client, subscriber = node.connect(), node.connect().subscribe("a")

    client.write(FIRST + request_ + b"PING\r\n" * 2)

    count, error = client.read_many(2)
    assert count == 1 and isinstance(error, Error) and cause in error.text
    assert payloads(subscriber) == ["first"]


def test_each_is_held_against_the_users_rights(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, narrow={"publish": ["a"]})
    node.start()
    client = sign_in(node, "narrow")

    client.write(FIRST + encode("PUBLISH", "b", "forbidden") + FIRST)

    assert client.read_many(3) == [0, NOPERM, 0]


def test_client_reply_skip_silences_only_the_first(node):
    client = node.connect()

    client.write(encode("CLIENT", "REPLY", "SKIP") + FIRST * 3)

    assert client.pending() == [0, 0]


def test_a_subcommand_cannot_be_repeated_by_its_inner_name(node):
    client = node.connect()
    client.call("CLIENT", "ID")

    assert "unknown command" in client.call("client|id", "x").text
