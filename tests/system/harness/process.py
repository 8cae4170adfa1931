"""Child processes, each with a directory and a log of its own."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from typing import Mapping, Sequence

from .ports import reserve_port
from .resp import Connection, Verbatim
from .waiting import DEADLINE_S, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
LOOPBACK = "127.0.0.1"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|runtime error:")

Command = Sequence[object]


def environment_with(variables: Mapping[str, str]) -> dict[str, str]:
    """The developer's own FANBUS_* variables must not reach the nodes under test."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FANBUS_")}
    return inherited | dict(variables)


def run(*command: object, env: Mapping[str, str] = {}, cwd: Path | None = None,
        timeout_s: float = DEADLINE_S) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, whatever its exit status."""
    result = subprocess.run([str(word) for word in command], env=environment_with(env), cwd=cwd,
                            stdin=subprocess.DEVNULL, capture_output=True, text=True,
                            timeout=timeout_s)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def output_of(*command: object, **options) -> str:
    """Runs a program that must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Process:
    """A program in the background. `command` and `env` may be changed between starts."""

    def __init__(self, directory: Path, command: Command, env: Mapping[str, str] = {}) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.name = directory.name
        self.directory = directory
        self.command = list(command)
        self.env = dict(env)
        self._log_path = directory / "log"
        self._log_path.touch()
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def started(self) -> bool:
        """True from `start` until `stop`, `wait` or `kill`, even if the program has crashed."""
        return self._child is not None

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self) -> None:
        assert not self.started
        with self._log_path.open("ab") as log:
            self._child = subprocess.Popen(
                [str(word) for word in self.command], cwd=self.directory,
                env=environment_with(self.env), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def freeze(self) -> None:
        self.send_signal(signal.SIGSTOP)
        wait_until(lambda: self._status("State") == "T", f"{self.name} is frozen")

    def thaw(self) -> None:
        self.send_signal(signal.SIGCONT)

    def wait(self) -> int:
        """Returns the exit status."""
        try:
            return self._child.wait(DEADLINE_S)
        finally:
            self.kill()

    def stop(self, number: int = signal.SIGTERM) -> None:
        """Asks the program to end, and asserts that it exits with 0."""
        self.thaw()
        self.send_signal(number)
        status = self.wait()
        assert status == 0, f"{self.name} exited with {status}:\n{self.log()}"

    def kill(self) -> None:
        if self.started:
            self._child.kill()
            self._child.wait()
            self._child = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def assert_alive(self) -> None:
        status = self._child.poll()
        assert status is None, f"{self.name} exited with {status}:\n{self.log()}"

    def log(self) -> str:
        """Standard output and standard error of every start so far."""
        return self._log_path.read_text(errors="replace")

    def logs(self) -> dict[str, str]:
        return {self.name: self.log()}

    def wait_for_log(self, text: str) -> None:
        wait_until(lambda: text in self.log() or self.assert_alive(), f"{self.name} logs {text!r}")

    def rss_bytes(self) -> int:
        return int(self._status("VmRSS")) * 1024

    def peak_rss_bytes(self) -> int:
        return int(self._status("VmHWM")) * 1024

    def _status(self, field: str) -> str:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return re.search(rf"^{field}:\s+(\S+)", status, re.MULTILINE)[1]


class Server(Process):
    """A process that speaks RESP on a port of its own. A subclass supplies the command."""

    def __init__(self, directory: Path, host: str = LOOPBACK, env: Mapping[str, str] = {}) -> None:
        super().__init__(directory, [], env)
        self.host = host
        self.port = reserve_port()
        self._connections: list[Connection] = []

    def start(self) -> None:
        """Returns once the port accepts connections."""
        super().start()
        try:
            wait_until(self._is_listening, f"{self.name} listens")
        except BaseException:
            self.kill()
            raise

    def connect(self, protocol: int = 2) -> Connection:
        """The connection stays open until it is closed or the test ends."""
        connection = Connection(self.host, self.port, protocol)
        self._connections.append(connection)
        return connection

    def close_connections(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def call(self, *command: object):
        """Runs one command on a connection of its own."""
        with Connection(self.host, self.port) as connection:
            return connection.call(*command)

    def info(self, *sections: str) -> dict[str, int | str]:
        return parse_info(self.call("INFO", *sections))

    def _is_listening(self) -> bool:
        self.assert_alive()
        try:
            socket.create_connection((self.host, self.port), DEADLINE_S).close()
        except ConnectionRefusedError:
            return False
        return True


def parse_info(reply: str | Verbatim) -> dict[str, int | str]:
    """Returns INFO's fields, with whole numbers as `int`."""
    text = reply.text.removeprefix("txt:") if isinstance(reply, Verbatim) else reply
    fields = re.findall(r"^([^#:\r\n]+):(.*)\r$", text, re.MULTILINE)
    return {key: int(value) if value.isdigit() else value for key, value in fields}
