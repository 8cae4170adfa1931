"""Waiting on a condition with a deadline."""

import time
from contextlib import contextmanager
from typing import Callable, Iterator, TypeVar

# Only a failing test waits this long, so it leaves room for sanitizers on a busy machine.
DEADLINE_S = 30.0

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str, timeout_s: float = DEADLINE_S) -> T:
    """Returns the first true value of `condition`. `what` completes "waiting until ..."."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout_s} s waiting until {what}"
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.05)
    return value


@contextmanager
def sooner_than(limit_s: float) -> Iterator[None]:
    """Shows that something does not wait out a timeout. Keep the limit far from the usual time."""
    started = time.monotonic()
    yield
    assert time.monotonic() - started < limit_s
