"""`cmake --install`, and the Debian package under a real systemd."""

import re
import shutil

import pytest

from harness.cluster import Cluster, Program
from harness.process import REPOSITORY, output_of, run
from harness.resp import OK
from harness.waiting import wait_until
from rig.containers import PATIENCE_S, podman
from rig.docs import commands
from rig.endpoint import Endpoint, assert_one_redis, wait_for_three_copies, wait_until_formed

# The addresses that docs/systemd.md uses.
ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """What the last commit installs, with its sources and its build tree gone."""
    prefix, clone = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("clone")
    output_of("git", "clone", "--quiet", f"file://{REPOSITORY}", clone)
    for step in (["-B", "build"], ["--build", "build", "--parallel", 2],
                 ["--install", "build", "--prefix", prefix]):
        output_of("cmake", *step, cwd=clone, timeout_s=PATIENCE_S)
    shutil.rmtree(clone)
    return prefix


def test_installed_program_runs_a_cluster(prefix, tmp_path):
    settings = {"config": prefix / "share/doc/fanbus/fanbus.yaml"}
    cluster = Cluster(Program(prefix / "bin/fanbus", settings), tmp_path)
    try:
        first, _, last = (cluster.new_node() for _ in range(3))
        cluster.start()
        subscriber = last.connect().subscribe("news")
        assert first.call("PUBLISH", "news", "hello") == 1
        assert subscriber.read() == ["message", "news", "hello"]
    finally:
        cluster.finish()


def test_man_page_has_all_that_help_says_of_the_options(prefix):
    manual = run("man", "--warnings", "--manpath", prefix / "share/man", "fanbus",
                 env={"MANWIDTH": "1000", "LC_ALL": "C"})
    assert (manual.returncode, manual.stderr) == (0, "")
    options = output_of(prefix / "bin/fanbus", "--help").partition("  --help")[2]
    assert "--cluster-port" in options
    assert " ".join(options.split()) in " ".join(manual.stdout.split())


def test_package_passes_lintian(tmp_path):
    podman("run", "--rm", "--network=none", f"--volume={tmp_path}:/out", "fanbus-machine",
           "cp", "/root/fanbus.deb", "/out")
    output_of("lintian", "--fail-on=error,warning", tmp_path / "fanbus.deb", timeout_s=PATIENCE_S)


class Machine:
    """A container that has booted systemd, with the package installed."""

    def __init__(self, number):
        self.name = f"host-{number + 1}"
        self.address = ADDRESSES[number]
        # Without SYS_ADMIN, systemd would skip the unit's mount namespace.
        podman("run", "--detach", "--systemd=always", "--cap-add=SYS_ADMIN", "--network=machines",
               f"--name={self.name}", f"--hostname={self.name}", f"--ip={self.address}",
               "fanbus-machine")
        wait_until(lambda: self.succeeds("systemctl is-active multi-user.target"), "it has booted")

    def __call__(self, script):
        return podman("exec", self.name, "bash", "-ec", script)

    def succeeds(self, script):
        return run("podman", "exec", self.name, "bash", "-ec", script).returncode == 0

    def service(self, field):
        return self(f"systemctl show --value --property={field} fanbus")

    def ping(self):
        return self.succeeds("exec 3<>/dev/tcp/127.0.0.1/6379; echo PING >&3; "
                             "read -rn 5 reply <&3; [ $reply = +PONG ]")


@pytest.fixture
def new_machine():
    podman("network", "create", "--disable-dns", "--subnet=10.0.0.0/24", "--gateway=10.0.0.254",
           "machines")
    yield Machine
    podman("network", "rm", "--force", "--time=0", "machines")


@pytest.fixture
def machine(new_machine):
    """One whose service has been started."""
    machine = new_machine(0)
    assert machine.service("ActiveState") == "inactive"
    machine("systemctl enable --now fanbus")
    wait_until(machine.ping, "the node answers")
    return machine


