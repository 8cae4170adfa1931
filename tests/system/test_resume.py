"""Resumable subscribers: what each way of ending a connection leaves for the next."""

import signal
import time

import pytest

from harness.guarded import reload, sign_in, write_users
from harness.marks import heavy
from harness.ports import reserve_port
from harness.resp import OK, Error, Simple, encode
from harness.resuming import (NAME, bodies, body_of, break_off, drain, named, outcomes, publish,
                              wait_for_count)
from harness.tls import Authority, TlsConnection
from harness.waiting import wait_until
from harness.web import metrics, status, with_http

KINDS = {"channel": ("subscribe", "news", "PUBLISH"), "pattern": ("psubscribe", "n*", "PUBLISH"),
         "shard": ("ssubscribe", "news", "SPUBLISH")}


@pytest.fixture
def nodes(new_cluster):
    # A busy machine may stall a node, which would make a drain inexact, or a test, whose kernel
    # acknowledges what it has not read.
    return new_cluster(3, member_timeout="10s", resume_overlap="20s")


def numbers(*bounds):
    return [str(number) for number in range(*bounds)]


@pytest.mark.parametrize("ack", ["cluster", "local"])
def test_after_a_drain_there_is_no_gap_and_no_repeat(new_cluster, ack, protocol):
    a, b, c = new_cluster(3, publish_ack=ack, member_timeout="10s")

    def subscribe_all(node):
        return [named(node.connect(protocol), f"resume:{kind}").subscribe(topic, command=command)
                for kind, (command, topic, _) in KINDS.items()]

    def publish_all(texts):
        for command in "PUBLISH", "SPUBLISH":
            publish(c, "news", texts, command)

    readers = subscribe_all(a)
    publish_all(["read"])
    assert [body_of(reader.read()) for reader in readers] == ["read"] * 3
    assert drain(a, *readers) == [b""] * 3
    publish_all(numbers(100))

    channel, pattern, shard = subscribe_all(b)
    publish_all(["live"])
    expected = numbers(100) + ["live"]
    assert channel.read_many(101) == [channel.push("message", "news", n) for n in expected]
    assert pattern.read_many(101) == [pattern.push("pmessage", "n*", "news", n) for n in expected]
    assert shard.read_many(101) == [shard.push("smessage", "news", n) for n in expected]
    assert channel.pending() == pattern.pending() == shard.pending() == []
    assert outcomes(b) == {"exact": 3}


def test_a_drain_is_exact_over_tls(new_cluster, tmp_path):
    authority = Authority(tmp_path)
    cluster = new_cluster(0, member_timeout="10s")
    a = cluster.new_node(tls_port=reserve_port(), tls_cert_file=authority.first.cert,
                         tls_key_file=authority.first.key)
    b = cluster.new_node()
    cluster.start()
    reader = named(TlsConnection(a.flags["tls_port"], authority.context())).subscribe("news")
    publish(b, "news", ["read"])
    assert bodies(reader) == ["read"]
    drain(a, reader)
    publish(b, "news", ["missed"])
    assert bodies(named(b.connect()).subscribe("news")) == ["missed"]


def test_a_drain_whose_last_messages_were_not_read_repeats_them(nodes):
    a, b, _ = nodes
    reader = named(a.connect()).subscribe("news")
    publish(b, "news", ["unread"])
    a.send_signal(signal.SIGTERM)
    wait_until(lambda: b.call("PUBSUB", "NUMSUB", "news") == ["news", 0], "it is drained")
    break_off(reader)
    assert a.wait() == 0
    assert bodies(named(b.connect()).subscribe("news")) == ["unread"]
    assert outcomes(b) == {"overlap": 1}


