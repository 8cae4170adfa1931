"""Whatever connects to the bus port, the members carry on and a node can still join."""

import random
import socket
import ssl
import struct
from contextlib import suppress

import pytest

from harness.resp import Connection
from harness.tls import Authority, tls_flags
from harness.traffic import KIB, Traffic, assert_counted_everywhere
from harness.waiting import wait_until

# What one of NNG's bus sockets says first. Each frame then comes behind its size.
GREETING = b"\0SP\0\0\x70\0\0"


def frame(body, size=None):
    return struct.pack(">Q", len(body) if size is None else size) + body


def abort(connection):
    connection.socket.shutdown(socket.SHUT_WR)
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    # Connection.close() would end with an orderly shutdown.
    socket.close(connection.socket.detach())


def assert_a_node_can_join(cluster, seed):
    cluster.add_node(seeds=[seed])
    cluster.wait_until_formed()
    assert_counted_everywhere(cluster)


@pytest.fixture
def visit():
    """`visit(node, data)` connects to the node's bus port, sends that, and stays."""
    connections = []

    def connect(node, data=b""):
        connections.append(Connection(node.host, node.cluster_port))
        with suppress(ConnectionError):
            connections[-1].write(data)
        return connections[-1]

    yield connect
    for connection in connections:
        connection.close()


def test_junk_is_hung_up_on(new_cluster, visit):
    a, b, c = cluster = new_cluster(3)
    noise = random.Random(1).randbytes
    junk = [
        noise(1000),
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        GREETING + frame(b""),
        GREETING + frame(b"", size=1 << 62),
        GREETING + b"".join(frame(noise(size)) for size in range(1, 300)),
        GREETING + frame(noise(256 * KIB)),
        GREETING + frame(noise(100), size=256 * KIB),
    ]

    with Traffic(cluster) as traffic:
        for visitor in [visit(a, data) for data in junk]:
            assert GREETING.startswith(visitor.read_until_closed()), "a stranger learns nothing"
        assert_a_node_can_join(cluster, a)

    assert traffic.counts() == {3}
    assert a.info()["fanbus_frames_refused"] > 0


@pytest.mark.parametrize("data", [b"", GREETING], ids=["silent", "greeting"])
def test_idle_connections_keep_nobody_out(new_cluster, visit, data):
    a, b, c = cluster = new_cluster(3)

    with Traffic(cluster) as traffic:
        for _ in range(100):
            visit(a, data)
        assert_a_node_can_join(cluster, a)

    assert traffic.counts() == {3}
    if data == GREETING:
        wait_until(lambda: a.info()["fanbus_unproven_closed"] >= 100 - 64, "the excess is counted")


def test_connections_that_are_aborted_at_any_point_keep_nobody_out(new_cluster, visit):
    a, b, c = cluster = new_cluster(3)
    opening = GREETING + frame(b"unfinished", size=100)

    with Traffic(cluster):
        for size in range(len(opening)):
            with suppress(OSError):
                abort(visit(a, opening[:size]))
        assert_a_node_can_join(cluster, a)


def test_hanging_up_on_strangers_that_are_still_sending_stalls_nothing(new_cluster, visit):
    a, b, c = cluster = new_cluster(3)
    chatter = GREETING + frame(b"junk") * 500

    with Traffic(cluster):
        for _ in range(10):
            visitors = [visit(a, chatter) for _ in range(30)]
            for visitor in visitors:
                visitor.read_until_closed()
        assert_a_node_can_join(cluster, a)


def test_a_node_stops_cleanly_while_connections_are_still_greeting(new_cluster, visit):
    node, _ = cluster = new_cluster(2)

    for _ in range(10):
        for visitor in [visit(node, GREETING[:4]) for _ in range(5)]:
            assert visitor.socket.recv(len(GREETING)) == GREETING
        node.stop()
        node.start()
        cluster.wait_until_formed()


def client_hello():
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, False, "fanbus").do_handshake()
    return sent.read()


@pytest.mark.parametrize("has_tls", [False, True], ids=["plain", "TLS"])
def test_a_reset_before_the_node_has_answered_keeps_nobody_out(
        new_cluster, visit, tmp_path, has_tls):
    ours = Authority(tmp_path)
    a, b, c = cluster = new_cluster(3, **tls_flags(ours.first, ours) if has_tls else {})

    with Traffic(cluster):
        # A frozen node cannot win that race.
        a.freeze()
        abort(visit(a, client_hello() if has_tls else b""))
        a.thaw()
        assert_a_node_can_join(cluster, a)
