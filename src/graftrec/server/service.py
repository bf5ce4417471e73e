"""The parts of one worker, which its routes share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fastapi import Request

from graftrec.messages import note
from graftrec.server.handlers import owners_of
from graftrec.server.http import Model, parse_body, parse_query, read_body
from graftrec.server.live import LiveEvents, Rows
from graftrec.server.loading import POLL_SECONDS, ModelLoader, Snapshot
from graftrec.server.metrics import Metrics
from graftrec.server.scheduling import SlowPool, in_thread
from graftrec.server.upkeep import Upkeep
from graftrec.store.databases import Database

T = TypeVar("T")

QUICK_BODY = 20_000
"""Bytes that are parsed in well under a millisecond, and so on the event loop."""


class Service:
    def __init__(
        self,
        loader: ModelLoader,
        database: Database | None,
        refusal: str | None,
        scratch: Path,
        workers: int,
    ) -> None:
        """`refusal` says why no events are taken, if none are."""
        self.loader, self.database = loader, database
        self.live, self.pool = LiveEvents(database, refusal), SlowPool()
        self.upkeep = None if database is None else Upkeep(database, loader, scratch)
        self.metrics = Metrics(workers, self._gauges)

    @property
    def problems(self) -> list[str]:
        of_store = [*(self.upkeep.problems if self.upkeep else ()), self.live.write_problem]
        return [*self.loader.problems, *dict.fromkeys(filter(None, of_store))]

    @contextmanager
    def running(self) -> Iterator[None]:
        """With the threads that reload the files and keep up the store."""
        stopping = threading.Event()
        tasks = [self._reload, *([self.upkeep.run] if self.upkeep else [])]
        threads = [threading.Thread(target=each, args=[stopping], daemon=True) for each in tasks]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            self.live.close()
            for thread in threads:
                thread.join(0.5)  # A long reload is not worth waiting for.

    async def parameters(self, request: Request, model: type[Model]) -> Model:
        """From a GET's address or a POST's body."""
        if request.method == "GET":
            return parse_query(request, model)
        if len(body := await read_body(request)) <= QUICK_BODY:
            return parse_body(body, model)
        return await self.pool.run(request, parse_body, body, model)

    async def slowly(
        self, request: Request, work: Callable[[Snapshot, Any, Rows], T], asked: list[Any]
    ) -> T:
        """Do `work` in the pool, with the store's rows of the users that are `asked` about."""
        async with self.pool.turn(request):
            snapshot = self.loader.snapshot  # Only now, so that it has the latest exclusions.
            loaded = snapshot.loaded
            rows = await self.live.rows_of(owners_of(loaded, asked), loaded.positions)
            return await in_thread(work, snapshot, asked, rows)

    def _reload(self, stopping: threading.Event) -> None:
        while not stopping.wait(POLL_SECONDS):
            known = self.loader.problems
            self.loader.refresh()
            for problem in set(self.loader.problems) - set(known):
                note(f"still serving the earlier file: {problem}")

    def _gauges(self) -> tuple[str, dict[str, float]]:
        loaded, upkeep = self.loader.snapshot.loaded, self.upkeep
        gauges = {"bad_files": float(len(self.loader.problems))}
        if (fitted_at := loaded.model.card.fitted_at) is not None:
            gauges["model_fitted_timestamp_seconds"] = fitted_at.timestamp()
        if upkeep is not None:
            gauges["store_up"] = not (upkeep.store_problem or self.live.write_problem)
            gauges["pending_events"] = upkeep.pending
        return str(loaded.stamp["version"]), gauges