@pytest.mark.parametrize("fault", ["kill", "freeze", "reset"])
def test_after_a_break_it_starts_from_what_was_acknowledged_a_while_ago(new_cluster, fault):
    a, b, c = new_cluster(3, resume_overlap="200ms", member_timeout="300ms")
    reader = named(a.connect()).subscribe("news")
    publish(c, "news", ["long ago"])
    assert body_of(reader.read()) == "long ago"
    # Once the holders have let go of it, it is behind the safe position.
    publish(c, "news", ["x" * 500_000])
    reader.read()
    wait_until(lambda: max(node.info()["fanbus_resume_bytes"] for node in (b, c)) < 100_000,
               "the holders have let go")
    publish(c, "news", numbers(10))
    {"kill": a.kill, "freeze": a.freeze, "reset": lambda: break_off(reader)}[fault]()
    publish(c, "news", numbers(10, 20))

    got = bodies(named(b.connect()).subscribe("news"))
    assert len(got) >= 10 and got == numbers(20)[-len(got):]


def test_a_newcomer_resumes_beside_a_connection_that_looks_live(nodes):
    a, b, c = nodes
    old = named(a.connect()).subscribe("news")
    new = named(b.connect()).subscribe("news")
    assert c.call("PUBLISH", "news", "both") == 2
    assert bodies(old) == bodies(new) == ["both"]
    b.wait_for_log("overlaps with a connection that still looks live")

    assert old.call("QUIT") == OK
    drain(b, new)
    publish(c, "news", ["missed"])
    assert bodies(named(c.connect()).subscribe("news")) == ["missed"]


def test_a_connection_that_only_looks_live_does_not_move_the_newcomers_position(new_cluster):
    a, b = new_cluster(2, resume_overlap="100ms", member_timeout="10s")
    named(a.connect()).subscribe("news")
    break_off(named(b.connect()).subscribe("news"))
    wait_for_count(b, "resume_absent", 1)
    publish(b, "news", ["x" * 1000])
    # By then the first connection has acknowledged it, and said so.
    wait_until(lambda: ",seconds=0," not in b.info().get("fanbus_absent0", ",seconds=0,"),
               "the newcomer has been away for a second")
    assert bodies(named(b.connect()).subscribe("news")) == ["x" * 1000]


@pytest.mark.parametrize("goodbye, reply", [
    (["QUIT"], OK), (["RESET"], Simple("RESET")), (["UNSUBSCRIBE"], ["unsubscribe", "news", 0])])
def test_nothing_is_kept_after_a_goodbye(cluster, goodbye, reply):
    a, b, c = cluster
    name = f"resume:{goodbye[0]}"
    reader = named(a.connect(), name).subscribe("news")
    assert reader.call(*goodbye) == reply
    break_off(reader)
    publish(c, "news", ["missed"])
    again = named(b.connect(), name).subscribe("news")
    assert bodies(again) == []
    assert again.call("QUIT") == OK
    assert [node.info()["fanbus_resume_subscriptions"] for node in cluster] == [0] * 3


def test_an_absent_subscriber_is_in_no_count(nodes):
    a, b, c = nodes
    drain(a, named(a.connect()).subscribe("news").subscribe("n*", command="psubscribe"))
    assert b.call("PUBLISH", "news", "missed") == 0
    assert b.call("PUBSUB", "NUMSUB", "news") == ["news", 0]
    assert b.call("PUBSUB", "NUMPAT") == 0
    assert c.call("PUBSUB", "CHANNELS") == []


def test_replay_is_merged_across_the_topics_of_a_command_and_waits_for_the_others(nodes):
    a, b, c = nodes
    drain(a, named(a.connect()).subscribe("one", "two", "later"))
    for number in range(30):
        c.call("PUBLISH", ["one", "two", "later", "new"][number % 4], number)

    reader = named(b.connect()).subscribe("two", "new", "one")
    assert bodies(reader) == [str(number) for number in range(30) if number % 4 < 2]
    drain(b, reader)
    assert bodies(named(c.connect()).subscribe("one", "later")) == numbers(2, 30, 4)


