"""What an operator does to a replicated store, as docs/store-operations.md tells it."""

import shutil

import pytest

from harness.companions import find_program
from harness.copies import (THREE, copies, folder_of, followers_of, names, recover_store,
                            wait_until_whole, wipe)
from harness.ledger import Ledger
from harness.process import REPOSITORY, output_of, run
from harness.queues import contents, is_error
from harness.waiting import wait_until
from harness.web import fetch, with_http


def roll_out(nodes, queue_node):
    """Restarts the nodes in turn, as a StatefulSet does."""
    for node in nodes:
        node.flags["queue_node"] = queue_node
        node.restart()
        wait_until(lambda: fetch(node, "/readyz/store").status == 200, f"{node.name} is ready")


def everything_in(node):
    return {name: contents(node, name) for name in node.call("SCAN", 0, "COUNT", 100)[1]}


@pytest.mark.parametrize("fixture", ["store_version_1.mdb", "store_version_1_crashed"])
def test_a_store_of_version_1_is_the_seed_of_three(new_cluster, fixture):
    alone, cluster = new_cluster(0).new_node(), new_cluster(0, queue_node=THREE)
    first, seed, last = [cluster.new_node() for _ in range(3)]
    source = REPOSITORY / "tests/unit" / fixture
    for node in alone, seed:
        if source.is_dir():
            shutil.copytree(source, folder_of(node))
        else:
            folder_of(node).mkdir()
            shutil.copy(source, folder_of(node) / "data.mdb")
    alone.start()

    cluster.start()
    wait_until_whole(cluster)
    wipe(seed)

    assert everything_in(first) == everything_in(alone) != {}


def test_one_copy_grows_to_three_in_a_rolling_restart(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=names(1)), 4)
    *holders, witness = cluster

    with Ledger([witness]) as ledger:
        roll_out(reversed(holders), THREE)
        wait_until_whole(cluster)
        wipe(holders[0])
        ledger.wait_for_progress()

    ledger.assert_linearizable(witness)


def test_three_grow_to_five_and_shrink_to_three_others_with_no_error(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=THREE), 6)
    *holders, witness = cluster

    with Ledger([witness]) as ledger:
        for wanted in names(1, 2, 3, 4, 5), names(3, 4, 5):
            roll_out(reversed(holders), wanted)
            wait_until_whole(cluster, wanted)
        for node in holders[:3]:
            node.kill()
        ledger.wait_for_progress()

    ledger.assert_undisturbed()
    ledger.assert_linearizable(witness)


def test_a_dead_node_is_replaced_by_one_of_another_name(new_cluster):
    cluster = dead, b, c = new_cluster(3, queue_node=THREE)
    assert b.call("RPUSH", "jobs", "a") == 1
    wait_until_whole(cluster)
    wipe(dead)

    heir = cluster.add_node(queue_node=names(2, 3, 4))
    for node in b, c:
        node.flags["queue_node"] = names(2, 3, 4)
        node.restart()

    wait_until_whole(cluster, names(2, 3, 4))
    b.kill()
    assert contents(heir, "jobs") == ["a"]


def test_one_surviving_copy_goes_on_with_all_that_was_answered(new_cluster, program):
    cluster = new_cluster(4, queue_node=THREE)
    survivor, witness = wait_until_whole(cluster), cluster[3]
    for length in range(1, 101):
        assert witness.call("RPUSH", "jobs", length) == length
    survivor.kill()
    for node in followers_of(cluster, witness):
        wipe(node)
    refusal = run(program.path, "--port", survivor.port, cwd=survivor.directory)
    assert refusal.returncode == 1 and "run fanbus --recover-store" in refusal.stderr

    recover_store(program, survivor)
    for node in cluster[:3]:
        node.start()

    wait_until_whole(cluster)
    assert contents(witness, "jobs") == [str(number) for number in range(1, 101)]


def test_a_backup_of_a_follower_is_restored_on_three(new_cluster, program, tmp_path):
    cluster = new_cluster(4, queue_node=THREE)
    *holders, witness = cluster
    follower = followers_of(cluster, wait_until_whole(cluster))[0]
    assert witness.call("RPUSH", "jobs", "precious") == 1

    def back_up():
        (tmp_path / "data.mdb").unlink(missing_ok=True)
        output_of(find_program("mdb_copy", "lmdb-utils"), "-c", folder_of(follower), tmp_path)
        return b"precious" in (tmp_path / "data.mdb").read_bytes()

    wait_until(back_up, "the backup has the job")
    assert witness.call("RPUSH", "jobs", "later") == 2
    for node in holders:
        wipe(node)
    shutil.copytree(tmp_path, folder_of(holders[2]))
    recover_store(program, holders[2])
    for node in holders:
        node.start()

    wait_until_whole(cluster)
    assert contents(witness, "jobs") == ["precious"]


