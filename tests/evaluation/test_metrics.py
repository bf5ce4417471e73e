from math import log2

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import graftrec
from graftrec import GraftrecError
from graftrec.evaluation.metrics import measure

ITEMS = 9
item_numbers = st.integers(0, ITEMS - 1)


def measured(lists, relevant, k):
    picks = np.array([each + [-1] * (6 - len(each)) for each in lists])
    truth = sp.csr_array([[int(item in wanted) for item in range(ITEMS)] for wanted in relevant])
    return measure(picks, truth, [k], ITEMS)


def by_the_definitions(picks, wanted, k):
    ranks = [rank for rank, item in enumerate(picks[:k], 1) if item in wanted]
    precision, recall = len(ranks) / k, len(ranks) / len(wanted)
    ideal = sum(1 / log2(rank + 1) for rank in range(1, min(k, len(wanted)) + 1))
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if ranks else 0,
        "mrr": 1 / ranks[0] if ranks else 0,
        "ndcg": sum(1 / log2(rank + 1) for rank in ranks) / ideal,
        "hit_rate": float(bool(ranks)),
    }


@pytest.mark.parametrize(("picks", "ndcg"), [([0, 7, 8], 0.469), ([0, 7, 1], 0.704)])
def test_the_ideal_list_holds_every_held_out_item_not_only_the_hits(picks, ndcg):
    assert measured([picks], [{0, 1, 2}], 3)["ndcg@3"] == pytest.approx(ndcg, abs=5e-4)


@given(
    st.lists(
        st.tuples(
            st.lists(item_numbers, unique=True, max_size=6), st.sets(item_numbers, min_size=1)
        ),
        min_size=1,
        max_size=5,
    ),
    st.integers(1, 8),
)
def test_metrics_follow_their_definitions(users, k):
    lists, relevant = zip(*users, strict=True)

    expected = pd.DataFrame([by_the_definitions(*user, k) for user in users]).mean().to_dict()
    expected["coverage"] = len({item for each in lists for item in each[:k]}) / ITEMS
    assert measured(lists, relevant, k) == pytest.approx(
        {f"{m}@{k}": x for m, x in expected.items()}
    )


def test_evaluate_scores_the_lists_that_recommend_gives_strangers_and_unknown_items_too(clubs):
    strangers = pd.DataFrame({"user": [1000, 1000, 0], "item": [1, 2, 999]})
    test = pd.concat([clubs.events.iloc[::4], strangers])
    model = graftrec.fit(clubs.events.drop(clubs.events.index[::4]), model="ease", quiet=True)

    metrics = graftrec.evaluate(model, test, k=[5])

    lists = model.recommend(test["user"], k=5).groupby("user")["item"].agg(list)
    wanted = test.groupby("user")["item"].agg(set)
    expected = pd.DataFrame([by_the_definitions(lists[u], wanted[u], 5) for u in wanted.index])
    for name, value in expected.mean().items():
        assert metrics[f"{name}@5"] == pytest.approx(value)


def test_evaluate_does_not_reward_a_low_rating_or_ask_for_a_seen_item():
    train = pd.DataFrame({"user": [*"aabbc"], "item": [*"xyxzx"], "rating": [5, 4, 5, 1, 5]})
    model = graftrec.fit(train, model="popular", quiet=True)
    test = pd.DataFrame({"user": [*"bcc"], "item": [*"yyx"], "rating": [1, 3, 5]})

    assert graftrec.evaluate(model, test, k=1)["recall@1"] == 1
    assert graftrec.evaluate(model, test.assign(item=[*"yzx"]), k=1)["recall@1"] == 0
    with pytest.raises(GraftrecError, match="kept out of fit"):
        graftrec.evaluate(model, train)
