"""Clients on tls-port."""

import random
import shutil
import socket
import ssl
from contextlib import suppress

import pytest
import redis

from harness.guarded import NOAUTH, reload
from harness.ports import reserve_port
from harness.process import REPOSITORY, output_of, run
from harness.resp import OK, PONG, Connection, encode
from harness.tls import Authority, TlsConnection
from harness.waiting import DEADLINE_S
from harness.web import status

MIB = 1 << 20


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("theirs"))


def install(node, cert, key):
    shutil.copy(cert, node.directory / "tls.crt")
    shutil.copy(key, node.directory / "tls.key")


@pytest.fixture
def port():
    return reserve_port()


@pytest.fixture
def start(new_cluster, ours, port):
    def start(**flags):
        node = new_cluster(0).new_node(tls_port=port, tls_cert_file="tls.crt",
                                       tls_key_file="tls.key", **flags)
        install(node, ours.first.cert, ours.first.key)
        node.start()
        node.wait_for_log("with TLS")
        return node
    return start


@pytest.fixture
def connect(ours, port):
    connections = []

    def connect(context=None):
        connections.append(TlsConnection(port, context or ours.context()))
        return connections[-1]
    yield connect
    for connection in connections:
        connection.close()


def client_hello(context):
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="fanbus").do_handshake()
    return outgoing.read()


def test_redis_cli_and_redis_py_with_a_password(start, connect, ours, port):
    node = start(password="sesame")
    url = f"rediss://:sesame@{node.host}:{port}?ssl_ca_certs={ours.cert}"

    with redis.Redis.from_url(url) as client, client.pubsub() as subscriber:
        subscriber.subscribe("news")
        assert subscriber.get_message(timeout=DEADLINE_S)["type"] == "subscribe"
        assert output_of("redis-cli", "--tls", "--cacert", ours.cert, "-p", port, "PUBLISH", "news",
                         "hello", env={"REDISCLI_AUTH": "sesame"}) == "1\n"
        assert subscriber.get_message(timeout=DEADLINE_S)["data"] == b"hello"
    assert connect().call("PING") == NOAUTH


def test_a_reply_behind_many_muted_transactions_is_sent(start, connect):
    start()
    client = connect()

    client.write(b"CLIENT REPLY OFF\r\n" + 100 * b"MULTI\r\nEXEC\r\n" + b"CLIENT REPLY ON\r\n")

    assert client.read() == OK


def test_the_status_page_gives_the_tls_port_when_the_plain_one_is_off(new_cluster, ours):
    node = new_cluster(0).new_node(port="off", http_port=reserve_port(),
                                   tls_cert_file=ours.first.cert, tls_key_file=ours.first.key)
    node.flags["tls_port"] = node.port
    node.start()
    node.wait_for_log("with TLS")

    assert status(node)["nodes"][0]["client_address"] == f"{node.host}:{node.port}"


@pytest.mark.npm
def test_ioredis(start, ours, port):
    start(password="sesame")

    assert output_of("node", REPOSITORY / "tests/clients/tls_ioredis.js", port, ours.cert,
                     env={"REDIS_PASSWORD": "sesame"}) == "published 1\nmessage news hello\n"


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_every_size_arrives_whole_and_then_a_clean_end(start, connect, ours, version):
    start()
    context = ours.context()
    context.maximum_version = ssl.TLSVersion[version]
    subscriber, publisher = connect(context).subscribe("c"), connect(context)
    sizes = [0, 1, *range(16_350, 16_390, 3), 300_000, 8 * MIB, 5]
    payloads = [random.Random(size).randbytes(size) for size in sizes]

    publisher.write(b"".join(encode("PUBLISH", "c", payload) for payload in payloads))

    assert publisher.read_many(len(sizes)) == [1] * len(sizes)
    subscriber.send("QUIT")
    expected = b"".join(encode("message", "c", payload) for payload in payloads) + b"+OK\r\n"
    assert subscriber.read_until_closed() == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_1_1_is_refused(start, connect, ours):
    start()
    context = ours.context()
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1

    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        connect(context)


