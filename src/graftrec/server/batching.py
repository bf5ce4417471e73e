"""Plain requests that arrive together are scored together, for little more than one costs."""

import asyncio
from collections import defaultdict

from graftrec.server.handlers import Json, answers, kind_of
from graftrec.server.schemas import RecommendRequest
from graftrec.server.store import ModelStore

MAX_BATCH = 64


class Batcher:
    def __init__(self, store: ModelStore) -> None:
        self._store = store
        self._waiting: list[tuple[RecommendRequest, asyncio.Future[Json]]] = []

    async def answer(self, request: RecommendRequest) -> Json:
        if request.why or not request.is_plain:  # Too slow to hold the others up for.
            return (await asyncio.to_thread(answers, self._store.snapshot, [request]))[0]
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0)
        self._waiting.append((request, reply := loop.create_future()))
        return await reply

    def _gather(self, before: int) -> None:
        """No timer: it waits only for as long as each turn of the loop brings more."""
        if before < len(self._waiting) < MAX_BATCH:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting))
            return
        waiting, self._waiting, kinds = self._waiting, [], defaultdict(list)
        for request, reply in waiting:
            if not reply.cancelled():
                kinds[kind_of(request)].append((request, reply))
        for alike in kinds.values():
            requests, replies = zip(*alike, strict=True)
            try:
                results = answers(self._store.snapshot, list(requests))
            except Exception as error:  # Or its requests would wait for ever.
                for reply in replies:
                    reply.set_exception(error)
            else:
                for reply, result in zip(replies, results, strict=True):
                    reply.set_result(result)
