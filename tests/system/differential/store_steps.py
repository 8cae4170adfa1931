"""Draws commands for the store, right and wrong, from a table of their forms.

In a form, <name> is drawn from `WORDS`, (a|b) is one of those, [a] is there half of the time, and
{a} is there up to three times. A few of the commands then lose, gain or swap a word.
"""

import re
from random import Random
from typing import Callable

Command = list[str]

LONG = "m" * 700
KEYS = {"list": ["l", "l2"], "string": ["s", "s2", ""], "hash": ["h", "\0\xff"],
        "set": ["t", "x" * 1500], "zset": ["z", "z2"], "stream": ["x", "x2"]}
ALL_KEYS = [name for names in KEYS.values() for name in names]
NAMES = ["a", "b", "c", "d", "", "\0", "a\0", "\xff\r\n", "10", LONG, LONG + "a",
         LONG + "\0" * 5000]
ODD_INTEGERS = ["", "x", "1.0", "01", "+1", "-0", str(2**63), str(2**63 - 1), str(-2**63),
                str(1 - 2**63)]
ODD_FLOATS = ["-0", "inf", "-inf", "+inf", "Infinity", "nan", "", "x", " 1", "1 ", "1e400",
              "1e-400", ".5", "5.", "+3", "0x10", "1e3", "1e22", "1e-7", "0.000123", "1.5e300",
              "5e-324",
              "1234567890123456", "9007199254740993", "0.1234567890123456", "123456789012345678901",
              "1e17", "4611686018427387904", "1e19", "12345678.9", "0.00001234", "-1e-5"]
ODD_IDS = ["", "x", "-", "+", "0", "0-0", "1-x", "1-", "-1", "1-2-3", str(2**64), "$", ">",
           f"{2**64 - 1}-{2**64 - 1}", f"7-{2**64 - 1}"]


def mostly(usual: Callable[[Random], object], odd: list[str]) -> Callable[[Random], str]:
    return lambda random: random.choice(odd) if random.random() < 0.12 else str(usual(random))


def one_of(*words: str) -> Callable[[Random], str]:
    return lambda random: random.choice(words)


def stream_id(random: Random) -> str:
    return f"{random.randint(0, 12)}{random.choice(['', '-0', '-1', '-1', '-2'])}"


WORDS: dict[str, Callable[[Random], str]] = {
    **{kind: mostly(one_of(*names), ALL_KEYS) for kind, names in KEYS.items()},
    "key": one_of(*ALL_KEYS),
    "name": mostly(one_of(*NAMES[:4]), NAMES),
    "member": one_of(*NAMES),
    "value": mostly(one_of("1", "-7", "2.5", "v", ""), [*ODD_INTEGERS, "v" * 300, "w" * 9000]),
    "int": mostly(lambda random: random.randint(-5, 8), ODD_INTEGERS),
    # Redis overflows on the extremes of these two.
    "index": mostly(lambda random: random.randint(-5, 8), ODD_INTEGERS[:7]),
    "operand": mostly(lambda random: random.randint(-300, 300), ["x", str(2**61), str(-2**61)]),
    "count": mostly(lambda random: random.randint(-1, 4), ["x", "1000"]),
    "float": mostly(lambda random: random.randint(-8, 8) / random.choice([1, 1, 4]), ODD_FLOATS),
    "bound": lambda random: random.choice(["", "", "("]) + WORDS["float"](random),
    "lex": mostly(lambda random: random.choice("[(") + random.choice(NAMES),
                  [*"-+-+-+a", "", "+a"]),
    # Far apart, so that comparing two does not depend on when each was given.
    "seconds": mostly(lambda random: random.randrange(10**6, 10**8), ["0", "-1", *ODD_INTEGERS]),
    "time": mostly(lambda random: random.randrange(10**13, 10**14), ["1", "0", *ODD_INTEGERS]),
    "pattern": one_of("*", "a*", "?", "[a-l]*", "*2", "", "\\x"),
    "type": mostly(lambda random: random.choice("iu") + random.choice(["1", "5", "8", "16", "63"]),
                   ["i64", "i64", "u64", "i0", "x8", "I8", ""]),
    "offset": mostly(lambda random: random.choice(["", "#"]) + str(random.randrange(40)),
                     ["-1", "#", "x", "2000", "32570", str(2**32)]),
    "id": mostly(stream_id, ODD_IDS),
    "new": mostly(lambda random: f"{random.randint(0, 12)}-{random.choice('**12')}", ODD_IDS[:-2]),
    "edge": lambda random: random.choice(["", "", "("]) + WORDS["id"](random),
    "group": mostly(one_of("g", "g", "g2"), ["", "none"]),
    "consumer": one_of("ann", "bob", "", "c" * 3000),
    "idle": mostly(one_of("0", "0", "5000000"), ["-1", "x"]),
    "timeout": mostly(one_of("0.002", "2e-3"), ["", "x", "-1", "nan"]),
}