def test_a_slow_reader_gets_everything_and_one_that_never_reads_is_cut(start, connect):
    node = start(max_outbox_size="16MiB")
    slow, stuck = connect().subscribe("c"), connect().subscribe("c")
    publisher = node.connect()

    for _ in range(4):
        payloads = [f"{number:05}" * 2000 for number in range(1000)]
        publisher.write(b"".join(encode("PUBLISH", "c", payload) for payload in payloads))
        counts = publisher.read_many(len(payloads))
        assert [frame[2] for frame in slow.read_many(len(payloads))] == payloads

    assert counts[-1] == 1
    assert "max-outbox-size" in node.log()
    stuck.close()


def test_a_transaction_and_a_held_sign_in_keep_their_order(start, connect):
    start(password="sesame")
    client = connect()

    client.write(b"AUTH typo\r\nAUTH sesame\r\nMULTI\r\nPUBLISH c m\r\nEXEC\r\n" +
                 encode("ECHO", "x" * MIB))

    assert client.read_many(6)[-2:] == [[0], "x" * MIB]


def test_broken_handshakes_are_closed_and_harm_nobody(start, connect, ours, port):
    node = start(auth_timeout="1s")
    bystander = connect()
    hello = client_hello(ours.context())
    openings = [b"", b"PING\r\n", b"\x16\x03\x01\xff\xff", hello[:50], hello, hello * 2,
                hello[:9] + bytes(len(hello)), random.Random(1).randbytes(2000)]

    strangers = [Connection(node.host, port) for _ in openings]
    for stranger, opening in zip(strangers, openings):
        stranger.write(opening)

    for stranger in strangers:
        with stranger:
            assert b"PONG" not in stranger.read_until_closed()
    assert bystander.call("PING") == connect().call("PING") == PONG
    assert "longer than auth-timeout" in node.log()


def test_a_forged_record_ends_the_connection(start, connect):
    node = start()
    client = connect()

    socket.socket.sendall(client.socket, b"\x17\x03\x03\x00\x20" + bytes(32))

    with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
        client.read()
    node.wait_for_log("TLS failed")


def test_a_check_that_only_connects_leaves_no_trace(start, connect, port):
    node = start()
    Connection(node.host, port).close()

    assert connect().call("QUIT") == OK
    assert "TLS failed" not in node.log()


def test_with_an_authority_only_its_clients_get_in(start, connect, ours, theirs):
    start(tls_ca_file=ours.cert)

    for shown in [None, theirs.first]:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            connect(ours.context(shown)).call("PING")
    assert connect(ours.context(ours.second)).call("PING") == PONG


def test_the_plain_port_can_be_off(new_cluster, connect, ours, port):
    node = new_cluster(0).new_node(tls_port=port, tls_cert_file=ours.first.cert,
                                   tls_key_file=ours.first.key, port="off")
    node.port = port
    node.start()

    assert connect().call("PING") == PONG
    assert "ready for clients on" not in node.log()


def test_a_reload_changes_the_certificate_and_a_bad_one_does_not(start, connect, ours, theirs):
    node = start()
    earlier = connect()

    install(node, theirs.first.cert, ours.first.key)
    reload(node, "keeping the old settings: tls-key-file")
    assert connect().call("PING") == PONG

    install(node, theirs.first.cert, theirs.first.key)
    reload(node)
    assert connect(theirs.context()).call("PING") == earlier.call("PING") == PONG


@pytest.mark.parametrize("mode", [[], ["--check-config"]], ids=["run", "check"])
@pytest.mark.parametrize("flags, cause", [
    ("--tls-port=1", "needs tls-cert-file"),
    ("--tls-cert-file=first.crt --tls-key-file=first.key", "needs tls-port"),
    ("--port=off", "only with a tls-port"),
    ("--tls-port=1 --tls-cert-file=none --tls-key-file=first.key", "No such file"),
    ("--tls-port=1 --tls-cert-file=first.crt --tls-key-file=second.key", "the certificate's key"),
    ("--cluster-tls-cert-file=first.crt --cluster-tls-key-file=first.key", "cluster-tls-ca-file"),
])
def test_half_of_tls_does_not_start(program, ours, mode, flags, cause):
    result = run(program.path, *mode, *flags.split(), cwd=ours.cert.parent)

    assert result.returncode > 0
    assert cause in result.stderr
