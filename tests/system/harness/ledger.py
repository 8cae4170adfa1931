"""Clients that keep appending to one list and reading it, and the check of what they were told.

Each value is unique and a push's reply is its place, so the final list shows the one order in which
everything took effect.
"""

import bisect
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Iterable

from .cluster import Node
from .queues import contents, is_error
from .resp import Connection, Error
from .waiting import wait_until


@dataclass(frozen=True)
class Operation:
    value: str | None
    """None for a read of the length."""
    sent_s: float
    answered_s: float
    reply: int | Error | None
    """None if the connection ended first."""


class Ledger:
    """Runs a client on each of `nodes` for as long as the `with` block."""

    def __init__(self, nodes: Iterable[Node], name: str = "ledger") -> None:
        self.name = name
        self.operations: dict[Node, list[Operation]] = {node: [] for node in nodes}
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(len(self.operations))

    def __enter__(self) -> "Ledger":
        self._runs = [self._pool.submit(self._run, node) for node in self.operations]
        self.wait_for_progress()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    def _run(self, node: Node) -> None:
        values = (f"{node.name}:{number}" for number in itertools.count())
        while not self._stopping.wait(0.01):
            try:
                with Connection(node.host, node.port) as connection:
                    while not self._stopping.wait(0.001):
                        self._call(node, connection, next(values))
                        self._call(node, connection, None)
            except (EOFError, OSError):
                continue

    def _call(self, node: Node, connection: Connection, value: str | None) -> None:
        sent_s, reply = time.monotonic(), None
        command = ["RPUSH", self.name, value] if value else ["LLEN", self.name]
        try:
            reply = connection.call(*command)
        finally:
            self.operations[node].append(Operation(value, sent_s, time.monotonic(), reply))

    def wait_for_progress(self, nodes: Iterable[Node] | None = None) -> None:
        """Waits until the client of each node, by default of all, has had some more answers."""
        starts = {node: len(self.operations[node]) for node in nodes or self.operations}

        def is_served(node: Node) -> bool:
            recent = self.operations[node][starts[node]:]
            return sum(isinstance(each.reply, int) for each in recent) >= 10

        wait_until(lambda: all(map(is_served, starts)), "the clients are served")

    def _everything(self) -> list[Operation]:
        return list(itertools.chain(*self.operations.values()))

    def longest_pause_s(self) -> float:
        return max(each.answered_s - each.sent_s for each in self._everything())

    def assert_undisturbed(self) -> None:
        assert [each for each in self._everything() if not isinstance(each.reply, int)] == []

    def assert_linearizable(self, node: Node) -> None:
        """Holds every reply against the list that `node` gives."""
        final = contents(node, self.name)
        places = {value: place for place, value in enumerate(final, 1)}
        assert len(places) == len(final), "a push was applied twice"
        everything = self._everything()
        answered = sorted((each for each in everything if isinstance(each.reply, int)),
                          key=lambda each: each.answered_s)
        times = [each.answered_s for each in answered]
        longest = [0, *itertools.accumulate((each.reply for each in answered), max)]
        sent_s = {each.value: each.sent_s for each in everything}
        for each in everything:
            if isinstance(each.reply, Error):
                assert is_error(each.reply, "nothing was applied"), each
                assert each.value not in places, each
            elif each.reply is not None:
                known = longest[bisect.bisect_left(times, each.sent_s)]
                if each.value:
                    assert places.get(each.value) == each.reply > known, each
                else:
                    assert known <= each.reply <= len(final), each
                    assert each.reply == 0 or sent_s[final[each.reply - 1]] < each.answered_s, each
