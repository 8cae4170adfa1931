"""Nodes that ask for passwords."""

import json
import signal

from .cluster import Node
from .resp import OK, Connection, Error
from .waiting import wait_until

NOAUTH = Error("NOAUTH Authentication required.")
WRONGPASS = Error("WRONGPASS invalid username-password pair or user is disabled.")
NOPERM = Error("NOPERM No permissions to access a channel")


def password_of(name: str) -> str:
    return f"hunter2-of-{name}"


def write_users(node: Node, **users: dict[str, object]) -> None:
    """Each user gets `password_of` its name, unless it has a key for a password, even None."""
    def complete(name: str, user: dict[str, object]) -> dict[str, object]:
        if not any(key.startswith("password") for key in user):
            user = {"password": password_of(name), **user}
        return {key: value for key, value in user.items() if value is not None}

    settings = {"users": {name: complete(name, user) for name, user in users.items()}}
    (node.directory / "fanbus.yaml").write_text(json.dumps(settings, indent=1))
    node.flags["config"] = "fanbus.yaml"


def sign_in(node: Node, name: str, protocol: int = 2) -> Connection:
    connection = node.connect()
    assert connection.call("AUTH", name, password_of(name)) == OK
    connection.call("HELLO", protocol)
    connection.protocol = protocol
    return connection


def reload(node: Node, expected: str = "reloaded") -> None:
    """Sends SIGHUP, and waits for one more log line that has `expected`."""
    before = node.log().count(expected)
    node.send_signal(signal.SIGHUP)
    wait_until(lambda: node.log().count(expected) > before or node.assert_alive(),
               f"{node.name} logs {expected!r}")
