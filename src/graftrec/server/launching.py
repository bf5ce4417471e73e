"""`serve`."""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from graftrec.messages import GraftrecError, quote
from graftrec.server.store import ModelStore
from graftrec.util.extras import need_extra
from graftrec.util.paths import PathLike
from graftrec.util.progress import Reporter

MAX_WORKERS = 256


TOKEN_VARIABLE = "GRAFTREC_TOKEN"
SETTINGS_VARIABLE = "GRAFTREC_SERVER"


class ServerSettings(BaseModel, frozen=True):
    model: Path
    exclude: Path | None
    scratch: Path
    """A private folder that all workers share."""
    loopback_host: str | None
    workers: int


def serve(
    model: PathLike,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    exclude: PathLike | None = None,
) -> None:
    """Answer HTTP requests until interrupted.

    Args:
        model: A saved model. It is opened anew whenever the file is replaced.
        host: Any but a loopback address needs a token in the variable GRAFTREC_TOKEN.
        port: 0 picks a free one.
        workers: Processes, which share the model's memory.
        exclude: A file of items to leave out of every list. It too may be replaced.
    """
    need_extra("serve", "serve")
    import uvicorn

    if not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise GraftrecError(f"--workers takes 1 to {MAX_WORKERS}, not {quote(workers)}.")
    with _listening(host, port) as listener, TemporaryDirectory(prefix="graftrec-") as scratch:
        address, port = listener.getsockname()[:2]
        settings = ServerSettings(
            model=Path(model).expanduser().absolute(),
            exclude=None if exclude is None else Path(exclude).expanduser().absolute(),
            scratch=Path(scratch),
            loopback_host=host if ipaddress.ip_address(address).is_loopback else None,
            workers=workers,
        )
        # So that a bad file is an error here, and not a worker's traceback.
        ModelStore(settings.model, settings.exclude, settings.scratch)
        variables = {SETTINGS_VARIABLE: settings.model_dump_json()}
        if workers > 1:
            variables["PROMETHEUS_MULTIPROC_DIR"] = scratch
        place = f"[{address}]" if ":" in address else address
        Reporter().say(f"serving {model} at http://{place}:{port}/ (Ctrl-C stops it)")
        with _environment(variables):
            # The access log would be a record of who was asked about.
            uvicorn.run(
                "graftrec.server.app:from_environment",
                factory=True,
                fd=listener.fileno(),
                workers=workers,
                access_log=False,
                log_config=None,
            )


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or os.environ.get(TOKEN_VARIABLE)):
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
def _environment(variables: dict[str, str]) -> Iterator[None]:
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
