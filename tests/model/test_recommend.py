import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError


@pytest.fixture(scope="module")
def model(clubs):
    return graftrec.fit(clubs.events, options={"epochs": 10}, quiet=True)


def test_the_default_model_is_auto(model):
    assert model.card.name == "auto"


def test_lists_are_tidy_and_in_the_order_asked(model):
    picks = model.recommend([5, 2, 5], k=3)

    assert list(picks.columns) == ["user", "item", "rank", "score", "basis"]
    assert list(picks["user"]) == [5, 5, 5, 2, 2, 2]
    assert list(picks["rank"]) == [1, 2, 3] * 2
    assert picks["score"][:3].is_monotonic_decreasing
    assert model.recommend([]).empty


def test_an_integer_and_its_text_are_one_id_and_integers_come_back(model):
    for ids in ("7", 7, ["7"], [7.0], pd.Series([7]), pd.DataFrame({"user": ["7"]})):
        assert model.recommend(ids).equals(model.recommend([7]))
    assert model.recommend("7")[["user", "item"]].dtypes.eq("int64").all()


def test_a_list_is_as_long_as_the_eligible_items_allow(model, clubs):
    seen = (clubs.events["user"] == 0).sum()
    assert len(model.recommend(0, k=10**12)) == len(clubs.items) - seen


def test_an_unknown_user_is_reported_and_gets_the_most_popular_items(model, clubs, caplog):
    picks = model.recommend("007", k=3)

    assert '1 user ("007")' in caplog.text
    assert list(picks["user"]) == ["007"] * 3
    assert set(picks["basis"]) == {"popularity"}
    counts = clubs.events["item"].value_counts()
    assert list(counts[picks["item"]]) == list(counts[:3])


def test_a_history_adds_to_a_known_user_and_leaves_the_model_alone(model, caplog):
    before = model.recommend(0, k=60)
    history = pd.DataFrame({"user": 0, "item": [*range(1, 45, 3), 999]})

    after = model.recommend(history=history, k=60)

    assert set(after["item"]) == set(before["item"]) - set(history["item"])
    assert (
        after.set_index("item")["rank"][[46, 49, 52]].sum()
        < before.set_index("item")["rank"][[46, 49, 52]].sum()
    )
    assert '1 item that the model does not know ("999")' in caplog.text
    assert model.recommend(0, k=60).equals(before)


def test_a_disliked_item_is_neither_recommended_nor_followed():
    rows = [(user, item, 5) for user in "ab" for item in "pq"]
    rows += [(user, item, 5) for user in "cde" for item in "xy"] + [("f", "p", 1)]
    events = pd.DataFrame(rows, columns=["user", "item", "rating"])
    model = graftrec.fit(events, model="itemcf", quiet=True)
    visit = pd.DataFrame({"user": ["g"], "item": ["p"]})

    assert list(model.recommend("f")["item"]) == ["x", "y", "q"]
    assert list(model.recommend(history=visit.assign(rating=2))["item"]) == ["x", "y", "q"]
    assert list(model.recommend(history=visit.assign(rating=4))["item"]) == ["q", "x", "y"]


@pytest.mark.parametrize(
    "name", ["auto", "graphtransfer:side_epochs=5", "gin:loss=bpr", "lightgcn"]
)
def test_items_that_never_sold_do_not_crowd_the_lists(name):
    clubs = Clubs.plant()
    catalogue = Clubs.plant(items=600).items

    model = graftrec.fit(clubs.events, items=catalogue, model=name, quiet=True)

    assert (model.recommend(k=3)["item"] >= 60).mean() < 0.25  # They are 90% of the catalogue.


@pytest.mark.parametrize("k", [0, -1, 2.5])
def test_k_must_be_a_positive_whole_number(model, k):
    with pytest.raises(GraftrecError, match="k must be"):
        model.recommend(0, k)
