"""What each user may do, and what SIGHUP does to that."""

import pytest

from harness.guarded import NOAUTH, NOPERM, WRONGPASS, password_of, reload, sign_in, write_users
from harness.resp import OK, PONG, QUEUED, Error, Simple
from harness.waiting import wait_until

USERS = {
    "root": {"publish": "*", "subscribe": "*", "queues": "*", "admin": True},
    "shop": {"publish": ["orders.*"], "subscribe": ["news.*", "room.?"], "queues": "jobs.*"},
    "mute": {},
}
EXECABORT = Error("EXECABORT Transaction discarded because of previous errors.")


@pytest.fixture
def node(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, **USERS)
    node.start()
    return node


def change(node, **users):
    """Returns once every worker has reviewed its clients, which it does before a later call."""
    write_users(node, **{name: user for name, user in (USERS | users).items() if user is not None})
    reload(node)
    sign_in(node, "root").call("CLIENT", "LIST")


def test_with_users_there_is_no_default_user(node):
    assert node.call("PING") == NOAUTH
    assert node.call("AUTH", "anything") == node.call("AUTH", "default", "") == WRONGPASS
    assert node.call("AUTH", "root", password_of("shop")) == WRONGPASS


@pytest.mark.parametrize("publish, subscribe",
                         [("PUBLISH", "subscribe"), ("SPUBLISH", "ssubscribe")])
def test_a_user_publishes_and_subscribes_only_within_its_globs(node, publish, subscribe):
    listener = sign_in(node, "root").subscribe("orders.1", "news.1", "", command=subscribe)
    shop = sign_in(node, "shop")

    assert shop.call(publish, "news.1", "no") == shop.call(publish, "", "no") == NOPERM
    assert shop.call(subscribe, "news.1", "orders.1") == NOPERM
    assert shop.call(publish, "orders.1", "yes") == 1
    assert [frame[2] for frame in listener.pending()] == ["yes"]
    assert shop.call(subscribe, "room.1") == [subscribe, "room.1", 1]


def test_a_pattern_is_allowed_only_if_it_can_match_nothing_forbidden(node):
    shop = sign_in(node, "shop")

    for pattern in ["*", "news*", "news?*", "[n]ews.*", "room.*", "room.??", ""]:
        assert shop.call("PSUBSCRIBE", pattern) == NOPERM, pattern
    shop.subscribe("news.*", "news.eu.*", "room.?", command="psubscribe")


@pytest.mark.parametrize("size", [1, 2])
def test_pubsub_shows_only_what_the_user_could_subscribe_to(new_cluster, size):
    cluster = new_cluster(0, cluster_secret="shared")
    for _ in range(size):
        write_users(cluster.new_node(), **USERS)
    for each in cluster:
        if size > 1:
            each.seed_with(cluster.nodes)
        each.start()
    listener = sign_in(cluster[-1], "root").subscribe("news.1", "payroll")
    listener.subscribe("news.2", "payroll", command="ssubscribe")
    listener.subscribe("news.*", "pay*", command="psubscribe")
    root, shop = sign_in(cluster[0], "root"), sign_in(cluster[0], "shop")
    wait_until(lambda: root.call("PUBSUB", "NUMPAT") == 2, "the nodes have met")

    assert shop.call("PUBSUB", "CHANNELS") == shop.call("PUBSUB", "CHANNELS", "*") == ["news.1"]
    assert shop.call("PUBSUB", "SHARDCHANNELS") == ["news.2"]
    assert shop.call("PUBSUB", "NUMPAT") == 1
    assert shop.call("PUBSUB", "NUMSUB", "news.1") == ["news.1", 1]
    assert shop.call("PUBSUB", "NUMSUB", "news.1", "payroll") == NOPERM
    assert shop.call("PUBSUB", "SHARDNUMSUB", "payroll") == NOPERM


