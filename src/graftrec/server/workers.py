"""Running the application under Uvicorn, in this process or in several."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from graftrec.messages import GraftrecError, silenced
from graftrec.server.http import LONG_ADDRESS, as_json
from graftrec.server.loading import ModelLoader
from graftrec.server.schemas import MAX_ADDRESS, UPLOAD_SECONDS
from graftrec.server.warming import warm_up
from graftrec.store.databases import Database

GRACE_SECONDS, KILL_SECONDS = 3, 6
"""After a stop, for requests to finish and for workers to exit. Docker waits for 10."""
_MAX_HEAD = 2 * MAX_ADDRESS
"""Bytes of an address and its headers."""
_METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@dataclass(frozen=True)
class Worker:
    """All that a process needs to serve requests."""

    model: Path
    exclude: Path | None
    database: Database | None
    refusal: str | None
    """Why the store takes no events, if it takes none."""
    scratch: Path
    """A private folder that all workers share."""
    listener: socket.socket
    token: str = field(repr=False)
    loopback_host: str | None
    """The name of the address that is listened on, if that is a loopback address."""
    count: int

    def run(self, loader: ModelLoader) -> None:
        # Prometheus's client reads _METRICS_VARIABLE when it is imported.
        from graftrec.server.app import create_app
        from graftrec.server.service import Service

        service = Service(loader, self.database, self.refusal, self.scratch, self.count)
        config = uvicorn.Config(
            _Interruptible(create_app(service, self.token, self.loopback_host)),
            http=_Connection,
            h11_max_incomplete_event_size=_MAX_HEAD,
            ws="none",
            access_log=False,  # It would be a record of who was asked about.
            log_config=None,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        # Or each full collection would stop all requests for 0.1 s to walk Numba's objects.
        gc.collect()
        gc.freeze()
        try:
            uvicorn.Server(config).run([self.listener])
        finally:
            gc.unfreeze()

    def run_as_child(self) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The parent decides what it means.
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        with suppress(KeyboardInterrupt):
            with silenced():  # The parent has given the notes.
                loader = ModelLoader(self.model, self.exclude, self.scratch, warm_up)
            self.run(loader)


def supervise(worker: Worker) -> None:
    """Keep `worker.count` processes serving until interrupted, replacing any that is killed.

    Uvicorn's own supervisor keeps the program's signal handlers for good, survives SIGHUP, and
    waits without end for a worker that does not exit.
    """
    processes: list[BaseProcess] = []
    os.environ[_METRICS_VARIABLE] = str(worker.scratch)
    try:
        while True:
            while len(processes) < worker.count:
                process = multiprocessing.get_context("spawn").Process(target=worker.run_as_child)
                process.start()
                processes.append(process)
            wait([each.sentinel for each in processes])
            if any((each.exitcode or 0) > 0 for each in processes):
                raise GraftrecError("a worker failed, for the reason above.")
            processes = [each for each in processes if each.is_alive()]
    finally:
        del os.environ[_METRICS_VARIABLE]
        deadline = time.monotonic() + KILL_SECONDS
        for each in processes:
            each.terminate()
        for each in processes:
            each.join(max(0, deadline - time.monotonic()))
            each.kill()
            each.join()


def _stop_with_parent() -> None:
    """Or a parent that was killed would leave its workers holding the port."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


@dataclass(frozen=True)
class _Interruptible:
    """Answers 503 to a request that outlasts the grace, where Uvicorn would log a traceback."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except asyncio.CancelledError:
            if scope["type"] != "http":
                raise
            with suppress(RuntimeError):  # The response had begun.
                await as_json({"detail": "the server is stopping."}, 503)(scope, receive, send)


class _Connection(H11Protocol):
    """A connection that closes when a request's headers stall. Uvicorn would wait for ever.

    It parses with h11. httptools is faster, but takes headers of any size, and loses the body of
    a POST that offers an upgrade to HTTP/2, as `curl --http2` does.
    """

    _is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check = self.loop.call_later(UPLOAD_SECONDS, self._close_if_stalled, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._is_refused:
            super().data_received(data)

    def send_400_response(self, msg: str) -> None:
        """Uvicorn would close with bytes unread, and the client would see only a reset."""
        if len(self.conn.trailing_data[0]) <= _MAX_HEAD:
            return super().send_400_response(msg)
        self._is_refused, response = True, as_json({"detail": LONG_ADDRESS}, 414)
        headers = b"".join(b"%s: %s\r\n" % each for each in response.raw_headers)
        self.transport.write(b"HTTP/1.1 414 URI Too Long\r\nconnection: close\r\n" + headers)
        self.transport.write(b"\r\n" + response.body)
        return self.transport.write_eof()

    def _close_if_stalled(self, answered_before: object) -> None:
        answered = self.cycle if self.cycle and self.cycle.response_complete else None
        if self.cycle is answered_before:
            self.transport.abort()
        else:
            self._check = self.loop.call_later(UPLOAD_SECONDS, self._close_if_stalled, answered)
