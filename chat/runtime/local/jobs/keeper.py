"""Run a job, and kill it when our standard input closes.

A thread in the job itself would not do: llama.cpp holds Python's lock for as long as a model loads.
"""

import os
import subprocess
import sys
import threading


def keep(name: str) -> int:
    arguments = sys.stdin.buffer.readline()
    command = [sys.executable, "-P", "-m", f"chat.runtime.local.jobs.{name}"]
    job = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)

    def attend() -> None:
        assert job.stdin
        try:
            job.stdin.write(arguments)
            sys.stdin.buffer.read()
        finally:
            job.kill()

    threading.Thread(target=attend, daemon=True).start()
    code = job.wait()
    if code < 0:
        print(f"the process was ended by signal {-code}", file=sys.stderr, flush=True)
    return code


if __name__ == "__main__":
    # An orderly exit would wait for the thread that is reading standard input.
    os._exit(1 if keep(sys.argv[1]) else 0)
