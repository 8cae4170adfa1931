"""deploy/kubernetes under real controllers, in a namespace that enforces `restricted`."""

import urllib.error
from datetime import datetime

import pytest

from harness.resp import Error
from harness.streams import Stream, in_background
from harness.waiting import wait_until
from rig.containers import PATIENCE_S
from rig.control_plane import ControlPlane
from rig.docs import commands
from rig.endpoint import Endpoint, assert_one_redis, wait_for_three_copies, wait_until_formed
from rig.jobs import Jobs
from rig.kubelet import Kubelet


class Installation:
    def __init__(self, plane, kubelet):
        self.plane = plane
        self.kubelet = kubelet
        plane.shell(commands("kubernetes.md", "create secret"))
        self.password = plane.shell(commands("kubernetes.md", "get secret")
                                    + 'printf %s "$REDISCLI_AUTH"')

    def ready_nodes(self):
        """What the client Service leads to now."""
        self.kubelet.check()
        return [Endpoint(address, self.password) for address in self.plane.addresses("fanbus")]

    def pods(self):
        return self.plane.core("GET", "pods")["items"]

    def wait_for_nodes(self, count):
        wait_until(lambda: len(self.ready_nodes()) == len(self.pods()) == count,
                   f"there are {count} pods, all ready", PATIENCE_S)
        nodes = self.ready_nodes()
        wait_until_formed(nodes)
        return nodes

    def follow(self, *blocks, pod="fanbus-0"):
        """Runs those blocks of the docs in one shell."""
        self.plane.shell(f"pod={pod}\n"
                         + "".join(commands("kubernetes.md", block) for block in blocks))

    def assert_queue(self, name, jobs):
        nodes = self.wait_for_nodes(3)
        wait_for_three_copies(nodes[0])
        assert [node.call("LRANGE", name, 0, -1) for node in nodes] == [jobs] * 3

    def wait_for_backup(self, pod, job):
        backup = commands("kubernetes.md", "mdb_copy").replace("fanbus-0", pod)
        wait_until(lambda: self.plane.shell(f"{backup}grep -ac {job} backup.mdb || :") != "0\n",
                   "a backup has the job")

    def evict(self, name):
        self.plane.core("POST", f"pods/{name}/eviction", {
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        plane.start()
        with Kubelet(tmp_path_factory.mktemp("kubelet"), plane) as kubelet:
            kubelet.start()
            yield Installation(plane, kubelet)


@pytest.fixture
def fanbus(installation):
    wait_for_three_copies(installation.wait_for_nodes(3)[0])
    return installation


def test_three_pods_on_three_hosts_act_as_one_redis(fanbus):
    assert_one_redis(fanbus.ready_nodes())
    assert len({pod["spec"]["nodeName"] for pod in fanbus.pods()}) == 3


def test_clients_and_the_status_page_need_the_password(fanbus):
    node = fanbus.ready_nodes()[0]
    stranger = Endpoint(node.host)
    assert stranger.call("PUBLISH", "news", "hello") == Error("NOAUTH Authentication required.")
    assert (stranger.http_status("/"), node.http_status("/")) == (401, 200)


def test_namespace_refuses_a_pod_that_is_less_confined(fanbus):
    spec = fanbus.pods()[0]["spec"]
    del spec["securityContext"]["seccompProfile"]
    with pytest.raises(urllib.error.HTTPError) as refusal:
        fanbus.plane.core("POST", "pods?dryRun=All", {"metadata": {"name": "lax"}, "spec": spec})
    assert b"violates PodSecurity" in refusal.value.read()


def test_ready_pods_are_one_redis_all_through_a_rolling_update(fanbus):
    before = fanbus.ready_nodes()
    assert before[1].call("LPUSH", "jobs", "kept") == 1

    rollout = in_background(lambda: fanbus.plane.shell(
        "kubectl rollout restart statefulset/fanbus; kubectl rollout status statefulset/fanbus"))

    def check_until_done():
        nodes = fanbus.ready_nodes()
        assert len(nodes) >= 2
        assert_one_redis(nodes)
        return rollout.done()

    with Jobs(fanbus.ready_nodes, may_be_closed=True) as jobs:
        wait_until(check_until_done, "the update is over", PATIENCE_S)
        jobs.wait_for_more()
    rollout.result()
    after = fanbus.wait_for_nodes(3)
    jobs.assert_each_is_there_once(after[0])
    assert not set(before) & set(after)
    assert after[0].call("RPOP", "jobs") == "kept"
    made = sorted(datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
                  for pod in fanbus.pods())
    # Each step is minReadySeconds and the next pod's pre-stop delay.
    assert all((later - earlier).seconds >= 10 + 5 for earlier, later in zip(made, made[1:]))


def test_scaling_up_and_down_disturbs_no_client_of_the_other_pods(fanbus):
    first, *others = fanbus.ready_nodes()
    stream = Stream()
    checkers = [stream.checker(node) for node in others]
    publisher = stream.publisher(first).start_steady()

    for count in (5, 3):
        fanbus.plane.shell(f"kubectl scale statefulset/fanbus --replicas={count}")
        assert_one_redis(fanbus.wait_for_nodes(count))

    publisher.stop()
    assert set(publisher.counts) == {2}
    for checker in checkers:
        checker.expect_all(publisher)
        checker.connection.close()


def test_only_one_pod_at_a_time_may_be_evicted(fanbus):
    allowed = "kubectl get pdb/fanbus -o jsonpath={.status.disruptionsAllowed}"
    wait_until(lambda: fanbus.plane.shell(allowed) == "1", "the budget has counted the pods")
    fanbus.evict("fanbus-1")
    with pytest.raises(urllib.error.HTTPError, match="Too Many Requests"):
        fanbus.evict("fanbus-2")
    wait_until(lambda: len(fanbus.ready_nodes()) == 2, "the evicted pod has left the Service")
    assert_one_redis(fanbus.wait_for_nodes(3))


def test_backup_is_restored(fanbus):
    node = fanbus.ready_nodes()[0]
    assert node.call("RPUSH", "restored", "saved") == 1
    fanbus.wait_for_backup("fanbus-0", "saved")
    assert node.call("RPUSH", "restored", "later") == 2
    fanbus.follow("recovery-pod.yaml", "<backup.mdb", "delete pod fanbus-recovery")
    fanbus.assert_queue("restored", ["saved"])


def test_one_surviving_copy_is_recovered(fanbus):
    assert fanbus.ready_nodes()[0].call("RPUSH", "recovered", "survivor") == 1
    fanbus.wait_for_backup("fanbus-2", "survivor")
    fanbus.follow("recovery-pod.yaml", "--data-dir queues", "delete pod fanbus-recovery",
                  pod="fanbus-2")
    fanbus.assert_queue("recovered", ["survivor"])


def test_queues_of_one_copy_become_those_of_three_on_larger_volumes(fanbus):
    fanbus.plane.shell("""
        kubectl delete statefulset fanbus --cascade=foreground
        kubectl delete pvc --all
        cp -r deploy/kubernetes one-copy
        sed -i 's/^queue-node:.*/queue-node: fanbus-0/; s/3Gi/1Gi/; s|/readyz/store|/readyz|' \\
            one-copy/*
        kubectl apply -k one-copy""")
    node = fanbus.wait_for_nodes(3)[0]
    assert node.call("RPUSH", "upgraded", "kept") == 1
    assert node.info()["fanbus_store_copies"] == 0
    with pytest.raises(AssertionError):
        fanbus.follow("--wait=false")

    fanbus.follow("--cascade=foreground")
    fanbus.assert_queue("upgraded", ["kept"])
    fanbus.follow("--wait=false")
    fanbus.assert_queue("upgraded", ["kept"])
    claims = fanbus.plane.core("GET", "persistentvolumeclaims")["items"]
    assert [claim["spec"]["resources"]["requests"]["storage"] for claim in claims] == ["3Gi"] * 3
