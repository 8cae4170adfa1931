"""Lua scripts: their limits, rights and messages. test_differential_scripts.py compares their
replies with Redis's."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from harness.cluster import Node
from harness.copies import THREE, followers_of, wait_until_whole
from harness.guarded import sign_in, write_users
from harness.marks import heavy
from harness.queues import block, is_error, pipeline
from harness.resp import OK, QUEUED, Connection, Error, Null
from harness.waiting import wait_until

CLOCK_DOUBT_S = 0.01
WRITES = """
    redis.call('rpush', 'jobs', 'x'); redis.call('hset', 'h', 'f', 'new'); redis.call('del', 's')
    redis.call('publish', 'news', 'never')
"""


def digest(script):
    return hashlib.sha1(script.encode()).hexdigest()


@pytest.fixture
def strict(new_cluster):
    return new_cluster(1, queue_node="node-1", script_timeout="200ms", max_script_memory="8MiB")[0]


def check_is_stopped_and_undone(node, script, limit):
    subscriber, waiter = node.connect().subscribe("news"), block(node.connect(), "BLPOP", "jobs", 0)

    replies = pipeline(node.connect(), ["HSET", "h", "f", "old"], ["SET", "s", "v"],
                       ["EVAL", WRITES + script, 0], ["HGET", "h", "f"], ["GET", "s"],
                       ["EVAL", "return redis.call('rpush', 'jobs', 'next')", 0])

    assert is_error(replies[2], limit, "nothing was applied") and replies[3:] == ["old", "v", 1]
    assert waiter.read() == ["jobs", "next"] and subscriber.pending() == []


@pytest.mark.parametrize("script", [
    "while true do end",
    "while true do pcall(function() while true do end end) end",
    "local function f() while true do end end; xpcall(f, f)",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "while true do redis.pcall('get', 's') end",
    # ThreadSanitizer holds a signal back until code that it has built is run.
    pytest.param("string.find(('a'):rep(40), ('a*'):rep(40) .. 'b')", marks=heavy),
    pytest.param("pcall(table.insert, {}, -2^31 + 2, 1); while true do ('') :rep(2^31 - 1) end",
                 marks=heavy),
    pytest.param("local a; return " + "a and " * 170_000 + "a", marks=heavy),
], ids=range(8))
def test_a_script_that_runs_too_long_is_stopped_and_undone(strict, script):
    check_is_stopped_and_undone(strict, script, "script-timeout")


def test_a_script_is_stopped_while_a_short_reply_is_made_of_emptied_tables(new_cluster):
    node = new_cluster(1, queue_node="node-1", script_timeout="1s")[0]

    check_is_stopped_and_undone(node, """local t, u = {}, {}
        for i = 1, 2^20 do t[i + .5] = 1 end
        for key in pairs(t) do t[key] = nil end
        for i = 1, 4000 do u[i] = {map = t} end
        return u""", "script-timeout")


@pytest.mark.parametrize("script", [
    "local s = 'x'; while true do pcall(function() s = s .. s end) end",
    "pcall(string.rep, 'x', 2^30)",
    "local t = {('x'):rep(999)}; for i = 1, 60 do t = {t, t} end; return t",
    "local t = {('x'):rep(999)}; for i = 1, 60 do t = {t, t} end; pcall(cjson.encode, t)",
    "local t = {('x'):rep(9999)}; for i = 1, 15 do t = {t, t} end; pcall(cmsgpack.pack, t)",
    "pcall(cjson.decode, '[' .. ('[],'):rep(500000) .. '[]]')",
    "local s = ('x'):rep(100000); while true do redis.pcall('rpush', 'big', s) end",
    "local t = {('x'):rep(1e6)}; for i = 2, 99 do t[i] = t[1] end; redis.call('echo', unpack(t))",
], ids=range(8))
def test_a_script_that_takes_too_much_memory_is_stopped_and_undone(new_cluster, script):
    node = new_cluster(1, queue_node="node-1", script_timeout="20s", max_script_memory="8MiB")[0]

    check_is_stopped_and_undone(node, script, "max-script-memory")


def test_an_ordinary_error_keeps_the_earlier_writes_and_messages(cluster):
    subscriber = cluster[2].connect().subscribe("news")

    reply = cluster[1].call("EVAL", "redis.call('set', 'kept', 1);"
                            "redis.call('publish', 'news', 'x'); error('on purpose')", 0)

    assert is_error(reply, "on purpose") and cluster[0].call("GET", "kept") == "1"
    assert subscriber.pending() == [["message", "news", "x"]]


@pytest.mark.parametrize("script", [
    *[f"return {name}" for name in "os io package require module debug load loadstring loadfile "
      "dofile getfenv setfenv newproxy print".split()],
    "return string.dump(function() end)", "\x1bLuaQ\x00\x01\x04\x08\x04\x08\x00",
    "x = 1", "_G.x = 1", "rawset(_G, 'x', 1)", "string.upper = nil", "rawset(math, 'pi', 3)",
    "table.insert(redis, 1)", "setmetatable(_G, {})", "getmetatable('').__index = {}",
    "getmetatable(string).__index.upper = nil", "collectgarbage('stop')",
    "cjson.encode_max_depth(1)", "return bit.tohex(65535, -2147483648)",
    "return unpack({}, -2147483648, 2147483647)", "return unpack({}, 0, 2147483646)",
    "return ('a'):rep(300000):find(('a?'):rep(300000))",
    "return cmsgpack.unpack(('\\145'):rep(99999))",
    "return cmsgpack.unpack('\\221\\255\\255\\255\\255')", "return cjson.decode(('['):rep(9999))",
    "local t = {}; t[1] = t; return cjson.encode(t)", "local function f() return f() + 1 end; f()",
], ids=lambda script: ascii(script[:30]))
def test_a_script_reaches_nothing_outside_and_changes_nothing_for_the_next(node, script):
    replies = pipeline(node.connect(), ["EVAL", script, 0],
                       ["EVAL", "return {string.upper('a'), ('b'):upper(), math.pi * 100}", 0])

    assert is_error(replies[0]) and replies[1] == ["A", "B", 314]


def test_messages_go_out_in_order_before_the_reply(cluster):
    subscriber = cluster[2].connect().subscribe("news")
    script = "for _, word in ipairs(ARGV) do redis.call('publish', 'news', word) end return #ARGV"

    assert pipeline(cluster[1].connect(), ["EVAL", script, 0, "a", "b"], ["PUBLISH", "news", "c"],
                    ["EVAL", script, 0, "d"], ["MULTI"], ["PUBLISH", "news", "e"],
                    ["EVAL", script, 0, "f"], ["PUBLISH", "news", "g"], ["EXEC"]) == [
        2, 1, 1, OK, QUEUED, QUEUED, QUEUED, [1, 1, 1]]
    assert [message[2] for message in subscriber.pending()] == list("abcdefg")


@pytest.mark.parametrize("end", [Node.stop, Node.kill], ids=["stop", "kill"])
def test_messages_of_all_nodes_arrive_once_and_in_commit_order_while_leaders_end(new_cluster, end):
    cluster = new_cluster(4, queue_node=THREE, member_timeout="20s")
    subscriber = cluster[3].connect().subscribe("numbers")
    script = "local n = redis.call('incr', 'last'); redis.call('publish', 'numbers', n); return n"
    stopping, answered = threading.Event(), []

    def keep_running(node):
        while not stopping.wait(0.01):
            with suppress(EOFError, OSError), Connection(node.host, node.port) as client:
                while not stopping.wait(0.001):
                    answered.append(client.call("EVAL", script, 0))

    with ThreadPoolExecutor(8) as pool, ExitStack() as stack:
        stack.callback(stopping.set)
        runs = [pool.submit(keep_running, node) for node in [*cluster] * 2]
        for _ in range(3):
            cluster.wait_until_formed()
            leader, goal = wait_until_whole(cluster), len(answered) + 100
            wait_until(lambda: len(answered) > goal, "scripts run")
            end(leader)
            leader.start()

    assert [run.result() for run in runs] == [None] * 8
    last = cluster[3].call("EVAL", script, 0)
    assert [int(message[2]) for message in subscriber.pending()] == list(range(1, last + 1))


def test_a_message_that_is_sent_again_passes_over_later_subscribers(new_cluster):
    a, b = cluster = new_cluster(2, queue_node="node-1", member_timeout="20s")
    b.freeze()
    a.connect().send("EVAL", "redis.call('publish', 'news', 'old')", 0)
    wait_until(lambda: a.info()["fanbus_published"] == 1, "it is committed")
    a.kill()
    b.thaw()
    b.restart()
    time.sleep(CLOCK_DOUBT_S)
    subscriber = b.connect().subscribe("news")

    a.start()
    cluster.wait_until_formed()

    assert b.call("EVAL", "redis.call('publish', 'news', 'new')", 0) == Null.BULK
    assert a.info()["fanbus_published"] == 2
    assert subscriber.pending() == [["message", "news", "new"]]


def test_scripts_outlive_a_failover_and_a_restart(new_cluster):
    cluster = new_cluster(3, queue_node=THREE)
    leader = wait_until_whole(cluster)
    other = followers_of(cluster, leader)[0]
    assert pipeline(leader.connect(), ["SCRIPT", "LOAD", "return 1"], ["EVAL", "return 2", 0]) == [
        digest("return 1"), 2]

    leader.kill()
    other.restart()

    assert [other.call("EVALSHA", digest(f"return {n}"), 0) for n in (1, 2)] == [1, 2]


def test_evaluated_scripts_are_bounded_and_push_out_none_that_was_loaded(strict):
    client, scripts = strict.connect(), [f"return {number}" for number in range(700)]
    loaded = client.call("SCRIPT", "LOAD", "return 'loaded'")

    assert pipeline(client, *[["EVAL", script, 0] for script in scripts]) == list(range(700))
    assert sum(client.call("SCRIPT", "EXISTS", *map(digest, scripts))) == 500
    assert client.call("EVALSHA", loaded, 0) == "loaded"


def test_a_long_script_causes_no_election_and_can_be_killed_from_any_node(new_cluster):
    cluster = new_cluster(3, queue_node=THREE, script_timeout="2s")
    leader = wait_until_whole(cluster)
    a, b = followers_of(cluster, leader)
    client = a.connect()

    assert is_error(client.call("EVAL", WRITES + "while true do end", 0), "script-timeout")
    assert wait_until_whole(cluster) is leader and b.call("DBSIZE") == 0

    assert b.call("SCRIPT", "KILL") == Error("NOTBUSY No scripts in execution right now.")
    client.send("EVAL", WRITES + "while true do end", 0)
    wait_until(lambda: b.call("SCRIPT", "KILL") == OK, "it is running")
    assert is_error(client.read(), "SCRIPT KILL") and b.call("DBSIZE") == 0


def test_a_script_has_its_users_rights_and_no_more(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, plain={"queues": "*", "publish": "*", "admin": True},
                shop={"queues": "shop.*", "publish": "shop.*", "scripts": True})
    node.start()
    plain, shop = sign_in(node, "plain"), sign_in(node, "shop")
    assert plain.call("SET", "pay", "secret") == OK

    def call(*words):
        return shop.call("EVAL", "return redis.pcall(unpack(ARGV))", 0, *words)

    assert is_error(plain.call("EVAL", "return 1", 0), "NOPERM")
    assert is_error(plain.call("SCRIPT", "LOAD", "return 1"), "NOPERM")
    assert [call("GET", "shop.a"), call("PUBLISH", "shop.a", "x"), call("KEYS", "*")] == [
        Null.BULK, 0, []]
    for words in ("GET pay", "MGET shop.a pay", "XREAD STREAMS pay 0", "PUBLISH news x",
                  "FLUSHALL"):
        assert is_error(call(*words.split()), "NOPERM"), words


def test_a_full_store_runs_scripts_that_begin_by_taking_work(new_cluster):
    client = new_cluster(1, queue_node="node-1", max_queue_size="1MiB")[0].connect()
    while not is_error(client.call("RPUSH", "jobs", "j" * 1000)):
        pass
    add = "return redis.call('set', 'k', ('v'):rep(9000))"

    assert is_error(client.call("EVAL", add, 0), "OOM")
    assert client.call("EVAL", "redis.call('lpop', 'jobs') " + add, 0) == OK
