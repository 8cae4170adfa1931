"""Random sessions with every command of the store must get the same frames as from a real Redis 8.

The clients are on two nodes, and the store is on three others, whose leader is killed or stopped
along the way. Run it with `scripts/test redis8`, and more sessions with --seeds N.
"""

import re
import time
from random import Random

import pytest

from differential import store_steps
from differential.store_outcome import settle, settle_all
from harness.companions import Redis
from harness.copies import THREE, wait_until_whole
from harness.queues import block, pipeline

pytestmark = pytest.mark.redis8

PROTOCOLS = [2, 3, 3, 2]
ROUNDS = 60
STEPS_PER_ROUND = 25


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


@pytest.fixture(scope="module")
def five(module_clusters):
    return module_clusters(5, member_timeout="20s", queue_node=THREE)


@pytest.fixture
def redis(pytestconfig, tmp_path):
    with Redis(tmp_path / "redis", pytestconfig.getoption("redis_server")) as redis:
        assert redis.version() >= (8,), "give --redis-server a Redis 8"
        redis.call("CONFIG", "SET", "hz", 500)
        # Its other form of a sorted set keeps the sign of -0.
        redis.call("CONFIG", "SET", "zset-max-listpack-value", 100_000)
        yield redis
        redis.close_connections()


class Side:
    """One server's connections, of which the waiters are each used for one blocking command."""

    def __init__(self, servers):
        self.servers = servers
        self.actors = [self.connect(number) for number in range(len(PROTOCOLS))]
        self.waiters = []

    def connect(self, number):
        return self.servers[number % len(self.servers)].connect(protocol=PROTOCOLS[number])

    def play(self, actor, commands):
        return settle_all(commands, pipeline(self.actors[actor], *commands))

    def wait(self, number, command):
        connection = self.connect(number)
        self.waiters.append((connection.call("CLIENT", "ID"), block(connection, *command)))

    def release(self, reason):
        replies = []
        for identity, connection in self.waiters:
            self.servers[0].call("CLIENT", "UNBLOCK", identity, reason)
            replies.append(settle(["BLOCK"], connection.read()))
            connection.close()
        self.waiters.clear()
        return replies


def brief(value):
    return re.sub(r"(.|\\x00)\1{20,}", r"\1...", repr(value))


def assert_same(ours, theirs, commands):
    if ours != theirs:
        pytest.fail(f"{brief(commands)}\nfanbus: {brief(ours)}\nRedis:  {brief(theirs)}")


def compare(ours, theirs, actor, commands):
    print(f"connection {actor}: {brief(commands)}")
    assert_same(ours.play(actor, commands), theirs.play(actor, commands), commands)


def play_round(random, ours, theirs):
    families = ["keys", *random.sample(list(store_steps.FORMS), 2) * 3]
    waits = [store_steps.draw(random, store_steps.WAITS) for _ in range(random.randint(0, 4))]
    for number, command in enumerate(waits):
        for side in ours, theirs:
            side.wait(number, command)
    for _ in range(STEPS_PER_ROUND):
        actor, commands = random.randrange(len(PROTOCOLS)), store_steps.step(random, families)
        compare(ours, theirs, actor, commands)
    if random.random() < 0.1:
        # In fanbus a flush also ends the watches on keys that did not exist.
        for actor in range(len(PROTOCOLS)):
            compare(ours, theirs, actor, [["UNWATCH"]])
        compare(ours, theirs, 0, [store_steps.draw(random, store_steps.FLUSHES)])
    reason = random.choice(["TIMEOUT", "error"])
    assert_same(ours.release(reason), theirs.release(reason), waits)


def let_a_key_expire(random, ours, theirs):
    key = random.choice(store_steps.ALL_KEYS)
    compare(ours, theirs, 0, [["PEXPIRE", key, "1"]])
    time.sleep(0.003)
    # Redis counts it until it has looked at it.
    compare(ours, theirs, 0, [["TYPE", key]])


def test_a_replicated_store_answers_as_redis_8(five, redis, seed):
    for node in set(five) - set(five.running()):
        node.start()
    five.disconnect_clients()
    wait_until_whole(five)
    five[3].call("FLUSHALL")
    random = Random(seed)
    ours, theirs = Side([five[3], five[4]]), Side([redis])
    for number in range(ROUNDS):
        play_round(random, ours, theirs)
        let_a_key_expire(random, ours, theirs)
        if number == ROUNDS // 2:
            leader = wait_until_whole(five)
            random.choice([leader.kill, leader.stop])()


def test_the_forms_have_every_command_of_the_store(five):
    forms = " ".join([*store_steps.FORMS.values(), store_steps.FLUSHES, store_steps.WAITS])
    words = set(forms.replace("|", " ").replace("(", " ").replace(")", " ").split())
    groups = "keyspace", "list", "string", "hash", "set", "sortedset", "stream"
    names = {name.upper().split("|")[-1] for group in groups
             for name in five[3].call("COMMAND", "LIST", "FILTERBY", "ACLCAT", group)}
    assert len(names) > 100 and names - words == {"HELP"}
