"""What someone on the network path between two of the test's nodes can do: record and replay."""

import socket
import struct
import threading
from contextlib import suppress

from .cluster import Node
from .resp import Connection

# What NNG sends first on a connection of the bus protocol.
GREETING = b"\0SP\0\0\x70\0\0"


def framed(frame: bytes) -> bytes:
    return struct.pack(">Q", len(frame)) + frame


def send_to_bus(node: Node, data: bytes) -> bytes:
    """Returns all that the node sends on that connection until it closes it."""
    with Connection(node.host, node.cluster_port) as connection:
        with suppress(ConnectionError):
            connection.write(data)
        return connection.read_until_closed()


class Wiretap:
    """Stands in front of a node's bus port. `streams` has what each connection sent the node."""

    def __init__(self, node: Node) -> None:
        self.streams: list[bytearray] = []
        self._target = (node.host, node.cluster_port)
        self._listener = socket.create_server((node.host, 0))
        self.address = "%s:%d" % self._listener.getsockname()
        node.flags["cluster_advertise"] = self.address

    def __enter__(self) -> "Wiretap":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def has_seen(self, text: str) -> bool:
        return any(text.encode() in stream for stream in self.streams)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[caller], daemon=True).start()

    def _relay(self, caller: socket.socket) -> None:
        stream = bytearray()
        self.streams.append(stream)
        with caller, suppress(OSError), socket.create_connection(self._target) as callee:
            threading.Thread(target=_copy, args=[callee, caller, bytearray()], daemon=True).start()
            _copy(caller, callee, stream)


def _copy(source: socket.socket, sink: socket.socket, record: bytearray) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            record += data
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
