"""The store within one process: how events are read, taken into a model, and deleted."""

import threading
import time
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from serving import soon

import graftrec
from graftrec import GraftrecError
from graftrec.data.forgotten import erasure_keys
from graftrec.server import live, upkeep
from graftrec.server.app import create_app
from graftrec.server.handlers import owners_of, stored_events
from graftrec.server.loading import LoadedModel, ModelLoader
from graftrec.server.schemas import RecommendRequest
from graftrec.server.service import Service
from graftrec.store.databases import default_store, find_database
from graftrec.store.event_store import EventStore

DAY = 86_400


def fit(events, **arguments):
    how = {} if "like" in arguments else {"model": "ease", "validate": "none"}
    return graftrec.fit(events, quiet=True, **how, **arguments)


@pytest.fixture(scope="module")
def log(clubs):
    times = int(time.time()) - 30 * DAY + 60 * np.arange(len(clubs.events))
    return clubs.events.assign(time=times, event=np.where(times % 7 < 3, "view", "purchase"))


@pytest.fixture(scope="module")
def loaded(log, tmp_path_factory):
    fit(log).save(path := tmp_path_factory.mktemp("store") / "m.graft")
    return LoadedModel(path)


@pytest.fixture
def path(loaded, tmp_path):
    loaded.model.save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


@pytest.fixture
def store(path):
    with EventStore(find_database(default_store(path))) as store:
        store.create()
        yield store


@pytest.fixture
def post(loaded, store):
    def post(user, *items, **columns):
        rows = [{"user": user, "item": x, "event": "purchase", **columns} for x in items]
        return store.add([loaded.reader.read(rows).events], {})[0]

    return post


def items_of(model, user="ann"):
    data = model.data
    events = data.events.of_users(data.users.find(pd.Index([user])))
    return Counter(data.items.ids[events.item])


def with_row(log, item, seconds_ago=5):
    row = {"user": "ann", "item": item, "event": "purchase", "time": int(time.time()) - seconds_ago}
    return pd.concat([log, pd.DataFrame([row])])


IDS = st.sampled_from(["ann", 7, "7.0", "'7", " 7 ", "1e+17", "null", "a|b", "é", 2.5, ""])
ROWS = st.fixed_dictionaries(
    {"user": IDS, "item": IDS, "event": st.sampled_from(["view", "Purchase", "impression"])},
    optional={"time": st.sampled_from([1.7e9, 1_700_000_000_123, "2024-05-06T07:08:09+02:00", 12])},
)


@given(ROWS)
def test_the_quick_way_reads_a_row_as_a_table_would_be(loaded, row):
    loaded.reader.read([row | {"user": "ann", "item": 1}])
    if (quick := loaded.reader.read_quickly([row])) is not None:
        slow = loaded.reader.read([row])
        assert [x._replace(received=0) for x in quick.events] == [
            x._replace(received=0) for x in slow.events
        ]


def test_a_plain_row_takes_the_quick_way_and_an_unknown_type_is_refused(loaded):
    row = {"user": "ann", "item": 1, "event": "view", "time": "2024-05-06"}
    loaded.reader.read([row])

    assert loaded.reader.read_quickly([row | {"user": "bob", "item": 2, "time": 1.7e9}])
    with pytest.raises(GraftrecError, match="frobnicate"):
        loaded.reader.read([row | {"event": "frobnicate"}])


@pytest.mark.parametrize("name", ["format-1-ease.graft", "format-3-auto.graft"])
def test_a_model_of_an_older_format_takes_sessions_too(name):
    old = LoadedModel(Path(__file__).parents[1] / "fixtures" / name)

    [event] = old.reader.read([{"session": "tab-1", "item": "1"}]).events

    assert owners_of(old, [RecommendRequest(session="tab-1")]) == {event.owner}


def test_only_recent_events_are_happening_now(loaded, store, post):
    post("now", 1)
    post("dated now", 1, time=time.time() - 600)
    post("yesterday", 1, time=time.time() - DAY)
    asked = [RecommendRequest(user=x) for x in ("now", "dated now", "yesterday", "1")]
    rows = {each.owner: [each] for each in store.rows_after({}, 3)}

    assert stored_events(loaded, asked, rows)[1].is_live.tolist() == [True, True, False, False]


def test_an_update_takes_each_event_once_with_its_new_item(path, post):
    post("ann", 1, 1, "new")
    graftrec.update(path)
    post("ann", 2)
    graftrec.update(path)

    assert items_of(graftrec.update(path)) == {"1": 2, "2": 1, "new": 1}


