"""The store as an operator meets it: durable, full, damaged, locked, backed up and moved."""

import os
import re
import shutil
import stat

import pytest

from harness.companions import find_program
from harness.copies import folder_of, recover_store
from harness.process import REPOSITORY, output_of, run
from harness.queues import QUEUE_NODE, block, contents, is_error, pipeline
from harness.resp import OK
from harness.waiting import wait_until

JOB = "j" * 20_000


@pytest.fixture
def nodes(new_cluster):
    return new_cluster(0)


def started(node):
    node.start()
    return node


def lmdb_tool(name, *arguments):
    return output_of(find_program(name, "lmdb-utils"), *arguments)


def wait_for_checkpoint(store, job=JOB):
    """Waits until the job has reached LMDB's file."""
    wait_until(lambda: job[:8].encode().hex() in lmdb_tool("mdb_dump", store), "a checkpoint")


def refusal_to_start(program, node, directory):
    """Returns what a node says about a store, having checked that it left the store untouched."""
    before = (directory / "data.mdb").read_bytes()
    result = run(program.path, "--port", node.port, "--data-dir", directory, cwd=node.directory)
    assert result.returncode == 1
    assert (directory / "data.mdb").read_bytes() == before
    return result.stderr


def trace_with(nodes, trace, *options, **settings):
    """Returns a node that will run under strace, where LeakSanitizer cannot work."""
    return nodes.new_node(env={"ASAN_OPTIONS": "detect_leaks=0"}, prefix=[
        find_program("strace", "strace"), "-D", "-f", "-o", trace, *options], **settings)


def test_a_single_node_needs_no_setting_and_makes_its_store_on_first_use(nodes):
    node = started(nodes.new_node())
    assert node.call("PUBLISH", "news", "x") == 0
    assert not folder_of(node).exists()

    assert node.call("RPUSH", "jobs", "a", "b") == 2
    assert node.call("LPOP", "jobs") == "a"
    node.kill()

    assert contents(started(node), "jobs") == ["b"]
    assert sorted(os.listdir(folder_of(node))) == ["data.mdb", "lock.mdb", "redo.dat"]
    assert stat.S_IMODE(folder_of(node).stat().st_mode) == 0o700


@pytest.mark.parametrize("between", [[], [["PUBLISH", "news", "x"]]], ids=["alone", "publishes"])
def test_commands_that_arrive_together_share_a_commit(nodes, tmp_path, between):
    trace = tmp_path / "trace"
    node = started(trace_with(nodes, trace, "-e", "trace=fdatasync"))
    client = node.connect()
    client.call("RPUSH", "jobs", "first")
    before = trace.read_text().count("fdatasync(")

    assert pipeline(client, *[*between, ["RPUSH", "jobs", "x"]] * 200)[-1] == 201

    assert 1 <= trace.read_text().count("fdatasync(") - before <= 3


def test_a_reply_is_sent_only_after_its_change_is_synced(nodes, tmp_path):
    trace = tmp_path / "trace"
    node = started(trace_with(nodes, trace, "-e", "trace=fdatasync,write,writev,sendto,sendmsg"))
    client = node.connect()

    for length in range(1, 6):
        assert client.call("RPUSH", "jobs", "x") == length
    node.stop()

    events = re.findall(r'(fdatasync)[^\n]*= 0|":\d\\r\\n"', trace.read_text())
    assert re.fullmatch("(s+r){5}s*", "".join("s" if sync else "r" for sync in events))


def test_commands_whose_sync_fails_are_tried_again_and_applied_once(nodes, tmp_path):
    node = started(trace_with(nodes, tmp_path / "trace", "-e", "trace=fdatasync",
                              "-e", "inject=fdatasync:error=EIO:when=6"))
    waiter, client = block(node.connect(), "BLPOP", "other", 0), node.connect()

    assert [client.call("RPUSH", "jobs", "x") for _ in range(8)] == list(range(1, 9))

    assert "cannot write the queue store: Input/output error" in node.log()
    assert client.call("RPUSH", "other", "job") == 1
    assert waiter.read() == ["other", "job"]


def test_a_failed_checkpoint_loses_nothing_and_is_tried_again(nodes, tmp_path):
    store = tmp_path / "store"
    node = started(trace_with(nodes, tmp_path / "trace", "-P", store / "data.mdb",
                              "-e", "inject=fdatasync:error=EIO:when=2", data_dir=store))

    assert node.call("RPUSH", "jobs", "the first") == 1
    wait_for_checkpoint(store, "the first")

    assert node.call("RPUSH", "jobs", JOB) == 2

    wait_for_checkpoint(store)
    assert "cannot write the queue store: Input/output error" in node.log()
    assert contents(node, "jobs") == ["the first", JOB]


def test_a_node_that_cannot_tell_what_is_on_its_disk_stops_without_replying(nodes, tmp_path):
    store = tmp_path / "store"
    node = started(nodes.new_node(data_dir=store))
    assert node.call("RPUSH", "jobs", "answered") == 1
    node.stop()
    # The first sync is for the session, and all after it fail, in both files.
    node = started(trace_with(nodes, tmp_path / "trace", "-e", "trace=fdatasync",
                              "-e", "inject=fdatasync:error=EIO:when=2+", data_dir=store))
    client = node.connect()

    client.send("RPUSH", "jobs", "in doubt")

    assert client.read_until_closed() == b""
    assert node.wait() == 1
    assert "cannot write the queue store" in node.log()


