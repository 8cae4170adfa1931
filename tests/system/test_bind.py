"""The addresses that a node listens on, in a network namespace that has only loopback."""

import socket
from types import SimpleNamespace

import pytest

from harness.marks import needs_root
from harness.network import Network
from harness.ports import reserve_port
from harness.process import output_of, run
from harness.resp import PONG, Connection
from harness.web import fetch, start_alone

pytestmark = needs_root

HOSTS = ["127.0.0.1", "127.0.0.2", "::1"]


@pytest.fixture
def nodes(new_cluster, tmp_path):
    with Network(new_cluster(0), tmp_path) as network:
        output_of("ip", "link", "set", "lo", "up")
        yield network.cluster


def hosts_where(serves):
    def is_served(host):
        try:
            return serves(host)
        except OSError:
            return False
    return list(filter(is_served, HOSTS))


def client_hosts(node):
    def answers_ping(host):
        with Connection(host, node.port) as connection:
            return connection.call("PING") == PONG
    return hosts_where(answers_ping)


def http_hosts(node):
    return hosts_where(
        lambda host: fetch(SimpleNamespace(host=host, flags=node.flags), "/healthz").status == 200)


@pytest.mark.parametrize("bind, hosts", [
    (None, ["127.0.0.1", "::1"]),
    ("localhost", ["127.0.0.1", "::1"]),
    ("127.0.0.1", ["127.0.0.1"]),
    ("127.0.0.2,127.0.0.1", ["127.0.0.1", "127.0.0.2"]),
    ("127.0.0.1 -192.0.2.1", ["127.0.0.1"]),
    ("0.0.0.0", ["127.0.0.1", "127.0.0.2"]),
    ("::", HOSTS),
    ("* -::*", HOSTS),
    ("localhost 0.0.0.0", HOSTS),
    (":: 127.0.0.1", ["127.0.0.1", "::1"]),
])
def test_clients_and_http_are_served_on_every_address_and_no_other(nodes, bind, hosts):
    node = start_alone(nodes, bind=bind, env={"FANBUS_ALLOW_ANONYMOUS": "yes"})

    assert client_hosts(node) == http_hosts(node) == hosts


def test_the_default_needs_no_ipv6(nodes):
    output_of("ip", "address", "delete", "::1/128", "dev", "lo")

    node = start_alone(nodes, bind=None)

    assert client_hosts(node) == http_hosts(node) == ["127.0.0.1"]


@pytest.mark.parametrize("bind", ["127.0.0.1 192.0.2.1", "-192.0.2.1"])
def test_a_missing_address_stops_the_node_unless_it_can_do_without(nodes, program, tmp_path, bind):
    result = run(program.path, "--bind", bind, "--allow-anonymous", cwd=tmp_path)

    assert result.returncode == 1
    assert "cannot listen on 192.0.2.1:6379: Cannot assign requested address" in result.stderr


def test_another_program_on_one_loopback_address_stops_the_node(nodes, program, tmp_path):
    port = reserve_port()
    with socket.create_server(("::1", port), family=socket.AF_INET6):
        result = run(program.path, "--port", port, cwd=tmp_path)

    assert result.returncode == 1
    assert f"cannot listen on [::1]:{port}: Address already in use" in result.stderr
