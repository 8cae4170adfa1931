"""The words in which the suites are written."""

from dataclasses import dataclass

Sample = dict[str, float]
"""The figures of one run, by key."""

Load = tuple[str, ...]
"""Arguments for fanbus-load, without the servers and the duration."""


class BenchError(Exception):
    """A run that gave no figures, and why."""


@dataclass(frozen=True)
class Contender:
    label: str
    program: str
    flags: tuple[str, ...] = ()
    load: Load = ()
    """Added to that of every case."""
    setup: "Setup | None" = None
    """If it has one of its own, in place of the table's."""


@dataclass(frozen=True)
class Setup:
    name: str
    title: str
    nodes: int = 1
    pinned: bool = True
    tls: bool = False
    bus_tls: bool = False
    fanbus_flags: tuple[str, ...] = ()
    redis_flags: tuple[str, ...] = ()
    nodes_without_clients: int = 0
    """Counted from the first."""
    replicated: bool = False
    """Each node has a copy. Redis's last node is then the primary of the others."""
    for_peers: "Setup | None" = None
    """What the peers run instead, if only fanbus has this set-up."""


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    higher_is_better: bool = False


def options(**values: object) -> Load:
    """Spells keywords as fanbus-load's options: True is a switch, a list repeats, None omits."""
    words: list[str] = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                words += [flag] if item is True else [flag, str(item)]
    return tuple(words)


def publish(clients: int, pipeline: int, subscribers: int, channels: int, **more: object) -> Load:
    return ("publish",) + options(
        clients=clients, pipeline=pipeline, subscribers=subscribers, channels=channels, **more)


def commands(*step: str, **more: object) -> Load:
    return ("commands",) + options(command=list(step), **more)
