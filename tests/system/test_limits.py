"""Everything is bounded: each limit, what happens at it, and the counter in INFO that shows it."""

import re
import resource
import time
from pathlib import Path

import pytest

from harness.marks import heavy
from harness.process import parse_info
from harness.resp import OK, PONG, QUEUED, Error, encode
from harness.streams import Stream
from harness.traffic import KIB, MIB
from harness.waiting import sooner_than, wait_until

MAX_NAME_SIZE = 4 * KIB
MAX_ARGUMENTS = 2 * KIB * KIB
MAX_INLINE_SIZE = 64 * KIB
# What a request or a transaction may hold besides max-message-size.
ALLOWANCE = 64 * MIB
# Matching the one against the other takes millions of steps.
SLOW_PATTERN = "*" + "?" * 2000 + "[b]*"
LONG_NAME = "a" * 4000


@pytest.fixture
def new_node(new_cluster):
    return lambda **options: new_cluster(1, **options)[0]


def assert_error(reply, cause):
    assert isinstance(reply, Error) and cause in reply.text, reply


def assert_cut_as_oversize(node, data, cause):
    client = node.connect()
    client.write(data)
    assert_error(client.read(), cause)
    assert client.read_until_closed() == b""
    assert node.info()["fanbus_disconnects_oversize"] == 1


def info_through(client):
    return parse_info(client.call("INFO"))


def test_a_message_over_max_message_size_is_refused_before_its_bytes_come(new_node):
    node = new_node(max_message_size="1MiB")
    subscriber = node.connect().subscribe("a")
    assert node.call("PUBLISH", "a", bytes(MIB)) == 1

    assert_cut_as_oversize(node, encode("PUBLISH", "a", bytes(MIB + 1))[:100], f"{MIB} bytes")
    assert [len(payload) for _, _, payload in subscriber.pending()] == [MIB]


@pytest.mark.parametrize("before, after", [
    (["SUBSCRIBE", "short"], []), (["PSUBSCRIBE"], []), (["SSUBSCRIBE"], []),
    (["PUBLISH"], ["hello"]), (["SPUBLISH"], ["hello"]), (["PUBSUB", "CHANNELS"], []),
], ids="-".join)
def test_a_long_name_is_refused_and_the_connection_stays(node, before, after):
    refused = node.info()["fanbus_refused_names"]
    client = node.connect()

    assert_error(client.call(*before, "n" * (MAX_NAME_SIZE + 1), *after), f"{MAX_NAME_SIZE} bytes")

    info = info_through(client)
    assert (info["fanbus_refused_names"], info["fanbus_subscriptions"]) == (refused + 1, 0)
    assert not isinstance(client.call(*before, "n" * MAX_NAME_SIZE, *after), Error)


def test_a_command_with_too_many_arguments_ends_the_connection(new_node):
    node = new_node()
    client = node.connect()
    client.write(b"*%d\r\n$4\r\nPING\r\n" % MAX_ARGUMENTS + b"$0\r\n\r\n" * (MAX_ARGUMENTS - 1))
    assert_error(client.read(), "wrong number of arguments")

    assert_cut_as_oversize(node, b"*%d\r\n" % (MAX_ARGUMENTS + 1), f"{MAX_ARGUMENTS} arguments")


def test_a_long_inline_command_ends_the_connection(new_node):
    node = new_node()
    client = node.connect()
    word = "w" * (MAX_INLINE_SIZE - len("ECHO \r\n"))
    client.write(f"ECHO {word}\r\n".encode())
    assert client.read() == word

    assert_cut_as_oversize(node, f"ECHO {word}w\r\n".encode(), "too big inline request")


def test_a_request_of_many_large_arguments_ends_the_connection(new_node):
    request = encode("PING", *[bytes(MIB)] * 66)
    assert_cut_as_oversize(new_node(max_message_size="1MiB"), request, f"{ALLOWANCE + MIB} bytes")


def test_a_transaction_that_grows_too_large_is_aborted(new_node):
    node = new_node(max_message_size="1MiB")
    client = node.connect()
    assert client.call("MULTI") == OK
    assert [client.call("PUBLISH", "a", bytes(MIB)) for _ in range(64)] == [QUEUED] * 64

    assert_error(client.call("PUBLISH", "a", bytes(MIB)), f"{ALLOWANCE + MIB} bytes")

    assert_error(client.call("EXEC"), "EXECABORT")
    info = info_through(client)
    assert (info["fanbus_refused_transactions"], info["fanbus_published"]) == (1, 0)


