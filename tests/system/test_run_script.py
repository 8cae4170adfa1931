"""scripts/run, in a network namespace, since its ports are fixed."""

import json
import re
import shutil
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.guarded import NOAUTH
from harness.marks import needs_root
from harness.network import Network
from harness.process import LOOPBACK, REPOSITORY, Process, output_of
from harness.resp import OK, Connection, as_dict
from harness.waiting import wait_until

pytestmark = needs_root


@pytest.fixture
def script(new_cluster, program, tmp_path):
    """A copy that runs the binary under test, and so builds and installs nothing."""
    scripts = shutil.copytree(REPOSITORY / "scripts", tmp_path / "scripts")
    with (scripts / "lib.sh").open("a") as library:
        library.write("build_tree() { :; }\nneed_packages() { :; }\n")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/fanbus").symlink_to(program.path)
    with Network(new_cluster(0), tmp_path):
        output_of("ip", "link", "set", "lo", "up")
        script = Process(tmp_path, [scripts / "run"])
        yield script
        if script.started:
            script.stop()


@pytest.mark.parametrize("arguments, port", [([], 8379), (["--http-port", "9000"], 9000)])
def test_the_status_page_is_at_the_address_that_it_prints(script, arguments, port):
    script.command += arguments

    script.start()

    script.wait_for_log("Ctrl-C stops")
    address, = re.findall(r"status page is at (\S+)", script.log())
    assert address == f"http://{LOOPBACK}:{port}/"

    def read(url):
        with build_opener(ProxyHandler({})).open(url) as response:
            return response.read().decode()
    assert "<title>fanbus</title>" in read(address)
    wait_until(lambda: len(json.loads(read(address + "status.json"))["nodes"]) == 3, "all show")
    assert 'name="node-6381"' in read(f"http://{LOOPBACK}:{port + 2}/metrics")


def test_a_password_needs_no_other_argument(script):
    script.command += ["--password", "sesame"]

    script.start()

    script.wait_for_log("redis-cli --askpass -p 6381 subscribe news")
    with Connection(LOOPBACK, 6379) as publisher, Connection(LOOPBACK, 6381) as subscriber:
        assert publisher.call("PING") == NOAUTH
        assert publisher.call("AUTH", "sesame") == subscriber.call("AUTH", "sesame") == OK
        subscriber.subscribe("news")
        wait_until(lambda: publisher.call("PUBLISH", "news", "hello") == 1, "the nodes have met")


def test_an_argument_replaces_the_value_that_the_script_gives(script):
    script.command += ["--log-level", "error"]

    script.start()

    script.wait_for_log("redis-cli -p 6381 subscribe news")
    with Connection(LOOPBACK, 6380) as client:
        assert as_dict(client.call("CONFIG", "GET", "log-level", "queue-node")) == {
            "log-level": "error", "queue-node": "node-6379,node-6380,node-6381"}


@pytest.mark.parametrize("arguments, folder", [([], "build/fanbus-data"),
                                               (["--data-dir", "mine/"], "mine")])
def test_the_queues_of_one_copy_become_those_of_three(script, tmp_path, arguments, folder):
    (tmp_path / folder).mkdir()
    shutil.copy(REPOSITORY / "tests/unit/store_version_1.mdb", tmp_path / folder / "data.mdb")
    script.command += arguments

    script.start()

    script.wait_for_log("Three nodes are running")
    with Connection(LOOPBACK, 6381) as client:
        assert client.call("SCAN", 0, "COUNT", 100)[1]
    assert all((tmp_path / f"{folder}{ending}/log.dat").exists()
               for ending in ("", "-6380", "-6381"))
