"""What is measured: servers that the driver starts, or a cluster that the user has."""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from . import cluster, machine, programs
from .model import BenchError, Contender, Setup, options
from .suites import REDIS, Table


class LocalServers:
    pacemaker = REDIS

    def __init__(self, arguments: Namespace, scratch: Path) -> None:
        self.scratch = scratch
        self.wanted = arguments.server or list(programs.KINDS)
        paths = {name: getattr(arguments, name) for name in programs.KINDS}
        for name in programs.BUILT.keys() & self.wanted:
            paths[name] = paths[name] or arguments.build / programs.BUILT[name]
        self.programs = {name: program for name, path in paths.items()
                         if (program := programs.find(name, path, scratch))}
        for name in arguments.server or []:
            self.program(name)

    def program(self, name: str) -> programs.Program:
        if name not in self.programs:
            raise BenchError(f"there is no {name}-server on the PATH; give one with --{name}")
        return self.programs[name]

    def adapt(self, tables: tuple[Table, ...]) -> list[Table]:
        present = self.programs.keys() & self.wanted
        return [replace(table, contenders=tuple(
            one for one in table.contenders if one.program in present)) for table in tables]

    def open(self, contender: Contender, setup: Setup) -> AbstractContextManager[cluster.Cluster]:
        return cluster.started(self.program(contender.program), contender.flags, setup,
                               self.scratch)

    def description(self) -> str:
        versions = [f"{name} {program.version()}" for name, program in self.programs.items()
                    if name in self.wanted and name != "bare"]
        return f"{', '.join(versions)}; on {machine.description()}."


class OwnCluster:
    pacemaker = Contender("your cluster", "fanbus")

    def __init__(self, arguments: Namespace) -> None:
        self.addresses = arguments.cluster.split(",")
        self.access = options(server=self.addresses, password_file=arguments.password_file,
                              tls_ca_file=arguments.tls_ca_file)

    def adapt(self, tables: tuple[Table, ...]) -> list[Table]:
        return [replace(tables[0], setup=Setup("own", "as it runs", pinned=False),
                        contenders=(self.pacemaker,))]

    def open(self, contender: Contender, setup: Setup) -> AbstractContextManager[cluster.Cluster]:
        return nullcontext(cluster.Cluster(self.access))

    def description(self) -> str:
        return f"{', '.join(self.addresses)}; loaded from {machine.description()}."