@pytest.mark.parametrize("listing", ["PUBSUB CHANNELS", "PUBSUB NUMPAT", "CLIENT LIST"])
def test_a_transaction_with_too_many_listings_is_aborted(new_node, listing):
    client = new_node().connect()
    most = b"MULTI\r\n" + 32 * encode(*listing.split())
    client.write(most + b"EXEC\r\n" + most)
    assert len(client.read_many(34)[-1]) == 32
    assert client.read_many(33) == [OK] + [QUEUED] * 32

    assert_error(client.call(*listing.split()), "32 listings")

    assert_error(client.call("EXEC"), "EXECABORT")
    assert info_through(client)["fanbus_refused_transactions"] == 1


@pytest.mark.parametrize("report, words", [("INFO", 1), ("COMMAND", 1), ("COMMAND DOCS get", 3)])
def test_a_transaction_with_too_many_reports_is_aborted(new_node, report, words):
    client = new_node().connect()
    most = 2048 // words
    client.write(b"MULTI\r\n" + most * encode(*report.split()))
    assert client.read_many(1 + most) == [OK] + [QUEUED] * most

    assert_error(client.call(*report.split()), "2048 words")

    assert_error(client.call("EXEC"), "EXECABORT")


@heavy
def test_a_transaction_with_too_many_commands_is_aborted(new_node):
    client = new_node().connect()
    client.write(b"MULTI\r\n" + b"PING\r\n" * (MAX_ARGUMENTS + 1) + b"EXEC\r\nQUIT\r\n")

    replies = client.read_until_closed()

    assert replies.count(b"+QUEUED") == MAX_ARGUMENTS
    assert b"-ERR the transaction is over the limit of 2097152 commands\r\n-EXECABORT" in replies


@heavy
def test_the_listings_of_a_transaction_search_only_so_many_names(new_node):
    node = new_node(threads=1)
    node.connect().subscribe(*map(str, range(50_000)))
    client = node.connect()

    for listings, is_refused in (20, False), (21, True):
        client.write(b"MULTI\r\n" + b"PUBSUB CHANNELS no*\r\n" * listings + b"EXEC\r\n")
        replies = client.read_many(listings + 2)[-1]
        refusal = Error("ERR the transaction's listings search more than 1000000 names")
        assert replies == [refusal if is_refused else []] * listings


@pytest.mark.parametrize("replies", ["ON", "OFF"])
def test_an_exec_whose_reply_is_too_large_takes_effect_and_ends_the_connection(new_node, replies):
    node = new_node(max_message_size="1MiB", max_client_memory="2MiB")
    subscriber, client = node.connect().subscribe("a"), node.connect()
    flood = 2000 * encode("COMMAND")

    client.write(encode("CLIENT", "REPLY", replies) + b"MULTI\r\nPUBLISH a first\r\n" + flood
                 + b"PUBLISH a last\r\nEXEC\r\n")

    assert b"*" not in client.read_until_closed()
    assert [message[2] for message in subscriber.read_many(2)] == ["first", "last"]
    assert node.info()["fanbus_disconnects_oversize"] == 1


@heavy
def test_a_listing_that_is_too_large_is_refused(new_node):
    node = new_node(max_client_memory="8GiB")
    subscriber = node.connect()
    for batch in range(66):
        subscriber.subscribe(*[f"{batch}.{i}.".ljust(MAX_NAME_SIZE, "n") for i in range(1000)])

    assert_error(node.call("PUBSUB", "CHANNELS"), f"{256 * MIB} bytes")

    assert node.info()["fanbus_refused_listings"] == 1
    assert len(node.call("PUBSUB", "CHANNELS", "7.7.*")) == 1


def fill_with_clients(node, count):
    """Returns clients that take all of the node's `count` places."""
    first = node.connect()
    wait_until(lambda: info_through(first)["connected_clients"] == 1, "earlier clients are gone")
    clients = [first] + [node.connect() for _ in range(count - 1)]
    assert [client.call("PING") for client in clients] == [PONG] * count
    assert node.connect().read_until_closed() == b"-ERR max number of clients reached\r\n"
    assert info_through(first)["rejected_connections"] == 1
    return clients


