"""The chats in tests/clients, and what their users hear while the nodes are restarted or broken."""

import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Callable, NamedTuple

from .cluster import Node
from .ports import reserve_port
from .process import REPOSITORY, Command, Process
from .shipped_balancer import ShippedBalancer
from .waiting import wait_until

CLIENTS = REPOSITORY / "tests/clients"
PYTHON = "/usr/bin/python3"
USERS = range(3)
REPORT = re.compile(r"^(?:answered|heard) <(\d+):(\d+)>(?: (\d+) ([\d.]+))?\n", re.MULTILINE)


class Line(NamedTuple):
    speaker: int
    number: int


@dataclass(frozen=True)
class Outcome:
    """Of the lines whose publish was answered. The lists have an entry for each user."""

    answered: int
    missed: list[list[Line]]
    repeated: list[list[Line]]
    longest_silence_s: float
    """The longest that any user went without a new line from any one speaker."""


class Chat(ExitStack):
    """Users who talk all the time. `prefix` starts each process's client name."""

    def __init__(self, directory: Path, balancer: ShippedBalancer, prefix: str) -> None:
        super().__init__()
        self.broker_port = balancer.port
        self.names = [f"{prefix}chat-{user}" for user in USERS]
        self.lines_per_second = 50  # from each user
        self._directory = directory
        self._processes: list[Process] = []
        self._taken: Counter[Process] = Counter()  # characters of each log
        self._answered: set[Line] = set()
        self._heard: list[dict[Line, list[float]]] = [{} for _ in USERS]
        self._latest = {pair: -1 for pair in product(USERS, USERS)}  # by user and speaker

    def spawn(self, name: str, command: Command) -> Process:
        self._processes.append(self.enter_context(Process(self._directory / name, command)))
        return self._processes[-1]

    def logs(self) -> dict[str, str]:
        return {process.name: REPORT.sub("", process.log()) for process in self._processes}

    def go_on(self, seconds: float) -> None:
        """Waits until everyone has heard everyone say that much more than is answered by now."""
        self._read_reports()
        goals = [number + seconds * self.lines_per_second for number in self._last_answered()]

        def is_reached() -> bool:
            self._read_reports()
            return all(number > goals[speaker] for (_, speaker), number in self._latest.items())

        wait_until(is_reached, "every user hears every other")

    def during(self, fault: Callable[[], None]) -> Outcome:
        self.go_on(0)
        before = self._last_answered()
        # So that the lines which the first fault can lose or repeat are among those counted.
        self.go_on(1.5)
        fault()
        self.go_on(0.5)
        lines = sorted(line for line in self._answered if line.number > before[line.speaker])
        # What was missed comes before anything newer, so after this it would never come.
        self.go_on(0.5)
        return Outcome(
            answered=len(lines),
            missed=[[line for line in lines if line not in heard] for heard in self._heard],
            repeated=[[line for line in lines for _ in heard.get(line, [])[1:]]
                      for heard in self._heard],
            longest_silence_s=max(self._longest_silence_s(*pair) for pair in self._latest))

    def _longest_silence_s(self, user: int, speaker: int) -> float:
        times = [times[0] for line, times in self._heard[user].items() if line.speaker == speaker]
        return max(later - earlier for earlier, later in pairwise(times))

    def _last_answered(self) -> list[int]:
        return [max((line.number for line in self._answered if line.speaker == speaker), default=0)
                for speaker in USERS]

    def _read_reports(self) -> None:
        for process in self._processes:
            process.assert_alive()
            for report in REPORT.finditer(process.log(), self._taken[process]):
                self._taken[process] = report.end()
                line = Line(int(report[1]), int(report[2]))
                if report[3] is None:
                    self._answered.add(line)
                else:
                    user = int(report[3])
                    self._heard[user].setdefault(line, []).append(float(report[4]))
                    self._latest[user, line.speaker] = line.number


def start_servers_and_users(server: Command, users: Command, chat: Chat) -> None:
    ports = [reserve_port() for _ in USERS]
    servers = [chat.spawn(f"server-{user}", [*server, chat.broker_port, name, port])
               for user, name, port in zip(USERS, chat.names, ports)]
    for process in servers:
        process.wait_for_log("listening")
    chat.spawn("users", [*users, chat.lines_per_second, *ports])


def start_socketio(adapter: str, library: str, chat: Chat) -> None:
    # node-redis is back within milliseconds, and there must be something to miss in that time.
    chat.lines_per_second = 200
    start_servers_and_users(["node", CLIENTS / "chat_socketio_server.js", adapter, library],
                            ["node", CLIENTS / "chat_socketio_users.js"], chat)


def start_channels(chat: Chat) -> None:
    start_servers_and_users([PYTHON, CLIENTS / "chat_channels_server.py"],
                            [PYTHON, CLIENTS / "chat_channels_users.py"], chat)


def start_redis_py(chat: Chat) -> None:
    for user, name in zip(USERS, chat.names):
        chat.spawn(f"user-{user}", [PYTHON, CLIENTS / "chat_redis_py.py", chat.broker_port, name,
                                    chat.lines_per_second, user])


APPLICATIONS: dict[str, Callable[[Chat], None]] = {
    "socketio-ioredis": partial(start_socketio, "classic", "ioredis"),
    "socketio-node-redis": partial(start_socketio, "classic", "node-redis"),
    "socketio-sharded-ioredis": partial(start_socketio, "sharded", "ioredis"),
    "socketio-sharded-node-redis": partial(start_socketio, "sharded", "node-redis"),
    "channels": start_channels,
    "redis-py": start_redis_py,
}

Fault = Callable[[Node, Chat], None]


def restart(node: Node, chat: Chat) -> None:
    """Nodes hold a backlog in memory, so the next one waits until the subscribers are back."""
    node.restart()
    chat.go_on(0)


def kill(node: Node, chat: Chat) -> None:
    node.kill()
    node.start()
    chat.go_on(2)


def freeze(node: Node, chat: Chat) -> None:
    """The node stays frozen until the chat has gone on without it."""
    node.freeze()
    chat.go_on(0.5)
    node.thaw()


def on_each_node(fault: Fault, balancer: ShippedBalancer, chat: Chat) -> Outcome:
    """Taking the nodes in turn hits every connection, wherever the balancer has put it."""
    def in_turn() -> None:
        for node in balancer.cluster:
            fault(node, chat)
            balancer.wait_until_all_are_used()

    return chat.during(in_turn)
