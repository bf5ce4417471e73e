import re

import pandas as pd
import pytest
from planted import baskets, visit

import graftrec


def named(reason):
    return re.findall(r'"(.*?)"', reason.partition(";")[0])


@pytest.mark.parametrize("model", ["auto", "ease", "itemcf"])
def test_the_reason_names_the_item_that_the_pick_is_bought_with(model):
    fitted = graftrec.fit(baskets(("AB", 4), ("Zy", 6), ("Bq", 2)), model=model, quiet=True)

    reasons = fitted.recommend(history=visit("AZ"), why=True).set_index("item")["why"]

    assert reasons["B"] == 'Because you liked "A"'
    assert reasons["y"] == 'Because you liked "Z"'
    assert {name for reason in reasons for name in named(reason)} <= {"A", "Z"}


def test_the_first_item_named_is_among_those_whose_removal_costs_most(auto, clubs):
    is_true = []
    for _, events in clubs.events.query("user < 10").groupby("user"):
        history = events.assign(user="new")
        picks = auto.recommend(history=history, k=3, why=True)
        lacking = [history[history["item"] != x].assign(user=f"less {x}") for x in history["item"]]
        scores = auto.recommend(history=pd.concat(lacking), only=picks["item"])
        scores = scores.pivot(index="user", columns="item", values="score")
        for item, reason in zip(picks["item"], picks["why"], strict=True):
            is_true.append(f"less {named(reason)[0]}" in scores[item].nsmallest(3).index)

    assert sum(is_true) >= 0.9 * 30


def test_reasons_use_titles_and_leave_the_list_alone():
    items = pd.DataFrame({"item": [*"AB"], "title": ["Tea pot", "Tea cosy"]})
    model = graftrec.fit(baskets(("AB", 3), ("A", 1), ("xy", 2)), items=items, quiet=True)

    picks = model.recommend("u3", why=True)

    assert named(picks["why"][0]) == ["Tea pot"]
    assert picks.drop(columns="why").equals(model.recommend("u3"))


def test_a_new_item_is_explained_by_what_it_shares(auto):
    arrival = pd.DataFrame({"item": [300], "kind": ["k1"]})
    [reason] = auto.recommend(1, items=arrival, only=[300], why=True)["why"]
    assert reason.lower().endswith('shares kind "k1" with what you like; new in the catalogue')


def test_a_stranger_is_given_no_personal_reason(auto):
    assert set(auto.recommend("nobody", k=3, why=True)["why"]) == {"Popular with everyone"}
