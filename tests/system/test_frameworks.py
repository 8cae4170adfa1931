"""Job frameworks through HAProxy in front of three copies, with nothing but the address changed."""

import json
import sys

import pytest

from harness.copies import THREE
from harness.process import REPOSITORY, Process, output_of

pytestmark = pytest.mark.frameworks

CLIENTS = REPOSITORY / "tests/clients"
TIMEOUT_S = 90


@pytest.fixture
def cluster(new_cluster):
    return new_cluster(3, queue_node=THREE)


@pytest.fixture
def env(balancer):
    url = f"redis://{balancer.host}:{balancer.port}"
    return {"BROKER_URL": url, "REDIS_URL": url, "C_FORCE_ROOT": "1",
            "PYTHONDONTWRITEBYTECODE": "1"}


def lines_of(*command, **options):
    return output_of(*command, timeout_s=TIMEOUT_S, **options).splitlines()


def with_worker(tmp_path, env, worker, command):
    """It is stopped gently, or its own children would be left behind."""
    with Process(tmp_path / "worker", worker, env) as process:
        try:
            lines = lines_of(*command, env=env)
            process.assert_alive()
            return lines
        finally:
            print(process.log())
            process.stop()


def test_celery(tmp_path, env):
    program = [sys.executable, CLIENTS / "jobs_celery.py"]

    assert with_worker(tmp_path, env, [*program, "worker"], program) == [
        "result 3", "countdown True", "retries 2", "chord 90",
        "inspect {'w@test': ['add', 'flaky', 'total']}"]


def test_rq(tmp_path, env):
    program = [sys.executable, CLIENTS / "jobs_rq.py"]

    assert with_worker(tmp_path, env, [*program, "worker"], program) == [
        "scheduled scheduled 1", "result 3", "failure ZeroDivisionError: division by zero 1",
        "later 42"]


def test_sidekiq(tmp_path, env):
    script = CLIENTS / "jobs_sidekiq.rb"

    assert with_worker(tmp_path, env, ["/usr/bin/sidekiq", "-r", script],
                       ["/usr/bin/ruby", script]) == [
        'scheduled [["never", 0]]', "retry on purpose", 'processes [["default"]]',
        'queues [["default", 0]], retries 0']


def test_bullmq(balancer):
    assert lines_of("node", CLIENTS / "jobs_bullmq.js", balancer.port) == [
        "priorities high,low,lowest", "delay true", "retries 2", "flow 1,2", "workers 3",
        "stalled true rescued"]


def test_laravel(cluster, balancer):
    subscriber = cluster[0].connect().subscribe("sport")

    assert lines_of("php", CLIENTS / "jobs_laravel.php", balancer.port) == [
        "first Resize 1", "retry a/17.png 2", "delayed Remind true", "left 0"]
    assert [json.loads(message[2])["event"] for message in subscriber.pending()] == ["Goal"]


def test_the_default_layer_of_django_channels(env):
    assert lines_of(sys.executable, CLIENTS / "channels_layer.py", env=env) == [
        f"{{'type': '{kind}'}}" for kind in ("direct", "group", "group", "alone")]


def test_the_streams_adapter_of_socketio(balancer):
    assert lines_of("node", CLIENTS / "socketio_streams.js", balancer.port) == [
        "broadcast first", "recovered missed true"]
