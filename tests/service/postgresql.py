"""Throwaway PostgreSQL clusters on loopback, and what may stand between a server and them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.service.servers import wait_until

# PostgreSQL and pgbouncer refuse to run as root, and their own user cannot enter pytest's folders.
_USER = "postgres" if os.geteuid() == 0 else None


def find_binaries():
    """Debian keeps the server's programs off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return initdb and Path(initdb).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def sql(url, statement):
    """Run one statement, and give the first column of its rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and [row[0] for row in cursor]


def backends(url):
    """The process ids of truthserum's connections to this database."""
    ours = "datname = current_database() AND application_name = 'truthserum'"
    return sql(url, f"SELECT pid FROM pg_stat_activity WHERE {ours}")


@contextmanager
def paused(pids):
    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


@contextmanager
def locked(url, table, mode):
    with psycopg.connect(url) as connection:
        connection.execute(f"LOCK TABLE {table} IN {mode} MODE")
        yield


def _new_folder():
    folder = Path(tempfile.mkdtemp(prefix="truthserum-postgresql-"))
    if _USER:
        shutil.chown(folder, _USER)
    return folder


class Cluster:
    """A cluster that a test may stop and start. Given a `primary`, it is that one's standby."""

    def __init__(self, binaries, primary=None):
        self._binaries, self._primary = binaries, primary
        self._numbers = count()
        self.folder, self.port = _new_folder(), free_port()

    def __enter__(self):
        if self._primary:
            source = f"--dbname={self._primary.url('postgres')}"
            self._run("pg_basebackup", source, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            self._run(
                "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
            )
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def start(self):
        settings = "-c timezone=Pacific/Kiritimati -c dynamic_shared_memory_type=mmap"
        options = f"-h 127.0.0.1 -p {self.port} -k '' {settings}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def standby(self):
        return Cluster(self._binaries, self)

    def processes(self):
        postmaster = psutil.Process(int((self.folder / "data" / "postmaster.pid").read_text().split()[0]))
        return [process.pid for process in (postmaster, *postmaster.children())]

    def new_database(self, **settings):
        name = f"audit_{next(self._numbers)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        for setting, value in settings.items():
            sql(self.url("postgres"), f"ALTER DATABASE {name} SET {setting} = '{value}'")
        return self.url(name)

    def drop_database(self, url):
        """Its hundreds of files are quick to remove only until they have reached the disk."""
        sql(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self._binaries / program, "--pgdata=data", *arguments]
        subprocess.run(command, user=_USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def pgbouncer(cluster):
    """The port of a transaction pooler, which resets a connection's settings after each transaction."""
    if (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        pytest.skip("pgbouncer is not installed")
    folder, port = _new_folder(), free_port()
    lines = [
        "[databases]",
        f"* = host=127.0.0.1 port={cluster.port} user=postgres",
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        f"listen_port = {port}",
        "unix_socket_dir =",
        "auth_type = any",
        "pool_mode = transaction",
        "server_reset_query_always = 1",
    ]
    (folder / "pgbouncer.ini").write_text("\n".join([*lines, ""]))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "--quiet", "pgbouncer.ini"], user=_USER, cwd=folder) as process:
        try:
            wait_until(listening)
            yield port
        finally:
            process.kill()
            shutil.rmtree(folder)


class Relay:
    """An address that leads new connections to `target`, a port, as a name in DNS or a load balancer does."""

    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._links = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        for link in list(self._links):
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as far:
            self._links.add(near)
            back = threading.Thread(target=_pump, args=(far, near), daemon=True)
            back.start()
            _pump(near, far)
            back.join()
        self._links.discard(near)


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