def test_pipelined_subscribes_are_confirmed_in_order_and_each_gets_its_backlog(nodes):
    a, b, c = nodes
    channels = [f"room{number}" for number in range(2000)]
    drain(a, named(a.connect()).subscribe(*channels))
    c.connect().write(b"".join(encode("PUBLISH", channel, channel) for channel in channels))
    wait_for_count(c, "published", len(channels))

    reader = named(b.connect())
    reader.write(b"".join(encode("SUBSCRIBE", channel) for channel in channels))
    frames = reader.read_many(2 * len(channels))
    assert [frame for frame in frames if frame[0] == "subscribe"] == [
        ["subscribe", channel, number + 1] for number, channel in enumerate(channels)]
    assert [frame[2] for frame in frames if frame[0] == "message"] == channels
    places = {(frame[0], frame[1]): place for place, frame in enumerate(frames)}
    assert all(places["subscribe", name] < places["message", name] for name in channels)


def test_a_node_that_started_later_fetches_the_backlog_at_the_readers_pace(new_cluster):
    cluster = new_cluster(2, member_timeout="10s", max_outbox_size="1MiB")
    a, b = cluster
    drain(a, named(a.connect()).subscribe("news"))
    large = ["x" * 700_000 + str(number) for number in range(20)]
    for body in large:
        publish(b, "news", [body])
    a.start()
    cluster.wait_until_formed()

    reader = named(a.connect()).subscribe("news")
    publish(b, "news", ["live"])
    assert "resume=replaying" in a.call("CLIENT", "LIST")
    assert bodies(reader) == large + ["live"]
    assert "resume=exact" in a.call("CLIENT", "LIST")


def test_a_kill_during_a_replay_leaves_no_gap(nodes):
    a, b, c = nodes
    drain(a, named(a.connect()).subscribe("news"))
    large = ["x" * 700_000 + str(number) for number in range(20)]
    for body in large:
        publish(c, "news", [body])
    assert body_of(named(b.connect()).subscribe("news").read()) == large[0]
    b.kill()
    assert bodies(named(c.connect()).subscribe("news")) == large


def test_a_drain_during_a_replay_is_exact(nodes):
    a, b, c = nodes
    drain(a, named(a.connect()).subscribe("news"))
    large = ["x" * 700_000 + f"<{number}>" for number in range(30)]
    for body in large:
        publish(c, "news", [body])
    reader = named(b.connect()).subscribe("news")
    assert body_of(reader.read()) == large[0]
    b.send_signal(signal.SIGTERM)
    wait_until(lambda: c.call("PUBSUB", "NUMSUB", "news") == ["news", 0], "it is handed over")

    read = 1 + drain(b, reader)[0].count(b">")

    assert read < len(large)
    assert bodies(named(c.connect()).subscribe("news")) == large[read:]


def test_another_holder_goes_on_with_a_replay(nodes):
    a, b, c = nodes
    drain(a, named(a.connect()).subscribe("news"))
    large = ["x" * 700_000 + str(number) for number in range(30)]
    for body in large:
        publish(c, "news", [body])
    a.start()
    nodes.wait_until_formed()
    reader = named(a.connect()).subscribe("news")
    assert body_of(reader.read()) == large[0]

    b.kill()

    assert bodies(reader) == large[1:]


def test_a_burst_that_was_read_does_not_count_against_the_backlog(new_cluster):
    a, b = new_cluster(2, max_resume_size="256KiB", member_timeout="10s")
    reader = named(a.connect()).subscribe("news")
    publish(b, "news", ["x" * 1000] * 1000)
    reader.read_many(1000)
    drain(a, reader)
    publish(b, "news", ["missed"])
    assert bodies(named(b.connect()).subscribe("news")) == ["missed"]


