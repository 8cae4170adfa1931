"""Options and fixtures for the system tests.

Name the folder first, so that pytest knows these options by the time it meets them:

    /usr/bin/python3 -m pytest tests/system --fanbus build/fanbus -n 2
"""

from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.cluster import Cluster, Program  # noqa: E402
from harness.companions import Balancer  # noqa: E402
from harness.process import REPOSITORY  # noqa: E402
from harness.shipped_balancer import ShippedBalancer, start_alike  # noqa: E402

LOG_TAIL_CHARACTERS = 20_000


def pytest_addoption(parser):
    parser.addoption("--fanbus", type=Path, default=REPOSITORY / "build/fanbus", metavar="PATH",
                     help="the binary under test (default: build/fanbus)")
    parser.addoption("--threads", type=int, metavar="N", help="worker threads of every node")
    parser.addoption("--redis-server", type=Path, metavar="PATH",
                     help="the Redis to compare with (default: the one in Debian's redis-tools)")
    parser.addoption("--seeds", type=int, default=8, metavar="N",
                     help="random sessions to compare with Redis (default: 8)")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Adds to a failure the logs of every process that the test's fixtures hold."""
    report = (yield).get_result()
    if report.failed:
        logs = {}
        for fixture in (item.funcargs or {}).values():
            logs |= fixture.logs() if hasattr(fixture, "logs") else {}
        report.sections += [(f"log of {name}", log[-LOG_TAIL_CHARACTERS:])
                            for name, log in logs.items()]


@pytest.fixture(scope="session")
def program(pytestconfig):
    path = pytestconfig.getoption("fanbus").resolve()
    assert path.is_file(), f"{path} does not exist: run scripts/build, or give --fanbus"
    return Program(path, {"drain_time": "0s", "threads": pytestconfig.getoption("threads")})


class Clusters(ExitStack):
    """Makes clusters, and at its end checks that every node exits cleanly."""

    def __init__(self, program, directories):
        super().__init__()
        self._program = program
        self._directories = directories
        self._clusters = []

    def __call__(self, size=3, **flags):
        """Returns `size` nodes that have met. With 0, the test makes and starts its own."""
        cluster = Cluster(self._program, self._directories.mktemp("cluster"), **flags)
        self._clusters.append(cluster)
        self.callback(cluster.finish)
        for _ in range(size):
            cluster.new_node()
        cluster.start()
        return cluster

    def logs(self):
        return {name: log for cluster in self._clusters for name, log in cluster.logs().items()}


@pytest.fixture
def new_cluster(program, tmp_path_factory):
    """`new_cluster(3, publish_ack="local")` gives nodes that are this test's to break."""
    with Clusters(program, tmp_path_factory) as clusters:
        yield clusters


@pytest.fixture(scope="module")
def module_clusters(program, tmp_path_factory):
    with Clusters(program, tmp_path_factory) as clusters:
        yield clusters


@pytest.fixture(scope="module")
def shared_cluster(module_clusters):
    # A busy machine may stall a node, and these tests want exact counts all the same.
    return module_clusters(3, member_timeout="20s", queue_node="node-1")


@pytest.fixture
def cluster(shared_cluster):
    """Three nodes with no clients. The module's tests share them, so leave them running."""
    yield shared_cluster
    shared_cluster.disconnect_clients()


@pytest.fixture
def node(cluster):
    return cluster[0]


@pytest.fixture
def balancer(cluster, tmp_path):
    """A round-robin HAProxy in front of `cluster`."""
    with Balancer(tmp_path / "haproxy", cluster) as balancer:
        yield balancer


@pytest.fixture
def node_flags():
    """For the nodes of `shipped_balancer`. Parametrize a test by this name to set some."""
    return {}


@pytest.fixture
def shipped_balancer(new_cluster, node_flags, tmp_path):
    """docker-compose's HAProxy. Its `cluster` has the default `drain-time`, and may be broken."""
    cluster = start_alike(new_cluster(0, **{"drain_time": None, **node_flags}))
    with ShippedBalancer(tmp_path / "haproxy", cluster) as balancer:
        balancer.wait_until_all_are_used()
        yield balancer


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def protocol(request):
    return request.param