def test_two_stores_are_not_merged_into_one(new_cluster):
    cluster = new_cluster(0)
    for number in range(3):
        node = cluster.new_node()
        if number > 0:
            node.start()
            assert node.call("RPUSH", "jobs", number) == 1
            node.stop()
        node.flags["queue_node"] = THREE

    cluster.start()

    wait_until(lambda: is_error(cluster[0].call("LLEN", "jobs"), "have a store of their own"),
               "the cause is named")


def test_a_copy_is_not_opened_under_another_name(new_cluster, program):
    cluster = new_cluster(3, queue_node=THREE)
    wait_until_whole(cluster)
    node = cluster[0]
    node.stop()

    result = run(program.path, "--port", node.port, "--cluster-port", node.cluster_port,
                 "--node-name", "node-2", "--queue-node", THREE, cwd=node.directory)

    assert result.returncode == 1 and 'it is the copy of "node-1"' in result.stderr


def test_an_empty_store_is_not_founded_beside_one_that_the_names_leave_out(new_cluster):
    cluster = new_cluster(0)
    for _ in range(3):
        cluster.new_node(queue_node=THREE)
    former = cluster.new_node()
    former.start()
    assert former.call("RPUSH", "jobs", "a") == 1
    former.stop()
    former.flags["queue_node"] = THREE
    former.seed_with(cluster.nodes)
    former.start()

    for node in cluster[:3]:
        node.seed_with(cluster.nodes)
        node.start()

    wait_until(lambda: is_error(cluster[0].call("LLEN", "jobs"), '"node-4" has a store'),
               "the cause is named")


def test_after_a_recovery_the_old_store_is_named_and_not_served(new_cluster, program):
    cluster = kept, *forgotten = new_cluster(3, queue_node=THREE)
    wait_until_whole(cluster)
    kept.stop()
    recover_store(program, kept)

    kept.start()

    for node in cluster:
        wait_until(lambda: is_error(node.call("LLEN", "jobs"), 'recovered on "node-1", but'),
                   f"{node.name} refuses")
    for node in forgotten:
        wipe(node)
        node.start()
    wait_until_whole(cluster)


@pytest.mark.parametrize("folder, complaint", [("typo", "No such file"), (".", "no data.mdb")])
def test_a_slip_in_the_path_recovers_no_empty_store(program, tmp_path, folder, complaint):
    (tmp_path / "backup.mdb").touch()

    result = run(program.path, "--recover-store", "--data-dir", folder, cwd=tmp_path)

    assert result.returncode == 1 and complaint in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["backup.mdb"]


def test_two_nodes_from_one_folder_both_stay_out(new_cluster):
    cluster = original, other, _ = new_cluster(3, queue_node=THREE)
    wait_until_whole(cluster)
    original.stop()
    clone = cluster.new_node(node_name=original.name)
    shutil.copytree(folder_of(original), folder_of(clone))
    clone.seed_with(cluster.nodes)

    for node in original, clone:
        node.start()

    for node in original, clone:
        node.wait_for_log("neither takes part")
    wait_until(lambda: copies(other)[original.name]["state"] == "failed", "the others see that")
    assert clone.call("RPUSH", "jobs", "a") == 1


def test_a_folder_from_an_earlier_time_joins_anew(new_cluster, tmp_path):
    cluster = new_cluster(3, queue_node=THREE)
    leader = wait_until_whole(cluster)
    node, other = followers_of(cluster, leader)
    node.stop()
    snapshot = shutil.copytree(folder_of(node), tmp_path / "snapshot")
    node.start()
    wait_until_whole(cluster)
    other.stop()
    assert leader.call("RPUSH", "jobs", "a") == 1
    other.start()
    leader = wait_until_whole(cluster)

    wipe(node)
    snapshot.rename(folder_of(node))
    node.start()

    node.wait_for_log("gone back in time")
    leader.wait_for_log("promoting")
    wait_until_whole(cluster)
    leader.kill()
    assert contents(node, "jobs") == ["a"]
