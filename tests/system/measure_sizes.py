"""Prints how long resuming, starting and the PROXY protocol take, at a small size and a large one.

    /usr/bin/python3 tests/system/measure_sizes.py --fanbus build/release/fanbus

It needs 3 GiB of free disk.
"""

import argparse
import resource
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Iterator

from harness.cluster import Cluster, Program
from harness.queues import pipeline
from harness.resp import PONG, Connection, encode
from harness.resuming import break_off, named
from harness.shipped_balancer import BALANCER_SOURCE

BODY = "m" * 64
AT_ONCE = 1000
DIRECT_SOURCE = "127.0.0.77"
PROXY_HEADER = b"PROXY TCP4 192.0.2.7 10.0.0.1 12345 6379\r\n"


@contextmanager
def started(fanbus: Path, size: int, **flags: object) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as directory:
        cluster = Cluster(Program(fanbus.resolve(), {"drain_time": "0s"}), Path(directory), **flags)
        try:
            for _ in range(size):
                cluster.new_node()
            cluster.start()
            yield cluster
        finally:
            for node in cluster:
                node.kill()


def resume_s(fanbus: Path, messages: int) -> float:
    """Until a subscriber has all that it missed, on another node."""
    with started(fanbus, 3, max_resume_size="1gb") as (first, second, third):
        break_off(named(first.connect(), "resume:reader").subscribe("news"))
        publisher = third.connect()
        for _ in range(messages // AT_ONCE):
            publisher.write(encode("PUBLISH", "news", BODY) * AT_ONCE)
            publisher.read_many(AT_ONCE)
        confirmation = b"*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n"
        expected = confirmation + encode("message", "news", BODY) * messages
        reader = named(second.connect(), "resume:reader")
        started_s = time.monotonic()
        reader.send("SUBSCRIBE", "news")
        received = reader.socket.makefile("rb").read(len(expected))
        seconds = time.monotonic() - started_s
        assert received == expected
        return seconds


def start_s(fanbus: Path, size_mib: int) -> float:
    """From starting a node that was killed, until it has answered for its store."""
    with started(fanbus, 1, queue_node="node-1", max_queue_size="4gb") as (node,):
        client, jobs = node.connect(), ["j" * 1024] * 1024
        for _ in range(size_mib // 4):
            pipeline(client, *[["RPUSH", "backlog", *jobs]] * 4)
        node.kill()
        started_s = time.monotonic()
        node.start()
        assert node.call("LLEN", "backlog") == size_mib * 1024
        return time.monotonic() - started_s


def connect_s(fanbus: Path, count: int, header: bytes = b"") -> float:
    """For so many clients in turn to connect and have a reply. They stay connected."""
    # Two sources, or the second run would search for a port among those that the first has left.
    source = BALANCER_SOURCE if header else DIRECT_SOURCE
    with started(fanbus, 1, trusted_proxies=BALANCER_SOURCE,
                 max_clients=count + 100) as (node,), ExitStack() as stack:
        started_s = time.monotonic()
        for _ in range(count):
            client = stack.enter_context(Connection(node.host, node.port, source=source))
            client.write(header + encode("PING"))
            assert client.read() == PONG
        return time.monotonic() - started_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fanbus", type=Path, required=True, metavar="PATH")
    fanbus = parser.parse_args().fanbus
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print("| Work | Size | Seconds |\n|---|--:|--:|")
    for work, measure, sizes in (
            ("Resuming, messages", resume_s, (1000, 1_000_000)),
            ("Starting, MiB stored", start_s, (4, 2048)),
            ("Connecting, clients", connect_s, (100, 10_000)),
            ("The same with PROXY", partial(connect_s, header=PROXY_HEADER), (100, 10_000))):
        for size in sizes:
            print(f"| {work} | {size:,} | {measure(fanbus, size):.3f} |", flush=True)


if __name__ == "__main__":
    main()
