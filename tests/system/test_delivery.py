"""The promises about counts, subscriptions and order, under load on three nodes."""

import pytest

from harness.streams import Stream


@pytest.mark.parametrize("publish_ack, count", [("cluster", 3), ("local", 1)])
@pytest.mark.parametrize("size, messages", [(16, 200_000), (1_000_000, 20)])
def test_every_subscriber_gets_every_message_once_and_in_order(
        new_cluster, publish_ack, count, size, messages):
    cluster = new_cluster(3, publish_ack=publish_ack, member_timeout="20s")
    stream = Stream(size=size)
    checkers = [stream.checker(node) for node in cluster]
    publishers = [stream.publisher(cluster[i % 3], paced_by=checkers) for i in range(5)]

    for publisher in publishers:
        publisher.start(messages)
    for publisher in publishers:
        publisher.join()
        assert publisher.counts == {count: messages}

    for checker in checkers:
        checker.expect_all(*publishers)
        assert checker.received == 5 * messages


def test_a_confirmed_subscription_gets_what_another_node_publishes_next(cluster):
    subscribers = [node.connect() for node in cluster]
    publishers = [node.connect() for node in cluster]

    for turn in range(3000):
        channel = f"channel.{turn}"
        subscriber = subscribers[turn % 3].subscribe(channel)
        publisher = publishers[(turn + 1 + turn // 3 % 2) % 3]
        assert publisher.call("PUBLISH", channel, "now") == 1
        assert subscriber.read() == ["message", channel, "now"]


def test_publishes_that_follow_a_reply_arrive_in_order_across_nodes(cluster):
    subscribers = [node.connect().subscribe("turns") for node in cluster]
    publishers = [node.connect() for node in cluster]

    for turn in range(6000):
        assert publishers[turn % 3].call("PUBLISH", "turns", turn) == 3

    for subscriber in subscribers:
        assert subscriber.pending() == [["message", "turns", str(turn)] for turn in range(6000)]


@pytest.mark.parametrize("numbers, fault", [
    ([0, 1, 3], "expected message 2, got 3"),
    ([0, 1, 1], "expected message 2, got 1"),
    ([1, 0], "expected message 0, got 1"),
], ids=["gap", "repeat", "swap"])
def test_the_checker_notices_a_broken_stream(node, numbers, fault):
    stream = Stream()
    checker = stream.checker(node)

    node.connect().write(b"".join(stream.commands(0, range(n, n + 1)) for n in numbers))

    with pytest.raises(AssertionError, match=fault):
        checker.wait_for_number(0, len(numbers))