def test_a_client_over_max_clients_is_refused_until_another_leaves(new_node):
    node = new_node(max_clients=20)
    first, *others = fill_with_clients(node, 20)

    others[0].close()

    wait_until(lambda: info_through(first)["connected_clients"] == 19, "a place is free")
    assert node.call("PING") == PONG


def test_the_file_limit_is_raised_and_max_clients_fits_it(new_node):
    node = new_node(prefix=["prlimit", "--nofile=100:600"])

    assert resource.prlimit(node.pid, resource.RLIMIT_NOFILE) == (600, 600)
    fitting = node.info()["maxclients"]
    assert 100 < fitting < 600
    assert f"600 open files allows {fitting} clients" in node.log()
    fill_with_clients(node, fitting)


def test_running_out_of_descriptors_does_not_spin_and_passes(new_node):
    def cpu_s():
        info = info_through(early)
        return float(info["used_cpu_sys"]) + float(info["used_cpu_user"])

    node = new_node()
    early = node.connect()
    before_s = cpu_s()
    limits = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    in_use = len(list(Path(f"/proc/{node.pid}/fd").iterdir()))
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (in_use, limits[1]))

    waiting = [node.connect() for _ in range(20)]
    node.wait_for_log("cannot accept clients for now")
    time.sleep(1.5)

    spent_s = cpu_s() - before_s
    print(f"{spent_s:.3f} s of CPU in 1.5 s")
    assert spent_s < 0.2
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, limits)
    assert [client.call("PING") for client in waiting] == [PONG] * 20


def test_a_command_that_would_pass_max_subscriptions_subscribes_to_nothing(new_node):
    node = new_node(max_subscriptions=4)
    first = node.connect().subscribe("a", "b").subscribe("c*", command="psubscribe")
    second = node.connect()

    assert_error(second.call("SUBSCRIBE", "d", "e"), "max-subscriptions")
    second.subscribe("d", command="ssubscribe")
    first.subscribe("a")
    assert_error(first.call("PSUBSCRIBE", "e*"), "max-subscriptions")

    info = node.info()
    assert (info["fanbus_refused_subscriptions"], info["fanbus_subscriptions"]) == (2, 4)
    first.call("UNSUBSCRIBE", "a")
    second.subscribe("e")


def test_a_full_outbox_cuts_its_subscriber_and_the_log_says_who_and_why(new_node):
    node = new_node(max_outbox_size="1MiB")
    stuck = node.connect()
    assert stuck.call("CLIENT", "SETNAME", "sleepy") == OK
    stuck.subscribe("stream")

    Stream(size=KIB).publisher(node).publish(16_000)

    assert node.info()["fanbus_disconnects_outbox"] == 1
    assert node.call("PUBSUB", "NUMSUB", "stream") == ["stream", 0]
    host, port = stuck.socket.getsockname()
    assert re.search(rf'at {host}:{port}, named "sleepy": .*max-outbox-size', node.log())


def test_an_empty_outbox_takes_a_message_larger_than_its_limit(new_node):
    node = new_node(max_outbox_size="1KiB")
    subscriber = node.connect().subscribe("a")

    assert node.call("PUBLISH", "a", bytes(16 * MIB)) == 1

    assert len(subscriber.read()[2]) == 16 * MIB
    assert subscriber.pending() == []


def test_the_largest_client_goes_first_at_max_client_memory(new_node):
    node = new_node(max_message_size="8MiB", max_client_memory="16MiB")
    requests = [encode("PUBLISH", "a", bytes(size * MIB)) for size in (5, 7, 3, 2)]
    clients = [node.connect() for _ in requests]

    for client, request in zip(clients, requests):
        goal = node.info()["total_net_input_bytes"] + len(request) - 1
        client.write(request[:-1])
        wait_until(lambda: node.info()["total_net_input_bytes"] >= goal, "the node has read it")

    wait_until(lambda: node.info()["mem_clients_normal"] <= 16 * MIB, "the limit holds")
    assert node.info()["fanbus_disconnects_memory"] == 1
    assert "max-client-memory" in node.log()
    assert clients.pop(1).read_until_closed() == b""
    for client in clients:
        client.write(b"\n")
        assert client.read() == 0


