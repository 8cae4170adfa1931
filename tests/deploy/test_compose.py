"""docker-compose.yml and the image, as a user of the published ports sees them."""

import json
import re
import shlex
import time

import pytest

from harness.process import output_of, run
from harness.resp import Error
from harness.streams import Stream
from harness.waiting import wait_until
from rig.compose import Compose, is_healthy
from rig.containers import address_of, inspect, podman
from rig.docs import commands
from rig.endpoint import Endpoint, assert_one_redis, wait_for_three_copies, wait_until_formed
from rig.jobs import Jobs

BALANCER = Endpoint("127.0.0.1")
QUEUE_NODES = ("queue-node", "queue-node-2", "queue-node-3")
NODE_SERVICES = (*QUEUE_NODES, "node")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with Compose(tmp_path_factory.mktemp("engine")) as compose:
        yield compose


@pytest.fixture
def compose(engine):
    try:
        engine.up()
        wait_for_nodes(engine, 3)
        yield engine
    finally:
        print(engine("logs"))
        engine("down", "--volumes")


def node_behind(connection):
    return [line for line in connection.call("INFO").split() if line.startswith("run_id:")][0]


def nodes_behind(balancer, tries):
    """Returns how many nodes that many connections lead to, or 0 if one of them fails."""
    found = set()
    try:
        for _ in range(tries):
            with balancer.connect() as connection:
                found.add(node_behind(connection))
    except (OSError, EOFError):
        return 0
    return len(found)


def wait_for_nodes(compose, count, password=None):
    nodes = [Endpoint(address_of(name), password) for name in compose.containers(*NODE_SERVICES)]
    assert len(nodes) == count
    wait_until_formed(nodes)
    balancer = Endpoint(BALANCER.host, password)
    wait_until(lambda: nodes_behind(balancer, count) == count, f"the balancer has {count} nodes")
    wait_for_three_copies(balancer)


def said_by(compose, script):
    """The docs go by what is printed: with Podman, `compose run` may succeed after a failure."""
    return compose.shell(f"({script}) 2>&1 || :")


def cluster_secret(compose):
    return compose("exec", "-T", "queue-node", "cat", "/run/fanbus/cluster-secret")


def test_three_healthy_nodes_act_as_one_redis(compose):
    assert_one_redis([BALANCER] * 3)
    assert output_of("redis-cli", "publish", "news", "hello") == "0\n"
    assert BALANCER.http_status("/") == 200
    assert [is_healthy(container) for container in compose.containers()] == [True] * 4


def test_only_loopback_is_published_and_nothing_runs_as_root(compose):
    project = json.loads(compose("config", "--format=json"))
    assert {port["host_ip"] for service in project["services"].values()
            for port in service.get("ports", [])} == {"127.0.0.1"}
    for container in compose.containers():
        assert podman("exec", container, "id", "-u") != "0"
    for node in compose.containers(*NODE_SERVICES):
        assert "default" not in podman("exec", node, "busybox", "ip", "route")


def test_nodes_see_each_clients_own_address_and_trust_only_the_balancer(compose):
    node = compose.containers("queue-node")[0]
    asked = podman("exec", node, "sh", "-c",
                   "printf 'CLIENT INFO\\r\\nQUIT\\r\\n' | busybox nc balancer 6379")
    assert f" addr={address_of(node)}:" in asked

    forged = "PROXY TCP4 192.0.2.7 10.0.0.1 12345 6379"
    for way in BALANCER, Endpoint(address_of(node)):
        with way.connect() as forger:
            forger.write(f"{forged}\r\n".encode())
            assert "is not in trusted-proxies" in forger.read().text
    assert "is not in trusted-proxies" in podman(
        "exec", compose.containers("queue-node-2")[0], "sh", "-c",
        f"printf '{forged}\\r\\n' | busybox nc {address_of(node)} 6379")


