"""Headless Chromium, driven over its debugging pipe."""

import json
import os
import socket

from .process import HOST, Process

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--remote-debugging-pipe",
)


class Browser(Process):
    def __init__(self, folder):
        self.pipe, self.their_end = socket.socketpair()
        self.pipe.settimeout(60)
        self.unread = b""
        self.session = {}
        self.calls = 0
        end = self.their_end.fileno()
        command = ["bash", "-c", f'exec chromium "$@" 3<&{end} 4>&{end}', "-", *FLAGS]
        command += [f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        super().__init__(command, folder / "log", pass_fds=[end])

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params} | self.session
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += self.pipe.recv(1 << 20)
            text, self.unread = self.unread.split(b"\0", 1)
            if (message := json.loads(text)).get("id") == self.calls:
                return message["result"]

    def open(self, url):
        tab = self.call("Target.createTarget", url=url)
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
            "value"
        ]

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def close(self):
        self.pipe.close()  # Chromium takes this as the order to quit.
        self.their_end.close()
        try:
            self.popen.wait(30)
        finally:
            self.kill()
