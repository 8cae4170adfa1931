"""Clients that a load balancer names in a PROXY header."""

import re
import time

import pytest

from harness.companions import find_program
from harness.guarded import WRONGPASS
from harness.ports import reserve_port
from harness.process import LOOPBACK, Server
from harness.resp import OK, PONG, Connection, Error, encode
from harness.shipped_balancer import BALANCER_SOURCE, FixedBalancer, ShippedBalancer, start_alike
from harness.tls import Authority, TlsConnection
from harness.waiting import wait_until

CLIENT = "127.0.0.77"
HOLD_S = 0.5
V1 = b"PROXY TCP4 192.0.2.7 10.0.0.1 12345 6379\r\n"
V2 = b"\r\n\r\n\0\r\nQUIT\n"
V2_TCP4 = V2 + b"\x21\x11\0\x0c\xc0\0\2\7\x0a\0\0\1\x30\x39\x18\xeb"
V2_LOCAL = V2 + b"\x20\0\0\0"
UNTRUSTED = "it sent a PROXY header, but is not in trusted-proxies"


def start(clusters, **flags):
    node = clusters(0).new_node(trusted_proxies=f"10.0.0.0/8,{BALANCER_SOURCE}/31", **flags)
    node.start()
    return node


@pytest.fixture(scope="module")
def node(module_clusters):
    return start(module_clusters)


def as_proxy(node, header=b""):
    connection = Connection(node.host, node.port, source=BALANCER_SOURCE)
    connection.write(header)
    return connection


def own_address(connection):
    return "%s:%d" % connection.socket.getsockname()


def seen_address(connection):
    return re.search(r" addr=(\S+)", connection.call("CLIENT", "INFO"))[1]


@pytest.mark.parametrize("header", [V1, V2_TCP4], ids=["v1", "v2"])
def test_a_header_may_come_in_pieces_or_with_the_first_command(node, header):
    with as_proxy(node, header + encode("PING")) as whole, as_proxy(node) as pieces:
        assert whole.read() == PONG
        for byte in header:
            pieces.write(bytes([byte]))
            assert whole.call("PING") == PONG
        assert seen_address(whole) == seen_address(pieces) == "192.0.2.7:12345"


@pytest.mark.parametrize("header", [b"PROXY UNKNOWN\r\n", V2_LOCAL], ids=["v1", "v2"])
def test_a_health_check_is_served_as_the_proxy_and_is_not_logged(node, header):
    before = node.log()
    as_proxy(node).close()
    as_proxy(node, header).close()
    with as_proxy(node, header) as check:
        assert seen_address(check) == own_address(check)
    wait_until(lambda: node.info()["connected_clients"] == 1, "the checks are gone")
    assert "disconnecting" not in node.log().removeprefix(before)


@pytest.mark.parametrize("data, cause", [
    (encode("PING"), "it did not begin with a PROXY header"),
    (b"PROXY TCP4 nobody\r\nPING\r\n", "its PROXY header is malformed"),
    (b"PROXY UNKNOWN" + b" " * 94, "its PROXY header is too large"),
    (V2 + b"\x21\x11\xff\xff", "its PROXY header is too large"),
])
def test_a_trusted_proxy_must_send_a_sound_header(node, data, cause):
    with as_proxy(node, data) as proxy:
        assert proxy.read_until_closed() == b""
        node.wait_for_log(f"{own_address(proxy)}, which is in trusted-proxies: {cause}")


def test_the_largest_header_is_taken(node):
    body = V2_TCP4[16:].ljust(4096 - 16, b"\0")
    with as_proxy(node, V2 + b"\x21\x11" + len(body).to_bytes(2, "big") + body) as proxy:
        assert seen_address(proxy) == "192.0.2.7:12345"


def test_an_unfinished_header_is_cut_at_the_deadline(new_cluster):
    node = start(new_cluster, auth_timeout="100ms")
    with as_proxy(node, V1[:-1]) as proxy:
        assert proxy.read_until_closed() == b""
    node.wait_for_log("no whole PROXY header within auth-timeout")


