"""The routes that change what the server knows: posting events, and erasing a user."""

import asyncio
import time
from typing import Annotated

from fastapi import FastAPI, HTTPException, Path, Request, Response

from graftrec.data.forgotten import erasure_keys
from graftrec.messages import GraftrecError
from graftrec.server.http import add_post, as_json, check_write, parse_query
from graftrec.server.schemas import (
    MAX_ID,
    ErasureResponse,
    EventsRequest,
    EventsResponse,
    Parameters,
)
from graftrec.server.service import Service
from graftrec.server.upkeep import MAX_PENDING, Upkeep
from graftrec.store.reading import unused_key_notes

QUICK_EVENTS = 50
"""So many are read in well under a millisecond, and so on the event loop."""
ERASURE_SECONDS = 20
"""An erasure that takes longer is answered with 202, and goes on."""


def add_routes(app: FastAPI, service: Service) -> None:
    live, loader = service.live, service.loader

    def admitted(request: Request) -> Upkeep:
        check_write(request)
        if live.refusal is not None or service.upkeep is None:
            raise HTTPException(503, live.refusal)
        return service.upkeep

    async def post_events(request: Request) -> Response:
        """Store all of these events, or none. The next list on any worker reflects them."""
        if (upkeep := admitted(request)).is_full:
            detail = f"the store is at its limit of {MAX_PENDING:,} events: {upkeep.update_problem}"
            raise HTTPException(503, detail, {"Retry-After": "60"})
        rows = (await service.parameters(request, EventsRequest)).events
        loaded = loader.snapshot.loaded
        reading = loaded.reader.read_quickly(rows) if len(rows) <= QUICK_EVENTS else None
        reading = reading or await service.pool.run(request, loaded.reader.read, rows)
        kept = events = reading.events
        if forgotten := loaded.model.data.forgotten:  # An update without the store may have.
            kept = [each for each in events if not forgotten.has_keys(each.people).any()]
        stored, duplicates, erased = await live.add(kept, loaded.positions) if kept else (0, 0, 0)
        erased += len(events) - len(kept)
        counts = {"stored": stored, "duplicates": duplicates, "erased": erased}
        for outcome, number in counts.items():
            service.metrics.events(outcome).inc(number)
        unknown = dict.fromkeys(x.item for x in kept if x.item not in loaded.item_numbers)
        notes = unused_key_notes(reading.unused_keys)
        return as_json(counts | {"unknown": list(unknown), "notes": notes})

    example = {"events": [{"user": "ann", "item": "42", "event_id": "e1"}]}
    add_post(app, "/events", post_events, EventsRequest, EventsResponse, example)
    unfinished = {"model": ErasureResponse, "description": "A file still holds the user."}

    @app.delete("/users/{id:path}", response_model=ErasureResponse, responses={202: unfinished})
    async def erase_user(request: Request, id: Annotated[str, Path()]) -> Response:
        """Erase a user from the store and the model's file, and drop their later events."""
        upkeep, user = admitted(request), id.strip()
        parse_query(request, Parameters)
        if not 0 < len(user) <= MAX_ID:
            raise GraftrecError(f"a user's id has 1 to {MAX_ID:,} characters.")
        number = await live.erase(erasure_keys([user]), loader.snapshot.loaded.positions)
        deadline = time.monotonic() + ERASURE_SECONDS
        while not upkeep.has_erased(user, number):
            if (problem := upkeep.obstacle(number)) or time.monotonic() > deadline:
                cause = problem or "the files are still being rewritten. Ask again to find out."
                detail = f"no list uses this user's data any more, but {cause}"
                return as_json({"erased": False, "detail": detail}, 202)
            await asyncio.sleep(0.05)
        return as_json({"erased": True, "detail": "the store and the model hold no such user."})
