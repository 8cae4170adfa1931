"""What a node serves on its http-port."""

import base64
import http.client
import json
import re
from dataclasses import dataclass
from email.message import Message

from .cluster import Cluster, Node
from .ports import reserve_port
from .waiting import DEADLINE_S


@dataclass
class Response:
    status: int
    headers: Message
    text: str


def with_http(cluster: Cluster, size: int) -> Cluster:
    """Starts `size` nodes in an empty cluster, each with an http-port."""
    for _ in range(size):
        cluster.new_node(http_port=reserve_port())
    cluster.start()
    return cluster


def start_alone(cluster: Cluster, **flags: object) -> Node:
    """Starts a node with an http-port and no bus, and sends it no command."""
    node = cluster.new_node(http_port=reserve_port(), **flags)
    node.start()
    node.wait_for_log("ready for clients")
    return node


def fetch(node: Node, path: str, method: str = "GET", credentials: str | None = None,
          **headers: str) -> Response:
    """`credentials` are "user:password"."""
    if credentials is not None:
        headers["Authorization"] = "Basic " + base64.b64encode(credentials.encode()).decode()
    connection = http.client.HTTPConnection(node.host, node.flags["http_port"], timeout=DEADLINE_S)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


def metrics(node: Node) -> dict[str, float]:
    """Each series, written as in `fanbus_refusals_total{reason="auth"}`, with its value."""
    samples = re.findall(r"^(fanbus_.*) (\S+)$", fetch(node, "/metrics").text, re.MULTILINE)
    assert len(samples) == len(dict(samples)), "a series is repeated"
    return {series: float(value) for series, value in samples}


def status(node: Node) -> dict:
    response = fetch(node, "/status.json")
    assert response.status == 200, response.text
    return json.loads(response.text)


def stall_subscriber(node: Node, name: str) -> None:
    """Leaves a subscriber with more than the kernel's buffers hold."""
    connection = node.connect()
    connection.call("CLIENT", "SETNAME", name)
    connection.subscribe("flood")
    for _ in range(12):
        node.call("PUBLISH", "flood", bytes(1 << 20))