def test_unread_messages_count_towards_max_client_memory(new_node):
    node = new_node(max_message_size="1MiB", max_client_memory="8MiB")
    node.connect().subscribe("stream")
    bystander = node.connect().subscribe("quiet")

    Stream(size=KIB).publisher(node).publish(24_000)

    info = node.info()
    assert (info["fanbus_disconnects_memory"], info["fanbus_disconnects_outbox"]) == (1, 0)
    assert bystander.pending() == []


def test_a_member_that_the_replay_log_has_left_behind_cuts_its_subscribers_once(new_cluster):
    a, b = cluster = new_cluster(2, replay_log_size="1MiB", member_timeout="500ms")
    stream = Stream(size=KIB)
    checker, publisher = stream.checker(b), stream.publisher(a)
    bystander = b.connect()

    b.freeze()
    publisher.publish(16_000)
    wait_until(lambda: a.info()["fanbus_overflown_bytes"] > 0, "the log has overflown")
    info = a.info()
    b.thaw()

    assert info["fanbus_replay_log_bytes"] <= MIB + 128 * KIB, "the limit and a call under way"
    checker.expect_disconnect()
    successor = stream.checker(b, from_start=False)
    publisher.publish(10)
    successor.expect_all(publisher)
    cluster.wait_until_formed()
    assert info_through(bystander)["fanbus_disconnects_loss"] == 1
    assert "can no longer be replayed" in b.log()


@pytest.mark.parametrize("announcement", [
    b"*3\r\n$7\r\nPUBLISH\r\n$1\r\na\r\n$%d\r\nx" % (32 * MIB), b"*%d\r\n$1\r\nx" % MAX_ARGUMENTS,
], ids=["bytes", "arguments"])
def test_an_announced_size_reserves_no_memory(node, announcement):
    def reserved_bytes():
        status = Path(f"/proc/{node.pid}/status").read_text()
        return int(re.search(r"VmData:\s+(\d+)", status)[1]) * KIB

    before = reserved_bytes()
    for _ in range(100):
        client = node.connect()
        client.write(b"PING\r\n" + announcement)
        assert client.read() == PONG

    print(f"100 announcements reserved {(reserved_bytes() - before) // KIB} KiB")
    assert reserved_bytes() - before < 16 * MIB
    assert node.info()["mem_clients_normal"] < 100 * KIB


def test_a_client_may_write_millions_of_commands_before_it_reads(node):
    client = node.connect()

    for _ in range(20):
        client.write(encode("PUBLISH", "a", "") * 50_000 + b"PING\r\n" * 50_000)
    client.send("QUIT")

    is_whole = client.read_until_closed() == (
        b":0\r\n" * 50_000 + b"+PONG\r\n" * 50_000) * 20 + b"+OK\r\n"
    assert is_whole


def test_each_start_hashes_names_differently(new_node):
    names = [f"channel.{i}" for i in range(100)]
    listings = []
    for node in (new_node(), new_node()):
        node.connect().subscribe(*names)
        listings.append(node.call("PUBSUB", "CHANNELS"))

    assert sorted(listings[0]) == sorted(listings[1]) == sorted(names)
    assert listings[0] != listings[1]


def test_a_pattern_that_invites_backtracking_answers_at_once(node):
    node.connect().subscribe("a*" * 40 + "b", "*" + "a*" * 40 + "[b]*", command="psubscribe")
    node.connect().subscribe("a" * 900)

    with sooner_than(5):
        assert node.call("PUBLISH", "a" * 900, "hello") == 1
        assert node.call("PUBSUB", "CHANNELS", "a*" * 40 + "b") == []


def test_a_listing_whose_pattern_takes_too_long_fails(node):
    node.connect().subscribe(*[LONG_NAME + str(i) for i in range(200)])

    assert_error(node.call("PUBSUB", "CHANNELS", SLOW_PATTERN), "takes too long to match")
    assert len(node.call("PUBSUB", "CHANNELS", "a*")) == 200


def test_a_subscriber_whose_patterns_take_too_long_is_closed_and_no_other(new_node):
    node = new_node(threads=1)
    patterns = [f"*[a{i}]{SLOW_PATTERN[1:]}" for i in range(200)]
    costly = node.connect().subscribe(*patterns, command="psubscribe")
    modest = node.connect().subscribe("a*", command="psubscribe")

    assert node.call("PUBLISH", LONG_NAME, "hello") == 1

    assert costly.read_until_closed() == b""
    assert modest.pending() == [["pmessage", "a*", LONG_NAME, "hello"]]
    assert node.info()["fanbus_disconnects_patterns"] == 1


