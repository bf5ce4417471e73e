"""Posting events to a server of two workers and erasing users, with each kind of store."""

import json
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psycopg
import pytest
from serving import items_of, served, soon

import graftrec

GONE = "Person-7q"
ANEW = {"Connection": "close"}
"""So that requests reach either worker."""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def live(request, shop):
    """A client, with the `folder` of the model and of all temporary files, and its `store`."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, TMPDIR=name):
        shop.save(path := Path(name, "shop.graft"))
        rows = pd.DataFrame({"user": GONE, "item": [1, 4], "rating": 5})
        graftrec.update(path, events=rows, users=pd.DataFrame({"user": [GONE], "town": "t1"}))
        store = None
        if request.param == "postgres":
            store = f"{request.getfixturevalue('postgres').address}#live"
        with served(path, "--workers", 2, *["--store", store] * bool(store)) as client:
            client.folder, client.store = path.parent, store
            yield client


def post(client, *events):
    return client.post("/events", json={"events": events}, headers=ANEW).raise_for_status().json()


def ask(client, **body):
    return client.post("/recommend", json=body, headers=ANEW)


def test_the_next_list_is_that_of_a_history_that_is_happening_now(live, shop):
    clicks = []
    for item in (1, 7, 4, 13, 10, 2):
        clicks.append(item)
        assert post(live, {"user": "newcomer", "item": item})["stored"] == 1
        pair = {"requests": [{"user": "newcomer", "k": 60}, {"history": clicks, "k": 60}]}
        posted, given = live.post("/recommend/batch", json=pair, headers=ANEW).json()["results"]

        assert [x["item"] for x in posted["items"]] == [x["item"] for x in given["items"]]
        assert not {*clicks} & {*items_of(ask(live, user="newcomer", k=60))}


def test_a_session_works_at_once_and_joins_its_user(live):
    post(live, {"session": "tab-1", "item": 3}, {"session": "tab-1", "item": 6})

    assert ask(live, session="tab-1").json()["basis"] == "history"
    assert ask(live, session="tab-2").json()["basis"] == "popularity"
    alone, both = ({*items_of(ask(live, user=1, k=60, **x))} for x in ({}, {"session": "tab-1"}))
    assert alone - both == {3, 6}


def test_a_low_rating_is_no_like(live):
    post(live, {"user": "critic", "item": 3, "rating": 1})

    answer = ask(live, user="critic", k=60, repeats=True)
    assert answer.json()["basis"] == "popularity"
    assert 3 not in items_of(answer)


def test_a_retry_counts_once_and_the_answer_names_what_has_no_effect(live):
    event = {"user": "retrier", "item": "not yet", "event_id": "e1", "colour": "red"}

    first, again = post(live, event, event), post(live, event, event | {"event_id": "e2"})

    for receipt in first, again:
        assert (receipt["stored"], receipt["duplicates"]) == (1, 1)
        assert receipt["unknown"] == ["not yet"]
        assert receipt["notes"] == ['the model has no use for "colour".']


def test_trends_follow(live):
    last = items_of(ask(live, k=60))[-1]

    post(live, *({"user": f"fan {x}", "item": last} for x in range(200)))

    soon(lambda: last in items_of(ask(live, k=3)))


def test_scores_and_audiences_see_posted_events(live, tmp_path):
    post(live, *({"user": "keen", "item": x} for x in range(0, 57, 3)))

    pairs = [{"user": "keen", "item": x} for x in (57, 58)]
    own, other = live.post("/score", json={"pairs": pairs}).json()["scores"]
    assert own["score"] > other["score"]
    updated = graftrec.update(live.folder / "shop.graft", tmp_path / "m", store=live.store)
    users = [x["user"] for x in live.get("/audience?item=57&k=30").json()["users"]]
    assert users == updated.audience(57, k=30)["user"].tolist()
    assert "keen" in users


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"user": "careless"}, "item"),
        ({"item": 2}, "user"),
        ({}, "event 2 needs an item"),
        ({"user": "careless", "item": 2, "rating": "good"}, "is not a number"),
        ({"user": "careless", "item": 2, "rating": 1e300}, "too large"),
        ({"user": "careless", "item": "2\0"}, "NUL"),
        ({"user": "careless", "item": [2]}, "events.1.item"),
    ],
    ids=str,
)
def test_one_bad_event_refuses_the_whole_request(live, event, cause):
    response = live.post("/events", json={"events": [{"user": "careless", "item": 1}, event]})

    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert ask(live, user="careless").json()["basis"] == "popularity"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://shop.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "shop.example", "Origin": "http://shop.example"},
    ],
    ids=str,
)
def test_a_page_of_another_origin_changes_nothing(live, headers):
    body = {"events": [{"user": "victim", "item": 1}]}

    assert live.post("/events", json=body, headers=headers).status_code == 403
    assert live.delete("/users/1", headers=headers).status_code == 403
    assert live.post("/events", content=json.dumps(body)).status_code == 415
    assert [ask(live, user=x).json()["basis"] for x in ("victim", 1)] == ["popularity", "history"]


def test_the_version_is_the_same_in_answers_health_and_metrics(live, shop):
    answer, health = ask(live, user=1).json(), live.get("/health").json()

    assert answer["fitted_at"] == health["fitted_at"] == f"{shop.card.fitted_at:%FT%TZ}"
    assert answer["version"] == health["version"]
    assert f'graftrec_model_info{{version="{answer["version"]}"}}' in live.get("/metrics").text
    assert (health["status"], health["takes_events"]) == ("ok", True)


def test_an_erased_users_id_is_in_no_file_and_does_not_come_back(live):
    def holders():
        files = [x for x in [*live.folder.rglob("*"), live.log] if x.is_file()]
        found = [x.name for x in files if GONE.lower().encode() in x.read_bytes().lower()]
        if live.store:
            with psycopg.connect(live.store.removesuffix("#live")) as database:
                found += ["table"] * (GONE in str(database.execute("TABLE live").fetchall()))
        return found

    post(live, {"user": GONE, "item": 7}, {"user": "bystander", "item": 7})
    assert len(holders()) >= 3  # The model, the server's copy of it, and the store.

    assert live.delete(f"/users/{GONE}").json()["erased"]

    assert not holders()
    assert post(live, {"user": GONE, "item": 7})["erased"] == 1
    assert {ask(live, user=GONE).json()["basis"] for _ in range(4)} == {"popularity"}
    assert ask(live, user="bystander").json()["basis"] == "history"
    assert GONE not in live.get("/audience?item=10&k=1000").text
    assert not holders()
