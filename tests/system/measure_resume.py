"""Prints what the users of each chat in tests/clients miss, with and without `resume:`.

    /usr/bin/python3 tests/system/measure_resume.py --fanbus build/release/fanbus

`scripts/test applications` installs what this needs.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Sequence, Sized

from harness.chat import APPLICATIONS, Chat, Fault, Outcome, freeze, kill, on_each_node, restart
from harness.cluster import Cluster, Program
from harness.shipped_balancer import ShippedBalancer, start_alike

FAULTS = {"restart": restart, "kill": kill, "freeze": freeze}
PREFIXES = {"plain": "", "resume": "resume:"}


def measure(fanbus: Path, application: str, fault: Fault, prefix: str) -> Outcome:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(Program(fanbus.resolve(), {}), directory)
        stack.callback(cluster.finish)
        balancer = stack.enter_context(ShippedBalancer(directory / "haproxy", start_alike(cluster)))
        balancer.wait_until_all_are_used()
        chat = stack.enter_context(Chat(directory, balancer, prefix))
        APPLICATIONS[application](chat)
        return on_each_node(fault, balancer, chat)


def span(of_each_user: Sequence[Sized]) -> str:
    least, most = min(map(len, of_each_user)), max(map(len, of_each_user))
    return str(most) if least == most else f"{least} to {most}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fanbus", type=Path, required=True, metavar="PATH")
    for flag, choices in ("--application", APPLICATIONS), ("--fault", FAULTS), ("--name", PREFIXES):
        parser.add_argument(flag, nargs="+", choices=choices, default=list(choices))
    arguments = parser.parse_args()

    print("| Application | Fault | Name | Answered | Missed by a user | Repeated "
          "| Longest silence |\n|---|---|---|--:|--:|--:|--:|")
    for application in arguments.application:
        for fault in arguments.fault:
            for name in arguments.name:
                outcome = measure(arguments.fanbus, application, FAULTS[fault], PREFIXES[name])
                print(f"| {application} | {fault} | {name} | {outcome.answered} "
                      f"| {span(outcome.missed)} | {span(outcome.repeated)} "
                      f"| {outcome.longest_silence_s:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
