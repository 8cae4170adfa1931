"""Random sessions on three nodes and on one real Redis must give the same frames.

fanbus follows Redis 8, and Debian has 7.0, which differs in these ways:

- It has no CLIENT SETINFO.
- Its error for an unknown command ends in "with args beginning with: " even when there are none.
- It puts a message to oneself inside the reply to EXEC, where Redis 8 puts it after.

Run more sessions with --seeds N, and against another Redis with --redis-server PATH.
"""

from collections import deque
from random import Random

import pytest

from differential import steps
from differential.outcome import is_message, items_of, outcome, words_of
from harness.companions import Redis
from harness.queues import empty_queues
from harness.resp import encode

CONNECTIONS = 6
STEPS = 500


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


@pytest.fixture
def redis(pytestconfig, tmp_path):
    with Redis(tmp_path / "redis", pytestconfig.getoption("redis_server")) as redis:
        # Redis looks at the timeouts of blocked clients this many times a second.
        redis.call("CONFIG", "SET", "hz", 500)
        yield redis
        redis.close_connections()


def differs_in_redis_7_0(command):
    """Whether a session with Redis 7.0 must go without this command."""
    return words_of(command) in (["CLIENT", "SETINFO"], ["NOSUCH"])


def mend_split_replies(frames):
    """Redis 7.0 puts a message to oneself inside EXEC's array, and so pushes the last reply out."""
    mended, rest = [], deque(frames)
    while rest:
        mended.append(frame := rest.popleft())
        items = items_of(frame)
        while message := next(filter(is_message, items), None):
            items.remove(message)
            items.append(rest.popleft())
            mended.append(message)
    return mended


def play(connections, actor, commands, mend=list):
    """Returns the outcome on each connection, the acting one first."""
    connections[actor].write(b"".join(encode(*command) for command in commands))
    outcomes = [outcome(commands, mend(connections[actor].pending()))]
    return outcomes + [outcome([], other.pending()) for other in connections]


def test_three_nodes_answer_as_one_redis(cluster, redis, seed):
    empty_queues(cluster[0])
    random = Random(seed)
    is_old = redis.version() < (8,)
    ours = [cluster[number % 3].connect() for number in range(CONNECTIONS)]
    theirs = [redis.connect() for _ in range(CONNECTIONS)]
    messages = 0

    for number in range(STEPS):
        actor, commands = random.randrange(CONNECTIONS), steps.step(random)
        if is_old and any(map(differs_in_redis_7_0, commands)):
            continue
        print(f"step {number}, connection {actor}: {commands!r:.300}")
        expected = play(theirs, actor, commands, mend_split_replies if is_old else list)
        assert play(ours, actor, commands) == expected, f"seed {seed}, step {number}: {commands}"
        messages += sum(len(each.messages) for each in expected)

    assert messages > 0
