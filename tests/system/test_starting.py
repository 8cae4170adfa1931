"""A node's start: while it checks its store, and with whatever state it inherits."""

import fcntl
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.guarded import reload
from harness.queues import contents
from harness.waiting import DEADLINE_S, wait_until
from harness.web import fetch, metrics, start_alone


def stopped_with_a_store(cluster, **options):
    node = start_alone(cluster, **options)
    assert node.call("RPUSH", "jobs", "kept") == 1
    node.stop()
    return node


@contextmanager
def started_with_its_check_held(node):
    """A lease on the store's file makes the check wait in open()."""
    with (node.directory / "fanbus-data/data.mdb").open("r+b") as store:
        # The kernel signals a lease's holder, and the usual SIGIO would end this process.
        fcntl.fcntl(store, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(store, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        node.start()
        wait_until(lambda: fcntl.fcntl(store, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the check waits")
        yield


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() == b""
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_node_is_healthy_but_not_ready_while_it_checks_its_store(new_cluster):
    node = stopped_with_a_store(new_cluster(0))

    with started_with_its_check_held(node):
        assert fetch(node, "/healthz").status == 200
        assert fetch(node, "/readyz").status == fetch(node, "/status.json").status == 503
        assert metrics(node)["fanbus_ready"] == 0

    wait_until(lambda: fetch(node, "/readyz").status == 200, "it is ready")
    assert contents(node, "jobs") == ["kept"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_node_and_the_check(new_cluster, number):
    node = stopped_with_a_store(new_cluster(0))

    with started_with_its_check_held(node):
        check = int(Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text())
        node.stop(number)
        wait_until(lambda: has_ended(check), "the check has ended")

    node.start()
    assert contents(node, "jobs") == ["kept"]


def test_a_reload_during_the_check_is_made_after_it(new_cluster):
    node = stopped_with_a_store(new_cluster(0))

    with started_with_its_check_held(node):
        node.send_signal(signal.SIGHUP)

    node.wait_for_log("reloaded")


@pytest.mark.parametrize("option", ["--ignore-signal", "--block-signal"])
def test_a_node_starts_reloads_and_stops_whatever_signal_state_it_inherits(new_cluster, option):
    node = stopped_with_a_store(new_cluster(0), prefix=["env", option])

    node.start()

    assert contents(node, "jobs") == ["kept"]
    reload(node)
    node.stop(signal.SIGINT)


def test_signals_that_keep_coming_do_not_kill_a_node_that_exits(new_cluster):
    node, _ = new_cluster(2)

    deadline = time.monotonic() + DEADLINE_S
    while not has_ended(node.pid) and time.monotonic() < deadline:
        node.send_signal(signal.SIGTERM)

    assert node.wait() == 0


def test_a_node_runs_and_stops_with_its_standard_streams_closed(new_cluster):
    node = new_cluster(0).new_node(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])

    node.start()

    assert node.call("RPUSH", "jobs", "kept") == 1
    node.stop()