@pytest.mark.parametrize("steps", ["ul", "lu", "ur", "ru", "nu", "rr", "url", "ulr"])
def test_an_event_that_the_shops_log_has_too_counts_once(path, post, log, steps):
    post("ann", 1, 2)
    later = with_row(log, 1)
    ways = {
        "u": lambda: graftrec.update(path),
        "l": lambda: graftrec.update(path, events=later[-1:], store="none"),
        "r": lambda: fit(later, like=path).save(path),
        "n": lambda: fit(later).save(path),
    }
    for step in steps:
        ways[step]()
    assert items_of(graftrec.load(path)) == {"1": 1, "2": 1}

    post("ann", 1)
    assert items_of(graftrec.update(path)) == {"1": 2, "2": 1}


def test_a_refit_keeps_what_was_posted_and_taken_in_while_it_ran(path, post, log):
    post("ann", 1)
    refit = fit(log, like=path)
    post("ann", 2)
    graftrec.update(path)
    post("ann", 3)
    refit.save(path)

    assert items_of(graftrec.update(path)) == {"1": 1, "2": 1, "3": 1}


def test_forget_clears_the_store_too(path, post):
    post("Person-7q", 1, 2)
    post("ann", 1)

    model = graftrec.update(path, forget=["Person-7q"])

    assert not [x for x in path.parent.iterdir() if b"Person-7q" in x.read_bytes()]
    assert post("Person-7q", 3).erased == 1
    assert items_of(model) == {"1": 1}


def test_a_new_fit_leaves_out_those_whom_the_store_has_erased(path, store, log, cli):
    store.erase(erasure_keys(["ann"]), {})
    with_row(log, 1).to_csv(events := path.with_name("log.csv"), index=False)

    assert cli("fit", events, "--model=ease", "--validate=none", "-o", path)[0] == 0
    assert "ann" not in graftrec.load(path).data.users.ids


@pytest.fixture
def service(path, store, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    service = Service(ModelLoader(path, None, scratch), store.database, None, scratch, 1)
    yield service
    service.live.close()


def test_another_servers_erasure_reaches_this_ones_file(path, store, service):
    store.erase(erasure_keys(["1"]), {})
    service.upkeep.step()

    assert "1" not in graftrec.load(path).data.users.ids


def test_a_server_that_cannot_write_its_model_says_so_and_limits_the_store(service, monkeypatch):
    monkeypatch.setattr(upkeep, "write", Mock(side_effect=GraftrecError("the disk is read-only.")))
    monkeypatch.setattr(upkeep, "MAX_PENDING", 3)
    body = {"events": [{"user": "ann", "item": 1}]}

    with TestClient(create_app(service, "", None)) as client:
        erasure = client.delete("/users/1")
        assert (erasure.status_code, erasure.json()["erased"]) == (202, False)
        assert "the disk is read-only" in erasure.json()["detail"]
        assert client.get("/recommend?user=1").json()["basis"] == "popularity"
        assert "1" not in [str(x["user"]) for x in client.get("/audience?item=1").json()["users"]]

        soon(lambda: client.post("/events", json=body).status_code == 503)
        assert client.get("/health").json()["status"] == "degraded"


def test_a_store_that_hangs_holds_up_no_list(service, post, monkeypatch):
    release, rows_of = threading.Event(), EventStore.rows_of
    monkeypatch.setattr(EventStore, "rows_of", lambda *x: release.wait(60) and rows_of(*x))
    monkeypatch.setattr(live, "READ_SECONDS", 0.1)
    service.live.close()
    service.live = live.LiveEvents(service.database, None)
    post("ann", 1)

    with TestClient(create_app(service, "", None)) as client:
        assert client.get("/recommend?user=ann").json()["basis"] == "popularity"
        assert client.get("/recommend?user=1").json()["basis"] == "history"
        release.set()
        soon(lambda: client.get("/recommend?user=ann").json()["basis"] == "history")


def test_the_server_keeps_the_store_small(path, store, post, service, monkeypatch):
    monkeypatch.setattr(upkeep, "UPDATE_AT", 3)
    monkeypatch.setattr(upkeep, "RETRY_SECONDS", 0)
    loader, keeper = service.loader, service.upkeep

    def rows_left():
        for _ in range(3):
            keeper.step()
            loader.refresh()
        return len(store.rows_after({}, 100))

    post("ann", 1, 2, 3)
    assert rows_left() == 3
    assert items_of(graftrec.load(path)) == {"1": 1, "2": 1, "3": 1}

    monkeypatch.setattr(upkeep, "KEEP_SECONDS", 0)
    post("ann", 4)
    assert (rows_left(), keeper.pending) == (1, 1)
    assert items_of(graftrec.update(path)) == {"1": 1, "2": 1, "3": 1, "4": 1}


@pytest.mark.parametrize(
    ("address", "cause"), [("mysql://localhost/shop", "no mysql://"), ("none", "nothing to update")]
)
def test_an_unusable_store_is_an_error(path, address, cause):
    with pytest.raises(GraftrecError, match=cause):
        graftrec.update(path, store=address)
