"""The programs in tests/clients, each with a real client library, through HAProxy."""

import json

import pytest

from harness.process import REPOSITORY, output_of

CLIENTS = REPOSITORY / "tests/clients"
COMPILE_TIMEOUT_S = 120

ROUND_TRIP = """\
published 2
published 2
published 2
message news hello-0
pmessage n* news hello-0
message news hello-1
pmessage n* news hello-1
message news hello-2
pmessage n* news hello-2
"""


def test_hiredis(balancer, tmp_path):
    output_of("cc", "-o", tmp_path / "program", CLIENTS / "round_trip_hiredis.c", "-lhiredis",
              timeout_s=COMPILE_TIMEOUT_S)

    assert output_of(tmp_path / "program", balancer.port) == ROUND_TRIP


def test_go_redis(balancer, tmp_path):
    debian_sources = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode",
                      "GOCACHE": str(REPOSITORY / "build/go-cache")}
    output_of("/usr/bin/go", "build", "-o", tmp_path / "program", "round_trip_go_redis.go",
              cwd=CLIENTS, env=debian_sources, timeout_s=COMPILE_TIMEOUT_S)

    assert output_of(tmp_path / "program", balancer.port) == ROUND_TRIP


def test_redis_rb(balancer):
    script = CLIENTS / "round_trip_redis_rb.rb"

    assert output_of("/usr/bin/ruby", script, balancer.port) == ROUND_TRIP


@pytest.mark.npm
@pytest.mark.parametrize("library", ["ioredis", "node-redis"])
def test_node_library(balancer, library, protocol):
    script = CLIENTS / "round_trip.js"

    assert output_of("node", script, library, protocol, balancer.port) == ROUND_TRIP


def socketio_survey(servers, asker):
    """What `asker` must see when each of `servers` has a blue client and a red one."""
    everyone = [f"{server}-{room}" for server in servers for room in ("blue", "red")]
    red = [f"{server}-red" for server in servers]
    return {"broadcast": everyone, "room": red, "fetchSockets": everyone, "fetchSocketsInRoom": red,
            "acknowledgements": everyone, "otherServers": sorted(set(servers) - {asker})}


@pytest.mark.npm
@pytest.mark.parametrize("library", ["ioredis", "node-redis"])
@pytest.mark.parametrize("adapter", ["classic", "sharded"])
def test_three_socketio_servers_act_as_one(balancer, adapter, library):
    seen = json.loads(output_of("node", CLIENTS / "socketio.js", adapter, library, balancer.port))

    assert seen == {
        "fromA": socketio_survey("abc", "a"),
        "fromB": socketio_survey("abc", "b"),
        "fromC": socketio_survey("abc", "c"),
        "afterCLeft": socketio_survey("ab", "a"),
    }
