"""Fitting again with an earlier model's choices."""

from copy import copy

import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.evaluation.holdout import Holdout


def test_the_same_rows_give_the_same_model_with_no_validation(auto, clubs, monkeypatch):
    monkeypatch.delattr(Holdout, "split")

    again = graftrec.fit(*clubs.tables, like=auto, quiet=True)

    assert again.recommend().equals(auto.recommend())
    assert "of the earlier model" in again.card.evidence()


def test_new_rows_are_learned_and_retirements_kept(auto, tmp_path):
    copy(auto).update(retire=[0, 1]).save(tmp_path / "old")
    grown = Clubs.plant(users=150, items=90, seed=1)

    picks = graftrec.fit(*grown.tables, like=tmp_path / "old", quiet=True).recommend(k=5)

    assert grown.share_in_own_club(picks) > 0.9
    assert picks["item"].max() >= 60
    assert not picks["item"].isin([0, 1]).any()


def test_a_table_that_the_earlier_model_used_is_asked_for(auto, clubs):
    with pytest.raises(GraftrecError, match="needs an item table"):
        graftrec.fit(clubs.events, clubs.users, like=auto, quiet=True)


def test_rules_carry_over_to_a_file_that_is_saved_another_way(write):
    first = write("first.csv", "who,what,stars\na,x,5\na,y,3\nb,x,1\n")
    old = graftrec.fit(first, model="ease", user_col="who", item_col="what", min_rating=4)

    for text in ("what,who,stars\nx,a,5\ny,b,3\n", "user,item,rating\na,x,5\nb,y,3\n"):
        new = graftrec.fit(write("next.csv", text), like=old, quiet=True)
        assert new.data.liked.toarray().tolist() == [[1, 0], [0, 0]]
    unrated = pd.DataFrame({"user": [*"ab"], "item": [*"xy"]})
    assert graftrec.fit(unrated, like=old, quiet=True).data.liked.nnz == 2
