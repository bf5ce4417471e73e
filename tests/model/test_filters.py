"""--only, --exclude and --repeats."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import Clubs, baskets

import graftrec

items = st.sets(st.integers(0, 59))


def test_each_user_gets_only_what_is_allowed_for_them():
    model = graftrec.fit(baskets(("x", 2), ("xA", 3), ("xB", 1), ("yC", 2)), quiet=True)
    only = pd.DataFrame({"user": ["u0", "u0", "u1"], "item": [*"BAC"]})

    picks = model.recommend(["u0", "u1"], k=2, only=only)

    assert picks[["user", "item", "rank"]].to_numpy().tolist() == [
        ["u0", "A", 1],
        ["u0", "B", 2],
        ["u1", "C", 1],
    ]


@given(only=st.none() | items, exclude=items, k=st.integers(1, 12), repeats=st.booleans())
def test_a_filtered_list_is_the_top_of_the_filtered_whole(auto, only, exclude, k, repeats):
    whole = auto.recommend(7, k=60, repeats=repeats)

    picks = auto.recommend(7, k, only=only, exclude=exclude, repeats=repeats)

    allowed = (set(range(60)) if only is None else only) - exclude
    expected = whole[whole["item"].isin(allowed)].head(k)
    assert list(picks["item"]) == list(expected["item"])
    np.testing.assert_allclose(picks["score"], expected["score"], rtol=1e-4)


def test_filters_act_before_candidates_are_chosen():
    clubs = Clubs.plant(users=300, items=900, each=20)
    model = graftrec.fit(clubs.events, quiet=True)
    worst = model.recommend(0, k=900)["item"][-10:]

    assert set(model.recommend(0, only=worst)["item"]) == set(worst)


def test_an_exclusion_for_one_user_leaves_the_others_alone(auto):
    before = auto.recommend([0, 3], k=60)
    shared = before["item"][before["item"].duplicated()].iloc[0]

    after = auto.recommend([0, 3], k=60, exclude=pd.DataFrame({"user": [0], "item": [shared]}))

    assert list(after.query("item == @shared")["user"]) == [3]
    assert len(after) == len(before) - 1


@pytest.mark.parametrize("text", ["item\n007\n2\n", "007\n2\n", "user,item\n0,007\n0,2\n"])
def test_an_unknown_id_in_a_filter_is_reported_and_not_taken_for_another(auto, write, caplog, text):
    assert list(auto.recommend(0, only=write("only.csv", text))["item"]) == [2]
    assert '"007"' in caplog.text


def test_an_empty_file_of_exclusions_is_fine(auto, write):
    assert auto.recommend(0, exclude=write("none.csv", "item\n")).equals(auto.recommend(0))


def weekly_shop():
    """Each user buys a staple every week, and one item more. Milk is the first user's."""
    rng = np.random.default_rng(0)
    staples = ["milk", *(f"staple {n}" for n in range(19))]
    rows = [
        (user, item, 1e9 + week * 604_800 + user)
        for user in range(200)
        for week in range(4)
        for item in (staples[user % 20], f"other {rng.integers(80)}")
    ]
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    is_last = events["time"] >= 1e9 + 3 * 604_800
    return events[~is_last], events[is_last]


def test_milk_can_be_a_hit_with_repeats_and_is_never_listed_without(caplog):
    train, test = weekly_shop()
    milk = test.query("user == 0 and item == 'milk'")

    once, again = (graftrec.fit(train, repeats=flag, quiet=True) for flag in (False, True))

    assert caplog.text.count("fit with --repeats") == 1
    assert "milk" not in set(once.recommend(0, k=100)["item"])
    assert "milk" not in set(again.recommend(0, k=100, repeats=False)["item"])
    assert graftrec.evaluate(again, milk, k=1)["recall@1"] == 1
    assert graftrec.evaluate(once, milk, k=1, repeats=True)["recall@1"] == 1
    assert again.recommend(0, k=1, why=True)["why"][0].startswith("You keep coming back to it")


@pytest.mark.parametrize("model", ["auto", "ease", "popular"])
def test_what_was_disliked_stays_out_even_with_repeats(model):
    events = baskets(("xyz", 3)).assign(rating=[5, 1, 5] + [5] * 6)
    picks = graftrec.fit(events, model=model, quiet=True).recommend("u0", repeats=True)
    assert set(picks["item"]) == {"x", "z"}
