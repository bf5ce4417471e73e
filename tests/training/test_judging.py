import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from planted import dataset

from graftrec.classic.fold_in import scorer_of_active
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.validation import Validation
from graftrec.nn.columns import ColumnShard
from graftrec.nn.network import Vectors
from graftrec.scoring.topk import top_k
from graftrec.training.validator import Validator, best_columns


@given(st.integers(1, 900), st.integers(1, 12), st.floats(0, 1))
def test_the_devices_top_k_is_the_hosts(columns, k, barred):
    rng, k = np.random.default_rng(columns), min(k, columns)
    scores = np.where(rng.random((3, columns)) < barred, -np.inf, rng.normal(size=(3, columns)))

    assert np.array_equal(best_columns(torch.tensor(scores), k), top_k(scores, k).items)


@pytest.mark.parametrize("has_head", [False, True])
def test_vectors_are_judged_as_their_scorer_is(clubs, has_head):
    rng = np.random.default_rng(0)
    validation = Validation(Holdout("random").split(dataset(clubs.events), rng), rng)
    train = validation.train
    shapes = (len(train.active_users), 6), (len(train.active_items), 6), (4, 5), (6, 1)
    users, items, *head = (rng.normal(size=each).astype(np.float32) for each in shapes)
    vectors = Vectors(users, items, head if has_head else None)

    score = Validator(validation, torch.device("cpu"), ColumnShard())(vectors)

    scorer = scorer_of_active(train, users, items, frozenset(), vectors.head)
    assert score == pytest.approx(validation.of_scorer(scorer))
