"""The rules of subscribing and publishing, on raw sockets in both protocols, across nodes."""

from collections import namedtuple

import pytest

from harness.resp import OK, PONG, Error, Null, Push, Simple, encode
from harness.streams import Stream
from harness.waiting import wait_until

Kind = namedtuple("Kind", "subscribe unsubscribe publish")
CHANNEL = Kind("subscribe", "unsubscribe", "PUBLISH")
PATTERN = Kind("psubscribe", "punsubscribe", "PUBLISH")
SHARD = Kind("ssubscribe", "sunsubscribe", "SPUBLISH")

EVERY_BYTE = "".join(map(chr, range(256)))


@pytest.fixture(params=[CHANNEL, PATTERN, SHARD], ids=["channel", "pattern", "shard"])
def kind(request):
    return request.param


@pytest.fixture
def subscriber(cluster, protocol):
    return cluster[0].connect(protocol)


@pytest.fixture
def publisher(cluster):
    return cluster[2].connect()


def message(subscriber, kind, name, payload):
    head = {CHANNEL: ["message"], PATTERN: ["pmessage", name], SHARD: ["smessage"]}[kind]
    return subscriber.push(*head, name, payload)


def test_a_confirmation_carries_the_number_of_subscriptions(subscriber, kind):
    subscriber.send(kind.subscribe, "a", "b")
    subscriber.send(kind.unsubscribe, "a", "never subscribed", "b")

    assert subscriber.pending() == [
        subscriber.push(kind.subscribe, "a", 1),
        subscriber.push(kind.subscribe, "b", 2),
        subscriber.push(kind.unsubscribe, "a", 1),
        subscriber.push(kind.unsubscribe, "never subscribed", 1),
        subscriber.push(kind.unsubscribe, "b", 0),
    ]


def test_channels_and_patterns_are_counted_together_and_shard_channels_apart(subscriber):
    assert subscriber.call("SUBSCRIBE", "a") == subscriber.push("subscribe", "a", 1)
    assert subscriber.call("PSUBSCRIBE", "a") == subscriber.push("psubscribe", "a", 2)
    assert subscriber.call("SSUBSCRIBE", "a") == subscriber.push("ssubscribe", "a", 1)


def test_subscribing_twice_changes_nothing(subscriber, publisher, kind):
    for _ in range(2):
        assert subscriber.call(kind.subscribe, "a") == subscriber.push(kind.subscribe, "a", 1)

    assert publisher.call(kind.publish, "a", "once") == 1
    assert subscriber.pending() == [message(subscriber, kind, "a", "once")]


def test_unsubscribing_with_no_argument_means_all_of_that_kind(subscriber, publisher, kind):
    subscriber.subscribe("a", "b", command=kind.subscribe)

    subscriber.send(kind.unsubscribe)

    assert subscriber.pending() in [
        [subscriber.push(kind.unsubscribe, first, 1), subscriber.push(kind.unsubscribe, last, 0)]
        for first, last in ("ab", "ba")]
    assert publisher.call(kind.publish, "a", "nobody") == 0


def test_unsubscribing_replies_even_when_there_is_nothing(subscriber, kind):
    null = Null.RESP3 if subscriber.protocol == 3 else Null.BULK

    assert subscriber.call(kind.unsubscribe) == subscriber.push(kind.unsubscribe, null, 0)


def test_unsubscribing_leaves_the_other_kinds_alone(subscriber, publisher, kind):
    for each in (CHANNEL, PATTERN, SHARD):
        subscriber.subscribe("a", command=each.subscribe)

    subscriber.call(kind.unsubscribe, "a")
    subscriber.call(kind.unsubscribe)
    publisher.call("PUBLISH", "a", "kept")
    publisher.call("SPUBLISH", "a", "kept")

    assert subscriber.pending() == [message(subscriber, each, "a", "kept")
                                    for each in (CHANNEL, PATTERN, SHARD) if each != kind]


def test_punsubscribe_compares_patterns_as_plain_strings(subscriber, publisher):
    subscriber.subscribe("channel.*", command="psubscribe")

    assert subscriber.call("PUNSUBSCRIBE", "*") == subscriber.push("punsubscribe", "*", 1)
    assert publisher.call("PUBLISH", "channel.1", "still there") == 1


def test_resp2_refuses_other_commands_until_the_last_subscription_ends(node, kind):
    client = node.connect().subscribe("a", "b", command=kind.subscribe)
    refusal = Error("ERR Can't execute 'echo': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
                    "QUIT / RESET are allowed in this context")

    assert client.call("PING") == ["pong", ""]
    for name in "ab":
        assert client.call("ECHO", "hello") == refusal
        client.call(kind.unsubscribe, name)
    assert client.call("ECHO", "hello") == "hello"


def test_resp3_may_subscribe_and_publish_on_one_connection(node):
    client = node.connect(3).subscribe("a")

    assert client.call("PING") == PONG
    client.send("PUBLISH", "a", "to myself")
    assert client.pending() == [Push(["message", "a", "to myself"]), 1]


@pytest.mark.parametrize("pattern, matching, others", [
    ("h?llo", ["hello", "h?llo"], ["hllo", "heello"]),
    ("h*llo", ["hllo", "heeello"], ["hell", "ahello"]),
    ("[a-c]x", ["ax", "cx"], ["dx", "Ax", "x"]),
    ("[^a]x", ["bx", "^x"], ["ax", "x"]),
    ("a\\*", ["a*"], ["ab", "a\\*"]),
    ("channel.?*", ["channel.1", "channel.10"], ["channel."]),
])
def test_a_pattern_gets_the_channels_that_match(node, publisher, pattern, matching, others):
    subscriber = node.connect().subscribe(pattern, command="psubscribe")

    for channel in matching + others:
        assert publisher.call("PUBLISH", channel, "hi") == int(channel in matching)

    assert subscriber.pending() == [["pmessage", pattern, channel, "hi"] for channel in matching]


