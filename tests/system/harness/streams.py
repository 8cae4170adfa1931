"""Numbered messages by the million: Python handles runs of bytes and never single frames."""

import random
import re
import struct
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Callable, Sequence

from .process import Server
from .resp import encode
from .waiting import DEADLINE_S

# A payload starts with its publisher and its number.
HEADER = struct.Struct(">BI")
NUMBER_SIZE = 4
BATCH_BYTES = 64 * 1024
MAX_UNREAD_BYTES = 4 * 1024 * 1024
RUN_OF_EQUAL_BYTES = re.compile(rb"(.)\1*", re.DOTALL)


def in_background(function: Callable[[], None]) -> Future[None]:
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function)
    executor.shutdown(wait=False)
    return future


class Stream:
    """A channel on which up to 256 publishers each send messages of `size` bytes, from number 0."""

    def __init__(self, channel: str = "stream", size: int = 16) -> None:
        self.channel = channel
        self.size = size
        payload = bytes(HEADER.size) + random.Random(size).randbytes(size - HEADER.size)
        self._command = encode("PUBLISH", channel, payload)
        self._frame = encode("message", channel, payload)
        self.frame_size = len(self._frame)
        self.header_offset = self._header_offset(self._frame)
        self._publishers = 0

    def publisher(self, server: Server, paced_by: Sequence["Checker"] = ()) -> "Publisher":
        """The publisher never gets more than a few MiB ahead of the checkers in `paced_by`."""
        self._publishers += 1
        return Publisher(self, self._publishers - 1, server, paced_by)

    def checker(self, server: Server, from_start: bool = True) -> "Checker":
        """Subscribes. Without `from_start`, each publisher's first message may have any number."""
        return Checker(self, server, from_start)

    def commands(self, publisher: int, numbers: range) -> bytearray:
        return self._repeat(self._command, publisher, numbers)

    def frames(self, publisher: int, numbers: range) -> bytearray:
        return self._repeat(self._frame, publisher, numbers)

    def _header_offset(self, template: bytes) -> int:
        return len(template) - len(b"\r\n") - self.size

    def _repeat(self, template: bytes, publisher: int, numbers: range) -> bytearray:
        offset = self._header_offset(template)
        run = bytearray(template)
        run[offset] = publisher
        run *= len(numbers)
        packed = struct.pack(f">{len(numbers)}I", *numbers)
        for byte in range(NUMBER_SIZE):
            run[offset + 1 + byte::len(template)] = packed[byte::NUMBER_SIZE]
        return run


