"""A node dies behind HAProxy."""

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness.process import parse_info
from harness.streams import Stream
from harness.waiting import DEADLINE_S, sooner_than, wait_until


@pytest.fixture
def cluster(new_cluster):
    return new_cluster(3, member_timeout="20s")


def test_three_connections_in_a_row_meet_three_nodes(cluster, balancer):
    assert {balancer.info()["tcp_port"] for _ in range(3)} == {node.port for node in cluster}


def kill_node_at(cluster, port):
    victim, = [node for node in cluster if node.port == port]
    victim.kill()
    return victim


def assert_comes_back(victim, balancer):
    victim.start()
    victim.wait_for_members(3)
    wait_until(lambda: balancer.info()["tcp_port"] == victim.port, "the balancer uses it again")


def wait_for_more(*publishers):
    for publisher, before in [(publisher, publisher.answered) for publisher in publishers]:
        wait_until(lambda: publisher.answered > before + 100, "more is published")


def test_only_the_clients_of_the_killed_node_notice_and_they_carry_on(cluster, balancer):
    stream = Stream()
    checkers = [stream.checker(balancer) for _ in range(3)]
    unlucky, *publishers = [stream.publisher(balancer) for _ in range(3)]
    victim_port = parse_info(unlucky.connection.call("INFO"))["tcp_port"]
    wait_for_more(*(publisher.start_steady() for publisher in (unlucky, *publishers)))

    victim = kill_node_at(cluster, victim_port)

    with sooner_than(10):
        assert balancer.call("PUBSUB", "NUMSUB", stream.channel) == [stream.channel, 2]
    with pytest.raises((EOFError, ConnectionError)):
        unlucky.join()
    checkers.pop(0).expect_disconnect()

    checkers.append(stream.checker(balancer, from_start=False))
    publishers.append(stream.publisher(balancer).start_steady())
    wait_for_more(*publishers)
    for publisher in publishers:
        publisher.stop()
    for checker in checkers:
        checker.expect_all(*publishers)
    assert publishers[-1].counts.keys() == {3}
    assert_comes_back(victim, balancer)


def test_redis_py_reconnects_and_subscribes_again(cluster, balancer):
    def connect():
        return redis.Redis(balancer.host, balancer.port, socket_timeout=DEADLINE_S,
                           retry=Retry(NoBackoff(), 3), retry_on_error=[redis.ConnectionError])

    def next_of(subscribers):
        return [each.get_message(timeout=DEADLINE_S)["data"] for each in subscribers]

    # Both groups of three meet the nodes in the same order.
    publishers = [connect() for _ in range(3)]
    assert [publisher.publish("news", "early") for publisher in publishers] == [0, 0, 0]
    subscribers = [connect().pubsub() for _ in range(3)]
    victim_port, cut_off = publishers[0].info()["tcp_port"], subscribers[0]
    for subscriber in subscribers:
        subscriber.subscribe("news")
    assert next_of(subscribers) == [1, 1, 1]

    victim = kill_node_at(cluster, victim_port)

    # An older redis-py reports the loss once, and connects again when it is next read.
    if redis.VERSION < (6,):
        with pytest.raises(redis.ConnectionError):
            next_of([cut_off])
    assert next_of([cut_off]) == [1]
    for publisher in publishers:
        assert publisher.publish("news", "late") == 3
        assert next_of(subscribers) == 3 * [b"late"]
    assert_comes_back(victim, balancer)