def test_publishing_goes_on_while_a_sync_hangs(nodes, tmp_path):
    trace, store = tmp_path / "trace", tmp_path / "store"
    # The first sync of the redo file is for the session.
    node = started(trace_with(nodes, trace, "-P", store / "redo.dat", "-e", "trace=fdatasync",
                              "-e", "inject=fdatasync:delay_enter=5s:when=3", data_dir=store))
    producer, reader = node.connect(), node.connect().subscribe("news")
    assert producer.call("RPUSH", "jobs", "a") == 1

    producer.send("RPUSH", "jobs", "b")
    wait_until(lambda: trace.read_text().count("fdatasync(") == 3, "it syncs")

    assert node.call("PUBLISH", "news", "x") == 1
    assert reader.read() == ["message", "news", "x"]
    assert node.info()["fanbus_jobs_pushed"] == 1
    assert producer.read() == 2


@pytest.mark.parametrize("setting", ["--data-dir=parent/store", "--queue-node=lone"])
def test_a_folder_that_cannot_be_written_is_found_at_the_start(nodes, program, setting):
    node = nodes.new_node()
    folder_of(node).write_text("in the way")

    result = run(program.path, "--port", node.port, "--node-name=lone", setting, cwd=node.directory)

    assert result.returncode == 1
    assert f'cannot open the queue store in "{node.directory}/' in result.stderr


def test_a_node_that_was_not_asked_for_queues_says_why_they_fail_until_they_can_work(nodes):
    node = nodes.new_node()
    folder_of(node).write_text("in the way")
    started(node).wait_for_log("queues will not work")

    assert is_error(node.call("RPUSH", "jobs", "x"), "fanbus-data", "Not a directory")

    folder_of(node).unlink()
    wait_until(lambda: node.call("RPUSH", "jobs", "x") == 1, "it tries again")


def test_a_node_logs_where_its_store_is_and_what_it_holds(nodes):
    node = started(nodes.new_node(data_dir="store"))
    pipeline(node.connect(), ["RPUSH", "one", "a"], ["SELECT", 3], ["RPUSH", "two", "a", "b"])
    node.restart()
    node.wait_for_log("opened queue store")

    made, opened = re.findall(r'(made the new|opened) queue store (\w+) in "(.*)", with (\d+) keys',
                              node.log())
    assert made == ("made the new", made[1], str(node.directory / "store"), "0")
    assert opened == ("opened", *made[1:3], "2")


@pytest.mark.parametrize("name", ["data.mdb", "redo.dat"])
def test_a_node_whose_files_are_removed_says_so_and_answers_no_more_pushes(nodes, name):
    node = started(nodes.new_node(data_dir="store"))
    node.call("RPUSH", "jobs", "a")

    (node.directory / "store" / name).unlink()

    node.wait_for_log("its files have been removed")
    assert is_error(node.call("RPUSH", "jobs", "b"), "nothing was applied")
    assert node.call("PUBLISH", "news", "x") == 0


def check_that_only_pushes_stop(node, complaint):
    client, reader = node.connect(), node.connect().subscribe("news")
    length = 0
    while not is_error(reply := client.call("RPUSH", "jobs", *[JOB] * 5)):
        length += 5
        assert reply == length < 5000
    assert length > 0 and is_error(reply, "OOM", complaint, "nothing was applied")

    aborted = pipeline(client, ["MULTI"], ["LPOP", "jobs"], ["PUBLISH", "news", "never"],
                       ["RPUSH", "jobs", *[JOB] * 5], ["EXEC"])[-1]
    assert is_error(aborted, "EXECABORT", complaint)
    assert client.call("PUBLISH", "news", "x") == 1
    assert reader.pending() == [["message", "news", "x"]]
    assert pipeline(client, ["LLEN", "jobs"], ["LPOP", "jobs"], ["BRPOP", "jobs", 0],
                    ["LREM", "jobs", 1, JOB], ["LTRIM", "jobs", 1, -1], ["LLEN", "jobs"],
                    ["DEL", "jobs"]) == [length, JOB, ["jobs", JOB], 1, OK, length - 4, 1]
    waiter = block(node.connect(), "BLPOP", "jobs", 0)
    assert client.call("RPUSH", "jobs", JOB) == 1
    assert waiter.read() == ["jobs", JOB]


def test_a_full_store_refuses_only_pushes(new_cluster):
    cluster = new_cluster(2, queue_node=QUEUE_NODE, max_queue_size="1MiB")

    check_that_only_pushes_stop(cluster[1], "max-queue-size")


def test_jobs_that_have_just_gone_leave_their_room_to_the_next_push(nodes):
    client = started(nodes.new_node(max_queue_size="1MiB")).connect()

    for count in [1, 10, 36] * 3:
        assert client.call("RPUSH", "jobs", *[JOB] * count) == count
        assert client.call("DEL", "jobs") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.parametrize("size", ["10m", "16m"])
