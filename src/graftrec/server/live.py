"""The event store as requests see it: reads that never hang, and writes committed in groups."""

import asyncio
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from graftrec.store.databases import WAIT_SECONDS, Database
from graftrec.store.event_store import EventStore, Positions, Receipt, StoreError
from graftrec.store.posted import PostedEvent

T = TypeVar("T")
Rows = dict[int, list[PostedEvent]]
"""Rows of the store by their owner, each in the order of their arrival."""

READ_SECONDS, WRITE_SECONDS = 2, WAIT_SECONDS + 2
"""After so long, a list is made without the store, and a write is refused."""
_STEP_SECONDS = 0.1


class LiveEvents:
    """Each list reads its user's rows from the store, so no worker has any to keep in step."""

    def __init__(self, database: Database | None, refusal: str | None) -> None:
        """`refusal` says why no events are taken, if none are."""
        self.refusal = refusal
        self.write_problem: str | None = None
        """Why the last write failed, if it did."""
        self._reader = _StoreThread(database, READ_SECONDS) if database else None
        self._writer = _StoreThread(database, WRITE_SECONDS) if database and not refusal else None
        self._waiting: list[tuple[list[PostedEvent], asyncio.Future[Receipt]]] = []
        self._task: asyncio.Task[None] | None = None

    async def rows_of(self, owners: Collection[int], model: Positions) -> Rows:
        """What the model lacks of these owners. While the store is down, that is nothing."""
        found: Rows = defaultdict(list)
        if owners and self._reader is not None:
            with suppress(StoreError):
                for row in sorted(await self._reader.run(EventStore.rows_of, owners, model)):
                    found[row.owner].append(row)
        return found

    async def add(self, events: list[PostedEvent], model: Positions) -> Receipt:
        """Returns once they are on disk. Requests that come meanwhile share the next commit."""
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((events, reply))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._commit_all(model))
        return await reply

    async def erase(self, keys: list[int], model: Positions) -> int:
        return await self._write(EventStore.erase, keys, model)

    def close(self) -> None:
        for each in filter(None, (self._reader, self._writer)):
            each.close()

    async def _commit_all(self, model: Positions) -> None:
        while self._waiting:
            (requests, replies), self._waiting = zip(*self._waiting, strict=True), []
            try:
                receipts = await self._write(EventStore.add, requests, model)
            except Exception as error:
                for reply in (each for each in replies if not each.cancelled()):
                    reply.set_exception(error)
            else:
                for reply, receipt in zip(replies, receipts, strict=True):
                    if not reply.cancelled():
                        reply.set_result(receipt)

    async def _write(self, method: Callable[..., T], *arguments: Any) -> T:
        assert self._writer is not None
        try:
            result = await self._writer.run(method, *arguments)
        except StoreError as error:
            self.write_problem = str(error)
            raise
        self.write_problem = None
        return result


class _StoreThread:
    """A connection on a thread of its own, so that a database that hangs holds up nothing else."""

    def __init__(self, database: Database, patience: float) -> None:
        self._store, self._patience, self._is_stalled = EventStore(database), patience, False
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    async def run(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call a method of `EventStore`. Once a call has hung, others fail at once."""
        future: Future[T] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(method(self._store, *arguments))
                except Exception as error:
                    future.set_exception(error)

        if not self._is_stalled:
            self._jobs.put(job)
            result = asyncio.wrap_future(future)
            # In steps, so that a pause of this whole process is not blamed on the database.
            for _ in range(round(self._patience / _STEP_SECONDS)):
                if (await asyncio.wait([result], timeout=_STEP_SECONDS))[0]:
                    return result.result()
            result.cancel()
        if not self._is_stalled:
            self._is_stalled = True
            self._jobs.put(self._wait_for_answer)
        raise StoreError(f"the store, {self._store.database}, does not answer.")

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join(0.5)

    def _work(self) -> None:
        with self._store:
            while job := self._jobs.get():
                job()

    def _wait_for_answer(self) -> None:
        """Any prompt answer will do: asking a database that refuses at once costs nothing."""
        while self._is_stalled:
            started = time.monotonic()
            with suppress(StoreError):
                self._store.state()
            self._is_stalled = time.monotonic() - started > READ_SECONDS
