"""Runs small jobs under the real command, on pipes or in a real pseudo-terminal."""

import contextlib
import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

RUN = [sys.executable, "-m", "gpuwhy", "run"]
PATIENCE = 30


def python(code):
    return [sys.executable, "-S", "-c", code]


def run(command, *options, **keywords):
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 2 * PATIENCE, **keywords}
    return subprocess.run([*RUN, *options, "--", *map(str, command)], **keywords)


def report_of(done):
    _, start, rest = done.stderr.decode().rpartition('{\n  "schema"')
    return json.loads(start + rest)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state_of(pid):
    """As in ps: S, T, Z; empty if it is gone."""
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0]
    except OSError:
        return ""


class Terminal:
    """A command as the foreground job of a terminal of its own."""

    def __init__(self, command):
        self.master, slave = os.openpty()
        self.resize(24, 80)
        self.seen = b""

        def take_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)  # The tests themselves may run in the background.

        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.process = subprocess.Popen(command, start_new_session=True, preexec_fn=take_terminal, **streams)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self.master)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys)

    def _read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], self.seen
        with contextlib.suppress(OSError):
            data = os.read(self.master, 65536)
            self.seen += data
            return data
        return b""

    def expect(self, text):
        while text not in self.seen:
            assert self._read(), self.seen

    def finish(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE)
