"""Scripts must get the same frames as from a real Redis 8. Run it with `scripts/test redis8`."""

import hashlib

import pytest

from harness.companions import Redis
from harness.queues import pipeline

pytestmark = pytest.mark.redis8

SCRIPTS = r"""
return {1, 2.9, -2.9, 'a', true, false, 'b', nil, 'c'}
return {{}, {{1}}, {ok='fine'}, {err='MY fault'}, {double=1.5}, {map={a=1}}, {set={a=true}}}
return {KEYS, ARGV, type(ARGV[1])}
return
return {ok='a\r\nb'}
return 1e300
return 9007199254740993
redis.setresp(3) return {true, false}
redis.call('set', 'n', 7412345678901234) return redis.call('get', 'n')
redis.call('mset', 'n', 0.1, 'm', 1e21) return redis.call('mget', 'n', 'm', 'none')
redis.call('zadd', 'z', 1.5, 'a') return redis.call('zrange', 'z', 0, -1, 'withscores')
redis.setresp(3) return {redis.call('zscore', 'z', 'a').double * 2, type(redis.call('get', 'no'))}
redis.call('hset', 'h', 'f', 'v') redis.setresp(3) return redis.call('hgetall', 'h')
redis.call('sadd', 't', 'm') redis.setresp(3) return redis.call('smembers', 't')
return {redis.call('type', 'h'), redis.call('type', 'h').ok, redis.call('ping')}
return {redis.call('blpop', 'none', 0), redis.call('xread', 'block', 0, 'streams', 'none', '$')}
redis.call('select', 1) return redis.call('exists', 'h')
return redis.call('exists', 'h')
return #redis.call('time')
return redis.call('incr', 'h')
return redis.pcall('incr', 'h')
return {pcall(redis.call, 'incr', 'h')}
return redis.call('nosuch')
return redis.call('get')
return redis.call()
return redis.call('get', {})
return redis.call('multi')
return redis.call('eval', 'return 1', 0)
return {redis.error_reply('MY fault'), redis.error_reply('-MY fault'), redis.error_reply('word')}
return {redis.status_reply('fine'), redis.status_reply(), redis.sha1hex(''), redis.sha1hex('a')}
return redis.log(redis.LOG_DEBUG, 'a', 1)
return redis.setresp(4)
error('on purpose')
error({err='MY fault'})
return unknown
unknown = 1
return 1 +
return nil + 1
return {pcall(unpack, {}, 1, 9000)}
return {cjson.encode({1, 'a/b', {x=cjson.null}, 0.1}), cjson.decode('{"a":[1,2.5,"\\u00e9"]}').a}
return {pcall(cjson.decode, '{')}
return {cmsgpack.pack(1, -1, 300, -70000, 2^40, 1.5, 0.1, 'a', {1, 2}, {a=true}, {}, nil)}
return {cmsgpack.unpack(cmsgpack.pack({7412345678901234, -2^40, {('x'):rep(300)}}, 'b'))}
return {pcall(cmsgpack.unpack, '\146\1')}
return {bit.band(0xff0, 0x3c), bit.lshift(1, 31), bit.tohex(255, -4), bit.bxor(5, 3)}
return {string.format('%5.2f', math.pi), ('a,b'):gsub(',', ';')}
return {table.concat({1, 2}), table.getn({1})}
local n = math.random(5, 5) return {n, math.random() < 1, select('#', 1, 2), _VERSION}
""".strip().splitlines()

DIGEST = hashlib.sha1(b"return 1").hexdigest()
COMMANDS = [
    ["SCRIPT", "FLUSH"], ["EVALSHA", DIGEST, 0], ["SCRIPT", "LOAD", "return 1"],
    ["EVALSHA", DIGEST.upper(), 0], ["EVALSHA_RO", DIGEST, 0], ["SCRIPT", "EXISTS", DIGEST, "x"],
    ["MULTI"], ["EVALSHA", DIGEST, 0], ["SCRIPT", "FLUSH", "ASYNC"], ["EVALSHA", DIGEST, 0],
    ["EXEC"], ["EVAL", "return 1", 1], ["EVAL", "return 1", -1], ["EVAL", "return 1", "x"],
    ["EVALSHA", "x", 0], ["SCRIPT", "FLUSH", "x"], ["SCRIPT", "KILL"],
    ["SCRIPT", "LOAD", "return +"],
    ["EVAL_RO", "return redis.call('exists', 'k')", 0], ["EVAL_RO", "redis.call('del', 'k')", 0],
    ["EVAL", "#!lua flags=no-writes\nredis.call('del', 'k')", 0], ["EVAL", "#!lua\nreturn 1", 0],
]


def test_scripts_answer_as_in_redis_8(cluster, protocol, pytestconfig, tmp_path):
    commands = [["FLUSHALL"], *[["EVAL", script, 1, "k", 7, ""] for script in SCRIPTS], *COMMANDS]
    with Redis(tmp_path / "redis", pytestconfig.getoption("redis_server")) as redis:
        theirs = pipeline(redis.connect(protocol), *commands)
        redis.close_connections()
    ours = pipeline(cluster[1].connect(protocol), *commands)

    differences = [f"{command[:2]}\nfanbus: {mine}\nRedis:  {other}"
                   for command, mine, other in zip(commands, ours, theirs) if mine != other]
    assert not differences, "\n".join(differences)
