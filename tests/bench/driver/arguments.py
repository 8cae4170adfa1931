"""The command line."""

import argparse
import textwrap
from pathlib import Path
from typing import Callable, Iterable

from .programs import BUILT, KINDS
from .suites import SUITES

DESCRIPTION = """\
Measures fanbus beside Redis, Valkey and NATS, and prints Markdown tables.

Every run starts fresh servers on loopback, all pinned to one core, with the load
generator on another. The servers take turns, and a figure is the median of the
rounds. A ratio is the median of each round's own, and from five rounds on it has
an interval of at least 90% confidence. A lost, repeated or reordered delivery
fails the run. Where the generator's CPU is near 100%, it is the limit: compare the
servers' CPU time for each delivery instead."""

EXAMPLES = """\
examples:
  scripts/bench
  scripts/bench latency memory --valkey ~/valkey/src/valkey-server
  scripts/bench --workload rooms --setup three --server fanbus,nats --rounds 1
  scripts/bench --cluster node1:6379,node2:6379 --password-file secret"""


def listing(label: str, names: Iterable[str]) -> str:
    return textwrap.fill(f"{label}: {', '.join(dict.fromkeys(names))}", 84, break_on_hyphens=False,
                         initial_indent="      ", subsequent_indent="        ")


def suites_help() -> str:
    lines = ["suites:"]
    for name, suite in SUITES.items():
        lines += [f"  {name}: {suite.summary}",
                  listing("set-ups", (table.setup.name for table in suite.tables)),
                  listing("workloads", (c.name for table in suite.tables for c in table.cases))]
    return "\n".join(lines)


def names_among(known: Iterable[str]) -> Callable[[str], list[str]]:
    choices = dict.fromkeys(known)

    def split(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return text.split(",")
    return split


def parse() -> argparse.Namespace:
    tables = [table for suite in SUITES.values() for table in suite.tables]
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=DESCRIPTION, epilog=f"{suites_help()}\n\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", type=names_among([*SUITES, "all"]),
                        help="see below, or 'all' (default: throughput)")
    parser.add_argument("--seconds", type=float, default=1, help="length of a run (default: 1)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each (default: 5)")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="where to draw the throughput suite (default: bench.svg in --build)")

    group = parser.add_argument_group("filters, each a list with commas")
    for flag, known in (("--workload", [case.name for table in tables for case in table.cases]),
                        ("--setup", [table.setup.name for table in tables]),
                        ("--server", list(KINDS))):
        group.add_argument(flag, type=names_among(known), action="extend", metavar="NAMES",
                           help=", ".join(known) if flag == "--server" else "see below")

    group = parser.add_argument_group("programs", "A peer that is not found is left out.")
    group.add_argument("--build", type=Path, default=Path("build/release"), metavar="FOLDER",
                       help="holds fanbus-load and the servers' files (default: build/release)")
    for name in KINDS:
        default = "the one in --build" if name in BUILT else f"{name}-server on the PATH"
        group.add_argument(f"--{name}", type=Path, metavar="PATH", help=f"default: {default}")

    group = parser.add_argument_group(
        "your own cluster", "For throughput and latency. This loads it to its limit, on channels\n"
        "named bus.NUMBER. The fixed rate is half of its own peak.")
    group.add_argument("--cluster", metavar="HOST:PORT,...", help="its nodes, or its balancer")
    group.add_argument("--password-file", type=Path, metavar="FILE", help="holds its password")
    group.add_argument("--tls-ca-file", type=Path, metavar="FILE",
                       help="use TLS, and trust these certificates")

    arguments = parser.parse_args()
    chosen = [name for names in arguments.suites for name in names] or ["throughput"]
    arguments.suites = [name for name in SUITES if name in chosen or "all" in chosen]
    if not 0.01 <= arguments.seconds <= 120 or not 1 <= arguments.rounds <= 100:
        parser.error("--seconds is from 0.01 to 120, and --rounds from 1 to 100")
    if arguments.cluster and any(SUITES[name].needs_processes for name in arguments.suites):
        parser.error("--cluster goes only with the throughput and latency suites")
    if arguments.cluster and (arguments.setup or arguments.server):
        parser.error("--cluster does not go with --setup or --server")
    if (arguments.password_file or arguments.tls_ca_file) and not arguments.cluster:
        parser.error("--password-file and --tls-ca-file need --cluster")
    return arguments
