"""Signals, and clients that stall."""

import signal
import socket

import psutil
import pytest
from serving import served, soon

UPLOAD = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n"
IN_PYTHON = "import graftrec, sys; graftrec.serve(sys.argv[2], port=0, workers=int(sys.argv[-1]))"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where the server keeps its copy of the model."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return lambda: list(tmp_path.glob("graftrec-*"))


def sending(client, message):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    connection.sendall(message)
    return connection


def workers_of(client):
    children = psutil.Process(client.process.pid).children()
    return [each for each in children if "--multiprocessing-fork" in each.cmdline()]


def have_ended(processes):
    try:
        return all(not x.is_running() or x.status() == psutil.STATUS_ZOMBIE for x in processes)
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("script", "workers", "stop"),
    [
        (None, 1, signal.SIGHUP),
        (None, 2, signal.SIGTERM),
        (IN_PYTHON, 1, signal.SIGTERM),
        (IN_PYTHON, 2, signal.SIGHUP),
    ],
    ids=["command-1-HUP", "command-2-TERM", "python-1-TERM", "python-2-HUP"],
)
def test_a_signal_stops_it_during_a_stalled_upload(shop_file, temporary, script, workers, stop):
    with (
        served(shop_file, "--workers", workers, script=script) as client,
        sending(client, UPLOAD + b"Expect: 100-continue\r\n\r\n") as upload,
    ):
        assert b"100 Continue" in upload.recv(1000)
        assert temporary()
        children = workers_of(client)

        client.process.send_signal(stop)

        assert client.process.wait(30) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        assert b" 503 " in upload.recv(1000)
        assert have_ended(children)
        assert not temporary()
        assert "Traceback" not in client.log.read_text()


def test_work_that_never_ends_does_not_hold_up_ctrl_c(shop_file, temporary):
    script = (
        "import signal, sys, time, graftrec.server.app as app\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "app.answers = lambda *_: (print('stuck', file=sys.stderr), time.sleep(600))\n"
    )
    request = b"GET /similar?item=1&why=1 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with (
        served(shop_file, "--workers", 1, script=script + IN_PYTHON) as client,
        sending(client, request),
    ):
        soon(lambda: "stuck" in client.log.read_text())
        client.process.send_signal(signal.SIGINT)

        assert client.process.wait(30) == 0
        assert not temporary()


def test_a_killed_worker_is_replaced_and_none_outlives_its_parent(shop_file, temporary):
    with served(shop_file, "--workers", 2) as client:
        victim, _ = workers_of(client)
        victim.kill()
        soon(lambda: not victim.is_running() and len(workers_of(client)) == 2)
        children = workers_of(client)

        client.process.kill()

        soon(lambda: have_ended(children))


def test_stalled_clients_are_cut_off_and_nohup_is_honoured(shop_file):
    script = (
        "import signal, graftrec.server.schemas as schemas\n"
        "signal.signal(signal.SIGHUP, signal.SIG_IGN)\n"
        "schemas.UPLOAD_SECONDS = 1\n"
    )
    with (
        served(shop_file, "--workers", 1, script=script + IN_PYTHON) as client,
        sending(client, UPLOAD + b"\r\n{") as in_body,
        sending(client, UPLOAD) as in_headers,
        sending(client, b"") as silent,
    ):
        client.process.send_signal(signal.SIGHUP)

        with in_body.makefile("rb") as response:
            assert response.read().startswith(b"HTTP/1.1 408")
        assert in_headers.recv(1) == silent.recv(1) == b""
        assert client.get("/health", headers={"Connection": "close"}).status_code == 200
