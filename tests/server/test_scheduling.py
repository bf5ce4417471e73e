"""Slow work, played by stand-ins that wait until the test lets them go."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from serving import items_of, soon

from graftrec.messages import GraftrecError
from graftrec.server import app, scheduling
from graftrec.server.explorer import history, search
from graftrec.server.live import LiveEvents
from graftrec.server.loading import LoadedModel, ModelLoader
from graftrec.server.schemas import RecommendRequest
from graftrec.server.service import Service

SLOW = [
    ("/recommend", {"user": 2, "why": True}),
    ("/recommend", {"history": [{"item": 1, "rating": 5}]}),
    ("/recommend", {"attributes": {"town": "t1"}}),
    ("/recommend", {"history": [1] * 10_000}),
    ("/recommend", {"exclude": [1] * 2_000}),
    ("/recommend?user=2&k=1000", None),
    ("/similar?item=1&why=true", None),
    ("/recommend?user=2&where=price<3", None),
    ("/explore/search?kind=item&text=book", None),
    ("/explore/history?user=2", None),
]


def test_slow_requests_hold_up_nothing_else(shop_file, write, tmp_path, monkeypatch):
    release, waiting = threading.Event(), []

    def stalled(work):
        def stand_in(*arguments):
            if arguments[1] != [RecommendRequest(user="1")]:
                waiting.append(work)
                assert release.wait(60)
            return work(*arguments)

        return stand_in

    for owner, name in (app, "answers"), (search.SearchIndex, "find"), (history, "events_of"):
        monkeypatch.setattr(owner, name, stalled(getattr(owner, name)))
    monkeypatch.setattr(scheduling, "answers", stalled(scheduling.answers))
    monkeypatch.setattr(scheduling, "SLOW_THREADS", len(SLOW))
    monkeypatch.setattr(scheduling, "SLOW_QUEUE", 1)
    loader = ModelLoader(shop_file, write("out.csv", "item\n"), tmp_path)
    service = Service(loader, None, "no store", tmp_path, 1)

    with TestClient(app.create_app(service, "", None)) as client, ThreadPoolExecutor(20) as pool:

        def ask(address, body=None):
            return pool.submit(client.request, "POST" if body else "GET", address, json=body)

        try:
            running = []
            for address, body in SLOW:
                running.append(ask(address, body))
                soon(lambda: len(waiting) == len(running))
            extra = [ask("/recommend?user=1&k=1000") for _ in range(2)]
            [refused] = soon(lambda: [each for each in extra if each.done()])

            first = items_of(client.get("/recommend?user=1"))[0]
            write("out.csv", f"item\n{first}\n")
            soon(lambda: first not in items_of(client.get("/recommend?user=1")))
            assert client.get("/health").json()["status"] == "ok"
            assert client.get("/metrics").status_code == 200
            assert not any(each.done() for each in running)
        finally:
            release.set()

        assert refused.result().status_code == 503
        assert {each.result().status_code for each in running} == {200}
        [queued] = set(extra) - {refused}
        assert first not in items_of(queued.result())


def test_a_users_stored_events_count_towards_a_slow_request(shop_file, clubs, monkeypatch):
    counts = clubs.events["user"].value_counts()
    monkeypatch.setattr(scheduling, "QUICK_IDS", counts.max() - 1)
    loaded = LoadedModel(shop_file)

    assert not scheduling.is_quick(loaded, RecommendRequest(user=str(counts.idxmax())))
    assert scheduling.is_quick(loaded, RecommendRequest(user=str(counts.idxmin())))


@pytest.mark.parametrize(("loop_seconds", "is_on_loop"), [(60, True), (0, False)])
def test_one_fault_in_a_batch_fails_no_other_request(
    shop_file, tmp_path, monkeypatch, loop_seconds, is_on_loop
):
    sizes = []

    def answers(snapshot, requests, rows):
        sizes.append(len(requests))
        assert (threading.current_thread() is threading.main_thread()) == is_on_loop
        if any(each.user == "bad" for each in requests):
            raise GraftrecError("bad")
        return [each.user for each in requests]

    async def together():
        batcher = scheduling.Batcher(
            ModelLoader(shop_file, None, tmp_path), LiveEvents(None, "no store")
        )
        replies = (batcher.answer(RecommendRequest(user=x)) for x in ("a", "bad", "c", "d"))
        return await asyncio.gather(*replies, return_exceptions=True)

    monkeypatch.setattr(scheduling, "answers", answers)
    monkeypatch.setattr(scheduling, "MAX_BATCH", 3)
    monkeypatch.setattr(scheduling, "LOOP_SECONDS", loop_seconds)
    first, fault, *rest = asyncio.run(together())

    assert (first, type(fault), rest) == ("a", GraftrecError, ["c", "d"])
    assert sizes[0] == 3
