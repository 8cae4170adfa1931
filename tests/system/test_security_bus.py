"""The bus port, against whoever lacks the secret or a certificate."""

import hmac
import select
import shutil
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.guarded import NOAUTH, reload
from harness.ports import reserve_port
from harness.resp import PONG, Connection
from harness.streams import Stream
from harness.tls import Authority, tls_flags
from harness.traffic import assert_counted_everywhere
from harness.waiting import wait_until
from harness.web import fetch
from harness.wiretap import GREETING, Wiretap, framed, send_to_bus

SECRET = "the secret of this cluster"


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


def assert_apart(a, b):
    listeners = [node.connect().subscribe("c") for node in (a, b)]
    assert [a.call("PUBLISH", "c", "a"), b.call("PUBLISH", "c", "b")] == [1, 1]
    assert [listener.pending() for listener in listeners] == [
        [["message", "c", "a"]], [["message", "c", "b"]]]


def sized(data):
    return struct.pack("<I", len(data)) + data


def first_hello(secret, address):
    """A first hello, which asks the node to dial `address`."""
    fields = struct.pack("<9Q3B", 7, 0, 1, 0, 9, 0, 0, 1, 0, 0, 0, 0)
    hello = b"\3\1" + sized(fields + sized(b"x") + sized(address))
    return GREETING + framed(hello + hmac.digest(secret.encode(), hello, "sha256"))


def test_a_node_with_another_secret_neither_reads_nor_injects(new_cluster):
    cluster = new_cluster(1, cluster_secret=SECRET)

    outsider = cluster.add_outsider(cluster_secret="a guess")

    cluster[0].wait_for_log("cluster-secret differs")
    assert_apart(cluster[0], outsider)


@pytest.mark.parametrize(
    "mistake", ["secret", "secret that is spare", "TLS", "no TLS", "authority"])
def test_a_node_that_its_seed_refuses_stays_unready_and_says_why(
        new_cluster, ours, tmp_path, mistake):
    theirs = Authority(tmp_path)
    our_tls, their_tls = [tls_flags(issuer.first, issuer) for issuer in (ours, theirs)]
    right, wrong = {
        "secret": ({}, {"cluster_secret": "a guess"}),
        "secret that is spare": ({"cluster_spare_secret": "new"}, {"cluster_secret": "new"}),
        "TLS": ({}, our_tls), "no TLS": (our_tls, {}), "authority": (our_tls, their_tls),
    }[mistake]
    cluster = new_cluster(0, cluster_secret=SECRET)
    seed = cluster.add_node(seeds=[], **right)

    node = cluster.add_node(http_port=reserve_port(), **wrong)

    node.wait_for_log("not ready: a peer refuses this node")
    wait_until(lambda: "cluster-secret" in fetch(node, "/readyz").text, "/readyz says why")
    assert fetch(node, "/readyz").status == 503 and "ready for clients" not in node.log()
    assert fetch(node, "/healthz").status == 200
    assert seed.call("PING") == PONG


def test_a_reload_adds_no_password_while_the_bus_runs_without_a_secret(new_cluster, tmp_path):
    config = tmp_path / "fanbus.yaml"
    config.write_text("")
    node, = new_cluster(1, config=config)

    for text, cause in [("password: sesame", "set a cluster-secret"),
                        (f"password: sesame\ncluster-secret: {SECRET}", "takes a restart")]:
        config.write_text(text)
        reload(node, cause)
        assert node.call("PING") == PONG

    node.restart()
    assert node.call("PING") == NOAUTH


def test_a_reload_adds_a_password_where_the_bus_has_a_secret(new_cluster, tmp_path):
    config = tmp_path / "fanbus.yaml"
    config.write_text("")
    node, = new_cluster(1, config=config, cluster_secret=SECRET)

    config.write_text("password: sesame")
    reload(node)

    assert node.call("PING") == NOAUTH


def test_only_a_signed_hello_makes_a_node_dial(new_cluster):
    node, = new_cluster(1, cluster_secret=SECRET)
    with socket.create_server((node.host, 0)) as bait:
        address = b"%b:%d" % (node.host.encode(), bait.getsockname()[1])

        for secret in ["", "a guess"]:
            assert GREETING.startswith(send_to_bus(node, first_hello(secret, address)))
        assert select.select([bait], [], [], 0.2)[0] == []

        with socket.create_connection((node.host, node.cluster_port)) as member:
            member.sendall(first_hello(SECRET, address))
            assert select.select([bait], [], [], 30)[0] == [bait]


def test_a_recording_holds_no_secret_and_its_replay_delivers_nothing(new_cluster):
    cluster = new_cluster(0, cluster_secret=SECRET, member_timeout="1500ms")
    a, b = cluster.new_node(), cluster.new_node()
    with Wiretap(b) as tap:
        cluster.start()
        subscriber = b.connect().subscribe("c")
        assert a.call("PUBLISH", "c", "the original") == 1
        assert tap.has_seen("the original") and not tap.has_seen(SECRET)
        recordings = [bytes(stream).replace(b"original", b"forgery!") for stream in tap.streams]

        with ThreadPoolExecutor(len(recordings)) as threads:
            replays = [threads.submit(send_to_bus, b, recording) for recording in recordings]
            assert b.call("PUBLISH", "elsewhere", "meanwhile") == 0
        assert all(GREETING.startswith(replay.result()) for replay in replays)

        assert a.call("PUBLISH", "c", "the next") == 1
        assert [frame[2] for frame in subscriber.pending()] == ["the original", "the next"]


