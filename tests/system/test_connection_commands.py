"""Commands about a connection: HELLO, PING, ECHO, RESET, SELECT and CLIENT."""

import pytest

from harness.resp import OK, PONG, Error, Map, Null, Push, Simple, Verbatim, as_dict, encode
from harness.waiting import wait_until


def described_clients(reply):
    text = reply.text.removeprefix("txt:") if isinstance(reply, Verbatim) else reply
    return [dict(field.split("=", 1) for field in line.split(" ")) for line in text.splitlines()]


def address_of(connection):
    return "%s:%d" % connection.socket.getsockname()


def test_hello_describes_a_standalone_master(node, protocol):
    client = node.connect()

    reply = client.call("HELLO", protocol)

    assert isinstance(reply, Map if protocol == 3 else list)
    assert as_dict(reply) == {
        "server": "redis", "version": node.info()["redis_version"], "proto": protocol,
        "id": client.call("CLIENT", "ID"), "mode": "standalone", "role": "master", "modules": []}


def test_hello_switches_the_protocol_both_ways_and_bare_hello_keeps_it(node):
    client = node.connect(3)

    assert as_dict(client.call("HELLO"))["proto"] == 3
    assert client.call("CLIENT", "GETNAME") == Null.RESP3
    client.call("HELLO", 2)
    assert client.call("CLIENT", "GETNAME") == Null.BULK


def test_hello_can_name_the_connection(node):
    client = node.connect()

    client.call("HELLO", 3, "SETNAME", "worker")

    assert client.call("CLIENT", "GETNAME") == "worker"


@pytest.mark.parametrize("arguments, text", [
    ((4,), "NOPROTO unsupported protocol version"),
    (("three",), "ERR Protocol version is not an integer or out of range"),
    ((3, "SETNAME"), "ERR Syntax error in HELLO option 'SETNAME'"),
])
def test_a_refused_hello_keeps_the_protocol(node, arguments, text):
    client = node.connect()

    assert client.call("HELLO", *arguments) == Error(text)
    assert client.call("CLIENT", "GETNAME") == Null.BULK


def test_ping_and_echo_return_what_they_are_given(node, protocol):
    client = node.connect(protocol)

    assert client.call("PING") == PONG
    assert client.call("PING", "\0\xff") == "\0\xff"
    assert client.call("ECHO", "\0\xff") == "\0\xff"


def test_reset_makes_the_connection_new(node, protocol):
    client = node.connect(protocol)
    client.call("CLIENT", "SETNAME", "worker")
    client.call("SELECT", 3)
    for command in ("subscribe", "psubscribe", "ssubscribe"):
        client.subscribe("a", command=command)

    assert client.call("RESET") == Simple("RESET")

    assert client.call("CLIENT", "GETNAME") == Null.BULK
    assert described_clients(client.call("CLIENT", "INFO"))[0]["db"] == "0"
    assert [client.call(publish, "a", "hi") for publish in ("PUBLISH", "SPUBLISH")] == [0, 0]


@pytest.mark.parametrize("database, reply", [
    (0, OK), (15, OK),
    (16, Error("ERR DB index is out of range")), (-1, Error("ERR DB index is out of range")),
    ("one", Error("ERR value is not an integer or out of range")),
])
def test_select_knows_sixteen_databases(node, database, reply):
    assert node.call("SELECT", database) == reply


def test_client_ids_rise_and_are_exact_as_doubles(node):
    ids = [node.call("CLIENT", "ID") for _ in range(10)]

    assert ids == sorted(set(ids))
    assert 0 < ids[0] and ids[-1] < 2**53


def test_an_id_names_no_other_client_of_any_node_even_after_a_restart(new_cluster):
    a, b = new_cluster(2)
    ids = [a.call("CLIENT", "ID") for _ in range(50)]
    a.restart()

    for node in a, b:
        bystanders = [node.connect() for _ in range(50)]
        assert not {client.call("CLIENT", "ID") for client in bystanders} & set(ids)
        assert [node.call("CLIENT", "KILL", "ID", each) for each in ids] == [0] * 50


def test_a_client_name_is_one_printable_word_and_the_empty_name_removes_it(node):
    client = node.connect()

    assert client.call("CLIENT", "SETNAME", "worker") == OK
    assert client.call("CLIENT", "SETNAME", "two\nlines") == Error(
        "ERR Client names cannot contain spaces, newlines or special characters.")
    assert client.call("CLIENT", "GETNAME") == "worker"
    assert client.call("CLIENT", "SETNAME", "") == OK
    assert client.call("CLIENT", "GETNAME") == Null.BULK


@pytest.mark.parametrize("attribute, value, text", [
    ("colour", "red", "ERR Unrecognized option 'colour'"),
    ("lib-name", "a b", "ERR lib-name cannot contain spaces, newlines or special characters."),
])
def test_client_setinfo_refuses_what_it_could_not_list(node, attribute, value, text):
    assert node.call("CLIENT", "SETINFO", attribute, value) == Error(text)


