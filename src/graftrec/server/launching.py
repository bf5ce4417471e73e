"""`serve`: check the settings, listen, and clean up however the server stops."""

import gc
import ipaddress
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path

from graftrec.messages import GraftrecError, note, quote
from graftrec.server.loading import ModelLoader
from graftrec.server.warming import warm_up
from graftrec.store.databases import Database, Sqlite, default_store, find_database
from graftrec.store.event_store import EventStore, StoreError
from graftrec.util.extras import need_extra
from graftrec.util.paths import PathLike
from graftrec.util.progress import Reporter
from graftrec.util.scratch import scratch_folder

MAX_WORKERS = 256
TOKEN_VARIABLE = "GRAFTREC_TOKEN"


def serve(
    model: PathLike,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    exclude: PathLike | None = None,
    store: PathLike | None = None,
) -> None:
    """Answer HTTP requests until Ctrl-C, SIGTERM or SIGHUP.

    Args:
        model: A saved model. It is opened anew whenever the file is replaced.
        host: Any but a loopback address needs a token in the variable GRAFTREC_TOKEN.
        port: 0 picks a free one.
        workers: Processes, which share the model's memory. With more than one, a script must call
            `serve` under `if __name__ == "__main__":`.
        exclude: A file of items to leave out of every list. It too may be replaced.
        store: Where posted events are kept: a postgresql:// address, an SQLite file, or "none" to
            take no events. The default is the file MODEL.events.sqlite.
    """
    need_extra("serve", "serve")
    from graftrec.server.workers import Worker, supervise

    if not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise GraftrecError(f"--workers takes 1 to {MAX_WORKERS}, not {quote(workers)}.")
    token = _token()
    with (
        _unwinding_on_signals(),
        _listening(host, port, bool(token)) as listener,
        scratch_folder() as scratch,
    ):
        address, port = listener.getsockname()[:2]
        path = Path(model).expanduser().absolute()
        excluded = None if exclude is None else Path(exclude).expanduser().absolute()
        # Here, so that a bad file is an error and not a worker's traceback, and so that the
        # workers find the kernels compiled.
        loader = ModelLoader(path, excluded, scratch, warm_up)
        worker = Worker(
            path,
            excluded,
            *_opened_store(path, store),
            scratch=scratch,
            listener=listener,
            token=token,
            loopback_host=host if ipaddress.ip_address(address).is_loopback else None,
            count=workers,
        )
        place = f"[{address}]" if ":" in address else address
        Reporter().say(f"serving {model} at http://{place}:{port}/ (Ctrl-C stops it)")
        if workers == 1:
            worker.run(loader)
        else:
            del loader  # Each worker opens its own.
            gc.collect()  # Numba's loading leaves cycles, which would keep the model mapped.
            supervise(worker)


def _opened_store(model: Path, store: PathLike | None) -> tuple[Database | None, str | None]:
    """The store's database, and why it takes no events if it takes none.

    A store that was asked for must work. Without the default one, lists are served all the same.
    """
    if (database := find_database(store or default_store(model))) is None:
        return None, "this server takes no events, since it runs with --store none."
    try:
        if not database.is_writable:
            raise StoreError(
                f"cannot write {database}: its folder or file is read-only or missing."
            )
        with EventStore(database) as events:
            events.create()
    except StoreError as error:
        if store or not isinstance(database, Sqlite):
            raise
        note(refusal := f"this server takes no events: {error} Name another store with --store.")
        return replace(database, is_writable=False) if database.path.exists() else None, refusal
    return database, None


def _token() -> str:
    """The token, or "" for none. One from a file often ends in a line break."""
    given = os.environ.get(TOKEN_VARIABLE)
    token = (given or "").strip()
    if given is not None and not token:
        note(f"{TOKEN_VARIABLE} is blank, so there is no token.")
    if not token.isprintable():
        raise GraftrecError(
            f"{TOKEN_VARIABLE} has a line break or another unprintable character within it.\n"
            "  No client could send that. Make a token with: openssl rand -hex 32"
        )
    return token


def _listening(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or has_token):
            raise GraftrecError(
                f"lists reveal what people did, so listening on {host} needs a token.\n"
                f"  Put a long random one in {TOKEN_VARIABLE}. Clients send it as a bearer token."
            )
        listener = socket.create_server((address[0], port), family=family, backlog=2048)
    except (OSError, OverflowError, UnicodeError) as error:
        raise GraftrecError(f"cannot listen on {quote(host)}, port {port}: {error}.") from error
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Leave the block on SIGTERM or SIGHUP, and only then pass SIGTERM on to the program."""
    is_stopping = False

    def stop(*_: object) -> None:
        nonlocal is_stopping
        if not is_stopping:  # A second signal must not cut the cleaning short.
            is_stopping = True
            raise KeyboardInterrupt

    earlier = {}
    if threading.current_thread() is threading.main_thread():
        earlier[signal.SIGTERM] = signal.signal(signal.SIGTERM, stop)
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Under nohup it stays ignored.
            # As SIGTERM, so that Uvicorn finishes the requests in progress.
            earlier[signal.SIGHUP] = signal.signal(
                signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM)
            )
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if is_stopping:
        signal.raise_signal(signal.SIGTERM)
