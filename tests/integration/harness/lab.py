"""Everything that one test starts, stopped when it ends."""

import contextlib
import itertools

from .proxy import Proxy, pool
from .servers import Memcached, Redis


class Lab(contextlib.ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root = root
        self.numbers = itertools.count()

    def folder(self):
        folder = self.root / str(next(self.numbers))
        folder.mkdir()
        return folder

    def keep(self, thing):
        """Closes `thing` at the end, before all that came earlier."""
        self.callback(thing.close)
        return thing

    def start(self, process):
        return self.keep(process).start()

    def redis(self, *options, **named):
        return self.start(Redis(self.folder(), *options, **named))

    def memcached(self, *options, **named):
        return self.start(Memcached(self.folder(), *options, **named))

    def proxy(self, pools, **settings):
        return self.start(Proxy(self.folder(), pools, **settings))

    def sharded(self, protocol, count=3, workers=1, **settings):
        """A proxy whose one pool, named "p", has `count` real servers, listed in its `servers`."""
        servers = [getattr(self, protocol)() for _ in range(count)]
        proxy = self.proxy({"p": pool(protocol, servers, **settings)}, workers=workers)
        proxy.servers = servers
        return proxy
