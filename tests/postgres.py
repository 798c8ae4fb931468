"""A real PostgreSQL on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

INSTALL = "apt-get install postgresql"
# Debian keeps the server's programs off PATH.
PROGRAMS = os.pathsep.join(
    [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
)


class Cluster:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="adjudge-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        where = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        self._options = " ".join(f"-c {each}" for each in (*where, *settings))
        self._numbers = count()
        self._run("initdb", "--username=adjudge", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [shutil.which(program, path=PROGRAMS), "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        self._run("pg_ctl", "start", "-l", self.folder / "log", "-o", self._options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://adjudge@127.0.0.1:{self.port}/{database}"

    def new_database(self, options="LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"):
        """In a collation that sorts otherwise than by bytes, as most do."""
        name = f"ledger_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self.url(name)