def test_a_subscriber_outlives_every_node_in_turn(new_cluster):
    cluster = new_cluster(2, member_timeout="10s")
    reader = named(cluster[0].connect()).subscribe("news")
    for turn in range(4):
        old, new = cluster[turn % 2], cluster[1 - turn % 2]
        drain(old, reader)
        publish(new, "news", [turn])
        reader = named(new.connect()).subscribe("news")
        assert bodies(reader) == [str(turn)]
        old.start()
        cluster.wait_until_formed()


def test_with_no_node_left_that_was_up_throughout_it_starts_afresh(new_cluster):
    cluster = new_cluster(2, member_timeout="10s")
    a, b = cluster
    drain(a, named(a.connect()).subscribe("news"))
    publish(b, "news", ["first"])
    a.start()
    cluster.wait_until_formed()
    publish(b, "news", ["second"])
    b.stop()
    assert bodies(named(a.connect()).subscribe("news")) == []
    assert a.info()["fanbus_resume_unknown_names"] == 1
    a.wait_for_log("no node that knew it is left")


def test_after_the_window_all_is_freed_and_it_starts_afresh(new_cluster):
    a, b = new_cluster(2, resume_window="1s")
    idle = wait_until(lambda: (info := b.info())["connected_clients"] == 1 and info,
                      "the connection that looked for the port has gone")
    break_off(named(a.connect()).subscribe("news").subscribe("n*", command="psubscribe"))
    publish(b, "news", numbers(100))
    for node in a, b:
        wait_for_count(node, "resume_expired", 1)
        for field in "resume_subscribers", "resume_subscriptions", "resume_absent", "resume_bytes":
            wait_for_count(node, field, 0)
    wait_for_count(b, "name_memory", idle["fanbus_name_memory"])

    assert bodies(named(b.connect()).subscribe("news")) == []
    assert outcomes(b) == {"window": 1}
    b.wait_for_log("away for longer than resume-window")


def test_a_flood_costs_only_its_own_subscriber_its_backlog(new_cluster):
    a, b = new_cluster(2, max_resume_size="1MiB", member_timeout="10s")
    drain(a, named(a.connect(), "resume:quiet").subscribe("quiet"),
          named(a.connect(), "resume:flooded").subscribe("flood", "quiet"))
    publish(b, "quiet", numbers(10))
    for _ in range(5):
        publish(b, "flood", ["x" * 1000] * 1000)
        publish(b, "nobody's", ["x" * 1000] * 1000)
        assert b.info()["fanbus_resume_bytes"] <= 1 << 20

    assert bodies(named(b.connect(), "resume:quiet").subscribe("quiet")) == numbers(10)
    flooded = named(b.connect(), "resume:flooded").subscribe("flood", "quiet")
    publish(b, "flood", ["live"])
    assert bodies(flooded) == ["live"]
    assert outcomes(b) == {"exact": 1, "size": 1}
    b.wait_for_log("did not fit max-resume-size")


def test_users_cannot_see_or_take_each_others_backlog(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, ann={"subscribe": ["*"], "publish": ["*"]}, bob={"subscribe": ["*"]})
    node.start()
    node.wait_for_log("ready for clients")
    break_off(named(sign_in(node, "ann")).subscribe("news"))
    ann, bob = sign_in(node, "ann"), sign_in(node, "bob")
    wait_until(lambda: f"user=ann,name={NAME}" in ann.call("INFO"), "ann is absent")
    assert ann.call("PUBLISH", "news", "for ann") == 0
    assert NAME not in bob.call("INFO")

    assert bodies(named(bob).subscribe("news")) == []
    assert bob.call("QUIT") == OK
    assert bodies(named(ann).subscribe("news")) == ["for ann"]


def test_rights_are_checked_again_on_return(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, ann={"subscribe": ["*"], "publish": ["*"]})
    node.start()
    node.wait_for_log("ready for clients")
    break_off(named(sign_in(node, "ann")).subscribe("secret"))
    write_users(node, ann={"subscribe": ["public"], "publish": ["*"]})
    reload(node)
    sign_in(node, "ann").call("PUBLISH", "secret", "missed")
    reader = named(sign_in(node, "ann"))
    assert reader.call("SUBSCRIBE", "secret").text.startswith("NOPERM")
    assert bodies(reader.subscribe("public")) == []


