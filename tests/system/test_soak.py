"""Churn for as long as SOAK_SECONDS says, such as 600, with memory that stays flat."""

import itertools
import os
import statistics
import time

import pytest

from harness.resp import encode
from harness.traffic import MIB, Traffic
from harness.waiting import wait_until

SOAK_S = float(os.environ.get("SOAK_SECONDS", 0))
NAMES_PER_CLIENT = 50
ALLOWED_GROWTH = 4 * MIB


def churn(node, publisher, turn):
    """One client's life, on names that are never used again. It ends in one of three ways."""
    channels = [f"channel.{turn}.{i}" for i in range(NAMES_PER_CLIENT)]
    patterns = [shape.format(turn, i) for i in range(NAMES_PER_CLIENT // 2)
                for shape in ("pattern.{}.{}.*", "*.{}.{}.end")]
    with node.connect(protocol=2 + turn % 2) as client:
        client.subscribe(*channels).subscribe(*patterns, command="psubscribe")
        client.subscribe(*channels, command="ssubscribe")
        publisher.call("PUBLISH", channels[0], bytes(turn % 20_000))
        publisher.call("PUBLISH", f"pattern.{turn}.0.end", "twice")
        publisher.call("PUBSUB", "CHANNELS")
        client.read_many(3)
        if turn % 5 == 0:
            client.write(encode("UNSUBSCRIBE") + encode("PUNSUBSCRIBE") + encode("QUIT"))
            client.read_until_closed()
        elif turn % 5 == 1:
            client.write(encode("PUBLISH", "never finished", bytes(100_000))[:-10])


@pytest.mark.skipif(not SOAK_S, reason="on demand: set SOAK_SECONDS")
def test_memory_stays_flat_under_churn(new_cluster):
    cluster = new_cluster(3)
    publishers = [node.connect() for node in cluster]
    sizes = {node: [] for node in cluster}

    with Traffic(cluster):
        end = time.monotonic() + SOAK_S
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            node = cluster[turn % 3]
            churn(node, publishers[turn // 3 % 3], turn)
            sizes[node].append(node.rss_bytes())
            time.sleep(0.005)

    for node, samples in sizes.items():
        fifth = len(samples) // 5
        early = statistics.median(samples[fifth:2 * fifth])
        late = statistics.median(samples[-fifth:])
        print(f"{node.name}: {len(samples)} clients, {early / MIB:.1f} then {late / MIB:.1f} MiB")
        assert late - early < ALLOWED_GROWTH
    cluster.disconnect_clients()
    for node in cluster:
        assert node.info()["fanbus_subscriptions"] == 0
        wait_until(lambda: node.info()["mem_clients_normal"] == 0, "no client buffer is left")
