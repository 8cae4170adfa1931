"""Runs empty jobs through a real framework, with the programs in tests/clients."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator

from . import machine
from .generator import Generator
from .model import BenchError, Load, Sample

REPOSITORY = Path(__file__).resolve().parents[3]
CELERY_PYTHON = REPOSITORY / "build/celery/bin/python"
CLIENTS = REPOSITORY / "tests/clients"
PROGRAMS: dict[str, Load] = {"celery": (str(CELERY_PYTHON), str(CLIENTS / "load_celery.py")),
                             "sidekiq": ("/usr/bin/ruby", str(CLIENTS / "load_sidekiq.rb")),
                             "bullmq": ("node", str(CLIENTS / "load_bullmq.js"))}
PRODUCERS = 2
JOBS_PER_SECOND = 2000
SILENCE_LIMIT_S = 30


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[None]:
    with subprocess.Popen(command, env=os.environ | env, start_new_session=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def await_runs(runs: Path, goal: int) -> tuple[int, float]:
    """Returns how many have run by then, and when that is."""
    count, moved = 0, time.monotonic()
    while (now := runs.read_bytes().count(b"\n")) < goal:
        if now > count:
            count, moved = now, time.monotonic()
        if time.monotonic() - moved > SILENCE_LIMIT_S:
            raise BenchError(f"only {count} of {goal} jobs ran")
        time.sleep(0.005)
    return now, time.monotonic()


def jobs(generator: Generator, program: Load) -> Sample:
    """From when the producers and the worker have warmed up, until the last job has run."""
    if not CELERY_PYTHON.exists():
        raise BenchError("run 'scripts/test frameworks' first, which installs the frameworks")
    each = round(JOBS_PER_SECOND * generator.seconds)
    with ExitStack() as stack:
        runs = Path(stack.enter_context(tempfile.NamedTemporaryFile()).name)
        env = {"REDIS_URL": f"redis://{generator.cluster.first_address()}", "RUNS_FILE": str(runs),
               "JOB_SECONDS": "0", "PAUSE_SECONDS": "0", "C_FORCE_ROOT": "1"}

        def start(*words: str) -> None:
            stack.enter_context(running(machine.on_core(generator.core, [*program, *words]), env))

        start("work")
        start("enqueue", "1")
        await_runs(runs, 1)
        for _ in range(PRODUCERS):
            start("enqueue", str(each))
        before, started = await_runs(runs, 1 + each // 20)
        cpu_before = generator.cluster.cpu_seconds()
        after, ended = await_runs(runs, 1 + PRODUCERS * each)
        cpu_seconds = generator.cluster.cpu_seconds() - cpu_before
    seconds = ended - started
    return {"rate": (after - before) / seconds, "server_cpu": cpu_seconds / seconds}