def test_killed_node_cuts_only_its_own_clients_and_rejoins(compose):
    victim = compose.containers("queue-node-2")[0]
    with Endpoint(address_of(victim)).connect() as connection:
        doomed = node_behind(connection)
    stream = Stream()
    publishers = [stream.publisher(BALANCER) for _ in range(3)]
    publishers = [p for p in publishers if node_behind(p.connection) != doomed]
    checkers = [stream.checker(BALANCER) for _ in range(3)]
    for publisher in publishers:
        publisher.publish(100)
        publisher.start_steady()

    podman("kill", victim)
    assert_one_redis([BALANCER] * 3)
    podman("start", victim)
    wait_for_nodes(compose, 3)

    for publisher in publishers:
        publisher.stop()
    survivors = [checker for checker in checkers if not checker.disconnected]
    assert (len(publishers), len(survivors)) == (2, 2)
    for checker in survivors:
        checker.expect_all(*publishers)
    assert_one_redis([BALANCER] * 3)


def test_scaling_needs_no_other_change(compose):
    with BALANCER.connect() as subscriber:
        subscriber.subscribe("news")
        compose.up("--no-recreate", "--scale", "node=2")
        wait_for_nodes(compose, 5)
        assert_one_redis([BALANCER] * 5)
        compose.up("--no-recreate", "--scale", "node=0")
        # It cuts the connections that it is still trying to make to those two.
        wait_until(lambda: len(re.findall(r"clients/.*No IP", compose("logs", "balancer"))) >= 2,
                   "the balancer has dropped both")
        wait_for_nodes(compose, 3)
        assert BALANCER.call("PUBLISH", "news", "still here") == 1
        assert subscriber.read() == ["message", "news", "still here"]


def test_silent_subscribers_and_blocked_workers_outlast_the_ordinary_timeouts(compose):
    with BALANCER.connect() as subscriber, BALANCER.connect() as worker:
        subscriber.subscribe("news")
        worker.send("BRPOP", "jobs", 0)
        time.sleep(33)  # The silence is what is tested: haproxy.cfg's other timeouts are 30 s.
        assert BALANCER.call("PUBLISH", "news", "late") == 1
        assert BALANCER.call("LPUSH", "jobs", "late") == 1
        assert subscriber.read() == ["message", "news", "late"]
        assert worker.read() == ["jobs", "late"]


def test_queues_and_secret_last_until_the_volumes_are_removed(compose):
    secret = cluster_secret(compose)
    assert BALANCER.call("LPUSH", "jobs", "first", "second") == 2
    compose("down")
    compose.up()
    wait_for_nodes(compose, 3)
    assert BALANCER.call("RPOP", "jobs") == "first"
    assert cluster_secret(compose) == secret

    compose("down", "--volumes")
    compose.up()
    wait_for_nodes(compose, 3)
    assert BALANCER.call("LLEN", "jobs") == 0
    assert cluster_secret(compose) != secret


def test_killing_the_leader_loses_no_job(compose):
    (leader,) = compose.containers(BALANCER.info()["fanbus_store_leader"])
    others = [Endpoint(address_of(node)) for node in compose.containers(*QUEUE_NODES)
              if node != leader]
    with Jobs(lambda: others, may_be_closed=False) as jobs:
        jobs.wait_for_more()
        podman("kill", leader)
        jobs.wait_for_more()
        podman("start", leader)
        wait_for_nodes(compose, 3)
    jobs.assert_each_is_there_once(BALANCER)


def test_backup_is_restored_unless_it_is_damaged(compose):
    # This node stays up, and remembers the store that is replaced.
    compose.up("--no-recreate", "--scale", "node=1")
    wait_for_nodes(compose, 4)
    backup = compose.directory / "backup.mdb"
    assert BALANCER.call("RPUSH", "jobs", "saved") == 1
    wait_until(lambda: compose.shell(commands("compose.md", "mdb_copy"))
               or b"saved" in backup.read_bytes(), "a backup has the job")
    assert BALANCER.call("RPUSH", "jobs", "later") == 2

    whole = backup.read_bytes()
    for contents, outcome, finish, jobs in (
            (whole[:-4096], "is damaged", "docker compose up -d", ["saved", "later"]),
            (whole, "recovered queue store", commands("compose.md", "rm queue-node-2"), ["saved"])):
        backup.write_bytes(contents)
        assert outcome in said_by(compose, commands("compose.md", "<backup.mdb"))
        compose.shell(finish.replace("up -d", "up -d --scale node=1"))
        wait_for_nodes(compose, 4)
        for node in compose.containers(*NODE_SERVICES):
            assert Endpoint(address_of(node)).call("LRANGE", "jobs", 0, -1) == jobs


