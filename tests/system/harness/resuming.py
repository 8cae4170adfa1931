"""Resumable subscribers that go away and come back."""

import os
import re
import signal
import socket
import struct
from typing import Any, Iterable

from .cluster import Node
from .resp import OK, Connection, Push, encode
from .waiting import wait_until

NAME = "resume:reader"


def named(connection: Connection, name: str = NAME) -> Connection:
    assert connection.call("CLIENT", "SETNAME", name) == OK
    return connection


def publish(node: Node, channel: str, bodies: Iterable[object], command: str = "PUBLISH") -> None:
    commands = [encode(command, channel, str(body)) for body in bodies]
    with node.connect() as connection:
        connection.write(b"".join(commands))
        assert all(isinstance(count, int) for count in connection.read_many(len(commands)))


def body_of(frame: Push | list[Any]) -> str:
    return (frame.items if isinstance(frame, Push) else frame)[-1]


def bodies(connection: Connection) -> list[str]:
    """Of all that it has been sent so far, the replay included."""
    return [body_of(frame) for frame in connection.pending()]


def break_off(connection: Connection) -> None:
    """Resets the connection, as a proxy that dies does."""
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(connection.socket.detach())


def drain(node: Node, *connections: Connection) -> list[bytes]:
    """Stops the node. Each connection reads to the end, which is returned, and closes in turn."""
    node.send_signal(signal.SIGTERM)
    rests = []
    for connection in connections:
        rests.append(connection.read_until_closed())
        connection.close()
    assert node.wait() == 0
    return rests


def wait_for_count(node: Node, field: str, count: int) -> None:
    wait_until(lambda: node.info()[f"fanbus_{field}"] == count, f"{node.name} has {count} {field}")


def outcomes(node: Node) -> dict[str, int]:
    """The node's resumes that succeeded and failed, by reason."""
    return {match[1]: count for field, count in node.info().items()
            if (match := re.fullmatch(r"fanbus_(?:resumes|resume_failures)_(.*)", field)) and count}
