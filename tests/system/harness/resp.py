"""A raw RESP2 and RESP3 connection whose replies compare equal only if their frame types do.

A bulk string is a `str` with one character per byte (Latin-1), an integer an `int` and an array
a `list`. Every other type has its own class here.
"""

import enum
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .waiting import DEADLINE_S

Argument = str | bytes | int


@dataclass(frozen=True)
class Text:
    text: str


class Simple(Text):
    pass


class Error(Text):
    pass


class Verbatim(Text):
    """The text starts with its format, as in "txt:"."""


class Double(Text):
    pass


class Boolean(Text):
    pass


@dataclass
class Aggregate:
    items: list[Any]


class Push(Aggregate):
    pass


class Set(Aggregate):
    pass


class Map(Aggregate):
    """The items are keys and values in turn, as in RESP2."""


class Null(enum.Enum):
    BULK = "$-1"
    ARRAY = "*-1"
    RESP3 = "_"


OK = Simple("OK")
PONG = Simple("PONG")
QUEUED = Simple("QUEUED")

NULLS = {null.value for null in Null}
LINES = {"+": Simple, "-": Error, ":": int, ",": Double, "#": Boolean}
BLOBS = {"$": str, "=": Verbatim}
AGGREGATES = {"*": list, ">": Push, "~": Set, "%": Map}


def encode(*arguments: Argument) -> bytes:
    """Returns an array of bulk strings: a command, or a RESP2 message."""
    words = [a if isinstance(a, bytes) else str(a).encode("latin-1") for a in arguments]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words)


def as_dict(frame: Map | list[Any]) -> dict[Any, Any]:
    items = frame.items if isinstance(frame, Map) else frame
    return dict(zip(items[::2], items[1::2], strict=True))


class Connection:
    """Reading raises EOFError once the server has closed, and TimeoutError at the deadline."""

    def __init__(self, host: str, port: int, protocol: int = 2, source: str | None = None) -> None:
        self.socket = socket.create_connection((host, port), DEADLINE_S, source and (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.protocol = protocol
        self._input = self.socket.makefile("rb")
        if protocol != 2:
            assert as_dict(self.call("HELLO", protocol))["proto"] == protocol

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        # Shutting down first wakes a thread that is blocked in a read.
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._input.close()
        self.socket.close()

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, *command: Argument) -> None:
        self.write(encode(*command))

    def call(self, *command: Argument) -> Any:
        """Sends a command and returns the next frame."""
        self.send(*command)
        return self.read()

    def read(self) -> Any:
        line = self._without_terminator(self._input.readline())
        kind, rest = line[:1], line[1:]
        if line in NULLS:
            return Null(line)
        if kind in LINES:
            return LINES[kind](rest)
        if kind in BLOBS:
            return BLOBS[kind](self._without_terminator(self._input.read(int(rest) + 2)))
        assert kind in AGGREGATES, f"not a RESP frame: {line!r}"
        return AGGREGATES[kind](self.read_many(int(rest) * (2 if kind == "%" else 1)))

    def read_many(self, count: int) -> list[Any]:
        return [self.read() for _ in range(count)]

    def read_bytes(self) -> bytes:
        """Waits for bytes and returns what has come, or nothing once the server has closed."""
        try:
            return self._input.read1(1 << 20)
        except ConnectionResetError:
            return b""

    def read_until_closed(self) -> bytes:
        return b"".join(iter(self.read_bytes, b""))

    def push(self, *items: Any) -> Push | list[Any]:
        """Returns the frame that a message or a confirmation is in this connection's protocol."""
        return Push(list(items)) if self.protocol == 3 else list(items)

    def subscribe(self, *names: str, command: str = "subscribe") -> "Connection":
        """Returns this connection once every name is confirmed."""
        self.send(command, *names)
        for name in names:
            frame = self.read()
            items = frame.items if isinstance(frame, Push) else frame
            assert frame == self.push(command, name, items[2])
        return self

    def pending(self) -> list[Any]:
        """Returns the frames that come before the answer to a PING, and so needs no sleep."""
        marker = "nothing else is pending"
        self.send("PING", marker)
        frames = []
        while (frame := self.read()) not in (marker, ["pong", marker]):
            frames.append(frame)
        return frames

    @staticmethod
    def _without_terminator(data: bytes) -> str:
        if not data.endswith(b"\r\n"):
            raise EOFError(f"expected more after {data[-80:]!r}")
        return data[:-2].decode("latin-1")
