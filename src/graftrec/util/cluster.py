"""Work on a Dask cluster whose workers share no disk with the caller."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

from graftrec.messages import GraftrecError
from graftrec.util.extras import need_extra

R = TypeVar("R")

CONNECT_SECONDS, WORKER_SECONDS = 5, 15
_AHEAD = 3
"""Jobs that wait for each thread. More would only fill the scheduler's memory."""


@dataclass(frozen=True)
class Cluster:
    """Each job is called with one shared object, which is sent once."""

    client: Any
    shared: Any

    @classmethod
    @contextmanager
    def opened(cls, address: str, shared: object) -> Iterator["Cluster"]:
        need_extra("cluster", "--cluster")
        from distributed import Client

        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GraftrecError(
                f"no Dask scheduler answers at {address}: {error}\n"
                "  Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
            ) from error
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _check_workers(client, address)
            # As a task and not by `scatter`: then the scheduler has a copy if its worker dies.
            yield cls(client, client.submit(_Parcel(shared).open, pure=False))

    @property
    def threads(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def call(self, job: Callable[[Any], R]) -> R:
        return _result(self.client.submit(job, self.shared, pure=False))

    def map(self, jobs: Iterable[Callable[[Any], R]]) -> Iterator[R]:
        """The results, in order."""
        waiting: deque[Any] = deque()
        most = _AHEAD * self.threads
        for job in jobs:
            waiting.append(self.client.submit(job, self.shared, pure=False))
            if len(waiting) > most:
                yield _result(waiting.popleft())
        while waiting:
            yield _result(waiting.popleft())


@dataclass(frozen=True)
class _Parcel:
    """Dask would take a plain argument apart, in search of tasks."""

    content: object

    def open(self) -> object:
        return self.content


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise GraftrecError(
            f"the scheduler at {address} has no workers. Start some with: dask worker {address}"
        ) from None
    ours = version("graftrec")
    theirs = client.run(version, "graftrec", on_error="return")
    with suppress(PackageNotFoundError):
        theirs[address] = None
        theirs[address] = client.run_on_scheduler(version, "graftrec")
    if others := [place for place, found in theirs.items() if found != ours]:
        raise GraftrecError(f"{others[0]} lacks graftrec {ours}. Install it on the whole cluster.")


def _result(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as error:
        raise GraftrecError("one job killed several workers. Give each more memory.") from error
    except CancelledError as error:
        raise GraftrecError("lost the connection to the Dask scheduler.") from error
