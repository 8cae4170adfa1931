"""Which certificates the bus takes, as the side that dials and as the side that listens."""

import socket
import ssl

import pytest

from harness.process import run
from harness.tls import AUTHORITY, LEAF, Authority, make_certificate, tls_flags
from harness.traffic import assert_counted_everywhere
from harness.waiting import DEADLINE_S
from harness.wiretap import GREETING


@pytest.fixture
def ours(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.mark.parametrize("shape", [{"key": ["rsa:2048"]}, {"key": ["ed25519"]},
                                   {"extensions": LEAF}], ids=["RSA", "Ed25519", "only a CN"])
def test_members_meet_with_any_usual_certificate(new_cluster, ours, tmp_path, shape):
    certificate = make_certificate(tmp_path, "fanbus", ours.own, **shape)

    assert_counted_everywhere(new_cluster(2, **tls_flags(certificate, ours)))


@pytest.mark.parametrize("trusted", ["root", "intermediate"])
def test_members_meet_through_an_intermediate_authority(new_cluster, ours, tmp_path, trusted):
    intermediate = make_certificate(tmp_path, "intermediate", ours.own, AUTHORITY)
    leaf = make_certificate(tmp_path, "leaf", intermediate)
    if trusted == "root":
        leaf.cert.write_text(leaf.cert.read_text() + intermediate.cert.read_text())

    flags = tls_flags(leaf, ours if trusted == "root" else intermediate)

    assert_counted_everywhere(new_cluster(2, **flags))


def test_members_meet_while_two_authorities_have_one_name(new_cluster, tmp_path_factory):
    issuers = [make_certificate(tmp_path_factory.mktemp("ca"), "ca", extensions=AUTHORITY)
               for _ in range(2)]
    leaves = [make_certificate(issuer.cert.parent, "fanbus", issuer,
                               (*LEAF, "authorityKeyIdentifier=none")) for issuer in issuers]
    issuers[0].cert.write_text("".join(issuer.cert.read_text() for issuer in issuers))
    cluster = new_cluster(0)
    for leaf in leaves:
        cluster.new_node(**tls_flags(leaf, issuers[0]))

    cluster.start()

    assert_counted_everywhere(cluster)


@pytest.mark.parametrize("mode", [[], ["--check-config"]], ids=["run", "check"])
@pytest.mark.parametrize("shape, cause", [
    ({"name": "other", "extensions": LEAF}, "hostname mismatch"),
    ({"issuer": None}, "self-signed"),
    ({"extensions": (*LEAF, "extendedKeyUsage=serverAuth")}, "purpose"),
    ({"extensions": (*LEAF, "extendedKeyUsage=clientAuth")}, "purpose"),
    ({"key": ("ec", "-pkeyopt", "ec_paramgen_curve:secp256k1")}, "kind of key"),
])
def test_a_certificate_that_its_own_node_would_refuse_is_an_error(
        program, ours, tmp_path, mode, shape, cause):
    certificate = make_certificate(tmp_path, **{"name": "fanbus", "issuer": ours.own} | shape)
    flags = [f"--{name.replace('_', '-')}={path}"
             for name, path in tls_flags(certificate, ours).items()]

    result = run(program.path, *mode, *flags, cwd=tmp_path)

    assert result.returncode > 0
    assert "cluster-tls-cert-file" in result.stderr and cause in result.stderr


@pytest.mark.parametrize("fault", ["name", "authority"])
def test_a_node_does_not_go_on_with_a_listener_of_another(new_cluster, ours, tmp_path, fault):
    shown = (make_certificate(tmp_path, "other", ours.own, LEAF) if fault == "name"
             else Authority(tmp_path).first)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(shown.cert, shown.key)
    cluster = new_cluster(0)
    seed = cluster.new_node()
    with socket.create_server((seed.host, seed.cluster_port)) as listener:
        listener.settimeout(DEADLINE_S)
        cluster.add_node(seeds=[seed], **tls_flags(ours.first, ours))

        with listener.accept()[0] as dialed, pytest.raises((ssl.SSLError, ConnectionError)):
            dialed.settimeout(DEADLINE_S)
            context.wrap_socket(dialed, server_side=True).close()


def greeting_for(node, context):
    try:
        with context.wrap_socket(socket.create_connection((node.host, node.cluster_port),
                                                          DEADLINE_S),
                                 server_hostname="fanbus") as connection:
            return connection.recv(len(GREETING))
    except (ssl.SSLError, ConnectionError):
        return b""


def test_a_node_greets_only_a_certificate_of_its_authority(new_cluster, ours, tmp_path):
    node, _ = new_cluster(2, **tls_flags(ours.first, ours))

    assert greeting_for(node, ours.context(ours.second)) == GREETING
    assert greeting_for(node, ours.context()) == b""
    assert greeting_for(node, ours.context(Authority(tmp_path).first)) == b""
