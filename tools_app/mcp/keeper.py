"""keeper.py FOLDER COMMAND ARGUMENT...: a small process between Agentsite and a stdio server.

It ends the server and its children when Agentsite is gone, even by kill -9, and soaks up the
server's noise. Only messages go on, and on stderr, at the end, the server's last words.
It is run without site-packages, so it imports only the standard library.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

MAX_MESSAGE = 16 * 1024 * 1024
TOO_LARGE = "It sent a message of over 16 MB."
TAIL = 2_000
POLL_SECONDS = 0.2
_UNUSED = ("notifications/message", "notifications/progress")


class Keeper:
    def __init__(self) -> None:
        self.parent = os.getppid()
        self.noise = b""
        self.ending = ""
        self.done = threading.Event()

    def run(self, folder: str, command: str, *arguments: str) -> None:
        try:
            os.chdir(folder or ".")
            # On Windows, this is what finds npx.cmd for npx.
            program = shutil.which(command) or command
            pipe = subprocess.PIPE
            server = subprocess.Popen([program, *arguments], stdout=pipe, stderr=pipe)
        except OSError as error:
            self.ending = f"It could not be started: {error.strerror}: {error.filename or command}"
            return
        readers = [
            threading.Thread(target=self.pass_messages, args=[server.stdout], daemon=True),
            threading.Thread(target=self.soak_up, args=[server.stderr], daemon=True),
        ]
        for reader in readers:
            reader.start()
        while server.poll() is None and os.getppid() == self.parent:
            if self.done.wait(POLL_SECONDS):
                break
        with suppress(subprocess.TimeoutExpired):
            server.wait(POLL_SECONDS)
        if server.returncode:  # 0 is what closing its stdin brings about.
            self.ending = f"Its process ended with code {server.returncode}."
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(1)
        for reader in readers:
            reader.join(POLL_SECONDS)

    def pass_messages(self, stdout: IO[bytes]) -> None:
        with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as onward:
            while line := stdout.readline(MAX_MESSAGE + 1):
                if len(line) > MAX_MESSAGE:
                    self.ending = TOO_LARGE
                    break
                if _is_wanted(line):
                    onward.write(line)
                    onward.flush()
        self.done.set()

    def soak_up(self, stderr: IO[bytes]) -> None:
        while chunk := os.read(stderr.fileno(), 65536):
            self.noise = (self.noise + chunk)[-TAIL:]

    def last_words(self) -> bytes:
        """One line on how the server ended, if it did so by itself, and then its stderr."""
        # A line that was cut could begin with half of a secret, which redaction would not know.
        noise = self.noise.partition(b"\n")[2] if len(self.noise) == TAIL else self.noise
        return b"\n".join([self.ending.encode(errors="replace"), *noise.splitlines()[-12:]])


def _is_wanted(line: bytes) -> bool:
    try:
        message = json.loads(line.decode(errors="replace")) if b'"jsonrpc"' in line else None
    except (ValueError, RecursionError):
        return False
    return isinstance(message, dict) and message.get("method") not in _UNUSED


def main() -> None:
    keeper = Keeper()
    signal.signal(signal.SIGTERM, lambda *_: setattr(keeper, "parent", None))
    try:
        keeper.run(*sys.argv[1:])
        os.write(sys.stderr.fileno(), keeper.last_words())
    finally:
        # The SDK gave this process a group of its own, or on Windows a job that dies with it.
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


if __name__ == "__main__":
    main()
