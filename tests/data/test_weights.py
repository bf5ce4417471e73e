"""Repeats, returns, event types and amounts."""

import numpy as np
import pandas as pd
import pytest
from planted import baskets, dataset, visit

import graftrec
from graftrec import GraftrecError
from graftrec.evaluation.splits import horizon_split


def strengths(rows, columns, **rules):
    data = dataset(pd.DataFrame(rows, columns=["item", *columns]).assign(user="ann"), **rules)
    return dict(zip(data.items.ids, data.likes.strength.toarray()[0].tolist(), strict=True))


def test_strength_counts_occasions_and_not_quantities():
    rows = [("bulk", 500, 1), ("bulk", 2, 1), *(("often", 1, day) for day in (1, 2, 3))]
    assert strengths(rows, ["quantity", "time"]) == {"bulk": 1, "often": 2}


def test_returns_are_netted():
    rows = [("all", 2, 1), ("all", -2, 2), ("some", 3, 1), ("some", -1, 2), ("never", -1, 1)]
    assert strengths(rows, ["quantity", "time"]) == {"all": 0, "some": 1, "never": 0}


def test_a_return_after_the_cut_does_not_reach_the_training_rows():
    events = pd.DataFrame(
        {"user": "ann", "item": [*"xxy"], "quantity": [1, -1, 1], "time": [1, 9, 9]}
    )

    split = horizon_split(dataset(events), 5, "5")

    assert split.train.liked.toarray().tolist() == [[1, 0]]
    assert split.held_out.liked.toarray().tolist() == [[0, 1]]


def test_event_types_add_up_in_any_letter_case_and_others_are_reported(caplog):
    rows = [("x", "View"), ("x", "BUY"), ("y", "view"), ("z", "share"), ("w", "hide")]

    found = strengths(rows, ["event"], weights={"view": 1, "buy": 6, "hide": 0})

    assert found == {"x": 3, "y": 1, "z": 1, "w": 0}
    assert '"share" get the weight 1' in caplog.text


def test_a_weight_for_a_type_that_never_occurs_is_refused():
    with pytest.raises(GraftrecError, match=r'(?s)"purchase", which no event is.*"buy"'):
        strengths([("x", "buy")], ["event"], weights={"purchase": 5})


@pytest.mark.parametrize("unit", [1, 60])
def test_amounts_count_only_when_named_and_in_any_unit(unit):
    rows = [("x", 10 * unit), ("y", 10 * unit), ("z", 70 * unit)]

    assert strengths(rows, ["watched"]) == {"x": 1, "y": 1, "z": 1}
    assert strengths(rows, ["watched"], weight_col="watched") == {"x": 1, "y": 1, "z": 3}


@pytest.mark.parametrize("model", ["auto", "ease", "itemcf"])
@pytest.mark.parametrize(("view", "order", "first"), [(1, 10, "b"), (10, 1, "a")])
def test_the_neighbour_of_the_weightier_event_leads(model, view, order, first):
    events = baskets(("Aa", 5), ("Bb", 5), ("xy", 5))
    events["event"] = np.where(events["item"].str.isupper(), "view", "order")
    weights = {"view": view, "order": order}
    fitted = graftrec.fit(events, model=model, weights=weights, quiet=True)

    picks = fitted.recommend(history=visit("AB", event=["view", "order"]), k=2)

    assert picks["item"][0] == first
    assert set(picks["item"]) == {"a", "b"}
