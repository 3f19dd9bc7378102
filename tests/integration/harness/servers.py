"""Real Redis and memcached servers. REDIS_SERVER and MEMCACHED can name other builds."""

import os

from .process import HOST, Process, free_port
from .wire import Wire


class Server(Process):
    port: int

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    def connect(self):
        return Wire(self.port)


class Redis(Server):
    def __init__(self, folder, *options, port=None):
        self.port = port or free_port()
        program = os.environ.get("REDIS_SERVER", "redis-server")
        defaults = ["--bind", HOST, "--port", self.port, "--save", "", "--dir", folder]
        super().__init__([program, *defaults, *options], folder / "log")

    def is_ready(self):
        with self.connect() as wire:
            return not wire.call("PING").startswith("LOADING")

    def call(self, *args):
        with self.connect() as wire:
            return wire.call(*args)


class Memcached(Server):
    def __init__(self, folder, *options, port=None):
        self.port = port or free_port()
        program = os.environ.get("MEMCACHED", "memcached")
        defaults = ["-l", HOST, "-p", self.port, "-U", 0, "-t", 1, "-u", "root"]
        super().__init__([program, *defaults, *options], folder / "log")

    def is_ready(self):
        with self.connect() as wire:
            return wire.ask("version")
