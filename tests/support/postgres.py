"""A throwaway PostgreSQL server, and a transaction-mode pooler in front of it, on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from turnkeeper import Keeper

PASSWORD = "test-only-s3cret"
# PostgreSQL and PgBouncer refuse to run as root.
AS_USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def find_program(name):
    debian = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), key=lambda path: float(path.split("/")[4]))
    return debian[-1] if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def new_schema(url):
    """A URL for an empty schema in the same database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"


class Reused:
    """One migrated schema, emptied for each test, which is ten times quicker than migrating a new one.

    It gets a new name each time, so that a keeper which an earlier test left open cannot reach it.
    """

    def __init__(self, url):
        self._connection, self._url = psycopg.connect(url, autocommit=True), new_schema(url)
        Keeper(self._url, background=False).close()

    def emptied(self):
        base, _, old = self._url.rpartition("%3D")
        name, run = f"test_{uuid.uuid4().hex}", self._connection.execute
        tables = {table for (table,) in run("SELECT tablename FROM pg_tables WHERE schemaname = %s", [old])}
        emptying = "".join(f"DELETE FROM {name}.{table};" for table in tables - {"tk_schema", "tk_encryption"})
        unencrypted = f"UPDATE {name}.tk_encryption SET salt = NULL, master = NULL, complete = 0"
        run(f"ALTER SCHEMA {old} RENAME TO {name}; {emptying} {unencrypted}")
        self._url = f"{base}%3D{name}"
        return self._url

    def close(self):
        self._connection.close()


class Server:
    def __init__(self, *, durable=True):
        """One that is not `durable` is quicker: it syncs nothing, and hashes passwords cheaply."""
        self._durable = durable

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="turnkeeper-postgres-"))
        self.port = free_port()
        self.url = f"postgresql://turnkeeper:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if AS_USER:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, AS_USER["user"])
        settings = (
            "--username=turnkeeper",
            "--pwfile=password",
            f"--auth={'scram-sha-256' if self._durable else 'md5'}",
            "--encoding=UTF8",
        )
        self._run("initdb", "--pgdata=data", *settings, "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        options += "" if self._durable else " -c fsync=off -c jit=off"
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", "-o", options)

    def crash(self):
        """Stop without a checkpoint. Commits that did not wait for the log are lost."""
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=immediate")

    @contextmanager
    def pooler(self, connections=2):
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port} user=turnkeeper password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\n"
        )
        settings.chmod(0o644)
        with subprocess.Popen([find_program("pgbouncer"), "--quiet", settings], cwd=self.folder, **AS_USER) as process:
            try:
                for _ in range(200):
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.02)
                yield f"postgresql://turnkeeper@127.0.0.1:{port}/postgres"
            finally:
                process.kill()

    def _run(self, program, *arguments):
        done = subprocess.run([find_program(program), *arguments], cwd=self.folder, capture_output=True, **AS_USER)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr.decode()}")