TRIM = "(MAXLEN [=] <count>|MAXLEN ~ <count> [LIMIT (0|1000|-1)]|MINID [=] <id>|LIMIT <count>)"
FORMS = {
    "keys": """
        (DEL|UNLINK) <key>; EXISTS {<key>}; TYPE <key>; (RENAME|RENAMENX) <key> <key>; DBSIZE
        KEYS <pattern>; SCAN (0|0|x) COUNT 1000 [MATCH <pattern>] [TYPE (hash|ZSET|stream|string)]
        (EXPIRE|PEXPIRE) <key> <seconds> [(NX|XX|GT|LT)] [(XX|GT)]; PERSIST <key>
        (EXPIREAT|PEXPIREAT) <key> <time> [(NX|XX|GT|LT)]; (TTL|PTTL|EXPIRETIME|PEXPIRETIME) <key>
        MEMORY USAGE <key> [SAMPLES <count>]; WATCH <key> [<key>]; UNWATCH; SELECT (0|0|0|1)""",
    "lists": """
        (LPUSH|RPUSH|LPUSHX|RPUSHX) <list> <member> {<name>}; (LPOP|RPOP) <list> [<int>]
        LSET <list> <index> <member>; LINSERT <list> (BEFORE|after) <name> <member>
        LPOS <list> <name> [RANK <int>] [COUNT <int>] [MAXLEN <int>]; LRANGE <list> 0 -1
        BLMPOP <timeout> (1 <list>|2 <list> <list>) (LEFT|right) [COUNT <count>]
        LMPOP (1 <list>|2 <list> <list>|<int> <list>) (LEFT|right) [COUNT <count>]
        RPOPLPUSH <list> <list>; BRPOPLPUSH <list> <list> <timeout>
        LMOVE <list> <list> (LEFT|RIGHT) (LEFT|RIGHT); (BLPOP|BRPOP) <list> <list> <timeout>
        LREM <list> <int> <name>; LTRIM <list> <int> <int>; LINDEX <list> <int>; LLEN <list>""",
    "strings": """
        (GET|GET|GETDEL|STRLEN|INCR|DECR) <string>; (SET|SETNX|GETSET) <string> <value>
        SET <string> <value> {(NX|XX|GET|KEEPTTL|EX <seconds>|PX <seconds>|EXAT <time>|PXAT <time>)}
        GETEX <string> {(PERSIST|EX <seconds>|PX <seconds>|EXAT <time>|PXAT <time>)}
        (SETEX|PSETEX) <string> <seconds> <value>; MGET <key> {<key>}; TTL <string>
        MSET <string> <value> {<string> <value>}; (INCRBY|DECRBY) <string> <int>
        INCRBYFLOAT <string> <float>; BITFIELD_RO <string> {GET <type> <offset>}
        BITFIELD <string> {[OVERFLOW (WRAP|SAT|fail)] (SET|INCRBY) <type> <offset> <operand>}
        BITFIELD <string> {(GET <type> <offset>|INCRBY <type> <offset> <int>)}""",
    "hashes": """
        (HSET|HMSET) <hash> <name> <value> {<member> <value>}; HSETNX <hash> <name> <value>
        (HGET|HSTRLEN|HEXISTS) <hash> <member>; (HMGET|HDEL) <hash> <name> {<member>}
        (HLEN|HKEYS|HVALS|HGETALL) <hash>; HINCRBY <hash> <name> <int>
        HINCRBYFLOAT <hash> <name> <float>; HRANDFIELD <hash> [<count> [WITHVALUES]]
        HGETDEL <hash> FIELDS (1 <name>|2 <name> <name>|<int> <name>)
        HSCAN <hash> (0|0|x) [MATCH <pattern>] COUNT (1000|1000|0|x) [NOVALUES]""",
    "sets": """
        (SADD|SADD|SREM|SMISMEMBER) <set> <name> {<member>}; (SCARD|SMEMBERS) <set>
        SISMEMBER <set> <member>; SPOP <set> (0|1000|-1|x); SRANDMEMBER <set> [<count>]
        SSCAN <set> (0|0|x) [MATCH <pattern>] COUNT (1000|1000|0|x)""",
    "sorted sets": """
        ZADD <zset> <float> <member> {<float> <member>}; ZINCRBY <zset> <float> <name>
        ZADD <zset> {(NX|XX|GT|LT|CH|INCR)} <float> <name> [<float> <name>]; ZCARD <zset>
        (ZREM|ZMSCORE) <zset> <member> [<member>]; ZSCORE <zset> <member>
        (ZRANK|ZREVRANK) <zset> <member> [WITHSCORE]; (ZPOPMIN|ZPOPMAX) <zset> [<count>]
        (BZPOPMIN|BZPOPMAX) <zset> [<zset>] <timeout>; ZRANDMEMBER <zset> [<count> [WITHSCORES]]
        (ZRANGE|ZREVRANGE) <zset> <int> <int> [WITHSCORES]; ZRANGE <zset> 0 -1 [REV] WITHSCORES
        ZRANGE <zset> <bound> <bound> BYSCORE [REV] [LIMIT <int> <int>] [WITHSCORES]
        (ZRANGEBYSCORE|ZREVRANGEBYSCORE) <zset> <bound> <bound> [WITHSCORES] [LIMIT <int> <int>]
        (ZCOUNT|ZREMRANGEBYSCORE) <zset> <bound> <bound>; ZREMRANGEBYRANK <zset> <int> <int>
        ZSCAN <zset> (0|0|x) [MATCH <pattern>] COUNT (1000|1000|0|x)
        ZADD lex 0 <member> {0 <member>}; (ZLEXCOUNT|ZREMRANGEBYLEX) lex <lex> <lex>
        (ZRANGEBYLEX|ZREVRANGEBYLEX) lex <lex> <lex> [LIMIT <int> <int>]
        ZRANGE lex <lex> <lex> BYLEX [REV] [LIMIT <int> <int>] [(REV|WITHSCORES|BYSCORE)]""",
    "streams": f"""
        XADD <stream> <new> f (v|w) {{f2 (v|w)}}; XADD <stream> <new> f v; XADD <stream> <new> f v
        XADD <stream> [NOMKSTREAM] {TRIM} <new> f v; XTRIM <stream> {TRIM}; XLEN <stream>
        XDEL <stream> <id> [<id>]; (XRANGE|XREVRANGE) <stream> <edge> <edge> [COUNT <count>]
        (XRANGE <stream> - +|XREVRANGE <stream> + -) [COUNT <count>]
        XSETID <stream> <id> [ENTRIESADDED <int>] [MAXDELETEDID <id>]
        XREAD [COUNT <count>] [BLOCK (2|2|-1|x)] STREAMS <stream> (<id>|$|+)
        XREAD [COUNT <count>] STREAMS <stream> <stream> (<id>|$|+) <id>
        XREADGROUP GROUP <group> <consumer> [COUNT <count>] [BLOCK 2] STREAMS <stream> (>|>|<id>)
        XREADGROUP GROUP <group> <consumer> [COUNT 1] [NOACK] STREAMS <stream> <stream> > (>|0)
        XGROUP CREATE <stream> <group> (0|$|<id>) [MKSTREAM] [ENTRIESREAD <int>]
        XGROUP CREATE <stream> <group> 0; XGROUP SETID <stream> <group> ($|<id>) [ENTRIESREAD <int>]
        XGROUP (CREATECONSUMER|DELCONSUMER) <stream> <group> <consumer>
        XGROUP DESTROY <stream> (g2|none); XACK <stream> <group> <id> {{<id>}}
        XPENDING <stream> <group> [[IDLE <idle>] (- +|<edge> <edge>) <count> [<consumer>]]
        XCLAIM <stream> <group> <consumer> <idle> <id> {{<id>}} [JUSTID] [FORCE]
        XCLAIM <stream> <group> <consumer> 0 <id> <id> {{(IDLE 9000000|TIME 5|RETRYCOUNT <count>)}}
        XCLAIM <stream> <group> <consumer> 0 <id> LASTID <id>
        XAUTOCLAIM <stream> <group> <consumer> <idle> (0|<edge>) [COUNT <count>] [JUSTID]
        XINFO STREAM <stream> [FULL [COUNT <count>]]; XINFO GROUPS <stream>
        XINFO CONSUMERS <stream> <group>""",
}
FLUSHES = "(FLUSHDB|FLUSHALL) [(SYNC|ASYNC|x)]"
WAITS = """
    (BLPOP|BRPOP) <list> [<list>] 0; BLMPOP 0 2 <list> <list> LEFT [COUNT 2]
    BLMOVE <list> <list> LEFT RIGHT 0; (BZPOPMIN|BZPOPMAX) <zset> [<zset>] 0
    XREAD BLOCK 0 STREAMS <stream> ($|+|9); XREAD COUNT 1 BLOCK 0 STREAMS x x2 $ $
    XREADGROUP GROUP <group> <consumer> [COUNT 1] BLOCK 0 STREAMS <stream> >"""