def test_one_surviving_copy_is_recovered(compose):
    assert BALANCER.call("RPUSH", "jobs", "kept") == 1
    wait_until(lambda: compose.shell("docker compose exec -T queue-node-2 "
                                     "sh -c 'mdb_copy -c fanbus-data | grep -ac kept || :'")
               != "0\n", "that copy has the job")
    compose("down")
    podman("volume", "rm", "fanbus_queues", "fanbus_queues-3")
    compose.up()
    assert "with 1 keys" in said_by(compose, commands("compose.md", "queue-node-2 --recover-store"))
    compose.shell(commands("compose.md", "rm queue-node -rf"))
    wait_for_nodes(compose, 3)
    assert BALANCER.call("LRANGE", "jobs", 0, -1) == ["kept"]


def test_queues_of_one_copy_become_those_of_three(compose, tmp_path):
    compose("down", "--volumes")
    one_copy = tmp_path / "one-copy.yml"
    one_copy.write_text(
        "services: {queue-node: {environment: {FANBUS_QUEUE_NODE: queue-node}}}")
    compose(f"--file={one_copy}", "up", "--detach", "--no-build", "queue-node")
    alone = Endpoint(address_of(compose.containers("queue-node")[0]))
    wait_until_formed([alone])
    assert alone.call("RPUSH", "jobs", "kept") == 1
    compose("down")

    compose.up()
    wait_for_nodes(compose, 3)
    compose("stop", "queue-node")
    (other,) = compose.containers("queue-node-3")
    assert Endpoint(address_of(other)).call("LRANGE", "jobs", 0, -1) == ["kept"]


def test_stopped_nodes_exit_cleanly_and_the_balancer_turns_unhealthy(compose):
    nodes = compose.containers(*NODE_SERVICES)
    (balancer,) = compose.containers("balancer")
    compose("stop", *NODE_SERVICES)
    assert [inspect(node)["State"]["ExitCode"] for node in nodes] == [0, 0, 0]
    wait_until(lambda: not is_healthy(balancer), "the balancer is unhealthy")


def test_password_shuts_out_anonymous_clients(compose):
    compose.up(env={"FANBUS_PASSWORD": "open sesame"})
    wait_for_nodes(compose, 3, "open sesame")
    assert BALANCER.call("PUBLISH", "news", "hello") == Error("NOAUTH Authentication required.")
    assert BALANCER.http_status("/") == 401
    member = Endpoint(BALANCER.host, "open sesame")
    assert member.http_status("/") == 200
    assert_one_redis([member] * 3)
    assert all(is_healthy(container) for container in compose.containers())


def test_password_lasts_until_it_is_changed_or_removed(compose):
    for password in "first", "it's $2 #\\n":
        compose.up(env={"FANBUS_PASSWORD": password})
        wait_for_nodes(compose, 3, password)
        compose.up()
        wait_for_nodes(compose, 3, password)
    compose("down")
    compose.up(env={"FANBUS_PASSWORD": ""})
    wait_for_nodes(compose, 3, password)
    assert BALANCER.call("PING") == Error("NOAUTH Authentication required.")

    for line in commands("compose.md", "--entrypoint rm secret").splitlines():
        compose(*shlex.split(line.removeprefix("docker compose")))
    wait_for_nodes(compose, 3)
    assert_one_redis([BALANCER] * 3)


def test_balancer_probes_a_silent_connection_within_a_minute(compose):
    (balancer,) = compose.containers("balancer")
    sockets = ["nsenter", "--net", "--target", inspect(balancer)["State"]["Pid"],
               "ss", "-Hton", "state", "established", "( sport 6379 or dport 6379 )"]

    def timers_if_both_sides_idle():
        timers = re.findall(r"timer:\(keepalive,([^,]+)", output_of(*sockets))
        return len(timers) == 2 and timers

    with BALANCER.connect() as subscriber:
        subscriber.subscribe("news")
        for timer in wait_until(timers_if_both_sides_idle, "the connection is idle"):
            assert timer == "1min" or "min" not in timer


def test_image_does_not_start_without_a_password():
    result = run("podman", "run", "--rm", "--network=none", "fanbus")
    assert result.returncode == 1
    assert "password" in result.stderr
