"""A real PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

PASSWORD = "s3cr#t/p@ss"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_postgres():
    with postgres_server() as server:
        yield server.address


@contextmanager
def postgres_server():
    """Yield its `address`, with functions to `stop` it abruptly and to `start` it again."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if (initdb := shutil.which("initdb") or next(reversed(debian), None)) is None:
        pytest.skip("install the PostgreSQL server to test against it")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
    port, programs = free_port(), Path(initdb).resolve().parent
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "ann", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k {folder}"
        server = SimpleNamespace(
            address=f"postgresql://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres",
            start=lambda: run("pg_ctl", "-w", "-l", "log", "-o", options, "start"),
            stop=lambda: run("pg_ctl", "-m", "immediate", "stop"),
        )
        server.start()
        try:
            yield server
        finally:
            server.stop()
