"""Business rules, against a brute-force pass over every item's score."""

from collections import Counter
from copy import copy
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import Clubs

import graftrec
from graftrec import GraftrecError

USERS = [0, 1, 2, 7]


def catalogue(size):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "item": range(size),
            "kind": [f"k{x % 3}" for x in range(size)],
            "brand": rng.choice([*"abcdef", None], size),
            "price": rng.integers(1, 20, size),
            "tags": ["|".join(rng.choice([*"uvwxyz"], 2, replace=False)) for _ in range(size)],
        }
    )


ITEMS = catalogue(60)
WHERE = {
    "price<8": ITEMS["price"] < 8,
    "price>=4": ITEMS["price"] >= 4,
    "brand=a|B": ITEMS["brand"].isin(["a", "b"]),
    "kind!=k0": ITEMS["kind"] != "k0",
    "tags=u": ITEMS["tags"].str.contains("u"),
}
rules = st.sampled_from(list(WHERE))


@pytest.fixture(scope="module", params=["auto", "ease"])
def shop(request, clubs):
    model = graftrec.fit(clubs.events, items=ITEMS, model=request.param, quiet=True)
    return model, model.recommend(USERS, k=60)


def capped(items, table, caps):
    used, kept = Counter(), []
    for item in items:
        cells = {column: table[column][item] for column in caps}
        groups = [(x, y) for x, cell in cells.items() if pd.notna(cell) for y in cell.split("|")]
        if all(used[group] < caps[group[0]] for group in groups):
            used.update(groups)
            kept.append(item)
    return kept


@given(
    where=st.lists(rules, max_size=2),
    caps=st.dictionaries(st.sampled_from(["brand", "kind", "tags"]), st.integers(1, 4)),
    boosts=st.dictionaries(rules, st.sampled_from([0.3, 1.7, 40]), max_size=3),
    k=st.integers(1, 30),
    depth=st.sampled_from([2, 100]),
    is_large=st.booleans(),
)
def test_lists_are_those_of_a_pass_over_all_items(shop, where, caps, boosts, k, depth, is_large):
    model, whole = shop
    with patch.multiple(
        "graftrec.ranking.rules", _FIRST_DEPTH=depth, EXACT_ITEMS=1 if is_large else 99
    ):
        picks = model.recommend(USERS, k, where=where, max_per=caps, boost=boosts)

    for user, own in whole.groupby("user"):
        scores = own.set_index("item")["score"]
        for rule in where:
            scores = scores[WHERE[rule][scores.index]]
        for rule, factor in boosts.items():
            scores = scores * np.where(WHERE[rule][scores.index], factor ** np.sign(scores), 1)
        expected = capped(scores.sort_values(ascending=False, kind="stable").index, ITEMS, caps)[:k]
        found = picks[picks["user"] == user]
        np.testing.assert_allclose(found["score"], scores[expected], rtol=1e-4, atol=1e-9)
        np.testing.assert_allclose(found["score"], scores[found["item"]], rtol=1e-4, atol=1e-9)
        assert capped(found["item"], ITEMS, caps) == found["item"].tolist()


@pytest.fixture(scope="module")
def large():
    """So many items that retrieval cuts the candidates."""
    clubs, items = Clubs.plant(users=600, items=2400, each=30), catalogue(2400)
    options = {"scorers": "popularity+walk+ease+content"}
    return graftrec.fit(clubs.events, items=items, options=options, quiet=True), items


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"where": "price>3"},
        {"where": ["price=3", "brand=a"]},
        {"max_per": "kind=40"},
        {"boost": "brand=a:2"},
    ],
)
def test_a_longer_list_starts_as_a_shorter_one(large, how):
    short, long = (large[0].recommend(range(40), k, **how) for k in (10, 100))

    assert len(short) == 400
    assert short.equals(long[long["rank"] <= 10].reset_index(drop=True))


@pytest.mark.parametrize("where", ["kind=k1", "price=19", "price>1"])
def test_a_list_is_full_whatever_a_rule_leaves(large, where):
    model, items = large

    picks = model.recommend(range(0, 60, 3), 60, where=where)

    assert len(picks) == 20 * 60
    assert (
        picks["item"]
        .isin(items.eval(where.replace("=", "==").replace("k1", "'k1'")).to_numpy().nonzero()[0])
        .all()
    )


def test_a_cap_reaches_past_a_kind_that_fills_all_candidates(large):
    picks = large[0].recommend(range(20), 6, max_per={"kind": 2})

    assert (pd.crosstab(picks["user"], picks["item"] % 3) == 2).all(axis=None)


def test_rules_follow_an_update_and_a_column_that_is_no_feature(shop):
    model = copy(shop[0]).update(items=pd.DataFrame({"item": [4, 5, 6], "stock": [3, 0, 1]}))
    assert set(model.recommend(history=[0], where="stock>0")["item"]) == {4, 6}

    model.update(items=pd.DataFrame({"item": [4], "stock": [0]}))
    assert set(model.recommend(history=[0], where="stock>0")["item"]) == {6}


def test_caps_hold_in_a_diversified_list(shop):
    picks = shop[0].recommend(USERS, 6, max_per="brand=1", diversify_by="kind")

    assert len(picks) == 24
    assert not picks.merge(ITEMS).dropna().duplicated(["user", "brand"]).any()


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"where": "colour=red"}, 'no item column "colour"'),
        ({"where": "price"}, "cannot read the rule"),
        ({"where": "price<cheap"}, "takes a number"),
        ({"where": {"brand": "a"}}, "takes rules as text"),
        ({"where": [3]}, "takes rules as text"),
        ({"max_per": "brand"}, "cannot read the cap"),
        ({"max_per": {"brand": 0}}, "cannot read the cap"),
        ({"max_per": {"brand": 1.5}}, "cannot read the cap"),
        ({"max_per": "colour=1"}, 'no item column "colour"'),
        ({"boost": "brand=a"}, "cannot read the boost"),
        ({"boost": "brand=a:-1"}, "cannot read the boost"),
        ({"boost": {"brand=a": float("nan")}}, "cannot read the boost"),
        ({"boost": ["brand=a:2"] * 9}, "the limit is 8"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(shop, how, message):
    with pytest.raises(GraftrecError, match=message):
        shop[0].recommend(0, **how)