def test_config_get_takes_256_patterns(node):
    assert node.call("CONFIG", "GET", *["threads"] * 256)[0] == "threads"
    assert_error(node.call("CONFIG", "GET", *["threads"] * 257), "at most 256 patterns")


def test_a_publish_does_not_queue_behind_everybodys_listings(new_cluster):
    node, other = new_cluster(2, threads=1, member_timeout="20s")
    other.connect().subscribe(*map(str, range(20_000)))
    listers, publisher = [node.connect() for _ in range(8)], node.connect()
    before = info_through(publisher)["total_commands_processed"]

    for lister in listers:
        lister.write(b"PING\r\n" + b"PUBSUB CHANNELS no*\r\n" * 1000)
    assert [lister.read() for lister in listers] == [PONG] * len(listers)
    assert publisher.call("PUBLISH", "1", "hello") == 1

    assert info_through(publisher)["total_commands_processed"] - before < 4000
    for lister in listers:
        lister.close()


def test_with_little_memory_a_request_must_be_smaller(new_node):
    node = new_node(max_client_memory="16MiB", max_message_size="1MiB", queue_node="node-1")
    most = 16 * MIB // 512

    assert node.call("EXISTS", *["k"] * (most - 1)) == 0
    for request in [b"*%d\r\n" % (most + 1), encode("ECHO", *[bytes(MIB)] * 3)[:2 * MIB + 64]]:
        with node.connect() as client:
            client.write(request)
            assert_error(client.read(), "Protocol error")
    assert node.info()["fanbus_disconnects_oversize"] == 2


def test_blocked_clients_cannot_hold_more_than_their_share(new_node):
    node = new_node(max_client_memory="16MiB", max_message_size="1MiB", queue_node="node-1")
    waiter = node.connect()

    assert_error(node.call("BLPOP", *map(str, range(10_000)), 0), "OOM")
    waiter.send("BLPOP", *map(str, range(100)), 0)
    node.call("RPUSH", "99", "job")

    assert waiter.read() == ["99", "job"]


@pytest.mark.parametrize("is_clustered", [False, True])
def test_a_client_with_much_to_run_gives_way_to_others(new_cluster, is_clustered):
    cluster = new_cluster(int(is_clustered), threads=1)
    node = cluster[0] if is_clustered else cluster.new_node()
    if not is_clustered:
        node.start()
    node.connect().subscribe(*map(str, range(20_000)))
    busy, other = node.connect(), node.connect()
    before = info_through(other)["total_commands_processed"]

    busy.write(b"PING\r\n" + b"PUBSUB CHANNELS no*\r\n" * 2000)
    assert busy.read() == PONG

    assert info_through(other)["total_commands_processed"] - before < 1500
    busy.close()


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "OPTIONS"])
def test_an_http_request_runs_no_command(node, method):
    subscriber = node.connect().subscribe("a")
    before = node.info()["fanbus_disconnects_protocol"]
    browser = node.connect()

    browser.write(f"{method} / HTTP/1.1\r\nHost: localhost\r\n\r\nPUBLISH a hello\r\n".encode())

    assert browser.read_until_closed() == b""
    assert subscriber.pending() == []
    assert node.info()["fanbus_disconnects_protocol"] == before + 1


def test_repeated_log_lines_are_left_out_and_counted(new_node):
    def offend():
        with node.connect() as client:
            client.write(b"*junk\r\n")
            client.read_until_closed()

    node = new_node()
    for _ in range(300):
        offend()
    assert node.log().count("disconnecting client") < 60

    wait_until(lambda: offend() or "similar lines left out" in node.log(), "the log owns up")
    assert node.info()["fanbus_disconnects_protocol"] > 300


def test_a_publisher_pauses_while_too_much_is_under_way(new_cluster):
    a, b = new_cluster(2, member_timeout="20s")
    publisher = a.connect()
    b.freeze()

    publisher.write(encode("PUBLISH", "a", bytes(MIB)) * 4 + encode("PUBLISH", "a", "held"))

    wait_until(lambda: a.info()["fanbus_pauses"] > 0, "the publisher is paused")
    assert a.info()["fanbus_published"] == 4
    b.thaw()
    assert publisher.read_many(5) == [0] * 5
