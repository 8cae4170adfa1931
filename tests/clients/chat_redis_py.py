"""Usage: python3 chat_redis_py.py BROKER_PORT NAME LINES_PER_SECOND USER

One user of a chat that has no server but the broker. See README.md for what it prints.
"""

import itertools
import sys
import threading
import time

import redis

RECONNECT_PAUSE_S = 0.1


def report(line: str) -> None:
    # Two threads report, and print() would write the line and its end separately.
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def talk(client: redis.Redis, user: str, rate: float) -> None:
    for number in itertools.count():
        try:
            client.publish("chat", f"<{user}:{number}>")
        except redis.ConnectionError as error:
            report(f"unanswered <{user}:{number}> {error}")
        else:
            report(f"answered <{user}:{number}>")
        time.sleep(1 / rate)


def listen(client: redis.Redis, user: str) -> None:
    subscriber = client.pubsub(ignore_subscribe_messages=True)
    subscriber.subscribe("chat")
    while True:
        try:
            if message := subscriber.get_message(timeout=1):
                report(f"heard {message['data']} {user} {time.monotonic()}")
        except redis.ConnectionError:
            # The next get_message() connects and subscribes again. In 4.3, listen() would not.
            time.sleep(RECONNECT_PAUSE_S)


def main(broker_port: str, name: str, rate: str, user: str) -> None:
    client = redis.Redis("127.0.0.1", int(broker_port), client_name=name, decode_responses=True)
    threading.Thread(target=listen, args=(client, user), daemon=True).start()
    talk(client, user, float(rate))


main(*sys.argv[1:])
