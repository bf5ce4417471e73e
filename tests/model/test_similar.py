from copy import copy

import pandas as pd
import pytest

import graftrec


@pytest.mark.parametrize("model", ["auto", "ease", "lightgcn:epochs=10"])
def test_similar_items_are_others_of_the_same_club(clubs, model):
    picks = graftrec.fit(clubs.events, model=model, quiet=True).similar(range(60), k=3)

    assert len(picks) == 180
    assert (picks["similar_to"] % 3 == picks["item"] % 3).mean() > 0.95
    assert (picks["similar_to"] != picks["item"]).all()


def test_a_new_item_has_neighbours_and_a_retired_one_is_none(auto):
    arrival = pd.DataFrame({"item": [300], "kind": ["k2"]})
    model = copy(auto).update(items=arrival, retire=[2, 5])

    picks = model.similar(300, k=18)

    assert set(picks["item"]) == set(range(8, 60, 3))


def test_a_model_with_no_notion_of_likeness_says_so(clubs, caplog):
    assert graftrec.fit(clubs.events, model="popular", quiet=True).similar(3).empty
    assert 'knows of nothing like "3"' in caplog.text
