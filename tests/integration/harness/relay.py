"""Stands between the proxy and a real server, and spoils what passes."""

import contextlib
import socket
import threading

from .process import HOST, free_port


class Relay:
    """`on_request` and `on_reply` turn each piece that is read into the pieces to pass on.

    A piece that is None closes the connection.
    """

    def __init__(self, server, host=HOST, port=None):
        self.server = server
        self.host, self.port = host, port or free_port()
        self.address = f"{host}:{self.port}"
        self.on_request = self.on_reply = lambda data: [data]
        self.sockets = []

    def start(self):
        self.listener = socket.create_server((self.host, self.port))
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()
        return self

    def close(self):
        """Cuts the server off, with its data intact, until the next start()."""
        hang_up(self.listener)
        self.acceptor.join()
        while self.sockets:
            hang_up(self.sockets.pop())

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection((HOST, self.server.port))
                self.sockets += [near, far]
                for way in ((near, far, "on_request"), (far, near, "on_reply")):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.pump, args=way, daemon=True).start()

    def pump(self, source, sink, hook):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                for piece in getattr(self, hook)(data):
                    if piece is None:
                        raise ConnectionAbortedError
                    sink.sendall(piece)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
