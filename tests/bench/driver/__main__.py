"""Picks the tables that the command line asks for, runs them and prints them."""

import signal
import sys
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from . import chart, machine, report
from .arguments import parse
from .model import BenchError
from .runner import Runner, progress
from .suites import SUITES, Table
from .targets import LocalServers, OwnCluster
from .wording import heading


def filtered(tables: list[Table], arguments: Namespace) -> list[Table]:
    def is_chosen(name: str, chosen: list[str] | None) -> bool:
        return not chosen or name in chosen

    narrowed = [replace(table, cases=tuple(
        case for case in table.cases if is_chosen(case.name, arguments.workload)))
        for table in tables if is_chosen(table.setup.name, arguments.setup)]
    return [table for table in narrowed if table.cases and table.contenders]


def run_suite(name: str, tables: list[Table], runner: Runner, notes: list[str],
              chart_path: Path) -> None:
    results = runner.run(tables)
    print(f"\n## {heading(SUITES[name].summary)}")
    for table in tables:
        print(f"\n### {heading(table.setup.title)}\n\n{report.markdown(table, results)}")
        for case in table.cases:
            if rate := runner.fixed_rates.get((case, table.setup)):
                print(f"\n{heading(case.title)}: {rate:,} publishes/s.")
    sys.stdout.flush()
    if name == "throughput":
        chart_path.write_text(chart.svg(tables, results, notes), encoding="utf-8")
        progress(f"The chart is in {chart_path}")


def run(arguments: Namespace, scratch: Path) -> None:
    target: OwnCluster | LocalServers = (
        OwnCluster(arguments) if arguments.cluster else LocalServers(arguments, scratch))
    chosen = {name: tables for name in arguments.suites
              if (tables := filtered(target.adapt(SUITES[name].tables), arguments))}
    if not chosen:
        raise BenchError(f"the filters leave nothing of {', '.join(arguments.suites)}")

    notes = [target.description(),
             f"Medians of {arguments.rounds} × {arguments.seconds:g} s."]
    print(*notes, "More is better for rates, and less for all else.")
    runner = Runner(arguments.build / "fanbus-load", arguments.seconds, arguments.rounds,
                    target.open, target.pacemaker)
    for name, tables in chosen.items():
        run_suite(name, tables, runner, notes, arguments.chart or arguments.build / "bench.svg")
    if runner.failed:
        raise BenchError(f"{len(runner.failed)} of the measurements failed")


def main() -> None:
    arguments = parse()
    machine.raise_file_limit()
    # Leave by way of an exception, which stops the servers.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.build) as scratch:
            run(arguments, Path(scratch).absolute())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")


main()