CLOSERS = {"(": ")", "[": "]", "{": "}"}


def expand(random: Random, tokens: list[str], closer: str = "") -> Command:
    """Takes the tokens up to `closer` off the front."""
    choices: list[Command] = [[]]
    while tokens and (token := tokens.pop(0)) != closer:
        if token == "|":
            choices.append([])
        elif token in CLOSERS:
            start = list(tokens)
            expand(random, tokens, CLOSERS[token])
            for _ in range({"(": 1, "[": random.randint(0, 1), "{": random.randint(0, 3)}[token]):
                choices[-1] += expand(random, list(start), CLOSERS[token])
        else:
            choices[-1].append(WORDS[token[1:-1]](random) if token[0] == "<" else token)
    return random.choice(choices)


def forms_of(text: str) -> list[str]:
    return re.split(r"\s*[;\n]\s*", text.strip())


def draw(random: Random, text: str) -> Command:
    return expand(random, re.findall(r"[][(){}|]|[^][(){}|\s]+", random.choice(forms_of(text))))


def spoil(random: Random, words: Command) -> Command:
    """Not so that it waits for long, pops at random, or scans only a part."""
    if re.match("B[LRZ]|XREAD|SPOP|.?SCAN", words[0]):
        return words
    place = random.randint(1, len(words))
    return random.choice([words[:place], words[:place] + ["x"] + words[place + 1:], words + ["x"]])


def command(random: Random, families: list[str]) -> Command:
    words = draw(random, FORMS[random.choice(families)])
    return spoil(random, words) if random.random() < 0.05 else words


def step(random: Random, families: list[str]) -> list[Command]:
    """Returns one command, a pipeline, or a whole transaction."""
    several = [command(random, families) for _ in range(random.randint(0, 5))]
    transaction = [["MULTI"], *several, random.choices([["EXEC"], ["DISCARD"]], [10, 1])[0]]
    return random.choices([[command(random, families)], several, transaction], [4, 3, 2])[0]
