"""Users whose `queues` globs name only some lists."""

import pytest

from harness.guarded import reload, sign_in, write_users
from harness.queues import block, pipeline
from harness.resp import OK, QUEUED, Error

ROOT = {"queues": "*", "admin": True}
NOPERM = Error("NOPERM No permissions to access a key")


@pytest.fixture
def node(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, root=ROOT, shop={"queues": ["shop.*", "mail"]}, mute={"publish": "*"})
    node.start()
    return node


def take_mail_away(node):
    """Returns once every worker has reviewed its clients, which it does before a later call."""
    write_users(node, root=ROOT, shop={"queues": "shop.*"})
    reload(node)
    sign_in(node, "root").call("CLIENT", "LIST")


def test_every_name_in_a_command_needs_the_right(node):
    root, shop = sign_in(node, "root"), sign_in(node, "shop")
    assert root.call("RPUSH", "pay", "secret") == shop.call("RPUSH", "mail", "x") == 1

    for command in [
            "LPUSH pay x", "RPUSH pay x", "LPOP pay", "RPOP pay 2", "BLPOP mail pay 0",
            "BRPOP pay mail 0", "LMOVE pay mail LEFT LEFT", "LMOVE mail pay LEFT LEFT",
            "BLMOVE mail pay LEFT LEFT 0", "RPOPLPUSH mail pay", "BRPOPLPUSH mail pay 0",
            "LREM pay 0 secret", "LLEN pay", "LRANGE pay 0 -1", "LINDEX pay 0", "LTRIM pay 1 0",
            "DEL mail pay", "EXISTS mail pay", "TYPE pay", "LMPOP 2 mail pay LEFT",
            "BLMPOP 0 2 mail pay LEFT", "RENAME pay mail", "RENAME mail pay", "MSET mail x pay x",
            "MGET mail pay", "WATCH mail pay", "BZPOPMIN mail pay 0", "MEMORY USAGE pay",
            "XREAD COUNT 1 STREAMS mail pay 0 0", "XREADGROUP GROUP streams mail STREAMS pay >",
            "XGROUP CREATE pay g 0", "XINFO STREAM pay"]:
        assert shop.call(*command.split()) == NOPERM, command

    assert sign_in(node, "mute").call("LLEN", "mail") == NOPERM
    assert pipeline(root, ["LPOP", "pay", 9], ["LPOP", "mail", 9]) == [["secret"], ["x"]]


def test_no_command_of_the_store_runs_without_the_right(node):
    root, shop = sign_in(node, "root"), sign_in(node, "shop")
    with_keys = [(name, arity) for row in root.call("COMMAND")
                 for name, arity, flags, first_key, *_ in [row, *row[9]] if first_key > 0]

    assert len(with_keys) > 110
    for name, arity in with_keys:
        words = name.split("|")
        assert shop.call(*words, *["pay"] * (abs(arity) - len(words))) == NOPERM, name
    assert shop.call("MSET", "mail", "pay") == OK
    assert all(shop.call(name).text.startswith("NOPERM") for name in ("FLUSHDB", "FLUSHALL"))


def test_scan_shows_only_the_users_own_lists(node):
    pipeline(sign_in(node, "root"), ["RPUSH", "pay", "x"], ["RPUSH", "shop.1", "x"])
    shop = sign_in(node, "shop")

    assert shop.call("SCAN", 0) == ["0", ["shop.1"]]
    assert shop.call("KEYS", "*") == ["shop.1"]
    assert pipeline(shop, ["MULTI"], ["SCAN", 0], ["EXEC"])[-1] == [["0", ["shop.1"]]]
    assert sign_in(node, "mute").call("SCAN", 0) == ["0", []]


def test_a_forbidden_name_spoils_a_transaction(node):
    replies = pipeline(sign_in(node, "shop"), ["MULTI"], ["RPUSH", "mail", "x"], ["LPOP", "pay"],
                       ["EXEC"], ["LLEN", "mail"])

    assert replies == [OK, QUEUED, NOPERM,
                       Error("EXECABORT Transaction discarded because of previous errors."), 0]


def test_a_transaction_cannot_use_a_right_that_was_lost_before_exec(node):
    shop = sign_in(node, "shop")
    assert pipeline(shop, ["MULTI"], ["RPUSH", "mail", "x"]) == [OK, QUEUED]

    take_mail_away(node)

    assert shop.call("EXEC").text.startswith("EXECABORT")
    assert sign_in(node, "root").call("LLEN", "mail") == 0


def test_a_reload_drops_only_the_waiters_that_lost_a_list(node):
    dropped = [block(sign_in(node, "shop"), "BLPOP", "shop.1", "mail", 0),
               block(sign_in(node, "shop"), "BRPOPLPUSH", "shop.1", "mail", 0)]
    kept = block(sign_in(node, "shop"), "BLPOP", "shop.1", 0)

    take_mail_away(node)

    assert [client.read_until_closed() for client in dropped] == [b"", b""]
    assert sign_in(node, "root").call("RPUSH", "shop.1", "job") == 1
    assert kept.read() == ["shop.1", "job"]
