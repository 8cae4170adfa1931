"""Flags, variables and the settings file, through the real binary."""

import re
import socket
import subprocess

import pytest

from harness.guarded import write_users
from harness.process import output_of, run
from harness.resp import OK, as_dict
from harness.waiting import DEADLINE_S


@pytest.fixture
def idle_node(new_cluster):
    return new_cluster(0).new_node()


def test_help_and_version_print_and_exit(program):
    assert re.fullmatch(r"fanbus \d+\.\d+\.\d+\n", output_of(program.path, "--version"))
    assert set(re.findall(r"--[a-z-]+", output_of(program.path, "--help"))) >= {
        "--port", "--peers", "--config", "--check-config", "--publish-ack"}


def test_a_flag_beats_a_variable_which_beats_the_file(idle_node):
    (idle_node.directory / "f.yaml").write_text(
        "node-name: file\nmax-clients: 100\npublish-ack: local\n")
    idle_node.env = {"FANBUS_CONFIG": "f.yaml", "FANBUS_NODE_NAME": "variable",
                     "FANBUS_MAX_CLIENTS": "200", "FANBUS_SERVICE_HOST": "ignored"}
    idle_node.flags["node_name"] = "flag"

    idle_node.start()

    assert as_dict(idle_node.call("CONFIG", "GET", "node-name", "max-clients", "publish-ack")) == {
        "node-name": "flag", "max-clients": "200", "publish-ack": "local"}


@pytest.mark.parametrize("mode", [[], ["--check-config"]], ids=["run", "check"])
@pytest.mark.parametrize("flags, env, yaml, words", [
    (["--prot", "1"], {}, "", ["unknown flag", "prot"]),
    (["--port", "high"], {}, "", ["--port", "expected a port", "high"]),
    ([], {"FANBUS_PUBLISH_ACK": "all"}, "", ["FANBUS_PUBLISH_ACK", "expected cluster or local"]),
    ([], {}, "\nthreads: many\n", ["f.yaml", "line 2", "threads", "expected auto or a number"]),
    ([], {}, "\n\ncolour: red\n", ["f.yaml", "line 3", "unknown setting", "colour"]),
    ([], {}, "peers: [a, b\n", ["f.yaml", "not valid YAML"]),
    (["--config", "missing.yaml"], {}, "", ["missing.yaml", "No such file"]),
    ([], {}, "password: #x\n", ["f.yaml", "line 1", "password", "no value", "quotes"]),
    ([], {"FANBUS_PASSWORD": ""}, "", ["FANBUS_PASSWORD", "empty"]),
], ids=["flag", "flag value", "variable", "key value", "key", "syntax", "no file",
        "secret in a comment", "empty secret"])
def test_a_mistake_is_named_in_one_line(program, tmp_path, mode, flags, env, yaml, words):
    (tmp_path / "f.yaml").write_text(yaml)

    result = run(program.path, *mode, *flags, env={"FANBUS_CONFIG": "f.yaml", **env}, cwd=tmp_path)

    assert result.returncode > 0
    line, = result.stderr.splitlines()
    assert [word for word in words if word not in line] == []


def test_a_hash_is_of_the_password_without_its_byte_order_mark(program, idle_node):
    hashed = subprocess.check_output([program.path, "--hash-password"], timeout=DEADLINE_S,
                                     input="sesame\r\n".encode("utf-8-sig"))
    write_users(idle_node, shop={"password-hash": hashed.decode().strip()})

    idle_node.start()

    assert idle_node.call("AUTH", "shop", "sesame") == OK


def test_an_http_port_beyond_loopback_needs_a_password(program):
    command = [program.path, "--check-config", "--http-port", 8379, "--http-bind", "0.0.0.0"]

    refused = run(*command)

    assert refused.returncode > 0
    assert "--http-bind" in refused.stderr and "without a password" in refused.stderr
    assert run(*command, env={"FANBUS_PASSWORD": "sesame"}).returncode == 0
    assert run(*command, env={"FANBUS_ALLOW_ANONYMOUS": "yes"}).returncode == 0


def test_check_config_passes_beside_the_running_node(idle_node):
    idle_node.start()

    assert run(*idle_node.command, "--check-config").returncode == 0


@pytest.mark.parametrize("setting", ["port", "cluster_port"])
def test_a_busy_port_is_named(program, idle_node, setting):
    busy = getattr(idle_node, setting)

    with socket.create_server((idle_node.host, busy)):
        result = run(program.path, "--port", idle_node.port,
                     "--cluster-port", idle_node.cluster_port, cwd=idle_node.directory)

    assert result.returncode > 0
    assert str(busy) in result.stderr
    assert "in use" in result.stderr
