"""Everything that is measured, as data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Iterator

from . import frameworks, measures
from .generator import Generator
from .model import Contender, Figure, Load, Sample, Setup, commands, options, publish

FANBUS = Contender("fanbus", "fanbus")
REDIS = Contender("Redis", "redis")
EVERYONE = (FANBUS, REDIS, Contender("Valkey", "valkey"), Contender("NATS", "nats"))
WORKERS = tuple(Contender(f"{count} worker{'s' * (count > 1)}", "fanbus", ("--threads", str(count)))
                for count in (4, 1, 2, 8))
BARE = Contender("bare loop", "bare")
WAITING = (FANBUS, replace(REDIS, load=options(after="WAIT 1 0")))
RESUMING = (Contender("resumable", "fanbus", load=options(resumable=True)),
            Contender("plain", "fanbus"))

ONE = Setup("one", "one node")
THREE = Setup("three", "three nodes", nodes=3)
LOCAL = Setup("local", "three nodes, publish-ack local", nodes=3,
              fanbus_flags=("--publish-ack", "local"), for_peers=THREE)
FIVE = Setup("five", "five nodes", nodes=5)
NINE = Setup("nine", "nine nodes", nodes=9)
TLS = Setup("tls", "one node, clients on TLS", tls=True)
BUS_TLS = Setup("bus-tls", "three nodes, the bus on TLS", nodes=3, bus_tls=True)
DURABLE = Setup("durable", "one node, every write synced", fanbus_flags=("--data-dir", "data"),
                redis_flags=("--appendonly", "yes", "--appendfsync", "always",
                             "--auto-aof-rewrite-percentage", "0"))
FORWARDED = Setup("forwarded", "through two other nodes, beside one Redis", nodes=3,
                  fanbus_flags=(*DURABLE.fanbus_flags, "--queue-node", "node0"),
                  nodes_without_clients=1, for_peers=DURABLE)
REPLICAS = replace(DURABLE, name="replicas", title="a primary and two replicas", nodes=3,
                   replicated=True, nodes_without_clients=2)
COPIES = replace(DURABLE, name="copies", title="three copies, beside Redis with two replicas",
                 nodes=3, replicated=True, for_peers=REPLICAS)
UNSYNCED = replace(DURABLE, name="unsynced", title="one node, beside a Redis with no disk",
                   for_peers=ONE)

DELIVERIES = Figure("rate", "deliveries/s", higher_is_better=True)
PERCENTILES = (Figure("p50_us", "p50 µs"), Figure("p99_us", "p99 µs"),
               Figure("p999_us", "p99.9 µs"))
LONGEST_WAIT = Figure("max_us", "longest wait µs")
BYTES_EACH = Figure("bytes_each", "bytes each")


@dataclass(frozen=True)
class Case:
    name: str
    load: Load
    figures: tuple[Figure, ...] = (DELIVERIES,)
    measure: Callable[[Generator, Load], Sample] = measures.plain
    detail: str = ""
    at_half_peak: bool = False
    """Whether to publish at half of the rate that Redis reaches with the same load."""

    @property
    def title(self) -> str:
        return f"{self.name}, {self.detail}" if self.detail else self.name


@dataclass(frozen=True)
class Table:
    setup: Setup
    cases: tuple[Case, ...]
    contenders: tuple[Contender, ...] = EVERYONE
    """The first is compared with the best of the others."""
    has_mean: bool = False
    has_one_rival: bool = False
    """Whether it is compared with the second instead."""


@dataclass(frozen=True)
class Suite:
    summary: str
    tables: tuple[Table, ...]
    needs_processes: bool = True
    """Whether it starts servers in a special way or looks into them."""


def per_second(what: str) -> tuple[Figure, ...]:
    return (Figure("rate", f"{what}/s", higher_is_better=True),)


PIPELINED = Case("pipelined", publish(4, 256, 4, 4))
FAN_OUT = Case("fan-out", publish(3, 64, 100, 1))
ROOMS = Case("rooms", publish(12, 64, 1000, 100, size=256))
CHANNELS = Case("channels", publish(6, 256, 12, 100_000))
PATTERNS = Case("patterns",
                publish(3, 64, 3, 3, patterns=10_000, pattern=["tenant#.*", "*.event#"]))
LARGE = Case("large", publish(3, 4, 21, 1, size=64 << 10))
UNPIPELINED = Case("unpipelined", publish(60, 1, 12, 60))
WORKLOADS = (PIPELINED, FAN_OUT, ROOMS, CHANNELS, PATTERNS, LARGE, UNPIPELINED)

BY_THREAD = tuple(
    replace(case, measure=measures.by_thread, figures=(
        Figure("server_ns_each", "CPU ns a delivery"),
        Figure("busiest_percent", "% in the busiest thread"),
        Figure("estimated_rate", "deliveries/s, estimated", higher_is_better=True)))
    for case in (PIPELINED, FAN_OUT, ROOMS, CHANNELS))
PER_PIPELINE = tuple(
    replace(case, measure=measures.per_pipeline, figures=(
        Figure("frames", "frames"), Figure("system_calls", "system calls")))
    for case in (PIPELINED, PATTERNS, UNPIPELINED))

# At 1,000 a second Redis Cluster holds messages back for milliseconds, so that is not idle for it.
TRICKLE = publish(1, 1, 1, 1, rate=100, from_actual_send=True)
LATENCIES = (
    Case("idle", TRICKLE, PERCENTILES[:1]),
    *(replace(case, figures=PERCENTILES, detail="half of peak", at_half_peak=True)
      for case in (PIPELINED, FAN_OUT)),
)

FOOTPRINTS = (
    Case("connections", publish(1, 1, 10_000, 10_000), (BYTES_EACH,),
         partial(measures.memory_each, count=10_000), "10,000 idle and subscribed"),
    Case("subscriptions", publish(1, 1, 50, 500_000), (BYTES_EACH,),
         partial(measures.memory_each, count=500_000), "500,000"),
    Case("burst", publish(3, 16, 200, 1, size=16 << 10),
         (Figure("end_mib", "MiB grown at its end"), Figure("kept_mib", "MiB kept later")),
         measures.memory_after),
)
IDLE = Case("idle", publish(3, 1, 30, 30), (Figure("idle_percent", "% of a core"),),
            measures.idle_cpu)

PUSHES = commands("LPUSH jobs @", clients=50)
STEADY = TRICKLE + options(rate=1000)
QUEUES = (
    Case("push", PUSHES, per_second("pushes")),
    Case("push-pipelined", PUSHES + options(pipeline=32), per_second("pushes")),
    Case("push-and-pop", PUSHES + options(workers=50, worker_command="BRPOP jobs 0"),
         per_second("jobs")),
    Case("one-client", PUSHES + options(clients=1), per_second("pushes")),
)
BESIDE_QUEUES = (
    Case("publish-alone", STEADY, PERCENTILES[:2]),
    # One client keeps the disk busy, and fifty the core as well.
    Case("publish-beside-syncs", STEADY, PERCENTILES[:2],
         partial(measures.during, background=PUSHES + options(clients=1))),
    Case("publish-beside-pushes", STEADY, PERCENTILES[:2],
         partial(measures.during, background=PUSHES)),
)
BACKLOGS = tuple(
    Case("push-then-pop", commands("LPUSH jobs @", "RPOP jobs", clients=50), per_second("jobs"),
         partial(measures.beside, background=PUSHES + options(pipeline=100, steps=count)),
         f"{count:,} waiting")
    for count in (10_000, 10_000_000))

FRAMEWORKS = tuple(Case(name, program, per_second("jobs"), frameworks.jobs)
                   for name, program in frameworks.PROGRAMS.items())


@dataclass(frozen=True)
class TypeCommands:
    fill: str
    reads: str
    writes: str
    removals: tuple[str, ...] = ("UNLINK k",)


TYPES = {
    "list": TypeCommands("RPUSH k @", "LINDEX k -1", "RPUSH k @", ("LTRIM k -1000 -1",)),
    "stream": TypeCommands("XADD k #-1 f @", "XRANGE k ? + COUNT 1", "XADD k * f @",
                           ("XTRIM k MINID {half}", "PEXPIRE k 1")),
    "string": TypeCommands("SET k# @", "GET k?", "SET k? @", ("FLUSHALL ASYNC",)),
    "hash": TypeCommands("HSET k # @", "HGET k ?", "HSET k ? @"),
    "set": TypeCommands("SADD k #", "SISMEMBER k ?", "SREM k ?;SADD k ?"),
    "sorted-set": TypeCommands("ZADD k # #", "ZRANK k ?", "ZADD k ? ?",
                               ("ZREMRANGEBYRANK k 0 {half}", "UNLINK k")),
}


def in_a_store_of(count: int, kind: str, is_alone: bool) -> Case:
    """With copies, only writes are compared: Redis's reads ask no replica."""
    each = TYPES[kind]
    uses = {"reads": each.reads, "writes": each.writes} if is_alone else {"writes": each.writes}
    variants = {prefix + use: options(command=step.split(";"), pipeline=depth)
                for use, step in uses.items() for prefix, depth in (("", 1), ("pipelined ", 32))}
    removals = [commands(text.format(half=count // 2), steps=1) for text in each.removals]
    figures = tuple(Figure(key, f"{key}/s", higher_is_better=True) for key in variants)
    return Case(kind, commands(clients=50, range=count), (*figures, LONGEST_WAIT),
                partial(measures.through_life, fill=commands(each.fill, pipeline=1000, steps=count),
                        variants=variants, removals=removals), f"{count:,}")


def types(count: int) -> tuple[Table, ...]:
    return tuple(Table(setup, tuple(in_a_store_of(count, kind, setup is DURABLE) for kind in TYPES),
                       contenders)
                 for setup, contenders in ((DURABLE, (FANBUS, REDIS)), (COPIES, WAITING)))


def subscriptions(count: int, command: str = "SUBSCRIBE bus.#") -> Load:
    return commands(command, steps=count, pipeline=100)


def extras(scale: int) -> Iterator[Case]:
    """Each of them at `scale` times its normal size."""
    def case(name: str, size: int, unit: str, load: Callable[[int], Load],
             figures: tuple[Figure, ...] = (DELIVERIES,),
             measure: Callable[[Generator, Load], Sample] = measures.plain) -> Case:
        return Case(name, load(size * scale), figures, measure, f"{size * scale:,} {unit}")

    def among(name: str, kind: str, load: Load, what: str) -> Case:
        held = subscriptions(10_000 * scale, f"{kind} held.#")
        return case(name, 10_000, "held", lambda _: load, per_second(what),
                    partial(measures.beside, background=held))

    def idle_patterns(form: str) -> Callable[[int], Load]:
        return lambda n: publish(3, 16, 3, 3, patterns=n, pattern=form)

    def churn(prefix: str, name: str) -> Load:
        return commands(f"{prefix}SUBSCRIBE {name}", f"{prefix}UNSUBSCRIBE {name}",
                        clients=10, pipeline=32)

    yield case("storm", 1000, "clients", lambda n: commands("SUBSCRIBE bus.#", clients=n, steps=n),
               per_second("connections"), measures.with_setup)
    yield among("churn", "SUBSCRIBE", churn("", "bus.#"), "pairs")
    yield among("pattern-churn", "PSUBSCRIBE", churn("P", "tenant#.*"), "pairs")
    yield case("close", 100_000, "subscriptions", subscriptions, (LONGEST_WAIT,),
               measures.while_closing)
    yield case("growth", 100_000, "subscriptions", subscriptions,
               (*per_second("subscriptions"), LONGEST_WAIT))
    yield case("shared-prefix", 10_000, "patterns", idle_patterns("bus.*.event#"))
    yield case("middle-literal", 10_000, "patterns", idle_patterns("*.tenant#.*"))
    yield case("matching", 100, "patterns", lambda n: publish(
        3, 16, 3, 3, patterns=n, pattern="bus.[0-9#]*", patterns_match=True))
    yield among("pubsub-channels", "SUBSCRIBE", commands("PUBSUB CHANNELS"), "calls")
    yield among("pubsub-numsub", "SUBSCRIBE",
                commands("PUBSUB NUMSUB held.#", clients=10, pipeline=16), "calls")
    yield among("pubsub-numpat", "PSUBSCRIBE",
                commands("PUBSUB NUMPAT", clients=10, pipeline=16), "calls")
    yield case("multi", 10, "publishes", lambda n: publish(4, n, 4, 4, multi=True))
    yield case("resp3", 100, "subscribers", lambda n: publish(3, 64, n, 1, resp3=True))
    yield case("shard", 100, "subscribers", lambda n: publish(3, 64, n, 1, shard=True))
    yield case("1KiB", 10, "subscribers", lambda n: publish(3, 64, n, 1, size=1 << 10))
    yield case("1MiB", 3, "subscribers", lambda n: publish(3, 1, n, 1, size=1 << 20))


def listings(count: int) -> Case:
    """Each of the three clients is on a node of its own, if there are three."""
    return Case("pubsub-channels", commands("PUBSUB CHANNELS"), per_second("calls"),
                partial(measures.beside, background=subscriptions(count) + options(clients=3)),
                f"{count:,} held")


def script(calls: int) -> Case:
    source = f"for i=1,{calls} do redis.call('HSET',KEYS[1],i,ARGV[1]) end return 1"
    # Spaces would divide the command's words.
    command = " ".join(["EVAL", source.replace(" ", "\t"), "1 k? @"])
    return Case("script", commands(command, clients=50, range=10), per_second("scripts"),
                detail=f"a loop of {calls:,}")


EXTRAS = tuple(case for sizes in zip(extras(1), extras(10)) for case in sizes)
ON_EVERY_NODE = tuple(replace(case, load=case.load + options(clients=9, subscribers=count))
                      for case, count in ((PIPELINED, 9), (FAN_OUT, 100)))

SUITES = {
    "throughput": Suite(
        "deliveries per second on seven kinds of traffic",
        tuple(Table(setup, WORKLOADS, has_mean=True) for setup in (ONE, THREE, LOCAL)),
        needs_processes=False),
    "latency": Suite(
        "publish-to-receive time: idle, and from the planned send at half of Redis's peak",
        (Table(ONE, LATENCIES), Table(THREE, LATENCIES)), needs_processes=False),
    "memory": Suite(
        "resident memory per client, per subscription and after a burst; CPU when idle",
        (Table(ONE, FOOTPRINTS), Table(THREE, (IDLE,)))),
    "extras": Suite(
        "all other work, at normal and ten times normal size; larger clusters",
        (Table(ONE, EXTRAS, (FANBUS, REDIS)),
         *(Table(setup, ON_EVERY_NODE, (FANBUS, REDIS)) for setup in (FIVE, NINE)))),
    "kernel": Suite(
        "the work that the kernel limits, beside a loop that only makes the system calls",
        (Table(ONE, (LARGE, UNPIPELINED), (FANBUS, BARE)),)),
    "bus": Suite(
        "what all nodes spend on each pipeline that a client sends; it needs root",
        (Table(THREE, PER_PIPELINE, (FANBUS,)),)),
    "threads": Suite(
        "what more workers cost on one core, and the rate that a core for each would allow",
        tuple(Table(setup, BY_THREAD, WORKERS, has_one_rival=True) for setup in (ONE, THREE))),
    "listings": Suite(
        "naming every channel of a cluster, beside one Redis that has them all",
        (Table(replace(THREE, for_peers=ONE), (listings(1000), listings(1_000_000)),
               (FANBUS, REDIS)),)),
    "scripts": Suite(
        "Lua that writes once, and a thousand times",
        tuple(Table(setup, (script(1), script(1000)), contenders)
              for setup, contenders in ((DURABLE, (FANBUS, REDIS)), (COPIES, WAITING)))),
    "resume": Suite(
        "what it costs if every subscriber is resumable",
        tuple(Table(setup, (FAN_OUT, ROOMS), RESUMING) for setup in (ONE, THREE, LOCAL))),
    "queues": Suite(
        "lists, on the disk of the build folder; Redis has appendfsync always",
        (Table(DURABLE, QUEUES, (FANBUS, REDIS), has_mean=True),
         Table(COPIES, QUEUES, WAITING, has_mean=True),
         Table(FORWARDED, QUEUES, (FANBUS, REDIS)))),
    "frameworks": Suite(
        "empty jobs, from two producers to one worker, which share a core",
        tuple(Table(setup, FRAMEWORKS, (FANBUS, REDIS)) for setup in (
            DURABLE, replace(COPIES, title="three copies, beside one Redis", for_peers=DURABLE),
            UNSYNCED))),
    "beside-queues": Suite(
        "publish-to-receive time while lists keep the disk or the core busy",
        (Table(DURABLE, BESIDE_QUEUES, (FANBUS, REDIS)),)),
    "backlog": Suite("a queue that is short, and one of ten million jobs",
                     (Table(DURABLE, BACKLOGS, (FANBUS, REDIS)),)),
    "types": Suite("each type with 1,000 elements, picked at random", types(1000)),
    "large-types": Suite("each type with ten million elements; it takes long", types(10_000_000)),
    "tls": Suite(
        "TLS for clients, and between nodes",
        (Table(TLS, (FAN_OUT,), (FANBUS, REDIS)),
         Table(BUS_TLS, (PIPELINED, FAN_OUT, LARGE),
               (FANBUS, Contender("without TLS", "fanbus", setup=THREE))))),
}
