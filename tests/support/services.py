"""Redis and PostgreSQL servers of a test's own, on loopback, that it may kill.

`python -m tests.support.services pytest` runs the suite on such a PostgreSQL.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psutil
import psycopg

from tests.support.processes import Process, free_port


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        command += ["--dir", str(folder)]
        super().__init__(command, {}, folder / "redis.log", ready="Ready to accept connections")


def postgres_programs():
    """Debian keeps them off PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def missing_servers():
    """A reason to skip, or nothing."""
    found = {"PostgreSQL": postgres_programs(), "redis-server": shutil.which("redis-server")}
    return " ".join(f"{name} is not installed." for name, path in found.items() if not path)


class Postgres(Process):
    def __init__(self, folder):
        programs, port = postgres_programs(), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self.data = tempfile.mkdtemp(prefix="agentsite-postgres-")
        as_user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.data, "postgres")
            as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        initdb = [programs / "initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-N"]
        subprocess.run([*as_user, *initdb, "-E", "UTF8"], check=True, capture_output=True, cwd="/")
        command = [*as_user, programs / "postgres", "-D", self.data, "-p", str(port)]
        command += ["-h", "127.0.0.1", "-k", ""]
        super().__init__(command, {}, folder / "postgres.log", ready="ready to accept connections")

    def new_database(self):
        name = f"site_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def kill(self):
        """An immediate shutdown: no checkpoint, so the next start recovers as after a crash."""
        if self.running:
            backends = psutil.Process(self.child.pid).children()
            self.signal(signal.SIGQUIT)
            self.child.wait()
            psutil.wait_procs(backends, timeout=5)

    def remove(self):
        self.kill()
        shutil.rmtree(self.data)


def run_on_postgres(command):
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.command += ["-c", "fsync=off"]  # Each test empties every table.
        try:
            return subprocess.call(
                command, env=os.environ | {"TEST_DATABASE_URL": server.start().url}
            )
        finally:
            server.remove()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run_on_postgres(sys.argv[1:]))
