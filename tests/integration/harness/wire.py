"""A connection that shows the exact bytes of each reply."""

import socket

from .process import HOST


def to_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def command(*args):
    """A RESP request."""
    parts = [b"$%d\r\n%s\r\n" % (len(arg), arg) for arg in map(to_bytes, args)]
    return b"*%d\r\n" % len(parts) + b"".join(parts)


class Error(str):
    """A RESP error, as a value."""


class Wire:
    def __init__(self, address, timeout=20):
        """`address` is a loopback port, a (host, port) pair, a socket's path or an open socket."""
        if isinstance(address, socket.socket):
            self.socket = address
        elif isinstance(address, int | tuple):
            self.socket = socket.create_connection(
                (HOST, address) if isinstance(address, int) else address, timeout
            )
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        self.socket.settimeout(timeout)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(to_bytes(data))
        return self

    def read(self, size):
        data = self.file.read(size)
        if len(data) < size:
            raise ConnectionError(f"closed after {data[:100]!r}")
        return data

    def line(self):
        line = self.file.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError(f"closed after {line[:100]!r}")
        return line

    def is_closed(self):
        """Waits for the next byte, and says whether the end came instead."""
        try:
            return self.file.peek(1) == b""
        except ConnectionError:
            return True

    def raw_reply(self):
        """The bytes of one RESP reply."""
        line = self.line()
        if line[0] in b"$=!" and (size := int(line[1:])) >= 0:
            return line + self.read(size + 2)
        if line[0] in b"*~>%":
            count = int(line[1:]) * (2 if line.startswith(b"%") else 1)
            return line + b"".join(self.raw_reply() for _ in range(count))
        return line

    def reply(self):
        """One RESP reply: str for a status, Error, bytes, int, None, list or dict."""
        line = self.line()
        kind, text = line[:1], line[1:-2]
        if kind == b"_" or line in (b"$-1\r\n", b"*-1\r\n"):
            return None
        if kind in b"$=":
            return self.read(int(text) + 2)[4 if kind == b"=" else 0 : -2]
        if kind in b"*~>":
            return [self.reply() for _ in range(int(text))]
        if kind == b"%":
            return {self.reply(): self.reply() for _ in range(int(text))}
        convert = {b":": int, b",": float, b"-": Error}.get(kind, str)
        return convert(text.decode(errors="replace"))

    def call(self, *args):
        return self.send(command(*args)).reply()

    def pipeline(self, commands):
        commands = list(commands)
        self.send(b"".join(command(*args) for args in commands))
        return [self.reply() for _ in commands]

    def text_reply(self):
        """The bytes of one memcached text or meta reply."""
        reply = b""
        while True:
            reply += (line := self.line())
            if line.startswith(b"VA "):
                return reply + self.read(int(line.split()[1]) + 2)
            if line.startswith(b"VALUE "):
                reply += self.read(int(line.split(b" ")[3]) + 2)
            elif not line.startswith(b"STAT "):
                return reply

    def ask(self, request):
        """Sends memcached text, to which it adds the last CRLF."""
        return self.send(to_bytes(request) + b"\r\n").text_reply()

    def store(self, key, value):
        value = to_bytes(value)
        return self.ask(b"set %s 0 0 %d\r\n%s" % (to_bytes(key), len(value), value))

    def fetch(self, key):
        """A memcached value, None for a miss, or an Error."""
        reply = self.ask(b"get " + to_bytes(key))
        if reply.startswith(b"VALUE "):
            return reply[reply.index(b"\n") + 1 : -len(b"\r\nEND\r\n")]
        return None if reply == b"END\r\n" else Error(reply.decode().strip())
