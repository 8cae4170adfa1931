"""Three copies of the store, while nodes, links and disks fail."""

import os
from random import Random

import pytest

from harness.copies import (THREE, copies, cut_off, folder_of, followers_of, wait_for_leader,
                            wait_until_whole, wipe)
from harness.ledger import Ledger
from harness.marks import heavy, needs_root
from harness.network import Network
from harness.queues import block, contents, is_error, pipeline
from harness.resp import Null, encode
from harness.waiting import sooner_than, wait_until

JOB = "j" * 1_000_000


@pytest.fixture
def three(new_cluster):
    return new_cluster(3, queue_node=THREE)


@pytest.fixture
def network(new_cluster, tmp_path):
    with Network(new_cluster(0, queue_node=THREE), tmp_path) as network:
        for _ in range(3):
            network.new_node()
        network.cluster.start()
        yield network


def check_only_a_pause(cluster, fault):
    leader = wait_until_whole(cluster)
    others = followers_of(cluster, leader)
    waiter = block(others[0].connect(), "BLPOP", "later", 0)

    with Ledger(others) as ledger:
        fault(leader)
        wait_until(lambda: wait_for_leader(cluster, others[0]) is not leader, "another leads")
        ledger.wait_for_progress()

    ledger.assert_undisturbed()
    ledger.assert_linearizable(others[0])
    assert others[1].call("RPUSH", "later", "a") == 1
    assert waiter.read() == ["later", "a"]
    return leader


@pytest.mark.parametrize("fault", ["stop", "kill", "freeze"])
def test_losing_the_leader_is_only_a_pause(three, fault):
    check_only_a_pause(three, lambda leader: getattr(leader, fault)())


@needs_root
@pytest.mark.parametrize("hook", ["input", "output"])
def test_a_leader_that_is_cut_off_one_way_is_only_a_pause(network, hook):
    leader = check_only_a_pause(network.cluster, lambda leader: cut_off(network, leader, [hook]))
    network.hosts[leader].heal()


def test_a_leader_that_thaws_gives_no_stale_read(three):
    leader = wait_until_whole(three)
    other, reader = followers_of(three, leader)[0], leader.connect()
    assert reader.call("LLEN", "jobs") == 0
    leader.freeze()
    assert other.call("RPUSH", "jobs", "a") == 1

    reader.send("LLEN", "jobs")
    leader.thaw()

    assert reader.read() == 1


@needs_root
def test_a_blocking_pop_that_times_out_in_a_failover_gets_the_job_that_it_took(network):
    leader = wait_until_whole(network.cluster)
    node, other = followers_of(network.cluster, leader)
    waiter = node.connect()
    assert waiter.call("RPUSH", "jobs", "a") == 1
    network.hosts[leader].drop("output", f"ip daddr {node.host}")

    waiter.send("BLPOP", "jobs", 0.001)
    wait_until(lambda: other.call("LLEN", "jobs") == 0, "the job is taken")
    other.freeze()
    leader.kill()
    network.hosts[leader].heal()
    wait_until(lambda: node.info()["fanbus_store_available"] == 0, "the outage is noticed")
    other.thaw()

    assert waiter.read() == ["jobs", "a"]


def test_only_the_job_that_a_lost_node_had_not_written_goes_back(new_cluster):
    three = new_cluster(3, queue_node=THREE, member_timeout="20s")
    leader = wait_until_whole(three)
    lost, stopped = followers_of(three, leader)
    leader.call("RPUSH", "jobs", "written", "written too")
    assert [node.call("BLPOP", "jobs", 0)[1] for node in (lost, stopped)] == [
        "written", "written too"]
    stopped.restart()
    wait_until_whole(three)
    block(lost.connect(), "BLPOP", "jobs", 0)

    lost.freeze()
    leader.call("RPUSH", "jobs", "unwritten")
    lost.kill()
    lost.start()

    wait_until(lambda: leader.call("LLEN", "jobs") > 0, "the job is back")
    wait_until(lambda: "jobs are put back" in "".join(three.logs().values()), "that is logged")
    assert contents(leader, "jobs") == ["unwritten"]


