"""How nodes find each other, what they say of each other, and how they leave."""

import re
import selectors
import signal
import time

import pytest

from harness.marks import needs_root
from harness.network import BRIDGE_ADDRESS, BUS_PORT, Network
from harness.streams import Stream
from harness.traffic import KIB, NO_WAIT_S, Traffic, assert_counted_everywhere
from harness.waiting import DEADLINE_S, sooner_than


@pytest.fixture
def network(new_cluster, tmp_path):
    with Network(new_cluster(0), tmp_path) as network:
        yield network


def assert_forms(cluster):
    cluster.wait_until_formed()
    assert_counted_everywhere(cluster.running())


def addresses_in_step(node):
    """The members that `node` waits for, and where it dials them."""
    members = "\n".join(map(str, node.info("fanbus").values()))
    return dict(re.findall(r"name=(\S+),address=(\S+),state=in step", members))


def changes_of_state(node, member):
    label = re.escape(f'member "{member.name}" at {member.bus_address} ')
    return re.findall(label + r"(?:is|has) ([a-z ]+)", node.log())


def test_nodes_meet_over_ipv6(new_cluster):
    a, b, c = cluster = new_cluster(3, host="::1")

    assert_forms(cluster)
    assert addresses_in_step(a) == {node.name: f"[::1]:{node.cluster_port}" for node in (b, c)}


def test_a_new_node_needs_one_live_seed(new_cluster):
    a, b, c = cluster = new_cluster(3)
    never_started = cluster.new_node()

    newcomer = cluster.add_node(seeds=[never_started, b])
    newcomer.connect().subscribe("first")

    assert [node.call("PUBLISH", "first", "hello") for node in (a, b, c)] == [1, 1, 1]
    assert_forms(cluster)


@needs_root
def test_every_address_of_a_name_is_tried(network):
    a = network.start_node()
    b = network.start_node(cluster_bind="::")
    newcomer = network.new_node(peers="nodes.test", cluster_bind="::")
    network.set_name("nodes.test", BRIDGE_ADDRESS, newcomer.host, a.host, network.hosts[b].ipv6)

    newcomer.start()

    newcomer.wait_for_members(3)
    assert addresses_in_step(newcomer).keys() == {a.name, b.name}


@needs_root
def test_a_name_may_resolve_only_later(network):
    seed = network.start_node()
    node = network.start_node(peers="seed.test")
    node.wait_for_log("cannot resolve peer seed.test")
    assert_counted_everywhere([node])

    network.set_name("seed.test", seed.host)

    assert_forms(network.cluster)
    assert node.log().count("cannot resolve") == 1


@needs_root
@pytest.mark.parametrize("way_out", ["stop", "kill"])
def test_a_node_comes_back_under_the_same_name_at_a_new_address(network, way_out):
    old = network.start_node(node_name="mover")
    network.set_name("mover.test", old.host)
    a, b = [network.start_node(peers="mover.test") for _ in range(2)]
    network.cluster.wait_until_formed()

    with Traffic([a, b]) as traffic:
        getattr(old, way_out)()
        # It has no seeds, so the others must look its name up again.
        new = network.start_node(node_name="mover")
        network.set_name("mover.test", new.host)
        assert_forms(network.cluster)

    assert addresses_in_step(a)["mover"] == new.bus_address
    assert traffic.longest_wait_s() < NO_WAIT_S


@needs_root
@pytest.mark.parametrize("wildcard, form", [("0.0.0.0", "{0.ipv4}"), ("::", "[{0.ipv6}]")],
                         ids=["ipv4", "ipv6"])
def test_a_node_on_a_wildcard_works_out_where_peers_reach_it(network, wildcard, form):
    a, b, c = nodes = [network.new_node(bind=wildcard) for _ in range(3)]
    addresses = {node.name: f"{form.format(network.hosts[node])}:{BUS_PORT}" for node in nodes}
    for node in nodes:
        node.flags["peers"] = addresses[a.name]
        node.start()

    assert_forms(network.cluster)
    for node in nodes:
        assert addresses_in_step(node) | {node.name: addresses[node.name]} == addresses


