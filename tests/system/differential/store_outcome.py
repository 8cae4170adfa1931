"""Puts the store's replies in a form in which two right answers are equal.

What is let go: the order of hashes, sets and keys; which elements chance picks; a few seconds on a
clock; sizes in memory; the end of a long name in an error; and the fields of XINFO STREAM that
Redis has added since 8.0.
"""

import re
from dataclasses import dataclass
from typing import Any

from harness.resp import QUEUED, Error

from .outcome import items_of
from .store_steps import Command

LEEWAY_MS = 60_000
CLOCK_FIELDS = {"idle", "inactive", "seen-time", "active-time"}
LATER_FIELDS = ("idmp-", "pids-", "iids-", "nacked-")


@dataclass(eq=False)
class About:
    value: int
    leeway: int = LEEWAY_MS

    def __eq__(self, other: object) -> bool:
        return isinstance(other, About) and abs(self.value - other.value) <= self.leeway


def about(value: int, leeway: int = LEEWAY_MS) -> About | int:
    """A negative number is a code."""
    return value if value < 0 else About(value, leeway)


def shape(frame: Any) -> Any:
    return type(frame), [shape(item) for item in items_of(frame)]


def sort_pairs(frame: Any) -> None:
    items = items_of(frame)
    items[:] = [item for pair in sorted(zip(items[::2], items[1::2])) for item in pair]


def settle_fields(frame: Any) -> None:
    items = items_of(frame)
    pairs = [pair for pair in zip(items[::2], items[1::2]) if not pair[0].startswith(LATER_FIELDS)]
    items.clear()
    for name, value in pairs:
        for inner in items_of(value) if name in ("groups", "consumers") else []:
            settle_fields(inner)
        for entry in items_of(value) if name == "pending" else []:
            entry[-2] = about(entry[-2])
        items += [name, about(value) if name in CLOCK_FIELDS else
                  type(value) if name.startswith("radix-") else value]


def settle(command: Command, reply: Any) -> Any:
    name = command[0]
    if isinstance(reply, Error):
        return Error(re.sub("x{128,}", "x...", reply.text))
    if name in ("KEYS", "HKEYS", "HVALS", "SMEMBERS", "SPOP"):
        items_of(reply).sort()
    elif name in ("SCAN", "SSCAN") or (name == "HSCAN" and "NOVALUES" in command[3:]):
        reply[1].sort()
    elif name in ("HGETALL", "HSCAN", "ZSCAN"):
        sort_pairs(reply if name == "HGETALL" else reply[1])
    elif name in ("HRANDFIELD", "SRANDMEMBER", "ZRANDMEMBER", "MEMORY"):
        return shape(reply)
    elif name in ("TTL", "EXPIRETIME", "PTTL", "PEXPIRETIME"):
        return about(reply, LEEWAY_MS if name.startswith("P") else LEEWAY_MS // 1000)
    elif name == "XPENDING" and len(command) > 3:
        for entry in reply:
            entry[2] = about(entry[2])
    elif name == "XINFO":
        for frame in [reply] if command[1] == "STREAM" else reply:
            settle_fields(frame)
    return reply


def settle_all(commands: list[Command], replies: list[Any]) -> list[Any]:
    queued, settled = [], []
    for command, reply in zip(commands, replies, strict=True):
        if reply == QUEUED:
            queued.append(command)
        elif command == ["EXEC"] and isinstance(reply, list):
            reply = settle_all(queued, reply)
        else:
            reply = settle(command, reply)
        settled.append(reply)
    return settled