@pytest.mark.parametrize("end", ["close", "kill"])
@pytest.mark.parametrize("ahead", [1_000_000, 20_000_000], ids=["in-the-kernel", "in-the-outbox"])
def test_jobs_that_are_still_unsent_go_back_if_the_connection_or_its_node_ends(three, ahead, end):
    leader = wait_until_whole(three)
    node = followers_of(three, leader)[0]
    filler, reader, stalled = "f" * ahead, node.connect(), node.connect()
    leader.call("SET", "filler", filler)
    leader.call("RPUSH", "jobs", "read", "first", "second")
    requests = encode("GET", "filler") + encode("BLPOP", "jobs", 0)
    reader.write(requests)
    wait_until(lambda: leader.call("LLEN", "jobs") == 2, "a job is taken")
    assert [reader.read(), reader.read()] == [filler, ["jobs", "read"]]
    reader.close()
    wait_until(lambda: node.info()["connected_clients"] == 2, "the reader has gone")
    stalled.write(requests + encode("BLPOP", "jobs", 0))
    wait_until(lambda: node.call("LLEN", "jobs") == 0, "all are taken")

    if end == "close":
        stalled.close()
    else:
        node.kill()
        node.start()

    wait_until(lambda: leader.call("LLEN", "jobs") >= 2, "they are back")
    assert contents(leader, "jobs") == ["first", "second"]


def test_every_disk_can_be_lost_in_turn(three):
    assert three[0].call("RPUSH", "jobs", "a", JOB, JOB, "z") == 4

    for node in three:
        with Ledger(followers_of(three, node), node.name) as ledger:
            wipe(node)
            node.start()
            node.wait_for_log("fetched the store")
            wait_until_whole(three)
        ledger.assert_undisturbed()
        ledger.assert_linearizable(node)

    assert contents(three[0], "jobs") == ["a", JOB, JOB, "z"]


@pytest.mark.parametrize("name", ["log.dat", "data.mdb"])
def test_a_copy_that_has_lost_one_file_does_not_vote_until_it_has_joined_again(three, name):
    leader = wait_until_whole(three)
    behind, damaged = followers_of(three, leader)
    behind.kill()
    assert leader.call("RPUSH", "jobs", "a") == 1
    leader.kill()
    damaged.kill()
    (folder_of(damaged) / name).unlink()

    damaged.start()
    behind.start()
    damaged.wait_for_log("so this copy joins anew")
    assert behind.call("BLPOP", "never", 1) == Null.ARRAY
    assert behind.info()["fanbus_store_available"] == 0
    leader.start()

    wait_until_whole(three)
    assert contents(behind, "jobs") == ["a"]


def test_a_voter_that_is_beyond_the_log_is_refilled_and_makes_the_majority(new_cluster):
    three = new_cluster(3, queue_node=THREE, max_queue_size="128MiB")
    leader = wait_until_whole(three)
    behind, other = followers_of(three, leader)
    behind.stop()
    for length in range(1, 31):
        assert leader.call("RPUSH", "jobs", JOB) == length
    other.kill()
    refills = behind.log().count("fetched the store")

    behind.start()

    wait_until(lambda: behind.call("LLEN", "jobs") == 30, "the store serves")
    assert behind.log().count("fetched the store") == refills + 1
    leader.kill()
    other.start()
    # The other needs a refill too, which may take longer than a command waits.
    wait_until(lambda: behind.call("LLEN", "jobs") == 30, "the store serves again")
    assert contents(behind, "jobs") == [JOB] * 30