def test_operators_see_who_is_absent_what_is_held_and_how_it_went(new_cluster):
    a, b = with_http(new_cluster(0, resume_overlap="100ms"), 2)
    name = "resume:a,b=c"
    reader = named(a.connect(3), name).subscribe("news", "more")
    assert reader.call("CLIENT", "INFO").text.endswith(" resume=new\n")
    break_off(reader)
    publish(b, "news", ["x" * 100_000])

    def find_backlog():
        absent = [each for node in status(b)["nodes"] for each in node["resume"]["absent"]]
        return len(absent) == 2 and all(each["held_bytes"] > 100_000 for each in absent) and absent
    assert {(each["user"], each["name"], each["subscriptions"])
            for each in wait_until(find_backlog, "both hold it")} == {("default", name, 2)}
    assert b.info()["fanbus_absent0"].startswith("user=default,name=resume:a%2Cb%3Dc,seconds=")
    assert metrics(b)["fanbus_resume_absent_subscribers"] == 1
    assert metrics(b)["fanbus_resume_bytes"] > 100_000

    assert len(bodies(named(b.connect(), name).subscribe("news", "more"))) == 1
    assert metrics(b)['fanbus_resumes_total{reason="overlap"}'] == 1
    wait_until(lambda: "fanbus_absent0" not in b.info(), "it is no longer listed")


@heavy
def test_many_subscribers_with_many_channels_move_off_a_draining_node(new_cluster):
    a, b, c = new_cluster(3, drain_time="1s", member_timeout="10s")

    def subscribe_all(nodes):
        readers = [nodes[number % len(nodes)].connect() for number in range(500)]
        for number, reader in enumerate(readers):
            named(reader, f"resume:{number}").send("SUBSCRIBE", *rooms(number))
        for number, reader in enumerate(readers):
            assert [frame[1] for frame in reader.read_many(100)] == rooms(number)
        return readers

    def rooms(number):
        return [f"room{(number + step * 7) % 1000}" for step in range(100)]

    drain(a, *reversed(subscribe_all([a])))
    for room in range(1000):
        c.call("PUBLISH", f"room{room}", room)
    for number, reader in enumerate(subscribe_all([b, c])):
        assert bodies(reader) == [str(room) for room in sorted(int(r[4:]) for r in rooms(number))]
    assert outcomes(b) == outcomes(c) == {"exact": 250}


def test_a_window_of_zero_turns_it_off(new_cluster):
    node, = new_cluster(1, resume_window="0")
    break_off(named(node.connect()).subscribe("news"))
    publish(node, "news", ["missed"])
    assert bodies(named(node.connect()).subscribe("news")) == []
    assert node.info()["fanbus_resume_subscribers"] == 0


def test_a_resumable_client_cannot_subscribe_in_a_transaction(node):
    client = named(node.connect(), "resume:transaction")
    for command in ["MULTI"], ["SUBSCRIBE", "news"]:
        client.call(*command)
    assert client.call("EXEC") == [
        Error("ERR a resumable client cannot subscribe in a transaction")]


def test_a_thawed_node_runs_nothing_from_connections_that_were_given_up(new_cluster):
    node, = new_cluster(1)
    reader = node.connect().subscribe("news")
    patient, given_up = node.connect(), node.connect()
    given_up.call("PING")
    node.freeze()
    for publisher in given_up, node.connect():
        publisher.send("PUBLISH", "news", "sent again elsewhere")
        publisher.close()
    patient.send("PUBLISH", "news", "waited for")
    time.sleep(1.5)  # the length of the freeze is the point
    node.thaw()
    assert patient.read() == 1
    wait_for_count(node, "disconnects_stall", 2)
    assert bodies(reader) == ["waited for"]
