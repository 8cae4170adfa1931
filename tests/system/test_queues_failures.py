"""Queues in a cluster that is set up wrongly, or whose nodes stop, freeze and die."""

import time
from contextlib import suppress

import pytest

from harness.queues import AWAY, QUEUE_NODE, block, contents, is_error, pipeline, wait_for_blocked
from harness.resp import OK, QUEUED, Null, encode
from harness.waiting import sooner_than, wait_until

PATIENCE_S = 5


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(3, queue_node=QUEUE_NODE)
    for node in cluster:
        assert node.call("LLEN", "jobs") == 0
    return cluster


def wait_for_refusal(nodes, *parts):
    def refuses(node):
        # A command that is on its way as the trouble begins has no known outcome, and is cut.
        with suppress(EOFError):
            return is_error(node.call("LLEN", "jobs"), *parts)

    for node in nodes:
        wait_until(lambda: refuses(node), f"{node.name} refuses")
        assert is_error(node.call("RPUSH", "jobs", "refused"), *parts)


def test_a_cluster_without_queue_node_names_the_setting(new_cluster):
    for node in new_cluster(2):
        assert is_error(node.call("RPUSH", "jobs", "x"), "ERR", "queue-node")
        assert is_error(node.call("BLPOP", "jobs", 0), "ERR", "queue-node")
        assert node.call("PUBLISH", "news", "x") == 0
        assert not (node.directory / "fanbus-data").exists()


@pytest.mark.parametrize("flags, complaint", [
    ({"queue_node": "node-4"}, "disagree about queue-node"),
    ({"node_name": QUEUE_NODE}, "2 nodes have the node-name")], ids=["dissent", "two-claimants"])
def test_a_contradiction_stops_the_queues_until_it_is_gone(cluster, flags, complaint):
    cluster[1].call("RPUSH", "jobs", "kept")
    waiter = block(cluster[2].connect(), "BLPOP", "other", 0)

    intruder = cluster.add_node(**flags)

    wait_for_refusal(cluster, complaint)
    assert is_error(waiter.read(), complaint)
    intruder.stop()
    for node in cluster.running():
        wait_until(lambda: contents(node, "jobs") == ["kept"], f"{node.name} serves again")


def test_commands_wait_for_a_queue_node_that_is_away_and_then_apply_nothing(cluster):
    owner, other, third = cluster
    reader = third.connect().subscribe("news")
    started = time.monotonic()
    owner.stop()
    other.wait_for_members(2)
    pusher, transaction, patient = other.connect(), other.connect(), other.connect()

    pusher.write(encode("RPUSH", "jobs", "a") + encode("RPUSH", "jobs", "b"))
    transaction.write(encode("MULTI") + encode("PUBLISH", "news", "never")
                      + encode("RPUSH", "jobs", "c") + encode("EXEC"))
    patient.send("BLPOP", "other", 0)

    assert other.call("BLPOP", "jobs", "0.1") == Null.ARRAY
    assert other.call("PUBLISH", "news", "meanwhile") == 1
    assert pusher.read_many(2) == [AWAY, AWAY]
    assert time.monotonic() - started >= PATIENCE_S - 0.1
    assert transaction.read_many(4) == [OK, QUEUED, QUEUED, AWAY]
    assert reader.pending() == [["message", "news", "meanwhile"]]
    # The wait is from the start of the outage, not for each command.
    with sooner_than(4 * PATIENCE_S):
        for _ in range(10):
            assert pipeline(pusher, ["RPUSH", "jobs", "d"], ["PUBLISH", "news", "x"]) == [AWAY, 1]
    owner.start()
    wait_until(lambda: pusher.call("LLEN", "jobs") == 0, "it is back")
    assert pusher.call("RPUSH", "other", "job") == 1
    assert patient.read() == ["other", "job"]


def test_a_graceful_restart_of_the_queue_node_disconnects_nobody_elsewhere(cluster):
    owner, *others = cluster
    waiters = [block(node.connect(), "BLPOP", "jobs", 0) for node in others * 3]
    pusher = others[0].connect()

    for batch in range(3):
        pusher.write(b"".join(encode("RPUSH", "log", batch * 500 + n) for n in range(500)))
        owner.restart()
        assert pusher.read_many(500) == [batch * 500 + n + 1 for n in range(500)]

    assert contents(owner, "log") == [str(number) for number in range(1500)]
    assert pusher.call("RPUSH", "jobs", *range(6)) == 6
    assert sorted(waiter.read()[1] for waiter in waiters) == list("012345")


