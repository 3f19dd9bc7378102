"""Child processes, free ports, and waiting on conditions."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import time

HOST = "127.0.0.1"
SANITIZER = os.environ.get("RINGMUX_SANITIZER")
PR_SET_PDEATHSIG = 1

_libc = ctypes.CDLL(None)
_reservations = []


def wait_for(condition, timeout=10, every=0.01):
    """Returns the first true value of `condition`. An OSError counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if outcome := condition():
                return outcome
        except OSError as error:
            outcome = error
        assert time.monotonic() < deadline, f"after {timeout} s, still {outcome!r}"
        time.sleep(every)


def free_port():
    """A port below the ephemeral range, kept from other test processes until the test ends."""
    while True:
        port = random.SystemRandom().randrange(10000, 22000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0ringmux-test-port-{port}")
            with socket.socket() as trial:
                trial.bind((HOST, port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def release_ports():
    while _reservations:
        _reservations.pop().close()


class Process:
    """A program that can be killed, frozen and started again. Start it from the main thread."""

    def __init__(self, command, log_path, **options):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.options = options
        self.popen = None

    def start(self):
        with open(self.log_path, "ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
                **self.options,
            )

        def ready():
            assert self.running, f"{self.command[0]} exited:\n{self.log()}"
            return self.is_ready()

        wait_for(ready, timeout=30)
        return self

    def is_ready(self):
        return True

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def signal(self, number):
        self.popen.send_signal(number)

    def freeze(self):
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def kill(self):
        if self.running:
            self.popen.kill()
            self.popen.wait()

    def close(self):
        self.kill()
