"""The ways to turn loads into figures."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from . import machine
from .generator import Generator
from .model import Load, Sample, commands, options

MIB = 1 << 20
SETTLING_SECONDS_PER_SECOND = 3
NO_TRAFFIC = options(milliseconds=0)


def plain(generator: Generator, load: Load) -> Sample:
    return generator.run(load)


def by_thread(generator: Generator, load: Load) -> Sample:
    """How evenly a node's threads share its work, and the rate if each had a core of its own."""
    def read_all() -> list[dict[str, float]]:
        return [machine.cpu_seconds_by_thread(pid) for pid in generator.cluster.pids]

    before: list[dict[str, float]] = []
    with generator.connected(load, on_start=lambda: before.extend(read_all())) as sample:
        nodes = [[seconds - earlier.get(thread, 0) for thread, seconds in later.items()]
                 for earlier, later in zip(before, read_all())]
    return sample | {"busiest_percent": max(100 * max(used) / sum(used) for used in nodes),
                     "estimated_rate": sample["received"] / max(max(used) for used in nodes)}


def per_pipeline(generator: Generator, load: Load) -> Sample:
    """The frames and system calls of all nodes together, for each pipeline that a client sends."""
    cluster = generator.cluster
    frames_before = cluster.counter("fanbus_frames_received")
    with machine.system_calls_of(cluster.pids) as stop_counting:
        sample = generator.run(load)
        calls = stop_counting()
    pipelines = sample["sent"] / int(load[load.index("--pipeline") + 1])
    frames = cluster.counter("fanbus_frames_received") - frames_before
    return {"frames": frames / pipelines, "system_calls": calls / pipelines}


def with_setup(generator: Generator, load: Load) -> Sample:
    """Counts the time to connect as well."""
    sample = generator.run(load)
    return {"rate": sample["received"] / (sample["setup_seconds"] + sample["seconds"])}


def beside(generator: Generator, load: Load, background: Load) -> Sample:
    """While the subscriptions or jobs that `background` makes are in place."""
    with generator.connected(background):
        return generator.run(load)


def through_life(generator: Generator, load: Load, fill: Load, variants: dict[str, Load],
                 removals: list[Load]) -> Sample:
    """The rate of each variant of the load, on what `fill` has stored. Then the longest that
    another client's write waits, from each of `removals` on."""
    generator.run(fill)
    sample = {key: generator.run(load + more)["rate"] for key, more in variants.items()}
    settle(generator)
    other = replace(generator, seconds=3 * generator.seconds)
    waits = [other.run(commands("INCR other"), on_start=partial(generator.run, removal))["max_us"]
             for removal in removals]
    return sample | {"max_us": max(waits)}


def during(generator: Generator, load: Load, background: Load) -> Sample:
    """While a second generator runs `background`, which starts earlier and ends later."""
    sample: Sample = {}
    longer = replace(generator, seconds=1.5 * generator.seconds)
    longer.run(background, on_start=lambda: sample.update(generator.run(load)))
    return sample


def while_closing(generator: Generator, load: Load) -> Sample:
    """What another client's PING waits for when the load's connections close."""
    with ExitStack() as stack:
        stack.enter_context(generator.connected(load))
        sample = generator.run(commands("PING"), on_start=stack.close)
    return sample


def settle(generator: Generator) -> float:
    """Gives the servers time for their housekeeping, and returns how long that was."""
    seconds = SETTLING_SECONDS_PER_SECOND * generator.seconds
    time.sleep(seconds)
    return seconds


def memory_each(generator: Generator, load: Load, count: int) -> Sample:
    before = generator.cluster.resident_bytes()
    with generator.connected(load + NO_TRAFFIC):
        settle(generator)
        return {"bytes_each": (generator.cluster.resident_bytes() - before) / count}


def memory_after(generator: Generator, load: Load) -> Sample:
    """What the servers have grown by, with the clients still connected."""
    before = generator.cluster.resident_bytes()
    with generator.connected(load):
        at_end = generator.cluster.resident_bytes()
        settle(generator)
        later = generator.cluster.resident_bytes()
    return {"end_mib": (at_end - before) / MIB, "kept_mib": (later - before) / MIB}


def idle_cpu(generator: Generator, load: Load) -> Sample:
    with generator.connected(load + NO_TRAFFIC):
        before = generator.cluster.cpu_seconds()
        seconds = settle(generator)
        return {"idle_percent": 100 * (generator.cluster.cpu_seconds() - before) / seconds}
