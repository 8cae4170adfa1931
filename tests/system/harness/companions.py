"""The other servers that tests run: a real Redis to compare with, and HAProxy."""

import os
import shutil
from pathlib import Path
from typing import Iterable

from .process import Server


def find_program(name: str, package: str) -> str:
    # Debian leaves /usr/sbin out of an ordinary user's PATH.
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert path, f"{name} is missing: install the package {package}"
    return path


class Redis(Server):
    """Runs `executable`, or else the Redis that Debian's redis-tools holds."""

    def __init__(self, directory: Path, executable: Path | None) -> None:
        super().__init__(directory)
        if executable is None:
            # This is the whole server, which picks its job by the name it is called by.
            executable = directory / "redis-server"
            executable.symlink_to(find_program("redis-check-rdb", "redis-tools"))
        self.command = [executable.absolute(), "--bind", self.host, "--port", self.port,
                        "--save", ""]

    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.info()["redis_version"].split(".")))


class Balancer(Server):
    """HAProxy, which gives each new connection to the next node that is up."""

    def __init__(self, directory: Path, nodes: Iterable[Server]) -> None:
        super().__init__(directory)
        servers = "".join(f"    server {node.name} {node.host}:{node.port} check\n"
                          for node in nodes)
        (directory / "haproxy.cfg").write_text(f"""\
global
    nbthread 1
    maxconn 200
listen fanbus
    bind {self.host}:{self.port}
    mode tcp
    balance roundrobin
    option redis-check
    option redispatch 1
    retries 3
    timeout connect 10s
    timeout check 10s
    timeout client 1h
    timeout server 1h
{servers}""")
        self.command = [find_program("haproxy", "haproxy"), "-db", "-f", "haproxy.cfg"]

    def kill(self) -> None:
        super().kill()
        self.close_connections()
