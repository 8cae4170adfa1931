"""Runs every cell of some tables in interleaved rounds."""

import statistics
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, NamedTuple

from . import machine
from .cluster import Cluster
from .generator import Generator
from .model import BenchError, Contender, Sample, Setup, options
from .suites import Case, Table
from .wording import short


class Job(NamedTuple):
    case: Case
    setup: Setup
    contender: Contender

    @staticmethod
    def of(table: Table, case: Case, contender: Contender) -> "Job":
        """Tables in which a peer does the same work share its runs."""
        is_peer = contender.program != "fanbus"
        setup = contender.setup or is_peer and table.setup.for_peers or table.setup
        return Job(case, setup, contender)


Results = dict[Job, list[Sample]]
"""A sample for each round. A job that failed in any round is left out."""


def plan(tables: list[Table]) -> list[list[Job]]:
    """The jobs whose figures are compared with each other, in groups that run back to back."""
    groups: dict[Case, dict[Job, None]] = {}
    for table in tables:
        for case in table.cases:
            groups.setdefault(case, {}).update(
                {Job.of(table, case, contender): None for contender in table.contenders})
    return [list(group) for group in groups.values()]


def medians(samples: list[Sample]) -> Sample:
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def progress(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


@dataclass
class Runner:
    generator: Path
    seconds: float
    rounds: int
    open_cluster: Callable[[Contender, Setup], AbstractContextManager[Cluster]]
    pacemaker: Contender
    """Whose peak rate a fixed rate is half of."""
    failed: set[Job] = field(default_factory=set)
    fixed_rates: dict[tuple[Case, Setup], int] = field(default_factory=dict)

    def fixed_rate(self, job: Job) -> int:
        key = job.case, job.setup
        if key not in self.fixed_rates:
            flat_out = Job(replace(job.case, at_half_peak=False), job.setup, self.pacemaker)
            peak = medians([self.run_once(flat_out) for _ in range(self.rounds)])
            self.fixed_rates[key] = round(peak["sent"] / peak["seconds"] / 2)
        return self.fixed_rates[key]

    def run_once(self, job: Job) -> Sample:
        load = job.case.load + job.contender.load
        if job.case.at_half_peak:
            load += options(rate=self.fixed_rate(job))
        core = machine.GENERATOR_CORE if job.setup.pinned else None
        with self.open_cluster(job.contender, job.setup) as cluster:
            return job.case.measure(Generator(self.generator, cluster, self.seconds, core), load)

    def run(self, tables: list[Table]) -> Results:
        groups = plan(tables)
        # Nobody always runs first, or always after the same rival.
        schedule = [group[(turn + i) % len(group)]
                    for turn in range(self.rounds) for group in groups for i in range(len(group))]
        samples: Results = {}
        for number, job in enumerate(schedule, 1):
            progress(f"[{number}/{len(schedule)}] {job.case.title}; {job.setup.title}; "
                     f"{job.contender.label}: ", end="")
            try:
                sample = self.run_once(job)
            except (BenchError, OSError) as error:
                self.failed.add(job)
                progress(f"FAILED: {error}")
                continue
            samples.setdefault(job, []).append(sample)
            progress(", ".join(f"{short(sample[figure.key])} {figure.label}"
                               for figure in job.case.figures))
        return {job: runs for job, runs in samples.items() if job not in self.failed}
