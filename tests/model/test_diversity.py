import pandas as pd
import pytest
from planted import visit

import graftrec
from graftrec import GraftrecError

HISTORY = visit([0, 3, 6, 9, 12, 15, 18, 1, 4, 7])


def test_the_list_takes_on_the_users_mix(auto):
    def kinds(**asked):
        picks = auto.recommend(history=HISTORY, **asked)
        assert picks["score"].is_monotonic_decreasing
        assert picks["item"].is_unique
        return (picks["item"] % 3).value_counts().to_dict()

    assert kinds()[0] > 8
    assert kinds(diversify=0.99) == {0: 7, 1: 3}
    assert kinds(diversify=True)[1] >= 1


def test_a_weight_of_zero_or_no_history_changes_nothing(auto):
    plain = auto.recommend(history=HISTORY)

    assert auto.recommend(history=HISTORY, diversify=0, diversify_by="kind").equals(plain)
    assert auto.recommend("nobody", diversify=True).equals(auto.recommend("nobody"))


def test_filters_still_hold(auto):
    picks = auto.recommend(history=HISTORY, only=[21, 22], diversify=True)
    assert sorted(picks["item"]) == [21, 22]


def test_it_needs_categories():
    model = graftrec.fit(pd.DataFrame({"user": [1, 2], "item": [1, 2]}), quiet=True)
    with pytest.raises(GraftrecError, match="needs item categories"):
        model.recommend(diversify=True)
