"""Draws the steps of a random session. A step is what one connection sends in one write.

To cover another family of commands, write a function like `publish` and add it to `QUEUEABLE`.
"""

from random import Random
from typing import Callable, TypeVar

T = TypeVar("T")
Command = list[str]
Draw = Callable[[Random], Command]

CHANNELS = ["", "a", "b", "ab", "abc", "A", "news.1", "news.10", "news.", "*", "[", "]", "[]", "^",
            "-", "\\", "a\\", "two words", "\0", "\r\n", "\xff\xfe", "x" * 300]
PATTERNS = ["", "*", "**", "?", "a", "a*", "*b", "a?c", "*b*", "news.?*", "news.*", "[ab]", "[^a]",
            "[a-c]*", "[c-a]", "[", "[]", "[^", "[^]", "[a", "[a-", "[a-]", "[]]", "[\\]]", "\\",
            "a\\", "\\*", "\\a", "\0", "\xff*", "*\r\n"]
GLOB_CHARACTERS = "ab*?[]^-\\"
PAYLOADS = ["", "hello", "\0\r\n\xff", "$3\r\n", "p" * 20_000]
LISTS = ["a", "b", "c", "", "\0\xff", "x" * 1500]
JOBS = ["1", "2", "3", "", "\r\n\0", "j" * 9000]
NOT_INTEGERS = ["", "x", "1.0", "01", "+1", "9223372036854775808"]
BAD_TIMEOUTS = ["", "x", "-1", " 1", "1 ", "nan"]


def some(random: Random, draw: Callable[[Random], T], least: int, most: int) -> list[T]:
    return [draw(random) for _ in range(random.randint(least, most))]


def channel(random: Random) -> str:
    # Favouring a few names makes subscribers and publishers meet.
    return random.choice(CHANNELS[:4] if random.random() < 0.5 else CHANNELS)


def label(random: Random) -> str:
    """Redis 8 checks a client's name only up to a NUL, and fanbus checks all of it."""
    return channel(random).replace("\0", "\1")


def pattern(random: Random) -> str:
    if random.random() < 0.25:
        return "".join(random.choices(GLOB_CHARACTERS, k=random.randint(1, 5)))
    return random.choice(PATTERNS)


def subscription_change(random: Random, verb: str, least: int, most: int) -> Command:
    prefix, name = random.choice([("", channel), ("P", pattern), ("S", channel)])
    return [prefix + verb, *some(random, name, least, most)]


def subscribe(random: Random) -> Command:
    return subscription_change(random, "SUBSCRIBE", 1, 4)


def unsubscribe(random: Random) -> Command:
    return subscription_change(random, "UNSUBSCRIBE", 0, 3)


def single_subscription_change(random: Random) -> Command:
    """Inside a transaction, Redis's reply to any other form is not well-formed RESP."""
    return subscription_change(random, random.choice(["SUBSCRIBE", "UNSUBSCRIBE"]), 1, 1)


def publish(random: Random) -> Command:
    return [random.choice(["PUBLISH", "PUBLISH", "SPUBLISH"]), channel(random),
            random.choice(PAYLOADS)]


def pubsub(random: Random) -> Command:
    return ["PUBSUB", *random.choice([
        ["CHANNELS", *some(random, pattern, 0, 1)], ["SHARDCHANNELS", *some(random, pattern, 0, 1)],
        ["NUMSUB", *some(random, channel, 0, 3)], ["SHARDNUMSUB", *some(random, channel, 0, 3)],
        ["NUMPAT"]])]


def about_the_connection(random: Random) -> Command:
    return random.choice([
        ["PING"], ["PING", channel(random)], ["ECHO", channel(random)],
        ["SELECT", random.choice(["0", "15", "16", "-1", "01", "x", ""])],
        ["CLIENT", "SETNAME", label(random)], ["CLIENT", "GETNAME"],
        ["CLIENT", "SETINFO", random.choice(["lib-name", "LIB-VER", "other"]), label(random)],
        ["CLIENT", "REPLY", random.choice(["ON", "maybe"])], ["CONFIG", "GET", "no-such-setting"]])


def hello(random: Random) -> Command:
    return ["HELLO", *random.choice([[], ["2"], ["3"], ["3"], ["3"], ["1"], ["x"], ["3", "nope"],
                                     ["3", "SETNAME", label(random)]])]


