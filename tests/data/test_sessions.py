"""Logs that have sessions and no users."""

import numpy as np
import pandas as pd
import pytest
from clean import table
from planted import baskets, dataset

import graftrec
from graftrec import GraftrecError

LOG = baskets(("ab", 6), ("cd", 5), ("e", 2)).rename(columns={"user": "session_id"})
LOG["session_id"] = "cookie-" + LOG["session_id"]


@pytest.fixture
def saved(tmp_path):
    graftrec.fit(LOG, model="ease", validate="none", quiet=True).save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


@pytest.mark.parametrize("name", ["session_id", "SessionId", "basket_id", "InvoiceNo", "order_id"])
def test_a_log_of_sessions_needs_no_flags(name):
    data = dataset(LOG.rename(columns={"session_id": name}))

    assert (len(data.users), len(data.events), len(data.guests)) == (0, 0, len(LOG))
    assert sorted(np.diff(data.anonymous_likes.strength.indptr)) == [1] * 2 + [2] * 11


def test_a_user_column_that_is_always_blank_is_as_none():
    assert len(dataset(LOG.assign(user_id="")).with_sessions_as_users().users) == 11


def test_the_summary_speaks_of_sessions():
    summary = str(graftrec.inspect(LOG))
    assert "24 events, 13 sessions, 5 items" in summary
    assert "1.8 items a session" in summary


def test_sessions_keep_the_order_of_their_rows():
    data = dataset(table("session,item / s,C / t,A / s,A / t,B / s,B")).with_sessions_as_users()
    events = data.events[np.lexsort((data.events.order, data.events.user))]
    assert "".join(data.items.ids[events.item]) in ("CABAB", "ABCAB")


def test_sessions_become_users_only_once():
    data = dataset(LOG)
    assert data.with_sessions_as_users() is data.with_sessions_as_users().with_sessions_as_users()


def test_no_two_of_many_sessions_are_merged():
    """With 31 bits, about 20 pairs of these would be."""
    sessions = np.arange(300_000)
    data = dataset(pd.DataFrame({"session": [*sessions, 0], "item": [*(sessions % 7), 1]}))
    assert len(np.unique(data.guests.user)) == len(sessions)


@pytest.mark.parametrize("key", ["session_id", "visit_id", "user"])
def test_histories_and_test_rows_go_by_session_or_by_user(saved, key):
    model, history = graftrec.load(saved), table(f"{key},item / x,a / y,c")

    picks = model.recommend(history=history, k=1)

    assert picks[["user", "item"]].to_numpy().tolist() == [["x", "b"], ["y", "d"]]
    assert graftrec.evaluate(model, table(f"{key},item / x,a / y,e"), k=2)["recall@2"] == 0.5


def test_updates_continue_sessions_count_once_and_store_no_id(saved, write):
    later = write("later.csv", "77,f\ncookie-u11,f\n")
    for events in later, table("session_id,item / cookie-u11,f / 77,f"):
        data = graftrec.update(saved, events=events).data

    assert (len(data.users), len(data.guests)) == (0, len(LOG) + 2)
    assert len(data.with_sessions_as_users().users) == 12
    assert b"cookie" not in saved.read_bytes()


def test_later_events_may_have_users_and_survive_a_refit(saved):
    graftrec.update(saved, events=table("user,session_id,item / ann,s1,c / ,s2,a"))

    for model in graftrec.load(saved), graftrec.fit(LOG, like=saved, quiet=True):
        assert (list(model.data.users.ids), len(model.data.guests)) == (["ann"], len(LOG) + 1)
        assert model.recommend("ann", k=1)["item"].item() == "d"
        with pytest.raises(GraftrecError, match="is also a user's id"):
            model.recommend(history=table("session_id,item / ann,a"))


@pytest.mark.parametrize("model", ["auto", "lightgcn:epochs=2"])
def test_trained_models_fit_on_sessions_too(model, tmp_path):
    graftrec.fit(LOG, model=model, validate="none", quiet=True).save(tmp_path / "m.graft")
    picks = graftrec.load(tmp_path / "m.graft").recommend(history=table("session,item / x,c"), k=1)
    assert picks["item"].item() == "d"


def test_item_columns_are_found_in_a_log_of_sessions():
    data = dataset(LOG.assign(shelf=LOG["item"].isin(["a", "b"]).map({True: "x", False: "y"})))
    assert [each.name for each in data.item_features.encoders] == ["shelf"]


def test_what_cannot_be_learned_from_is_refused():
    with pytest.raises(GraftrecError, match='no "order_id" has two events'):
        dataset(table("order_id,item / 1,a / 2,b"))
    with pytest.raises(GraftrecError, match="a user table describes nobody"):
        dataset(LOG, table("user,town / ann,x"))