def test_a_full_disk_refuses_only_pushes(nodes, size):
    on_small_disk = f'mkdir disk && mount -t tmpfs -o size={size} tmpfs disk && exec "$@"'
    node = nodes.new_node(data_dir="disk/store",
                          prefix=["unshare", "--mount", "sh", "-c", on_small_disk, "sh"])

    check_that_only_pushes_stop(started(node), "disk is full")


def test_a_store_is_locked_against_a_second_node(nodes, program):
    first, second = started(nodes.new_node()), nodes.new_node()
    first.call("RPUSH", "jobs", "a")

    first.freeze()  # or its own checkpoint could change the file
    assert "in use by another process" in refusal_to_start(program, second, folder_of(first))
    first.thaw()
    assert first.call("RPUSH", "jobs", "b") == 2


@pytest.mark.parametrize("damage", [
    lambda data: data.replace(b"precious", b"precioux"), lambda data: data[:8192],
    lambda data: bytes(8192) + data[8192:]], ids=["changed-job", "cut-short", "no-header"])
def test_a_damaged_store_stops_the_node_and_is_left_untouched(nodes, program, damage):
    node = started(nodes.new_node())
    node.call("RPUSH", "jobs", "precious")
    node.stop()
    data = folder_of(node) / "data.mdb"

    data.write_bytes(damage(data.read_bytes()))

    assert re.search("fanbus-data.*is damaged.*left untouched",
                     refusal_to_start(program, node, folder_of(node)))


def load_store(node, dump):
    folder_of(node).mkdir()
    lmdb_tool("mdb_load", "-f", dump, folder_of(node))


def test_a_newer_store_stops_the_node_and_is_left_untouched(nodes, program, tmp_path):
    node, dump = nodes.new_node(), tmp_path / "dump"
    dump.write_text("VERSION=3\nformat=bytevalue\ntype=btree\nHEADER=END\n"
                    f" {b'fanbus'.hex()}\n 03000000{'00' * 8}\nDATA=END\n")
    load_store(node, dump)

    assert "newer release" in refusal_to_start(program, node, folder_of(node))


def test_the_fixture_of_version_1_opens(nodes):
    node = nodes.new_node()
    folder_of(node).mkdir()
    shutil.copy(REPOSITORY / "tests/unit/store_version_1.mdb", folder_of(node) / "data.mdb")

    names = started(node).call("SCAN", 0, "COUNT", 100)[1]

    assert names and all(len(contents(node, name)) == node.call("LLEN", name) for name in names)


def test_a_backup_of_a_running_node_serves_on_another_once_it_is_recovered(nodes, program):
    node, heir = started(nodes.new_node()), nodes.new_node()
    node.call("RPUSH", "jobs", "a")
    node.call("RPUSH", "jobs", JOB)
    folder_of(heir).mkdir()
    wait_for_checkpoint(folder_of(node))

    lmdb_tool("mdb_copy", "-c", folder_of(node), folder_of(heir))

    assert node.call("RPUSH", "jobs", "later") == 3
    assert "--recover-store" in refusal_to_start(program, heir, folder_of(heir))
    recover_store(program, heir)
    assert started(heir).call("RPUSH", "jobs", "b") == 3
    assert contents(heir, "jobs") == ["a", JOB, "b"]


def test_the_store_moves_to_a_new_node_of_the_same_name(new_cluster):
    cluster = old, other = new_cluster(2, queue_node=QUEUE_NODE)
    other.call("RPUSH", "jobs", "a")
    other.call("RPUSH", "jobs", "b")
    waiter = block(other.connect(), "BLPOP", "later", 0)
    new = cluster.new_node(node_name=QUEUE_NODE)

    old.stop()
    folder_of(old).rename(folder_of(new))
    new.seed_with([other])
    new.start()

    assert other.call("LMOVE", "jobs", "later", "LEFT", "LEFT") == "a"
    assert waiter.read() == ["later", "a"]
    assert contents(new, "jobs") == ["b"]


@pytest.mark.parametrize("remedy", ["give back", "recover"])
def test_an_empty_folder_is_not_served_in_the_place_of_the_store(new_cluster, program, remedy):
    cluster = owner, other, third = new_cluster(3, queue_node=QUEUE_NODE)
    assert other.call("RPUSH", "jobs", "a") == 1
    owner.stop()
    kept = folder_of(owner).rename(owner.directory / "kept")
    owner.start()
    # What the cluster remembers outlasts a rolling restart.
    for node in other, third:
        cluster.wait_until_formed()
        node.restart()

    for node in cluster:
        wait_until(lambda: is_error(node.call("LLEN", "jobs"), "but the cluster has had"),
                   f"{node.name} refuses")
    owner.stop()
    if remedy == "recover":
        recover_store(program, owner)
    else:
        shutil.rmtree(folder_of(owner))
        kept.rename(folder_of(owner))
    owner.start()

    expected = [] if remedy == "recover" else ["a"]
    for node in cluster:
        wait_until(lambda: contents(node, "jobs") == expected, f"{node.name} serves")
