"""Health checks, who may read what, the HTTP server's limits, and logs."""

import ctypes
import json
import os
import re
import signal
import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness.ports import reserve_port
from harness.process import run
from harness.waiting import DEADLINE_S, wait_until
from harness.web import fetch, metrics, start_alone, with_http

MAX_CONNECTIONS = 64
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


@pytest.fixture
def node(new_cluster):
    return with_http(new_cluster(0, threads=3, node_name="broker.example.com"), 1)[0]


def dial(node):
    return socket.create_connection((node.host, node.flags["http_port"]), DEADLINE_S)


def idle_loops(node):
    """On a node that holds no queues, these threads are the workers."""
    return sorted(int(task.name) for task in Path(f"/proc/{node.pid}/task").iterdir()
                  if re.search("epoll|ep_poll", (task / "wchan").read_text())
                  and not (task / "comm").read_text().startswith("nng:"))


@contextmanager
def thread_stopped(thread):
    """A signal would stop the whole process."""
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, thread, None, None) == 0
    try:
        assert ptrace(PTRACE_INTERRUPT, thread, None, None) == 0
        os.waitpid(thread, WAIT_FOR_THREADS)
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


@pytest.mark.parametrize("worker", [0, 2])
def test_one_stuck_worker_fails_the_health_check_but_not_the_metrics(node, worker):
    loops = wait_until(lambda: len(found := idle_loops(node)) == 3 and found, "the workers idle")
    with thread_stopped(loops[worker]):
        assert fetch(node, "/healthz").status == 503
        assert fetch(node, "/metrics").status == 200
    wait_until(lambda: fetch(node, "/healthz").status == 200, "it is healthy again")


def test_a_running_node_is_healthy_and_ready(node):
    for path in "/healthz", "/readyz":
        response = fetch(node, path)
        assert (response.status, response.text) == (200, "ok\n")
        assert fetch(node, path, "HEAD").status == 200


def test_a_node_is_not_ready_before_it_has_joined(new_cluster):
    cluster = new_cluster(1)
    cluster[0].freeze()
    late = cluster.add_node(http_port=reserve_port())
    late.wait_for_log("status page and metrics on")
    assert fetch(late, "/readyz").status == 503
    assert fetch(late, "/healthz").status == 200
    cluster[0].thaw()
    wait_until(lambda: fetch(late, "/readyz").status == 200, "it is ready")


def test_a_draining_node_is_healthy_but_not_ready(new_cluster):
    node, = with_http(new_cluster(0, drain_time="60s", threads=1), 1)
    for _ in range(3):
        node.connect().call("PING")
    node.send_signal(signal.SIGTERM)
    node.wait_for_log("shutting down")
    assert fetch(node, "/readyz").status == 503
    assert fetch(node, "/healthz").status == 200


def test_only_known_paths_are_served_and_only_for_reading(node):
    assert fetch(node, "/nothing").status == 404
    assert fetch(node, "/../CMakeLists.txt").status == 404
    assert fetch(node, "/metrics", "POST").status == 405


def test_a_foreign_page_can_read_nothing(node):
    for path in "/", "/status.json", "/metrics", "/healthz":
        for host in "rebound.example.com", "127.0.0.1.example.com:80", "localhost.example.com.":
            assert fetch(node, path, Host=host).status == 403
        headers = fetch(node, path, Origin="https://example.com").headers
        assert "Access-Control-Allow-Origin" not in headers
        assert headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_addresses_and_names_that_no_stranger_controls_are_served(node):
    for host in ("localhost:8080", "10.0.0.1", "[::1]:80", "fanbus-1", "Broker.example.com:80",
                 "fanbus-0.fanbus.default.svc.cluster.local"):
        assert fetch(node, "/metrics", Host=host).status == 200, host


def test_with_passwords_the_page_is_for_admins_and_the_probes_for_all(new_cluster, tmp_path):
    users = {"ops": {"password": "of:ops", "admin": True}, "shop": {"password": "of-shop"}}
    (tmp_path / "users.yaml").write_text(json.dumps({"users": users}))
    node = start_alone(new_cluster(0), config=tmp_path / "users.yaml")
    for path in "/", "/status.js", "/status.json":
        for credentials in None, "ops:guess", "ops:", "ops", "shop:of-shop", ":of:ops", "x:of:ops":
            response = fetch(node, path, credentials=credentials)
            assert response.status == 401, credentials
            assert response.headers["WWW-Authenticate"].startswith("Basic ")
        assert fetch(node, path, credentials="ops:of:ops", Host="any.example.com").status == 200
    for path in "/healthz", "/readyz", "/metrics":
        assert fetch(node, path, Host="any.example.com").status == 200
    assert "refusing the credentials" in node.log() and "guess" not in node.log()


def test_the_one_password_needs_no_name_and_guessing_it_is_slowed(new_cluster):
    node = start_alone(new_cluster(0), password="sesame")
    for credentials in ":sesame", "default:sesame":
        assert fetch(node, "/status.json", credentials=credentials).status == 200
    wait_until(lambda: 429 in [fetch(node, "/", credentials=":guess").status for _ in range(200)],
               "guesses are turned away")


def test_wrong_passwords_are_counted_and_a_script_is_not_challenged(new_cluster):
    node = start_alone(new_cluster(0), password="sesame")
    assert [fetch(node, "/", credentials=each).status for each in (None, ":sesame", ":guess")
            ] == [401, 200, 401]
    response = fetch(node, "/status.json", credentials=":old", **{"X-Requested-With": "fetch"})
    assert response.status == 401 and "WWW-Authenticate" not in response.headers
    wait_until(lambda: metrics(node)['fanbus_refusals_total{reason="auth"}'] == 2, "both count")


def test_an_oversized_request_is_refused(node):
    with dial(node) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 33_000)
        assert connection.recv(12) == b"HTTP/1.1 431"


def test_connections_left_open_cannot_keep_a_probe_out(node):
    with ExitStack() as stack:
        idlers = []
        for _ in range(2 * MAX_CONNECTIONS):
            idlers.append(stack.enter_context(dial(node)))
            assert fetch(node, "/healthz").status == 200
        assert idlers[0].recv(1) == b""
        idlers[-1].sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        assert idlers[-1].recv(12) == b"HTTP/1.1 200"


def test_a_busy_http_port_stops_the_node_with_the_cause(node, program):
    result = run(program.path, "--port", reserve_port(), "--http-port", node.flags["http_port"])
    assert result.returncode == 1
    assert f"127.0.0.1:{node.flags['http_port']}: Address already in use" in result.stderr


def test_http_bind_gives_the_port_an_address_of_its_own(new_cluster):
    node, = with_http(new_cluster(0, http_bind="127.0.0.2"), 1)
    with pytest.raises(ConnectionRefusedError):
        dial(node)
    socket.create_connection(("127.0.0.2", node.flags["http_port"]), DEADLINE_S).close()


def test_json_logs_have_an_object_on_each_line(new_cluster):
    node, = new_cluster(1, log_format="json", node_name='a"b\\')
    node.stop()
    lines = [json.loads(line) for line in node.log().splitlines()]
    assert any('starting as a"b\\,' in line["message"] for line in lines)
    assert (lines[-1]["level"], lines[-1]["message"]) == ("info", "stopped")
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", line["time"]) for line in lines)
