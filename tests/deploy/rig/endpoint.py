"""A node or a balancer, as a client sees it."""

import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Sequence

from harness.copies import copies
from harness.process import parse_info
from harness.resp import OK, Connection
from harness.waiting import wait_until
from harness.web import fetch


@dataclass(frozen=True)
class Endpoint:
    host: str
    password: str | None = None

    def connect(self) -> Connection:
        connection = Connection(self.host, 6379)
        if self.password:
            assert connection.call("AUTH", self.password) == OK
        return connection

    def call(self, *command: object) -> Any:
        with self.connect() as connection:
            return connection.call(*command)

    def info(self) -> dict[str, int | str]:
        return parse_info(self.call("INFO"))

    def members(self) -> int:
        """Returns 0 while nothing answers."""
        try:
            return self.info()["fanbus_members"]
        except (OSError, EOFError):
            return 0

    def http_status(self, path: str, port: int = 8379) -> int | None:
        """Returns None while nothing answers."""
        node = SimpleNamespace(host=self.host, flags={"http_port": port})
        credentials = self.password and f"default:{self.password}"
        try:
            return fetch(node, path, credentials=credentials).status
        except OSError:
            return None


def wait_until_formed(nodes: Sequence[Endpoint]) -> None:
    wait_until(lambda: all(node.members() == len(nodes) for node in nodes),
               f"{len(nodes)} nodes have met")


def wait_for_three_copies(node: Endpoint) -> None:
    def are_sound() -> bool:
        states = [copy["state"] for copy in copies(node).values() if copy["voter"] == "1"]
        return sorted(states) == ["following", "following", "leading"]
    wait_until(are_sound, "the store has three copies")


def assert_one_redis(endpoints: Sequence[Endpoint]) -> None:
    """A message from each endpoint is counted for, and reaches, a subscriber on each."""
    channel = str(uuid.uuid4())
    with ExitStack() as stack:
        subscribers = [stack.enter_context(e.connect()).subscribe(channel) for e in endpoints]
        for endpoint in endpoints:
            assert endpoint.call("PUBLISH", channel, endpoint.host) == len(subscribers)
            for subscriber in subscribers:
                assert subscriber.read() == ["message", channel, endpoint.host]