def test_without_a_majority_commands_wait_once_and_messages_go_on(three):
    leader = wait_until_whole(three)
    survivor, other = followers_of(three, leader)
    client, reader = survivor.connect(), survivor.connect().subscribe("news")
    waiter = block(survivor.connect(), "BLPOP", "jobs", 0)
    other.kill()
    leader.kill()
    wait_until(lambda: survivor.info()["fanbus_store_available"] == 0, "the outage is noticed")

    assert client.call("BLPOP", "jobs", 0.1) == Null.ARRAY
    assert is_error(client.call("RPUSH", "jobs", "lost"), "majority", "nothing was applied")
    with sooner_than(5):
        for _ in range(20):
            assert is_error(client.call("RPUSH", "jobs", "lost"), "LOADING")
            assert client.call("PUBLISH", "news", "x") == 1
    assert len(reader.pending()) == 20
    refusal = pipeline(client, ["MULTI"], ["RPUSH", "jobs", "lost"], ["EXEC"])[-1]
    assert refusal.text.startswith("LOADING")

    other.start()
    wait_for_leader(three, survivor)
    assert client.call("RPUSH", "jobs", "a") == 1
    assert waiter.read() == ["jobs", "a"]


def test_empty_copies_are_not_served_in_the_place_of_a_store_that_is_remembered(new_cluster):
    cluster = *holders, witness = new_cluster(4, queue_node=THREE)
    assert witness.call("RPUSH", "jobs", "a") == 1

    for node in holders:
        wipe(node)
    for node in holders:
        node.start()

    for node in cluster:
        wait_until(lambda: is_error(node.call("LLEN", "jobs"), "empty, but the cluster has had"),
                   f"{node.name} refuses")


@needs_root
def test_the_copy_with_the_least_room_refuses_pushes_and_nothing_else(new_cluster):
    on_small_disk = 'mkdir fanbus-data && mount -t tmpfs -o size=72m tmpfs fanbus-data && exec "$@"'
    cluster = new_cluster(0, queue_node=THREE, max_message_size="1MiB")
    cluster.new_node(), cluster.new_node()
    small = cluster.new_node(prefix=["unshare", "--mount", "sh", "-c", on_small_disk, "sh"])
    cluster.start()
    client, length = wait_until_whole(cluster).connect(), 0

    while not is_error(reply := client.call("RPUSH", "jobs", JOB)):
        length += 1
        assert reply == length < 72

    assert length > 0 and is_error(reply, "OOM", "disk is full", "nothing was applied")
    assert pipeline(client, *[["LPOP", "jobs"]] * length) == [JOB] * length
    assert client.call("RPUSH", "jobs", JOB) == 1
    assert copies(wait_until_whole(cluster))[small.name]["state"] != "failed"


def test_a_leader_whose_files_are_removed_says_so_and_gives_way(three):
    leader = check_only_a_pause(three, lambda leader: (folder_of(leader) / "log.dat").unlink())

    assert "its log failed" in leader.log()


@heavy
@needs_root
def test_random_faults_leave_a_linearizable_history(network):
    """FAULT_ROUNDS and TEST_SEED give a longer or another run."""
    cluster, random = network.cluster, Random(int(os.environ.get("TEST_SEED", 1)))

    def kill(node):
        node.kill()
        return node.start

    def freeze(node):
        node.freeze()
        return node.thaw

    def cut(node):
        cut_off(network, node, random.choice([["input"], ["output"], ["input", "output"]]))
        return network.hosts[node].heal

    def lose_disk(node):
        wipe(node)
        return node.start

    def kill_all(_):
        restarts = [kill(node) for node in cluster]
        return lambda: [restart() for restart in restarts]

    with Ledger(cluster) as ledger:
        for _ in range(int(os.environ.get("FAULT_ROUNDS", 6))):
            leader = wait_until_whole(cluster)
            victim = random.choice([leader, *cluster])
            fault = random.choice([kill, kill, freeze, freeze, cut, cut, lose_disk, kill_all])
            repair = fault(victim)
            if fault is not kill_all and random.random() < 0.8:
                ledger.wait_for_progress(followers_of(cluster, victim))
            repair()
            ledger.wait_for_progress()

    ledger.assert_linearizable(cluster[0])
