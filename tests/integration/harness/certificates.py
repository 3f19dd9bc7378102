"""A throwaway certificate authority, and TLS connections that trust it."""

import socket
import ssl
import subprocess

from .process import HOST
from .wire import Wire


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.own = self.make(f"authority-{folder.name}")
        self.ca = self.own["certificate"]

    def make(self, name, *options):
        files = {kind: str(self.folder / f"{name}.{kind}") for kind in ("certificate", "key")}
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}"]
            + ["-out", files["certificate"], "-keyout", files["key"], *options],
            check=True,
            capture_output=True,
        )
        return files

    def issue(self, name, hosts=f"IP:{HOST}"):
        """The `certificate` and `key` of a config."""
        return self.make(
            name,
            *("-CA", self.ca, "-CAkey", self.own["key"]),
            *("-addext", f"subjectAltName={hosts}", "-addext", "basicConstraints=CA:FALSE"),
        )

    def context(self, identity=None):
        context = ssl.create_default_context(cafile=self.ca)
        if identity:
            context.load_cert_chain(identity["certificate"], identity["key"])
        return context

    def connect(self, port, context=None, preamble=b""):
        with socket.create_connection((HOST, port), 20) as plain:
            plain.sendall(preamble)
            return Wire((context or self.context()).wrap_socket(plain, server_hostname=HOST))
