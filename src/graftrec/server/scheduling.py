"""Where a request's work runs, so that a slow one holds up nothing but other slow ones."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import HTTPException, Request

from graftrec.server.handlers import Json, answers, owners_of
from graftrec.server.live import LiveEvents, Rows
from graftrec.server.loading import LoadedModel, ModelLoader
from graftrec.server.schemas import ListRequest, RecommendRequest

T = TypeVar("T")
_Waiting = tuple[ListRequest, asyncio.Future[Json]]

MAX_BATCH = 64
QUICK_K, QUICK_IDS = 100, 1_000
"""Up to these, a request costs about twice what the smallest does (measured on MovieLens)."""
QUICK_RERANKED_K = 20
"""With caps or diversity, which may take a pass for each item of the list."""
LOOP_SECONDS = 0.05
"""Batches leave the event loop while they take longer. A thread for all cost 25% of the rate."""
LOOP_ROWS = 10_000
"""So many of the store's rows take about that long."""
PATIENCE = 0.3
"""After a batch, the next waits for more requests for at most this share of its time."""
SLOW_THREADS, SLOW_QUEUE = 4, 256
"""More threads would only take the interpreter from quick requests more often."""
_BYTES_AN_ID = 8


def is_quick(loaded: LoadedModel, request: ListRequest) -> bool:
    """Whether it asks for a short list from few ids, under rules that have been parsed before.

    The user's events in the model count as ids.
    """
    if request.why or not request.is_plain or request.rules not in loaded.pipelines:
        return False
    listed = sum(len(value) for value in vars(request).values() if isinstance(value, list))
    is_reranked = bool(request.max_per)
    if isinstance(request, RecommendRequest):
        listed += loaded.event_count(request.user) + len(request.after or "") // _BYTES_AN_ID
        is_reranked |= request.is_diversified
    return listed <= QUICK_IDS and request.depth <= (QUICK_RERANKED_K if is_reranked else QUICK_K)


class SlowPool:
    """A few threads and a bounded queue for all work that could take long."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(SLOW_THREADS)
        self._admitted = 0

    async def run(self, request: Request, work: Callable[..., T], *arguments: Any) -> T:
        async with self.turn(request):
            return await in_thread(work, *arguments)

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[None]:
        if self._admitted >= SLOW_THREADS + SLOW_QUEUE:
            raise HTTPException(503, "too many slow requests are waiting.", {"Retry-After": "1"})
        self._admitted += 1
        try:
            async with self._turns:
                # Or clients that time out and retry would keep the queue full of dead work.
                if await request.is_disconnected():
                    raise HTTPException(400, "the client has left.")
                yield
        finally:
            self._admitted -= 1


class Batcher:
    """Scores quick requests that arrive together as one batch, for little more than one costs."""

    def __init__(self, loader: ModelLoader, live: LiveEvents) -> None:
        self._loader, self._live = loader, live
        self._waiting: defaultdict[object, list[_Waiting]] = defaultdict(list)
        self._task: asyncio.Task[None] | None = None
        self._last_seconds = self._wait_until = 0.0
        self._expected = 0
        """How many requests were in progress when the last batch ended."""

    async def answer(self, request: ListRequest) -> Json:
        reply = asyncio.get_running_loop().create_future()
        self._waiting[request.batch_key].append((request, reply))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await reply

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            batch = self._waiting.pop(kind := next(iter(self._waiting)))
            if rest := batch[MAX_BATCH:]:
                self._waiting[kind] = rest  # Behind the other kinds, so that none starves.
            await self._score(batch := batch[:MAX_BATCH])
            self._expected = min(len(batch) + self._count(), MAX_BATCH)
            self._wait_until = time.perf_counter() + PATIENCE * self._last_seconds

    async def _gather(self) -> None:
        """Wait while requests keep coming, and briefly for the clients that were just answered.

        Otherwise clients fall into two groups that take turns, and each batch is half as large.
        """
        while len(self._waiting) == 1 and time.perf_counter() < self._wait_until:
            if self._count() >= self._expected:
                break
            await asyncio.sleep(0.0005)
        before = 0
        while before < min(self._count(), MAX_BATCH):
            before = self._count()
            await asyncio.sleep(0)

    def _count(self) -> int:
        return sum(map(len, self._waiting.values()))

    async def _score(self, batch: list[_Waiting]) -> None:
        requests, replies = [each for each, _ in batch], [each for _, each in batch]
        snapshot = self._loader.snapshot

        def score(rows: Rows) -> list[Json]:
            started = time.perf_counter()
            results = answers(snapshot, requests, rows)
            self._last_seconds = time.perf_counter() - started
            return results

        try:
            loaded = snapshot.loaded
            rows = await self._live.rows_of(owners_of(loaded, requests), loaded.positions)
            is_brief = (
                self._last_seconds < LOOP_SECONDS and sum(map(len, rows.values())) < LOOP_ROWS
            )
            results = score(rows) if is_brief else await in_thread(score, rows)
        except Exception as error:
            if len(batch) > 1:  # One request's fault must not fail the others.
                for each in batch:
                    await self._score([each])
            elif not replies[0].cancelled():
                replies[0].set_exception(error)
        else:
            for reply, result in zip(replies, results, strict=True):
                if not reply.cancelled():
                    reply.set_result(result)


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """As `asyncio.to_thread`, but the process can exit while the work still runs."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
