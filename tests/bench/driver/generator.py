"""Runs fanbus-load against a cluster."""

import json
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from . import machine
from .cluster import Cluster
from .model import BenchError, Load, Sample, options


def read_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout and process.stderr
    if line := process.stdout.readline():
        return line
    raise BenchError(process.stderr.read().strip() or f"fanbus-load exited with {process.wait()}")


@dataclass(frozen=True)
class Generator:
    path: Path
    cluster: Cluster
    seconds: float
    core: int | None

    @contextmanager
    def connected(self, load: Load,
                  on_start: Callable[[], object] = lambda: None) -> Iterator[Sample]:
        """Runs the load, and keeps its connections open for the length of the block."""
        duration = options(milliseconds=round(self.seconds * 1000), hold=True)
        command = [str(self.path), *self.cluster.access, *duration, *load]
        pipe = subprocess.PIPE
        with subprocess.Popen(machine.on_core(self.core, command), text=True,
                              stdin=pipe, stdout=pipe, stderr=pipe) as process:
            try:
                read_line(process)
                started, cpu_before = time.monotonic(), self.cluster.cpu_seconds()
                on_start()
                sample: Sample = json.loads(read_line(process))
                sample["rate"] = sample["received"] / sample["seconds"]
                if self.cluster.pids:
                    used = self.cluster.cpu_seconds() - cpu_before
                    sample["server_cpu"] = used / (time.monotonic() - started)
                    sample["server_ns_each"] = 1e9 * used / max(sample["received"], 1)
                yield sample
            finally:
                process.kill()

    def run(self, load: Load, on_start: Callable[[], object] = lambda: None) -> Sample:
        with self.connected(load, on_start) as sample:
            return sample