def test_a_user_touches_and_sees_only_its_own_queues(node):
    root, shop = sign_in(node, "root"), sign_in(node, "shop")
    assert root.call("LPUSH", "payroll", "x") == shop.call("LPUSH", "jobs.1", "x") == 1
    attempts = """LPUSH payroll x, RPUSH payroll x, LPOP payroll, RPOP payroll, LLEN payroll,
        BLPOP jobs.1 payroll 0, BRPOP jobs.1 payroll 0, LREM payroll 0 x, LRANGE payroll 0 -1,
        LINDEX payroll 0, LTRIM payroll 1 0, DEL jobs.1 payroll, EXISTS jobs.1 payroll, TYPE payroll
        """.split(",")
    for move in ["LMOVE {} LEFT LEFT", "BLMOVE {} LEFT LEFT 0", "RPOPLPUSH {}", "BRPOPLPUSH {} 0"]:
        attempts += [move.format("payroll jobs.1"), move.format("jobs.1 payroll")]

    for words in map(str.split, attempts):
        assert shop.call(*words) == Error("NOPERM No permissions to access a key"), words
    assert shop.call("SCAN", 0) == ["0", ["jobs.1"]]
    shop.write(b"MULTI\r\nSCAN 0\r\nEXEC\r\n")
    assert shop.read_many(3) == [OK, QUEUED, [["0", ["jobs.1"]]]]


def test_a_waiter_that_loses_its_queue_takes_no_job(node):
    root, waiter = sign_in(node, "root"), sign_in(node, "shop")
    waiter.send("BLPOP", "jobs.1", 0)
    wait_until(lambda: "blocked_clients:1" in root.call("INFO"), "it waits")

    change(node, shop={})

    assert "jobs.1" not in waiter.read_until_closed().decode()
    assert root.call("LPUSH", "jobs.1", "x") == root.call("LLEN", "jobs.1") == 1


@pytest.mark.parametrize("command", ["client list", "client kill user root", "config get *"])
def test_only_an_admin_sees_or_closes_other_clients_or_reads_settings(node, command):
    words = command.split()

    assert sign_in(node, "shop").call(*words) == Error(
        f"NOPERM User shop has no permissions to run the '{words[0]}|{words[1]}' command")
    assert not isinstance(sign_in(node, "root").call(*words), Error)


def test_an_admin_closes_the_clients_of_one_user(node):
    root, shop, mute = (sign_in(node, name) for name in USERS)

    assert "user=shop" in root.call("CLIENT", "LIST")
    assert root.call("CLIENT", "KILL", "USER", "shop") == 1
    assert shop.read_until_closed() == b""
    assert mute.call("PING") == PONG


def test_a_forbidden_command_spoils_its_transaction(node):
    shop = sign_in(node, "shop")
    shop.call("MULTI")

    assert shop.call("SUBSCRIBE", "payroll") == NOPERM
    assert shop.call("EXEC") == EXECABORT


def test_a_subscriber_cannot_carry_its_subscriptions_to_a_lesser_user(node):
    client = sign_in(node, "root", protocol=3).subscribe("news.1")

    assert client.call("AUTH", "mute", password_of("mute")).text.startswith("NOPERM")
    assert client.call("ACL", "WHOAMI") == "root"
    assert client.call("AUTH", "shop", password_of("shop")) == OK


def test_the_default_user_without_a_password_limits_anonymous_clients(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, **USERS, default={"password": None, "subscribe": "news.*"})
    node.start()
    client = sign_in(node, "root")

    assert client.call("RESET") == Simple("RESET")
    assert client.call("PUBLISH", "news.1", "x") == NOPERM
    client.subscribe("news.1")


def test_a_reload_can_change_what_anonymous_clients_may_do_but_not_lift_all_limits(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node, **USERS, default={"password": None, "subscribe": "news.*"})
    node.start()

    change(node, default={"password": None, "publish": "news.*"})
    assert node.call("PUBLISH", "news.1", "x") == 0

    write_users(node)
    reload(node, "keeping the old settings")
    assert node.call("PUBLISH", "payroll", "x") == NOPERM