def test_service_is_confined_and_on_loopback(machine):
    assert Endpoint(machine.address).members() == 0
    process = f"/proc/{machine.service('MainPID')}"
    assert machine(f"stat -c %U {process}") == "fanbus"
    status = dict(re.findall(r"^(\w+):\t(.*)", machine(f"cat {process}/status"), re.M))
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
    assert " / ro," in machine(f"cat {process}/mountinfo")
    print(machine("systemd-analyze security --threshold=20 fanbus | tail -n 1; "
                  "exit ${PIPESTATUS[0]}"))
    assert machine("systemd-analyze verify fanbus.service 2>&1 --man=no") == ""


def test_package_contains_libraft_and_its_notice(machine):
    assert "raft" not in machine("dpkg-query -Wf '${Depends}' fanbus; ldd /usr/bin/fanbus")
    notice = machine("cat /usr/share/doc/fanbus/copyright")
    assert "fanbus contains libraft" in notice and "LGPL-3 with linking exception" in notice


def test_service_returns_after_a_crash(machine):
    machine("systemctl kill --signal=KILL fanbus")
    wait_until(lambda: machine.service("NRestarts") == "1" and machine.ping(), "it is back")


def test_mistake_in_the_settings_fails_the_start(machine):
    machine("echo 'prot: 6380' >>/etc/fanbus/fanbus.yaml")
    assert not machine.succeeds("systemctl restart fanbus")
    wait_until(lambda: "prot" in machine("journalctl --output=cat"), "the journal names the key")


def test_upgrade_restarts_the_service_and_removal_stops_it(machine):
    before = machine.service("MainPID")
    machine("echo '# mine' >>/etc/fanbus/fanbus.yaml; dpkg --install /root/fanbus.deb")
    wait_until(machine.ping, "the node answers")
    assert machine.service("MainPID") != before
    assert machine("tail -n 1 /etc/fanbus/fanbus.yaml") == "# mine"

    machine("dpkg --purge fanbus")
    assert not machine.ping()
    assert machine("find /etc /lib/systemd /usr/bin /var/lib -name 'fanbus*'") == "/var/lib/fanbus"


def test_upgrade_obeys_a_policy_against_restarts(machine):
    before = machine.service("MainPID")
    machine("printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; "
            "chmod +x /usr/sbin/policy-rc.d; dpkg --install /root/fanbus.deb")
    assert machine.service("MainPID") == before


def test_three_machines_form_a_cluster_as_the_docs_say(new_machine):
    machines = [new_machine(number) for number in range(3)]
    first = machines[0]
    first("systemctl start fanbus")
    wait_until(first.ping, "the node answers")
    first("exec 3<>/dev/tcp/127.0.0.1/6379; echo LPUSH earlier kept >&3; read -r <&3")
    first(commands("systemd.md", "openssl rand"))
    for machine in machines:
        for path in ("/etc/fanbus/password", "/etc/fanbus/cluster-secret"):
            machine(f"echo {first(f'cat {path}')} >{path}")
        machine(commands("systemd.md", "peers:"))
    assert not first.succeeds("runuser -u nobody cat /etc/fanbus/password")

    nodes = [Endpoint(address, first("cat /etc/fanbus/password")) for address in ADDRESSES]
    wait_until_formed(nodes)
    assert_one_redis(nodes)
    assert [node.http_status("/readyz") for node in nodes] == [200] * 3

    wait_for_three_copies(nodes[0])
    assert nodes[2].call("LPUSH", "jobs", "kept") == 1
    first("systemctl stop fanbus")
    assert nodes[1].call("RPOP", "earlier") == "kept"
    first("systemctl start fanbus")
    wait_until_formed(nodes)
    assert nodes[1].call("RPOP", "jobs") == "kept"

    first("echo changed >/etc/fanbus/password; systemctl reload fanbus")
    wait_until(lambda: Endpoint(first.address).call("AUTH", "changed") == OK, "it has reloaded")