@needs_root
@pytest.mark.parametrize("by_name", [False, True], ids=["address", "name"])
def test_peers_dial_the_advertised_address(network, by_name):
    seed = network.start_node()
    node = network.new_node(bind="0.0.0.0", peers=seed.host)
    host = network.hosts[node]
    host.drop("input", f"ip daddr {host.ipv4} tcp dport {BUS_PORT}")
    network.set_name("front.test", host.second_ipv4)
    node.flags["cluster_advertise"] = advertised = "front.test" if by_name else host.second_ipv4

    node.start()

    assert_forms(network.cluster)
    assert addresses_in_step(seed) == {node.name: f"{advertised}:{BUS_PORT}"}


def test_each_change_of_a_members_state_is_one_log_line(new_cluster):
    a, b = cluster = new_cluster(2)
    stream = Stream(size=32 * KIB)
    checker, publisher = stream.checker(b), stream.publisher(a)

    b.freeze()
    publisher.publish(500)
    b.thaw()
    checker.expect_all(publisher)
    cluster.wait_until_formed()
    b.stop()

    a.wait_for_log("it said goodbye")
    assert changes_of_state(a, b) == [
        "connected", "in step", "lagging", "catching up", "in step", "gone"]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_a_stopping_node_hands_over_what_it_has_answered_and_says_goodbye(new_cluster, stop_signal):
    a, b = new_cluster(2, publish_ack="local", member_timeout="20s")
    stream = Stream(size=KIB)
    checker, publisher = stream.checker(b), stream.publisher(a)
    b.freeze()
    publisher.publish(1000)
    publisher.connection.close()

    a.send_signal(stop_signal)
    a.wait_for_log(f"shutting down on {stop_signal.name}")
    b.thaw()

    assert a.wait() == 0
    checker.expect_all(publisher)
    b.wait_for_members(1)
    assert changes_of_state(b, a) == ["connected", "in step", "gone"]
    assert "it said goodbye" in b.log()


def times_of_closing(clients):
    times = []
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, client)
        while len(times) < len(clients):
            ready = selector.select(DEADLINE_S)
            assert ready, "some clients were never closed"
            for key, _ in ready:
                assert key.data.read_bytes() == b""
                times.append(time.monotonic())
                selector.unregister(key.fileobj)
    return times


def test_a_stopping_node_closes_clients_spread_over_the_drain(new_cluster):
    node, = new_cluster(1, drain_time="2s")
    clients = [node.connect().subscribe("news") for _ in range(80)]

    node.send_signal(signal.SIGTERM)
    times = times_of_closing(clients)

    assert node.wait() == 0
    quarters_s = [times[first + 19] - times[first] for first in range(0, 80, 20)]
    print(f"the drain took {times[-1] - times[0]:.3f} s")
    assert min(quarters_s) > 0.1, "an even spread gives each quarter of the clients 0.5 s"


def test_a_stopping_node_accepts_nobody_and_flushes_its_outboxes(new_cluster):
    a, b = new_cluster(2)
    stream = Stream(size=32 * KIB)
    subscriber = b.connect().subscribe(stream.channel)
    stream.publisher(a).publish(500)
    assert b.info()["mem_clients_normal"] > 100 * stream.size

    b.send_signal(signal.SIGTERM)
    b.wait_for_log("shutting down")
    with pytest.raises(ConnectionError):
        for _ in range(100):
            b.connect()

    is_whole = subscriber.read_until_closed() == stream.frames(0, range(500))
    assert is_whole
    assert b.wait() == 0


def test_neither_a_stuck_client_nor_a_frozen_peer_keeps_a_node_from_stopping(new_cluster):
    a, b = new_cluster(2, publish_ack="local")
    stream = Stream(size=32 * KIB)
    a.connect().subscribe(stream.channel)
    publisher = stream.publisher(a)
    publisher.publish(500)
    b.freeze()
    publisher.publish(1)

    with sooner_than(9):
        a.stop()
