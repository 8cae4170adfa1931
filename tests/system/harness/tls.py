"""Certificates made for one test run, and RESP connections over TLS."""

import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from .process import LOOPBACK, output_of
from .resp import Connection
from .waiting import DEADLINE_S


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path


P_256 = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
AUTHORITY = ("keyUsage=keyCertSign",)
LEAF = ("basicConstraints=CA:false",)
FOR_ANY_USE = (*LEAF, f"subjectAltName=IP:{LOOPBACK},DNS:fanbus")


def make_certificate(folder: Path, name: str, issuer: Certificate | None = None,
                     extensions: Sequence[str] = FOR_ANY_USE,
                     key: Sequence[str] = P_256) -> Certificate:
    """By default it fits a client, a node and the bus."""
    made = Certificate(folder / f"{name}.crt", folder / f"{name}.key")
    signing = ["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []
    output_of("openssl", "req", "-x509", "-newkey", *key, "-noenc", "-days", 1,
              "-subj", f"/CN={name}", "-keyout", made.key, "-out", made.cert, *signing,
              *(f"-addext={extension}" for extension in extensions))
    return made


class Authority:
    """An authority and two certificates that it has signed."""

    def __init__(self, folder: Path) -> None:
        self.own = own = make_certificate(folder, folder.name, extensions=AUTHORITY)
        self.cert = own.cert
        self.first = make_certificate(folder, "first", own)
        self.second = make_certificate(folder, "second", own)

    def context(self, shown: Certificate | None = None) -> ssl.SSLContext:
        """For a client that trusts this authority."""
        context = ssl.create_default_context(cafile=self.cert)
        if shown:
            context.load_cert_chain(shown.cert, shown.key)
        return context


def tls_flags(certificate: Certificate, authority: Authority | Certificate) -> dict[str, Path]:
    """For the bus."""
    return {"cluster_tls_cert_file": certificate.cert, "cluster_tls_key_file": certificate.key,
            "cluster_tls_ca_file": authority.cert}


class TlsConnection(Connection):
    """An end without TLS's own goodbye is an error."""

    def __init__(self, port: int, context: ssl.SSLContext) -> None:
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        self.socket = context.wrap_socket(socket.create_connection((LOOPBACK, port), DEADLINE_S),
                                          server_hostname=LOOPBACK, suppress_ragged_eofs=False)
        self.protocol = 2
        self._input = self.socket.makefile("rb")
