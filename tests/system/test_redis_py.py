"""redis-py, through HAProxy: each of its connections meets another node."""

import asyncio

import pytest
import redis
import redis.asyncio

from harness.waiting import DEADLINE_S


@pytest.fixture
def options(balancer):
    return {"host": balancer.host, "port": balancer.port, "db": 1, "client_name": "redis-py",
            "decode_responses": True, "socket_timeout": DEADLINE_S}


@pytest.fixture
def client(options):
    client = redis.Redis(**options)
    yield client
    client.connection_pool.disconnect()


def brief(event):
    return event["type"], event["pattern"] or event["channel"], event["data"]


def events(subscriber, count):
    return [brief(subscriber.get_message(timeout=DEADLINE_S)) for _ in range(count)]


def test_subscriptions_are_confirmed_counted_and_ended(client):
    subscriber = client.pubsub()

    subscriber.subscribe("news")
    subscriber.subscribe("news")
    subscriber.psubscribe("n*", "*s")
    assert events(subscriber, 4) == [("subscribe", "news", 1), ("subscribe", "news", 1),
                                     ("psubscribe", "n*", 2), ("psubscribe", "*s", 3)]

    assert client.publish("news", "hi") == 3
    assert events(subscriber, 1) == [("message", "news", "hi")]
    assert sorted(events(subscriber, 2)) == [("pmessage", "*s", "hi"), ("pmessage", "n*", "hi")]

    subscriber.punsubscribe("*", "*s")
    subscriber.unsubscribe()
    assert events(subscriber, 3) == [("punsubscribe", "*", 3), ("punsubscribe", "*s", 2),
                                     ("unsubscribe", "news", 1)]
    assert client.publish("news", "again") == 1

    subscriber.punsubscribe()
    assert [brief(event) for event in subscriber.listen()] == [
        ("pmessage", "n*", "again"), ("punsubscribe", "n*", 0)]
    subscriber.unsubscribe()
    assert brief(subscriber.handle_message(subscriber.parse_response())) == ("unsubscribe", None, 0)


def test_globs_match_as_in_redis(client):
    subscriber = client.pubsub()
    subscriber.psubscribe("channel.?*", "[a-c][^a]\\*")
    events(subscriber, 2)

    counts = {"channel.1": 1, "channel.10": 1, "channel.": 0, "bb*": 1, "ba*": 0, "bbb": 0}
    assert {channel: client.publish(channel, "hi") for channel in counts} == counts


def test_a_subscribed_connection_answers_ping_and_refuses_the_rest(client):
    subscriber = client.pubsub()
    subscriber.subscribe("news")
    subscriber.ping("still there?")
    assert events(subscriber, 2)[1] == ("pong", None, "still there?")

    subscriber.execute_command("PUBLISH", "news", "hi")

    with pytest.raises(redis.ResponseError, match="Can't execute 'publish'"):
        events(subscriber, 1)


def test_replies_about_the_server_parse(client):
    subscribers = [client.pubsub() for _ in range(3)]
    for subscriber in subscribers:
        subscriber.subscribe("news")
        subscriber.psubscribe("n*")
        events(subscriber, 2)

    assert client.pubsub_channels() == ["news"]
    assert client.pubsub_numsub("news", "sport") == [("news", 3), ("sport", 0)]
    assert client.pubsub_numpat() == 1
    assert client.ping() and client.echo("hi") == "hi"
    assert client.info()["role"] == "master"
    assert client.client_info()["name"] == client.client_getname() == "redis-py"
    assert str(client.client_id()) in [each["id"] for each in client.client_list()]
    assert client.command()["publish"]["arity"] == 3


@pytest.mark.parametrize("transaction", [True, False], ids=["transaction", "plain"])
def test_a_pipeline_returns_each_count(client, transaction):
    subscriber = client.pubsub()
    subscriber.subscribe("even")
    events(subscriber, 1)

    with client.pipeline(transaction) as pipeline:
        for number in range(1000):
            pipeline.publish("odd" if number % 2 else "even", number)
        assert pipeline.execute() == 500 * [1, 0]

    assert events(subscriber, 500) == [("message", "even", str(n)) for n in range(0, 1000, 2)]


def test_asyncio_publishers_run_side_by_side(options):
    async def exchange():
        client = redis.asyncio.Redis(**options)
        subscriber = client.pubsub()
        await subscriber.subscribe("news")
        heard = subscriber.listen()
        assert brief(await anext(heard)) == ("subscribe", "news", 1)

        counts = await asyncio.gather(*(client.publish("news", number) for number in range(9)))
        counts += await client.pipeline().publish("news", 9).publish("sport", 0).execute()

        assert counts == 10 * [1] + [0]
        assert sorted([int((await anext(heard))["data"]) for _ in range(10)]) == list(range(10))
        await client.connection_pool.disconnect()

    asyncio.run(exchange())