class Publisher:
    """Pipelines a stream's messages, a batch at a time. An error reply fails the test."""

    def __init__(self, stream: Stream, identity: int, server: Server,
                 paced_by: Sequence["Checker"]) -> None:
        self.identity = identity
        self.connection = server.connect()
        self.paced_by = list(paced_by)
        self.answered = 0
        self.counts: Counter[int] = Counter()  # how many replies gave each count
        self.waits_s: list[float] = []  # for each batch, from its first byte to its last reply
        self._stream = stream
        self._stopping = threading.Event()

    def publish(self, count: int) -> None:
        """Returns once `count` more messages are answered."""
        batch = max(1, BATCH_BYTES // self._stream.frame_size)
        end = self.answered + count
        while self.answered < end:
            self._publish_batch(range(self.answered, min(self.answered + batch, end)))

    def start(self, count: int) -> "Publisher":
        """Publishes `count` messages in the background; `join` waits for that."""
        self._task = in_background(lambda: self.publish(count))
        return self

    def start_steady(self, batch: int = 10, pause_s: float = 0.005) -> "Publisher":
        """Publishes in the background until `stop`."""
        def publish_until_stopped() -> None:
            while not self._stopping.wait(pause_s):
                self.publish(batch)

        self._stopping.clear()
        self._task = in_background(publish_until_stopped)
        return self

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def join(self) -> None:
        """Raises whatever ended the background work, such as EOFError if the node went away."""
        self._task.result()

    def _publish_batch(self, numbers: range) -> None:
        allowed_unread = max(1, MAX_UNREAD_BYTES // self._stream.frame_size)
        for checker in self.paced_by:
            checker.wait_for_number(self.identity, numbers.start - allowed_unread)
        commands = self._stream.commands(self.identity, numbers)
        started = time.monotonic()
        self.connection.write(commands)
        replies = self._read_lines(len(numbers))
        self.waits_s.append(time.monotonic() - started)
        for reply, times in Counter(replies).items():
            assert reply.startswith(b":"), f"PUBLISH was answered with {reply!r}"
            self.counts[int(reply[1:])] += times
        self.answered = numbers.stop

    def _read_lines(self, count: int) -> list[bytes]:
        data = b""
        while data.count(b"\n") < count:
            if not (more := self.connection.read_bytes()):
                raise EOFError("the publisher was disconnected")
            data += more
        return data.splitlines()


class Checker:
    """A subscriber that reads in the background and allows no gap, repeat or changed byte."""

    def __init__(self, stream: Stream, server: Server, from_start: bool) -> None:
        self.connection = server.connect().subscribe(stream.channel)
        self.first: dict[int, int] = {}  # by publisher, the first number that came
        self.next: dict[int, int] = {}  # by publisher, the number that must come next
        self.disconnected = False
        self._stream = stream
        self._from_start = from_start
        self._progress = threading.Condition()
        self.connection.socket.settimeout(None)
        self._task = in_background(self._read_until_closed)
        self._task.add_done_callback(lambda _: self._announce_progress())

    @property
    def received(self) -> int:
        with self._progress:
            return sum(self.next.values()) - sum(self.first.values())

    def expect_all(self, *publishers: Publisher) -> None:
        """Asserts that all they have had answered arrives, and that we are still connected."""
        for publisher in publishers:
            self.wait_for_number(publisher.identity, publisher.answered)
        assert not self.disconnected, f"disconnected after {self.received} messages"

    def expect_disconnect(self) -> None:
        """Asserts that the server closes the connection, and that what came was unbroken."""
        self._task.result(DEADLINE_S)

    def wait_for_number(self, publisher: int, number: int) -> None:
        """Waits until the messages below `number` have come, or the connection has closed."""
        with self._progress:
            while self.next.get(publisher, 0) < number and not self._task.done():
                assert self._progress.wait(DEADLINE_S), (
                    f"publisher {publisher}: stuck at {self.next.get(publisher, 0)} of {number}")
        if self._task.done():
            self._task.result()

    def close(self) -> None:
        self.connection.close()
        self.expect_disconnect()

    def _announce_progress(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def _read_until_closed(self) -> None:
        unchecked = bytearray()
        # ValueError is how a connection that the test has closed refuses a read.
        with suppress(ValueError):
            for data in iter(self.connection.read_bytes, b""):
                unchecked += data
                if whole := len(unchecked) - len(unchecked) % self._stream.frame_size:
                    self._check(unchecked[:whole])
                    del unchecked[:whole]
        self.disconnected = True

    def _check(self, frames: bytearray) -> None:
        size = self._stream.frame_size
        publishers = frames[self._stream.header_offset::size]
        with self._progress:
            for run in RUN_OF_EQUAL_BYTES.finditer(publishers):
                self._check_run(frames[run.start() * size:run.end() * size])
            self._progress.notify_all()

    def _check_run(self, frames: bytearray) -> None:
        publisher, number = HEADER.unpack_from(frames, self._stream.header_offset)
        first = self.first.setdefault(publisher, 0 if self._from_start else number)
        start = self.next.setdefault(publisher, first)
        numbers = range(start, start + len(frames) // self._stream.frame_size)
        if frames != self._stream.frames(publisher, numbers):
            raise AssertionError(self._describe_fault(frames, publisher, numbers))
        self.next[publisher] = numbers.stop

    def _describe_fault(self, frames: bytearray, publisher: int, numbers: range) -> str:
        size = self._stream.frame_size
        for number, offset in zip(numbers, range(0, len(frames), size)):
            frame = frames[offset:offset + size]
            if frame != self._stream.frames(publisher, range(number, number + 1)):
                break
        _, found = HEADER.unpack_from(frame, self._stream.header_offset)
        return f"publisher {publisher}: expected message {number}, got {found}: {frame[:80]!r}"