@pytest.mark.parametrize("header", [V1, V2_TCP4], ids=["v1", "v2"])
def test_nobody_else_may_send_a_header(node, header):
    with node.connect() as stranger:
        stranger.write(header + encode("PING"))
        assert stranger.read() == Error(f"ERR Protocol error: {UNTRUSTED}")
        assert stranger.read_until_closed() == b""
        node.wait_for_log(f"at {own_address(stranger)}, named \"\": \"{UNTRUSTED}")


def test_a_guesser_behind_a_proxy_is_logged_and_slows_no_other_client(new_cluster):
    node = start(new_cluster, password="hunter2")

    def guess():
        return as_proxy(node, V1 + encode("AUTH", "wrong"))

    def is_only_the_guesser_held():
        for guesser in [guess() for _ in range(200)]:
            with guesser:
                assert guesser.read() == WRONGPASS
        started = time.monotonic()
        with guess() as guesser, as_proxy(node, V1.replace(b".7", b".8")) as other:
            assert other.call("AUTH", "hunter2") == OK
            other_s = time.monotonic() - started
            assert guesser.read() == WRONGPASS
            return other_s < 0.9 * HOLD_S < time.monotonic() - started

    wait_until(is_only_the_guesser_held, "another client signs in while the guesser waits")
    assert "a client at 192.0.2.7:12345 gave a wrong password" in node.log()


@pytest.mark.parametrize("option", ["send-proxy", "send-proxy-v2 proxy-v2-options crc32c"])
def test_haproxy_names_a_client_ahead_of_its_tls(new_cluster, tmp_path, option):
    authority, tls_port = Authority(tmp_path), reserve_port()
    node = start(new_cluster, tls_port=tls_port, tls_cert_file=authority.first.cert,
                 tls_key_file=authority.first.key)
    node.wait_for_log("with TLS")
    balancer = Server(tmp_path / "haproxy")
    (balancer.directory / "haproxy.cfg").write_text(f"""\
listen fanbus
    bind {LOOPBACK}:{balancer.port}
    maxconn 10
    server node {LOOPBACK}:{tls_port} source {BALANCER_SOURCE} {option}
""")
    balancer.command = [find_program("haproxy", "haproxy"), "-db", "-f", "haproxy.cfg"]
    with balancer, TlsConnection(balancer.port, authority.context()) as client:
        assert seen_address(client) == own_address(client)


@pytest.mark.parametrize("kind", [ShippedBalancer, FixedBalancer])
def test_behind_a_shipped_balancer_a_client_is_found_and_cannot_forge(new_cluster, tmp_path, kind):
    cluster = start_alike(new_cluster(0, member_timeout="20s"))
    with kind(tmp_path / "haproxy", cluster) as balancer:
        balancer.wait_until_all_are_used()
        with Connection(balancer.host, balancer.port, source=CLIENT) as client:
            assert seen_address(client) == own_address(client)
            assert f" addr={own_address(client)} " in balancer.call("CLIENT", "LIST")
            assert balancer.call("CLIENT", "KILL", "ADDR", own_address(client)) == 1
            assert client.read_until_closed() == b""
        with Connection(balancer.host, balancer.port, source=CLIENT) as forger:
            forger.write(V1)
            assert forger.read() == Error(f"ERR Protocol error: {UNTRUSTED}")
    assert not any("in trusted-proxies: " in node.log() for node in cluster)


def test_the_balancer_for_fixed_hosts_moves_the_clients_of_a_frozen_node(new_cluster, tmp_path):
    cluster = start_alike(new_cluster(0))
    with FixedBalancer(tmp_path / "haproxy", cluster) as balancer:
        unlucky = balancer.connect_to(cluster[0])
        cluster[0].freeze()
        assert unlucky.read_until_closed() == b""
        balancer.connect_to(cluster[1])
        cluster[0].thaw()
        balancer.connect_to(cluster[0])