def test_a_channel_and_two_patterns_give_three_deliveries(subscriber, publisher):
    subscriber.subscribe("n*", "*s", command="psubscribe").subscribe("news")

    assert publisher.call("PUBLISH", "news", "hi") == 3

    first, *rest = subscriber.pending()
    by_pattern = [subscriber.push("pmessage", pattern, "news", "hi") for pattern in ("n*", "*s")]
    assert first == subscriber.push("message", "news", "hi")
    assert rest in (by_pattern, by_pattern[::-1])


@pytest.mark.parametrize("kind", [CHANNEL, SHARD], ids=["channel", "shard"])
@pytest.mark.parametrize("text", ["", "\r\n\0", 4 * EVERY_BYTE], ids=["empty", "crlf", "binary"])
def test_names_and_payloads_may_be_any_bytes(subscriber, publisher, kind, text):
    subscriber.subscribe(text, command=kind.subscribe)

    assert publisher.call(kind.publish, text, text) == 1
    assert subscriber.pending() == [message(subscriber, kind, text, text)]


def test_shard_channels_are_a_namespace_of_their_own(cluster, publisher):
    plain = cluster[0].connect().subscribe("a").subscribe("*", command="psubscribe")
    sharded = cluster[1].connect().subscribe("a", command="ssubscribe")

    assert publisher.call("SPUBLISH", "a", "sharded") == 1
    assert plain.pending() == []
    assert publisher.call("PUBLISH", "a", "plain") == 2
    assert sharded.pending() == [["smessage", "a", "sharded"]]


def test_channels_ignore_the_database(subscriber, publisher):
    subscriber.subscribe("a")

    assert publisher.call("SELECT", 5) == OK
    assert publisher.call("PUBLISH", "a", "hi") == 1


def test_messages_come_only_between_the_two_confirmations(cluster):
    subscriber = cluster[0].connect()
    stream = Stream("busy")
    publishers = [stream.publisher(node).start_steady(pause_s=0.001) for node in cluster]

    for _ in range(100):
        assert subscriber.call("SUBSCRIBE", "busy") == ["subscribe", "busy", 1]
        assert subscriber.read()[0] == "message"
        subscriber.send("UNSUBSCRIBE", "busy")
        assert subscriber.pending()[-1] == ["unsubscribe", "busy", 0]

    for publisher in publishers:
        publisher.stop()
    assert subscriber.pending() == []


@pytest.mark.parametrize("command, channels, numsub", [
    ("subscribe", "CHANNELS", "NUMSUB"), ("ssubscribe", "SHARDCHANNELS", "SHARDNUMSUB")])
def test_pubsub_answers_for_the_whole_cluster(cluster, command, channels, numsub):
    for number, node in enumerate(cluster):
        node.connect().subscribe("all", f"only.{number}", command=command)

    for node in cluster:
        assert sorted(node.call("PUBSUB", channels)) == ["all", "only.0", "only.1", "only.2"]
        assert sorted(node.call("PUBSUB", channels, "only.[02]")) == ["only.0", "only.2"]
        assert node.call("PUBSUB", numsub, "all", "-", "only.1") == ["all", 3, "-", 0, "only.1", 1]
        assert node.call("PUBSUB", numsub) == []


def test_numpat_counts_a_pattern_once_however_many_nodes_have_it(cluster):
    for number, node in enumerate(cluster):
        node.connect().subscribe("all.*", f"only.{number}.*", command="psubscribe")

    assert [node.call("PUBSUB", "NUMPAT") for node in cluster] == [4, 4, 4]
    assert cluster[0].call("PUBSUB", "CHANNELS") == []


def test_a_list_of_channels_may_be_larger_than_a_bus_frame(cluster):
    names = [f"{number:0100}" for number in range(5000)]
    cluster[0].connect().subscribe(*names)

    assert sorted(cluster[1].call("PUBSUB", "CHANNELS")) == names


def test_pubsub_help_names_every_subcommand(node):
    lines = node.call("PUBSUB", "HELP")

    assert all(isinstance(line, Simple) for line in lines)
    assert {line.text.split()[0] for line in lines} >= {
        "CHANNELS", "NUMPAT", "NUMSUB", "SHARDCHANNELS", "SHARDNUMSUB", "HELP"}


def test_a_closed_connection_loses_its_subscriptions(subscriber, publisher, kind):
    subscriber.subscribe("a", command=kind.subscribe).close()

    wait_until(lambda: publisher.call(kind.publish, "a", "anyone?") == 0, "nobody is counted")


def test_a_publish_outlives_its_connection(subscriber, publisher):
    subscriber.subscribe("a")

    publisher.write(encode("PUBLISH", "a", "last words"))
    publisher.close()

    assert subscriber.read() == subscriber.push("message", "a", "last words")


def test_local_acknowledgement_counts_this_node_and_still_delivers_everywhere(new_cluster):
    a, b, c = new_cluster(3, publish_ack="local", member_timeout="20s")
    subscribers = [node.connect().subscribe("news") for node in (a, b, b)]

    for node, count in ((a, 1), (b, 2), (c, 0)):
        assert node.call("PUBLISH", "news", node.name) == count
        for subscriber in subscribers:
            assert subscriber.read() == ["message", "news", node.name]
        assert node.call("PUBSUB", "NUMSUB", "news") == ["news", 3]