def test_a_frozen_queue_node_leaves_each_command_with_a_true_outcome(new_cluster):
    owner, other = new_cluster(2, queue_node=QUEUE_NODE, threads=1)
    other.call("RPUSH", "jobs", "a", "b")
    waiter = block(other.connect(), "BLPOP", "other", 0)
    unsure, refused = other.connect(), other.connect()

    owner.freeze()
    unsure.write(encode("LPOP", "jobs") + encode("RPUSH", "log", "once")
                 + encode("BLPOP", "other", 0))
    other.wait_for_members(1)

    assert other.call("PUBLISH", "news", "x") == 0
    assert refused.call("RPUSH", "log", "never") == AWAY
    assert unsure.read_until_closed() == b""
    owner.thaw()
    wait_until(lambda: refused.call("RPUSH", "other", "job") == 1, "it is back")
    assert waiter.read() == ["other", "job"]
    assert (contents(other, "log"), contents(other, "jobs")) == (["once"], ["b"])
    assert other.call("RPUSH", "other", "for nobody") == 1
    assert contents(other, "other") == ["for nobody"]


def test_a_queue_node_that_is_killed_and_comes_back_is_only_a_pause(cluster):
    owner, other, _ = cluster
    waiter, pusher = block(other.connect(), "BLPOP", "jobs", 0), other.connect()

    for batch in range(5):
        pusher.write(b"".join(encode("RPUSH", "log", batch * 5000 + n) for n in range(5000)))
        assert pusher.read() == batch * 5000 + 1
        owner.kill()
        owner.start()
        assert pusher.read_many(4999) == [batch * 5000 + n + 1 for n in range(1, 5000)]

    assert pusher.call("RPUSH", "jobs", "job") == 1
    assert waiter.read() == ["jobs", "job"]


def test_jobs_for_a_frozen_nodes_waiters_outlive_a_restart_of_the_queue_node(new_cluster):
    owner, other = new_cluster(2, queue_node=QUEUE_NODE, member_timeout="3s")
    waiters = [block(other.connect(), "BLPOP", "jobs", 0) for _ in range(100)]
    jobs = [f"{number:03}".ljust(100_000, "j") for number in range(100)]
    other.freeze()
    assert owner.call("RPUSH", "jobs", *jobs) == 100
    owner.kill()
    owner.start()

    other.thaw()

    assert sorted(waiter.read()[1] for waiter in waiters) == jobs
    assert contents(owner, "jobs") == []


@pytest.mark.parametrize("command", [
    encode("RPOP", "jobs"), encode("LPUSH", "jobs", "b"),
    encode("MULTI") + encode("RPOP", "jobs") + encode("EXEC")], ids=["pop", "push", "exec"])
def test_a_command_whose_client_gave_up_during_an_outage_is_not_applied_later(cluster, command):
    owner, other, _ = cluster
    assert other.call("RPUSH", "jobs", "a") == 1
    owner.stop()
    other.wait_for_members(2)

    with other.connect() as impatient:
        impatient.write(command)
    wait_until(lambda: other.info()["fanbus_refused_queue"] == 1, "it is dropped")
    owner.start()

    wait_until(lambda: other.call("LLEN", "jobs") != AWAY, "it is back")
    assert contents(other, "jobs") == ["a"]


@pytest.mark.parametrize("end", ["kill", "stop", "freeze"])
def test_a_waiter_whose_node_is_lost_takes_no_job(cluster, end):
    owner, lost, third = cluster
    block(lost.connect(), "BLPOP", "jobs", 0)
    next_in_line = block(third.connect(), "BLPOP", "jobs", 0)

    getattr(lost, end)()
    owner.wait_for_members(2)

    assert owner.call("RPUSH", "jobs", "a", "b") == 2
    assert next_in_line.read() == ["jobs", "a"]
    assert contents(owner, "jobs") == ["b"]


def test_a_waiter_is_served_when_its_node_comes_back(cluster):
    owner, other, _ = cluster
    waiter = block(other.connect(), "BLPOP", "jobs", 0)
    other.freeze()
    owner.wait_for_members(2)
    assert owner.call("RPUSH", "jobs", "job") == 1

    other.thaw()

    assert waiter.read() == ["jobs", "job"]
    wait_for_blocked(other, 0)