def test_a_reload_drops_only_those_who_lost_what_they_use(node):
    kept = sign_in(node, "shop").subscribe("news.1")
    publisher = sign_in(node, "shop")
    dropped = [sign_in(node, "shop").subscribe("room.1"), sign_in(node, "mute"),
               sign_in(node, "shop").subscribe("room.?", command="psubscribe")]

    change(node, shop={"publish": "news.*", "subscribe": "news.*"}, mute=None, new={})

    assert [client.read_until_closed() for client in dropped] == [b""] * 3
    assert publisher.call("PUBLISH", "orders.1", "x") == NOPERM
    assert publisher.call("PUBLISH", "news.1", "x") == 1
    assert kept.read() == ["message", "news.1", "x"]
    assert sign_in(node, "new").call("PING") == PONG


def test_a_changed_password_drops_those_who_used_the_old_one(node):
    mute = sign_in(node, "mute")

    change(node, mute={"password": "another"})

    assert mute.read_until_closed() == b""
    assert node.call("AUTH", "mute", password_of("mute")) == WRONGPASS
    assert node.call("AUTH", "mute", "another") == OK


def test_a_held_sign_in_is_judged_by_the_new_users(node):
    client = node.connect()
    assert client.call("AUTH", "mute", "typo") == WRONGPASS
    client.send("AUTH", "mute", password_of("mute"))

    change(node, mute=None)

    # A stalled test lets it in before the reload, which then drops it.
    assert client.read() == WRONGPASS or client.read_until_closed() == b""


@pytest.mark.parametrize("glob, outcome", [("news.*", EXECABORT), ("ord*", [0])])
def test_a_right_lost_after_multi_fails_exec(node, glob, outcome):
    shop = sign_in(node, "shop")
    shop.call("MULTI")
    assert shop.call("PUBLISH", "orders.1", "x") == QUEUED

    change(node, shop=USERS["shop"] | {"publish": glob})

    assert shop.call("EXEC") == outcome


@pytest.mark.parametrize("is_removed", [False, True], ids=["right lost", "user removed"])
def test_a_reload_reaches_an_exec_that_waits_for_the_queue_node(new_cluster, is_removed):
    cluster = new_cluster(0, queue_node="node-1", member_timeout="20s")
    queue_node, node = cluster.new_node(), cluster.new_node()
    anyone = USERS["root"] | {"password": None}
    write_users(node, default=anyone, shop=USERS["shop"])
    cluster.start()
    shop, listener = sign_in(node, "shop"), node.connect().subscribe("orders.1")
    assert shop.call("LLEN", "jobs.1") == 0
    queue_node.freeze()
    shop.write(b"MULTI\r\nRPUSH jobs.1 x\r\nPUBLISH orders.1 x\r\nSUBSCRIBE news.1\r\nEXEC\r\n")
    assert shop.read_many(4) == [OK, QUEUED, QUEUED, QUEUED]

    write_users(node, default=anyone, **{} if is_removed else {"shop": {"queues": "jobs.*"}})
    reload(node)
    queue_node.thaw()

    pushed, *refusals = shop.read()
    assert (pushed, [refusal.text[:6] for refusal in refusals]) == (1, ["NOPERM", "NOPERM"])
    assert node.call("PUBLISH", "news.1", "x") == 0
    assert listener.pending() == []


@pytest.mark.parametrize("text, cause", [
    ("users: [", "not valid YAML"),
    ("users:\n  shop:\n    password:hunter2: x", "line 3: users: shop: expected password"),
    ("", "no password left"),
])
def test_a_bad_file_keeps_the_old_users_and_says_why(node, text, cause):
    shop = sign_in(node, "shop")
    (node.directory / "fanbus.yaml").write_text(text)

    reload(node, "keeping the old settings")

    assert cause in node.log() and "hunter2" not in node.log()
    assert shop.call("PING") == sign_in(node, "root").call("PING") == PONG
    assert node.call("PING") == NOAUTH


def test_a_first_password_drops_the_anonymous(new_cluster):
    node = new_cluster(0).new_node()
    write_users(node)
    node.start()
    anonymous = node.connect().subscribe("news.1")

    change(node)

    assert anonymous.read_until_closed() == b""
