"""redis-cli and redis-benchmark, through HAProxy."""

import csv
import os
import pty
import select
import subprocess
import termios

import pytest

from harness.process import Process, output_of
from harness.resp import encode
from harness.waiting import DEADLINE_S, wait_until


@pytest.fixture
def cli(balancer, protocol):
    """The start of a command line. Each run is a new connection, and so meets another node."""
    return ["redis-cli", "-p", balancer.port, f"-{protocol}", "--csv"]


def lines_of(process, count):
    """Returns what a subscribed redis-cli has printed, less the greeting that older ones give."""
    def lines():
        return [line for line in process.log().split("\n")[:-1]
                if not line.startswith("Reading messages")]

    wait_until(lambda: len(lines()) >= count, f"{count} lines are printed")
    return lines()


@pytest.mark.parametrize("subscribe, publish, delivery", [
    ("subscribe", "publish", '"message"'),
    ("psubscribe", "publish", '"pmessage","news"'),
    ("ssubscribe", "spublish", '"smessage"'),
])
def test_redis_cli_subscribes_and_publishes(cli, tmp_path, subscribe, publish, delivery):
    with Process(tmp_path / "subscriber", [*cli, subscribe, "news", "news", "sport"]) as subscriber:
        assert lines_of(subscriber, 3) == [
            f'"{subscribe}","news",1', f'"{subscribe}","news",1', f'"{subscribe}","sport",2']

        assert [output_of(*cli, publish, "news", turn) for turn in range(3)] == 3 * ["1\n"]

        assert lines_of(subscriber, 6)[3:] == [f'{delivery},"news","{turn}"' for turn in range(3)]


def test_redis_cli_matches_globs_and_sees_the_whole_cluster(cli, cluster, tmp_path):
    for node in cluster:
        node.connect().subscribe("channel.1")

    with Process(tmp_path / "cli", [*cli, "psubscribe", "channel.?*", "[^a]*[0-9]"]) as subscriber:
        lines_of(subscriber, 2)
        assert output_of(*cli, "publish", "channel.", "hi") == "0\n"
        assert output_of(*cli, "publish", "channel.10", "hi") == "2\n"
        assert output_of(*cli, "publish", "channel.1", "hi") == "5\n"
        assert output_of(*cli, "pubsub", "channels") == '"channel.1"\n'
        assert output_of(*cli, "pubsub", "numsub", "channel.1") == '"channel.1",3\n'
        assert output_of(*cli, "pubsub", "numpat") == "2\n"


@pytest.mark.parametrize("command, printed", [
    ("ping", '"PONG"'),
    ("echo hello", '"hello"'),
    ("reset", '"RESET"'),
    ("unsubscribe", '"unsubscribe",NULL,0'),
    ("punsubscribe *", '"punsubscribe","*",0'),
    ("publish news", "ERROR,\"ERR wrong number of arguments for 'publish' command\""),
])
def test_redis_cli_prints_the_replies_of_redis(balancer, command, printed):
    assert output_of("redis-cli", "-p", balancer.port, "--csv", *command.split()) == printed + "\n"


def test_redis_cli_pipes_in_bulk(balancer):
    subscriber = balancer.connect().subscribe("bulk")

    report = subprocess.run(["redis-cli", "-p", str(balancer.port), "--pipe"], check=True,
                            input=5000 * encode("PUBLISH", "bulk", "hi"), capture_output=True,
                            timeout=DEADLINE_S)

    assert b"errors: 0, replies: 5000" in report.stdout
    assert subscriber.pending() == 5000 * [["message", "bulk", "hi"]]


def read_terminal_until(terminal, text):
    shown = b""
    while text not in shown:
        assert select.select([terminal], [], [], DEADLINE_S)[0], f"no {text} in {shown}"
        shown += terminal.read(4096)


def test_redis_cli_hints_at_arguments_in_a_terminal(balancer):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    cli = subprocess.Popen(["redis-cli", "-p", str(balancer.port)], stdin=theirs, stdout=theirs,
                           env=os.environ | {"TERM": "xterm", "REDISCLI_HISTFILE": "/dev/null"})
    os.close(theirs)

    with open(ours, "r+b", buffering=0) as terminal:
        try:
            read_terminal_until(terminal, b"> ")
            terminal.write(b"publish ")
            read_terminal_until(terminal, b"channel message")
        finally:
            cli.kill()
            cli.wait()


@pytest.mark.parametrize("pipeline", [1, 20])
def test_redis_benchmark_publishes(balancer, pipeline):
    subscriber = balancer.connect().subscribe("bench")

    report = output_of("redis-benchmark", "-p", balancer.port, "--csv", "-c", 6, "-n", 2400,
                       "-P", pipeline, "publish", "bench", "hi")

    result, = csv.DictReader(report.splitlines())
    assert result["test"] == "publish bench hi"
    assert subscriber.read_many(2400) == 2400 * [["message", "bench", "hi"]]
