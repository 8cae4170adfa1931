"""A steady load on the queues, which accounts for every job."""

import random
import threading
from typing import Callable, Sequence

from harness.resp import Error
from harness.streams import in_background
from harness.waiting import wait_until

from .endpoint import Endpoint


class Jobs:
    """Pushes numbered jobs and moves them to a second list, through any of `nodes()`.

    If `may_be_closed`, a command whose connection is closed is sent again on another. A draining
    node answers all that it has run, so that doubles no job.
    """

    def __init__(self, nodes: Callable[[], Sequence[Endpoint]], may_be_closed: bool) -> None:
        self._pushed = 0
        self._nodes = nodes
        self._may_be_closed = may_be_closed
        self._ending = threading.Event()

    def __enter__(self) -> "Jobs":
        self._task = in_background(self._run)
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.set()
        self._task.result()

    def wait_for_more(self) -> None:
        goal = self._pushed + 100
        wait_until(lambda: self._pushed >= goal or self._task.done(), "more jobs are pushed")

    def assert_each_is_there_once(self, node: Endpoint) -> None:
        numbers = [str(number) for number in range(self._pushed)]
        assert numbers and node.call("LRANGE", "done", 0, -1) == numbers
        assert node.call("DEL", "todo", "done") == 1

    def _run(self) -> None:
        connection = None

        def call(*command: object) -> object:
            nonlocal connection
            while True:
                try:
                    connection = connection or random.choice(self._nodes()).connect()
                    reply = connection.call(*command)
                    assert not isinstance(reply, Error), reply
                    return reply
                except (ConnectionError, EOFError):
                    if not self._may_be_closed or self._ending.is_set():
                        raise
                    connection = connection and connection.close()

        while not self._ending.wait(0.002):
            assert call("RPUSH", "todo", self._pushed) == 1
            assert call("LMOVE", "todo", "done", "LEFT", "RIGHT") == str(self._pushed)
            self._pushed += 1
        if connection:
            connection.close()
