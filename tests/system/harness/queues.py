"""What the tests of work queues share."""

from typing import Any

from .cluster import Node
from .resp import Argument, Connection, Error, encode
from .waiting import wait_until

QUEUE_NODE = "node-1"
AWAY = Error(f'LOADING the queue node "{QUEUE_NODE}" is not available; nothing was applied')


def pipeline(connection: Connection, *commands: list[Argument]) -> list[Any]:
    """Sends the commands in one write, and returns a frame for each."""
    connection.write(b"".join(encode(*command) for command in commands))
    return connection.read_many(len(commands))


def contents(node: Node, name: str) -> list[str]:
    return node.call("LRANGE", name, 0, -1)


def wait_for_blocked(node: Node, count: int) -> None:
    wait_until(lambda: node.info()["blocked_clients"] == count, f"{count} clients are blocked")


def block(connection: Connection, *command: Argument) -> Connection:
    """Returns once the queue node has the blocking command in line.

    The two commands arrive in one read and so travel in one request, and the second is in line
    before the first is answered.
    """
    connection.write(encode("SCAN", 2**48, "MATCH", "none") + encode(*command))
    assert connection.read()[1] == []
    return connection


def is_error(frame: Any, *parts: str) -> bool:
    return isinstance(frame, Error) and all(part in frame.text for part in parts)


def empty_queues(node: Node) -> None:
    with node.connect() as connection:
        for database in range(16):
            connection.call("SELECT", database)
            while names := connection.call("SCAN", 0, "COUNT", 1000)[1]:
                connection.call("DEL", *names)
