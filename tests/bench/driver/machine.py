"""Cores, ports, and what the kernel says about a process."""

import os
import resource
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

from .model import BenchError

HOST = "127.0.0.1"
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, GENERATOR_CORE = CORES[0], CORES[-1]
PATIENCE_SECONDS = 30


def on_core(core: int | None, command: list[str]) -> list[str]:
    return command if core is None else ["taskset", "--cpu-list", str(core), *command]


def raise_file_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        ports = [listener.getsockname()[1] for listener in listeners]
    return ports


def await_condition(condition: Callable[[], bool], complaint: str) -> None:
    """A refused connection counts as "not yet"."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if condition():
                return
        time.sleep(0.02)
    raise BenchError(complaint)


def cpu_seconds(pid: int) -> float:
    # Linux's id for the clock of clock_getcpuclockid(); /proc counts only whole hundredths.
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds_by_thread(pid: int) -> dict[str, float]:
    return {task.name: int((task / "schedstat").read_text().split()[0]) / 1e9
            for task in Path(f"/proc/{pid}/task").iterdir()}


@contextmanager
def system_calls_of(pids: tuple[int, ...]) -> Iterator[Callable[[], int]]:
    """Counts them, until the function that it gives is called for their number."""
    command = ["perf", "stat", "--field-separator", ",", "--event", "raw_syscalls:sys_enter",
               "--pid", ",".join(map(str, pids)), "--", "cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as perf:
        def stop() -> int:
            report = perf.communicate()[1]
            if not report.partition(",")[0].isdigit():
                raise BenchError(f"perf cannot count system calls: {report.strip()}")
            return int(report.partition(",")[0])

        assert perf.stdin and perf.stdout
        # The echo shows that counting has begun.
        print(file=perf.stdin, flush=True)
        perf.stdout.readline()
        yield stop


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


def description() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(CORES)} cores of {models[0] if models else os.uname().machine}"
