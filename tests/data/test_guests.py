"""Rows with no user."""

import numpy as np
import pandas as pd
import pytest
from planted import baskets, dataset

import graftrec
from graftrec.evaluation.splits import time_split
from graftrec.scoring import TrendScorer

MEMBERS = baskets(("ax", 3), ("bx", 2), ("cx", 1))


def guests(items, **columns):
    return pd.DataFrame({"user": None, "item": list(items), **columns})


def fit(*parts, model="popular", **rules):
    return graftrec.fit(pd.concat(parts), model=model, validate="none", quiet=True, **rules)


@pytest.mark.parametrize("model", ["popular", "ease", "auto"])
def test_guests_make_an_item_popular_and_get_no_list(model):
    fitted = fit(MEMBERS, guests("c" * 9), model=model)

    assert fitted.recommend("stranger", k=1)["item"].item() == "c"
    assert set(fitted.recommend()["user"]) == set(MEMBERS["user"])


def test_a_guests_return_or_low_rating_is_no_like():
    events = pd.concat([MEMBERS.assign(rating=5), guests("ccc", rating=[5, 1, 5], qty=[1, 1, -1])])
    assert dataset(events).popularity_with_guests == pytest.approx(np.array([3, 2, 2, 6]) / 7)


def test_guests_set_trends():
    members = MEMBERS.assign(time=np.arange(len(MEMBERS)))
    data = dataset(pd.concat([members, guests("zz", time=99)]))
    assert data.items.ids[TrendScorer.from_dataset(data, 0.05).shares.argmax()] == "z"


@pytest.mark.parametrize("model", ["ease", "itemcf", "auto", "lightgcn"])
def test_sessions_show_what_goes_together(model):
    members = baskets(("ax", 9), ("by", 9), ("p", 1), ("q", 1))
    visits = guests("pq" * 9, cart=np.arange(18) // 2)

    fitted = fit(members, visits, model=model, session_col="cart")

    assert fitted.similar("p", k=1)["item"].item() == "q"
    assert fitted.recommend("u18", k=1)["item"].item() == "q"
    assert len(fitted.data.users) == 20


def test_a_later_user_inherits_no_sessions_vector():
    fitted = fit(MEMBERS, guests("ab", cart="c1"), model="lightgcn", session_col="cart")
    assert len(fitted.combiner.scorers[0].personal) == 6


def test_validation_sees_no_later_guest_nor_one_of_a_withheld_item():
    members = MEMBERS.assign(time=np.arange(len(MEMBERS)))
    data = dataset(pd.concat([members, guests("aac", time=[1, 11, 1])]))

    train = time_split(data, 0.2).train

    assert (list(data.items.ids[train.guests.item]), list(train.guests.time)) == (["a"], [1])


def test_an_update_counts_guests_once_and_stores_no_session_id(tmp_path):
    fitted, path = fit(MEMBERS.assign(cart=""), session_col="cart"), tmp_path / "m.graft"
    fitted.save(path)
    later = guests("c" * 9, cart=["", "", *(f"cookie{n}" for n in range(7))])

    for _ in range(2):
        updated = graftrec.update(path, events=later)

    assert len(updated.data.guests) == 9
    assert updated.recommend("stranger", k=1)["item"].item() == "c"
    assert b"cookie" not in path.read_bytes()


def test_a_busy_user_called_null_is_pointed_out(caplog):
    dataset(pd.concat([MEMBERS, guests("c" * 20).assign(user="NULL")]))
    assert 'the user "NULL" has 20 events' in caplog.text
