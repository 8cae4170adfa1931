"""Commands about a node: INFO, TIME, ROLE, CONFIG GET and COMMAND."""

import re
import time

import pytest

from harness.process import REPOSITORY, output_of
from harness.resp import Map, Null, Set, Simple, Verbatim, as_dict
from harness.waiting import wait_until


@pytest.mark.parametrize("sections", [(), ("ALL",), ("default",), ("everything",)], ids=str)
def test_info_has_what_clients_look_for(node, sections):
    info = node.info(*sections)

    assert info.items() >= {
        "redis_mode": "standalone", "loading": 0, "role": "master", "connected_slaves": 0,
        "cluster_enabled": 0, "blocked_clients": 0, "tcp_port": node.port,
        "process_id": node.pid}.items()
    assert re.fullmatch(r"8\.\d+\.\d+", info["redis_version"])
    assert info["used_memory"] > 0
    assert info["uptime_in_seconds"] >= 0


def test_info_names_the_release_and_the_members(cluster, program):
    infos = [node.info() for node in cluster]

    assert infos[0]["fanbus_version"] in output_of(program.path, "--version").split()
    assert [info["fanbus_members"] for info in infos] == [3, 3, 3]
    assert len({info["run_id"] for info in infos}) == 3


@pytest.mark.parametrize("sections, headings", [
    (["replication"], ["Replication"]),
    (["CLIENTS", "server"], ["Server", "Clients"]),
    (["nosuch"], []),
])
def test_info_gives_only_the_sections_asked_for(node, sections, headings):
    assert re.findall(r"^# (\w+)", node.call("INFO", *sections), re.MULTILINE) == headings


def test_info_is_verbatim_text_in_resp3(node):
    reply = node.connect(3).call("INFO")

    assert isinstance(reply, Verbatim)
    assert reply.text.startswith("txt:# Server\r\n")


def test_info_figures_follow_what_clients_do(node):
    before = node.info()

    node.connect().subscribe("a", "b", "c").subscribe("d*", "e*", command="psubscribe")
    client = node.connect().subscribe("f", command="ssubscribe")
    client.write(100 * b"PING\r\n")
    client.read_many(100)

    after = node.info()
    assert after.items() >= {
        "pubsub_channels": 3, "pubsub_patterns": 2, "pubsubshard_channels": 1}.items()
    assert after["total_commands_processed"] - before["total_commands_processed"] == 104
    assert after["total_connections_received"] - before["total_connections_received"] == 3
    wait_until(lambda: node.info()["connected_clients"] == 3, "three clients are counted")


def test_time_is_the_wall_clock(node):
    before = time.time()
    seconds, microseconds = node.call("TIME")

    assert before - 0.001 <= int(seconds) + int(microseconds) / 1e6 <= time.time() + 0.001


def test_role_is_a_master_without_replicas(node):
    assert node.call("ROLE") == ["master", 0, []]


def test_config_get_takes_names_and_globs(node, protocol):
    client = node.connect(protocol)

    reply = client.call("CONFIG", "GET", "port", "BIN?", "port")

    assert isinstance(reply, Map if protocol == 3 else list)
    assert as_dict(reply) == {"port": str(node.port), "bind": node.host}
    assert as_dict(client.call("CONFIG", "GET", "no-such-setting")) == {}


def test_config_get_shows_the_settings_in_force(node):
    assert as_dict(node.call("CONFIG", "GET", "*")).items() >= {
        "node-name": node.name, "cluster-port": str(node.cluster_port),
        "publish-ack": "cluster"}.items()


def test_the_forms_of_command_agree(node):
    table = node.call("COMMAND")
    names = {entry[0] for entry in table}
    subcommands = {subcommand[0] for entry in table for subcommand in entry[9]}

    assert node.call("COMMAND", "COUNT") == len(table)
    assert set(node.call("COMMAND", "LIST")) == names | subcommands
    assert set(as_dict(node.call("COMMAND", "DOCS"))) == names


def test_command_info_gives_arity_and_flags(node):
    publish, unknown = node.connect(3).call("COMMAND", "INFO", "PUBLISH", "nosuch")

    name, arity, flags, *key_positions = publish[:6]
    assert (name, arity, key_positions) == ("publish", 3, [0, 0, 0])
    assert isinstance(flags, Set) and Simple("pubsub") in flags.items
    assert unknown == Null.RESP3


def test_command_docs_describes_the_arguments(node, protocol):
    docs = as_dict(node.connect(protocol).call("COMMAND", "DOCS", "publish", "nosuch"))

    assert list(docs) == ["publish"]
    publish = as_dict(docs["publish"])
    assert publish["summary"]
    assert [as_dict(argument)["name"] for argument in publish["arguments"]] == [
        "channel", "message"]


def test_the_command_reference_names_each_command_once(node):
    listed = {name.upper().replace("|", " ") for name in node.call("COMMAND", "LIST")}
    table = (REPOSITORY / "docs/commands.md").read_text().split("\n\n")[2]

    documented = []
    for name, subcommands in re.findall(r"`([A-Z_]+)`(?: \((.*?)\))?", table):
        documented += [name, *(f"{name} {each}" for each in re.findall(r"\w+", subcommands))]

    assert sorted(documented) == sorted(listed)
