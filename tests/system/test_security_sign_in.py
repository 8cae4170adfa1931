"""Passwords: who gets in, and what a client can do and cost before it has."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from harness.guarded import NOAUTH, WRONGPASS, password_of, sign_in, write_users
from harness.process import output_of, run
from harness.resp import OK, PONG, QUEUED, Connection, Error, Simple, as_dict, encode
from harness.waiting import wait_until

PASSWORD = password_of("default")
HOLD_S = 0.5
# A SHA-512 crypt hash of no known password, which takes about a second to compute.
COSTLY_HASH = "$6$rounds=2000000$salt$" + "a" * 86


@pytest.fixture
def idle_node(new_cluster):
    return new_cluster(0).new_node(password=PASSWORD)


@pytest.fixture
def node(idle_node):
    idle_node.start()
    return idle_node


def stays_silent(connection):
    connection.socket.setblocking(False)
    try:
        connection.socket.recv(1)
    except BlockingIOError:
        return True
    return False


@pytest.mark.parametrize("flags, advice", [
    (["--bind", "0.0.0.0"], ["password", "allow-anonymous"]),
    (["--bind", "::", "--allow-anonymous=no"], ["password", "allow-anonymous"]),
    (["--cluster-bind", "0.0.0.0", "--peers", "localhost", "--allow-anonymous"],
     ["cluster-secret"]),
])
def test_an_open_address_is_refused_with_advice(program, flags, advice):
    result = run(program.path, "--check-config", *flags)

    assert result.returncode > 0
    assert [word for word in advice if word not in result.stderr] == []


def test_every_command_but_four_needs_a_password(node):
    commands = sign_in(node, "default").call("COMMAND")
    stranger = node.connect()

    for name, arity, *_ in [row for command in commands for row in command[9] or [command]]:
        words = name.split("|")
        if name not in ("auth", "hello", "quit", "reset"):
            assert stranger.call(*words, *["1"] * (abs(arity) - len(words))) == NOAUTH, name
    assert stranger.call("HELLO", 3).text.startswith("NOAUTH HELLO must be called")
    assert stranger.call("QUIT") == OK


@pytest.mark.parametrize("command",
                         [["AUTH"], ["AUTH", "default"], ["HELLO", 2, "AUTH", "default"]])
def test_only_the_right_password_signs_in_and_reset_signs_out(node, command):
    for wrong in ["", PASSWORD[:-1], PASSWORD + "\0", PASSWORD.upper(), PASSWORD * 100]:
        guesser = node.connect()
        assert guesser.call(*command, wrong) == WRONGPASS
        assert guesser.call("PING") == NOAUTH

    client = node.connect()
    assert not isinstance(client.call(*command, PASSWORD), Error)
    assert client.call("ACL", "WHOAMI") == "default"
    assert client.call("RESET") == Simple("RESET")
    assert client.call("PING") == NOAUTH


def test_a_failed_hello_changes_nothing(node):
    client = sign_in(node, "default")

    assert client.call("HELLO", 3, "AUTH", "nobody", PASSWORD, "SETNAME", "new") == WRONGPASS

    assert {"name=", "user=default", "resp=2"} <= set(client.call("CLIENT", "INFO").split())


def test_real_clients_sign_in(node):
    with redis.Redis.from_url(f"redis://:{PASSWORD}@{node.host}:{node.port}") as client:
        assert client.acl_whoami() == "default"
    with redis.Redis(node.host, node.port) as client, pytest.raises(redis.AuthenticationError):
        client.ping()
    assert output_of("redis-cli", "-3", "-p", node.port, "PING",
                     env={"REDISCLI_AUTH": PASSWORD}) == "PONG\n"


def test_guesses_on_one_connection_are_slowed_and_nobody_else_is(node):
    guesser = node.connect()
    started = time.monotonic()
    guesser.write(b"".join(encode("AUTH", guess) for guess in range(100)))

    assert sign_in(node, "default").call("PING") == PONG
    assert guesser.read_many(3) == [WRONGPASS] * 3
    assert time.monotonic() - started > 1.9 * HOLD_S


def test_guesses_over_many_connections_are_slowed_but_lock_nobody_out(node):
    def is_held():
        started = time.monotonic()
        with Connection(node.host, node.port) as guesser:
            assert guesser.call("AUTH", "guess") == WRONGPASS
        return time.monotonic() - started > 0.9 * HOLD_S

    assert any(is_held() for _ in range(3000))
    assert sign_in(node, "default").call("PING") == PONG


def test_a_transaction_is_no_way_to_guess(node):
    client = sign_in(node, "default")
    client.call("MULTI")

    assert client.call("AUTH", PASSWORD) == client.call("HELLO", 2, "AUTH", "default", 1) == QUEUED
    assert client.call("EXEC") == [Error("ERR AUTH inside MULTI is not allowed")] * 2


@pytest.mark.parametrize("data, error", [
    (b"*11\r\n", b"unauthenticated multibulk length"),
    (b"*2\r\n$4\r\nAUTH\r\n$16385\r\n", b"unauthenticated bulk length"),
    (b"a" * 17000, b"too big inline request"),
], ids=["arguments", "argument size", "inline"])
def test_a_stranger_has_tiny_limits(node, data, error):
    stranger = node.connect()
    stranger.write(data)

    assert stranger.read_until_closed() == b"-ERR Protocol error: %b\r\n" % error


def test_a_stranger_cannot_pile_up_replies(node):
    stranger = node.connect()
    stranger.write(b"PING\r\n" * 10_000)

    assert len(stranger.read_until_closed()) < 100_000


def test_limits_are_lifted_for_what_is_pipelined_behind_the_password(node):
    client = node.connect()
    client.write(encode("AUTH", "typo") + encode("AUTH", PASSWORD) + encode("ECHO", "x" * 50_000))

    assert client.read_many(3) == [WRONGPASS, OK, "x" * 50_000]


def test_a_stranger_is_closed_at_the_deadline_however_busy(idle_node):
    idle_node.flags["auth_timeout"] = "500ms"
    idle_node.start()
    member, silent, busy = sign_in(idle_node, "default"), idle_node.connect(), idle_node.connect()

    with suppress(EOFError, ConnectionError):
        wait_until(lambda: not busy.call("RESET"), "it is closed")

    assert silent.read_until_closed() == b""
    assert member.call("PING") == PONG


def test_health_checks_leave_no_trace(node):
    for _ in range(5):
        assert node.call("PING") == NOAUTH
        node.connect().close()

    assert sign_in(node, "default").call("PING") == PONG
    assert "client " not in node.log()


def test_a_hash_from_the_program_or_from_openssl_stands_for_its_password(program, idle_node):
    made = subprocess.run([program.path, "--hash-password"], input=password_of("ours") + "\n",
                          capture_output=True, text=True, check=True).stdout
    theirs = output_of("openssl", "passwd", "-6", password_of("theirs"))
    write_users(idle_node, ours={"password-hash": made.strip()},
                theirs={"password-hash": theirs.strip()})
    idle_node.start()

    for name in ["ours", "theirs"] * 2:
        for wrong in [made.strip(), password_of(name) + "\0", ""]:
            assert idle_node.call("AUTH", name, wrong) == WRONGPASS
        assert sign_in(idle_node, name).call("ACL", "WHOAMI") == name


def test_a_slow_hash_stalls_nobody_and_outlives_its_client(idle_node):
    write_users(idle_node, slow={"password-hash": COSTLY_HASH})
    idle_node.start()
    guessers = [idle_node.connect() for _ in range(20)]
    for guesser in guessers:
        guesser.send("AUTH", "slow", "guess")

    assert sign_in(idle_node, "default").call("PING") == PONG
    assert sum(map(stays_silent, guessers)) > 10


def test_no_secret_is_shown_anywhere(idle_node):
    write_users(idle_node, app={})
    idle_node.env = {"FANBUS_CLUSTER_SECRET": "hunter2-of-the-bus"}
    idle_node.seed_with([])
    idle_node.start()
    admin = sign_in(idle_node, "default")
    process = Path(f"/proc/{idle_node.pid}")

    shown = [idle_node.call("AUTH", PASSWORD, "default"), idle_node.call("AUTH", "app", PASSWORD),
             admin.call("INFO", "everything"), admin.call("CLIENT", "LIST"),
             as_dict(admin.call("CONFIG", "GET", "*")), idle_node.log(),
             (process / "cmdline").read_bytes(), (process / "environ").read_bytes()]

    assert [text for text in shown if "hunter2" in str(text)] == []
    assert b"--password" in shown[-2]


def test_the_program_is_hardened(program):
    headers = output_of("readelf", "-W", "--segments", "--dynamic", "--dyn-syms", program.path)

    marks = ["Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail"]
    assert [mark for mark in marks if mark not in headers] == []
    assert "printf_chk" in headers or "san.so" in headers, "a release build is fortified"


def test_the_reply_that_signs_a_client_in_is_not_held_to_a_strangers_limit(node):
    fitting = 16 * 1024 // len(f"-{NOAUTH.text}\r\n")
    client = node.connect()

    client.write(fitting * b"PING\r\n" + encode("HELLO", 2, "AUTH", "default", PASSWORD))

    assert client.read_many(fitting) == [NOAUTH] * fitting
    assert as_dict(client.read())["proto"] == 2
    assert client.call("PING") == PONG