def test_client_info_describes_this_connection(node):
    client = node.connect(3).subscribe("a", "b").subscribe("c*", command="psubscribe")
    for command in (("CLIENT", "SETNAME", "worker"), ("CLIENT", "SETINFO", "LIB-NAME", "mine"),
                    ("CLIENT", "SETINFO", "lib-ver", "1.2"), ("SELECT", 7)):
        assert client.call(*command) == OK

    reply = client.call("CLIENT", "INFO")

    assert isinstance(reply, Verbatim)
    assert described_clients(reply)[0].items() >= {
        "id": str(client.call("CLIENT", "ID")), "addr": address_of(client), "name": "worker",
        "db": "7", "sub": "2", "psub": "1", "ssub": "0", "flags": "P", "resp": "3",
        "lib-name": "mine", "lib-ver": "1.2"}.items()


def test_client_info_counts_commands_and_bytes(node):
    client = node.connect()
    pipelined = encode("PUBLISH", "a", "b") * 5
    client.write(pipelined)
    assert [client.read() for _ in range(5)] == [0] * 5

    assert described_clients(client.call("CLIENT", "INFO"))[0].items() >= {
        "tot-cmds": "6", "tot-net-in": str(len(pipelined + encode("CLIENT", "INFO"))),
        "tot-net-out": str(len(b":0\r\n" * 5))}.items()


def test_client_list_covers_the_cluster_names_each_node_and_can_filter(new_cluster):
    a, b = new_cluster(2)
    asker, subscriber = a.connect(), b.connect()
    subscriber_id = subscriber.call("CLIENT", "ID")
    subscriber.subscribe("a")
    near, far = {(address_of(asker), a.name)}, {(address_of(subscriber), b.name)}

    def listed(*filters):
        return {(each["addr"], each["node"])
                for each in described_clients(asker.call("CLIENT", "LIST", *filters))}

    wait_until(lambda: listed() == near | far, "both are listed")
    assert listed("TYPE", "pubsub") == listed("ID", subscriber_id) == far
    assert listed("TYPE", "normal") == near


@pytest.mark.parametrize("publish_ack", ["cluster", "local"])
@pytest.mark.parametrize("form, reply", [
    ("{address}", OK), ("ADDR {address}", 1), ("ID {id}", 1), ("TYPE pubsub", 1)])
def test_client_kill_closes_a_connection_to_any_node(new_cluster, publish_ack, form, reply):
    killer, victim = [node.connect() for node in new_cluster(2, publish_ack=publish_ack)]
    arguments = form.format(address=address_of(victim), id=victim.call("CLIENT", "ID")).split()
    victim.subscribe("a")

    assert killer.call("CLIENT", "KILL", *arguments) == reply

    assert victim.read_until_closed() == b""
    assert killer.call("PUBLISH", "a", "anyone?") == 0


def test_client_kill_says_when_nobody_matches(node):
    assert node.call("CLIENT", "KILL", "127.0.0.1:1") == Error("ERR No such client")
    assert node.call("CLIENT", "KILL", "ID", 2**62) == 0


def test_client_kill_spares_the_caller_unless_told_not_to(node):
    client = node.connect()
    own_id = client.call("CLIENT", "ID")

    assert client.call("CLIENT", "KILL", "ID", own_id) == 0
    assert client.call("CLIENT", "KILL", "ID", own_id, "SKIPME", "no") == 1
    assert client.read_until_closed() == b""


@pytest.mark.parametrize("commands, replies", [
    (b"CLIENT REPLY OFF\nPUBLISH a 1\nNOSUCH\nPUBLISH a 2\nCLIENT REPLY ON\n", [OK]),
    (b"CLIENT REPLY SKIP\nPUBLISH a 1\nPUBLISH a 2\n", [1]),
], ids=["off", "skip"])
def test_client_reply_silences_replies_and_not_their_effects(cluster, commands, replies):
    subscriber = cluster[1].connect().subscribe("a")
    client = cluster[0].connect()

    client.write(commands)

    assert client.pending() == replies
    assert subscriber.read_many(2) == [["message", "a", "1"], ["message", "a", "2"]]


def test_client_reply_off_does_not_silence_pushes(cluster):
    client = cluster[0].connect(3)

    client.send("CLIENT", "REPLY", "OFF")
    client.subscribe("a")

    assert cluster[1].call("PUBLISH", "a", "hi") == 1
    assert client.read() == Push(["message", "a", "hi"])


def test_client_help_names_every_subcommand(node):
    assert {line.text.split()[0] for line in node.call("CLIENT", "HELP")} >= {
        "ID", "SETNAME", "GETNAME", "SETINFO", "INFO", "LIST", "KILL", "REPLY", "HELP"}