def test_an_announced_frame_reserves_no_memory(new_cluster):
    node, = new_cluster(1, cluster_secret=SECRET)
    before = node.peak_rss_bytes()

    assert GREETING.startswith(send_to_bus(node, GREETING + struct.pack(">Q", 1 << 30)))

    assert node.peak_rss_bytes() - before < 32 << 20


def test_the_secret_is_rotated_without_a_split(new_cluster):
    cluster = new_cluster(2, cluster_secret="old", member_timeout="20s")

    for secret, spare in [("old", "new"), ("new", "old"), ("new", None)]:
        for node, other in [cluster.nodes, cluster.nodes[::-1]]:
            subscriber = other.connect().subscribe("c")
            node.flags |= {"cluster_secret": secret, "cluster_spare_secret": spare}
            node.restart()
            cluster.wait_until_formed()
            assert node.call("PUBLISH", "c", "m") == 1
            assert subscriber.pending() == [["message", "c", "m"]]


def ports_connected_to_bus(node):
    rows = map(str.split, Path(f"/proc/{node.pid}/net/tcp").read_text().splitlines())
    return {row[2] for row in rows
            if row[1].endswith(f":{node.cluster_port:04X}") and row[3] == "01"}


@pytest.mark.parametrize("has_tls", [False, True], ids=["plain", "TLS"])
def test_a_connection_that_never_greets_is_closed_and_members_are_not(new_cluster, ours, has_tls):
    a, _ = cluster = new_cluster(2, member_timeout="20s",
                                 **tls_flags(ours.first, ours) if has_tls else {})
    members_ports = ports_connected_to_bus(a)

    with Connection(a.host, a.cluster_port) as silent:
        assert GREETING.startswith(silent.read_until_closed())

    assert len(members_ports & ports_connected_to_bus(a)) >= 2
    assert_counted_everywhere(cluster)


def test_with_tls_the_path_reads_nothing(new_cluster, ours):
    cluster = new_cluster(0, member_timeout="20s", **tls_flags(ours.first, ours))
    a, b = cluster.new_node(), cluster.new_node()
    with Wiretap(b) as tap:
        cluster.start()
        subscriber = b.connect().subscribe("c")
        message = "confidential" * 100_000

        assert a.call("PUBLISH", "c", message) == 1

        assert subscriber.read() == ["message", "c", message]
        assert sum(map(len, tap.streams)) > len(message) and not tap.has_seen("confidential")


@pytest.mark.parametrize("has_tls", [False, True], ids=["plain", "another authority"])
def test_with_tls_the_secret_alone_is_not_enough(new_cluster, ours, tmp_path, has_tls):
    cluster = new_cluster(0, cluster_secret=SECRET)
    member = cluster.add_node(**tls_flags(ours.first, ours))
    theirs = Authority(tmp_path)
    theirs.cert.write_text(theirs.cert.read_text() + ours.cert.read_text())

    outsider = cluster.add_outsider(**tls_flags(theirs.first, theirs) if has_tls else {})

    time.sleep(1)  # for several dials
    assert_apart(member, outsider)


def test_a_reload_changes_the_bus_certificates_and_loses_nothing(new_cluster, ours, tmp_path):
    theirs = Authority(tmp_path)
    authorities = shutil.copy(ours.cert, tmp_path / "trusted.crt")
    cluster = new_cluster(2, **tls_flags(ours.first, ours) | {"cluster_tls_ca_file": authorities})
    stream = Stream()
    checker = stream.checker(cluster[1])
    publisher = stream.publisher(cluster[0]).start_steady()

    authorities.write_text(ours.cert.read_text() + theirs.cert.read_text())
    for node in cluster:
        reload(node)
    cluster.add_node(**tls_flags(theirs.first, ours) | {"cluster_tls_ca_file": authorities})

    cluster.wait_until_formed()
    publisher.stop()
    checker.expect_all(publisher)


def test_nodes_that_reload_together_do_not_take_each_other_for_dead(new_cluster, ours, tmp_path):
    authorities = shutil.copy(ours.cert, tmp_path / "trusted.crt")
    flags = tls_flags(ours.first, ours) | {"cluster_tls_ca_file": authorities}
    cluster = new_cluster(2, member_timeout="20s", **flags)
    subscriber, publisher = cluster[1].connect().subscribe("c"), cluster[0].connect()

    for reloads in range(1, 13):
        authorities.write_text(ours.cert.read_text() * (reloads + 1))
        for node in cluster:
            node.send_signal(signal.SIGHUP)
        while any(node.log().count("reloaded") < reloads for node in cluster):
            assert publisher.call("PUBLISH", "c", "during") == 1
        assert [publisher.call("PUBLISH", "c", "after") for _ in range(100)] == [1] * 100

    assert subscriber.pending()[-1] == ["message", "c", "after"]
    assert not any("has ended" in node.log() for node in cluster)