def mistake(random: Random) -> Command:
    return random.choice([
        ["NOSUCH", *some(random, channel, 0, 3)], ["PUBSUB", channel(random)],
        ["CLIENT", channel(random)], ["PUBSUB"], ["CLIENT"], ["CONFIG"], ["CONFIG", "GET"],
        ["SUBSCRIBE"], ["PSUBSCRIBE"], ["SSUBSCRIBE"], ["PUBLISH", "a"], ["SPUBLISH", *"abc"],
        ["PUBSUB", "NUMPAT", "a"], ["PUBSUB", "CHANNELS", *"ab"],
        ["PUBSUB", "SHARDCHANNELS", *"ab"], ["HELLO", "3", "SETNAME"], ["CLIENT", "REPLY"],
        ["PING", *"ab"], ["ECHO"], ["SELECT"], ["TIME", "a"], ["ROLE", "a"], ["RESET", "a"],
        ["CLIENT", "SETNAME"], ["CLIENT", "ID", "a"], ["MULTI", "a"], ["EXEC", "a"],
        ["DISCARD", "a"]])


def list_name(random: Random) -> str:
    return random.choice(LISTS[:2] if random.random() < 0.6 else LISTS)


def job(random: Random) -> str:
    return random.choice(JOBS)


def integer(random: Random) -> str:
    if random.random() < 0.1:
        return random.choice([*NOT_INTEGERS, str(2**63 - 1), str(1 - 2**63)])
    return str(random.randint(-6, 6))


def end(random: Random) -> str:
    return random.choices(["LEFT", "right", "up"], [10, 10, 1])[0]


def push(random: Random) -> Command:
    return [random.choice(["LPUSH", "RPUSH"]), list_name(random), *some(random, job, 0, 5)]


def take(random: Random) -> Command:
    name, other = list_name(random), list_name(random)
    return random.choice([
        [random.choice(["LPOP", "RPOP"]), name, *some(random, integer, 0, 1)],
        ["LMOVE", name, other, end(random), end(random)], ["RPOPLPUSH", name, other],
        ["LREM", name, integer(random), job(random)], ["LPOP", name, "1", "1"],
        ["LTRIM", name, integer(random), integer(random)], ["DEL", *some(random, list_name, 0, 2)]])


def take_or_wait(random: Random) -> Command:
    name, other = list_name(random), list_name(random)
    return [*random.choice([
        [random.choice(["BLPOP", "BRPOP"]), *some(random, list_name, 1, 4)],
        ["BLMOVE", name, other, end(random), end(random)], ["BRPOPLPUSH", name, other]]),
        random.choice(BAD_TIMEOUTS if random.random() < 0.2 else ["0.002", "2e-3"])]


def look(random: Random) -> Command:
    name = list_name(random)
    return random.choice([
        ["LLEN", name], ["TYPE", name], ["EXISTS", *some(random, list_name, 0, 3)],
        ["LRANGE", name, integer(random), integer(random)], ["LRANGE", name, "0", "-1"],
        ["LINDEX", name, integer(random)]])


def scan(random: Random) -> Command:
    """The count makes it one step, since cursors are each server's own."""
    return ["SCAN", random.choices(["0", "x"], [10, 1])[0], "COUNT", "1000", *random.choice([
        [], ["MATCH", pattern(random)], ["TYPE", "LIST"], ["type", "hash"], ["TYPE", "other"],
        ["COUNT", "0"], ["COUNT", "x"], ["MATCH"], ["other", "a"]])]


def out_of_place(random: Random) -> Command:
    return [random.choice(["EXEC", "DISCARD", "RESET"])]


# How often each kind of command is drawn, in a transaction and outside one.
QUEUEABLE: dict[Draw, int] = {publish: 30, pubsub: 10, about_the_connection: 6, mistake: 5,
                              single_subscription_change: 4, hello: 3,
                              push: 16, take: 14, take_or_wait: 3, look: 12, scan: 3}
ALONE: dict[Draw, int] = QUEUEABLE | {subscribe: 14, unsubscribe: 10, out_of_place: 3, hello: 8}


def command(random: Random, weights: dict[Draw, int]) -> Command:
    draw, = random.choices(list(weights), list(weights.values()))
    name, *arguments = draw(random)
    return [random.choice([str.upper, str.lower, str.title])(name), *arguments]


def step(random: Random) -> list[Command]:
    """Returns one command, a pipeline, or a whole transaction."""
    several = [command(random, QUEUEABLE) for _ in range(random.randint(0, 5))]
    ending, = random.choices(["EXEC", "DISCARD", "RESET"], [10, 1, 1])
    transaction = [["MULTI"], *several, [ending], *some(random, push, 0, 1)]
    return random.choices([[command(random, ALONE)], several, transaction], [8, 1, 1])[0]
