"""The closed forms inside `auto`, against dense arithmetic."""

import numpy as np
import pandas as pd
import pytest
from planted import dataset, events_of, small_graph, small_matrix

from graftrec.algorithm import FitContext
from graftrec.classic import balanced_ease, spectral, walks
from graftrec.classic.balanced_ease import BalancedEase
from graftrec.scoring import Query, TrendScorer
from graftrec.scoring.content import RICHNESS

RNG = np.random.default_rng


def weights(scorer, items):
    return scorer.score(Query.of_single_items(np.arange(items), items))


def normalised(matrix):
    return matrix / np.sqrt(np.outer(matrix.sum(1), matrix.sum(0)))


@pytest.mark.parametrize("whole", [100, 5], ids=["dense", "pruned"])
@pytest.mark.parametrize("shape", [(20, 11), (8, 13)])
def test_balanced_ease_is_ease_on_damped_likes(shape, whole, monkeypatch):
    monkeypatch.setattr(balanced_ease, "MAX_WHOLE", whole)
    matrix = small_matrix(*shape)

    scorer = BalancedEase({"ease_l2": 2}).fit(dataset(events_of(matrix)), FitContext())

    users, items = matrix.sum(1), matrix.sum(0)
    by_user = users**-0.25 * np.sqrt(matrix.sum() / (users**0.5).sum())
    by_item = items**-0.15 * np.sqrt(matrix.sum() / (items**0.7).sum())
    damped = by_user[:, None] * matrix * by_item
    inverse = np.linalg.inv(damped.T @ damped + 2 * items.mean() * np.eye(shape[1]))
    ease = np.eye(shape[1]) - inverse / inverse.diagonal()
    np.testing.assert_allclose(
        weights(scorer, shape[1]), by_item[:, None] * ease / by_item, atol=1e-5
    )


def test_the_walk_is_two_hops_of_the_normalised_graph():
    matrix = small_matrix(20, 11)

    ours = weights(walks.walk(dataset(events_of(matrix)), RNG(0)), 11)

    dense = normalised(matrix).T @ normalised(matrix)
    np.testing.assert_allclose(ours, dense * (1 - np.eye(11)), atol=1e-6)


def test_the_spectral_filter_projects_on_the_main_directions():
    matrix = small_matrix(20, 12)

    ours = weights(spectral.spectral(dataset(events_of(matrix)), RNG(0)), 12)

    basis, root = np.linalg.svd(normalised(matrix))[2][:3], np.sqrt(matrix.sum(0))
    np.testing.assert_allclose(ours, basis.T @ basis / root[:, None] * root, atol=1e-4)


def test_content_is_a_ridge_regression_from_features_to_the_history():
    data = small_graph().data

    ours = weights(spectral.content(data, RNG(0)), 7)

    values = data.item_features.matrix.toarray()[:, 1:]
    rows = values * np.count_nonzero(values, axis=1)[:, None] ** RICHNESS
    l2 = spectral.CONTENT_RIDGE * np.square(rows).sum(1).mean()
    dense = rows @ np.linalg.solve(rows.T @ rows + l2 * np.eye(4), rows.T)
    np.testing.assert_allclose(ours, l2 * dense, atol=1e-4)


def test_the_sequence_scorer_favours_what_came_close_in_time():
    events = pd.DataFrame({"user": "ann", "item": range(25), "time": np.arange(25)[::-1]})

    ours = weights(walks.sequence(dataset(events), RNG(0)), 25)[12]

    assert list(np.flatnonzero(ours)) == [*range(2, 12), *range(13, 23)]
    assert ours[13] == pytest.approx(ours[11])
    assert ours[13] / ours[14] == pytest.approx(2**0.5)


def test_a_like_counts_half_once_a_half_life_of_likes_has_followed():
    events = pd.DataFrame({"user": range(10), "item": range(10), "time": np.arange(10) ** 3})

    scores = TrendScorer.of(dataset(events), half_life=0.2).scores

    np.testing.assert_allclose(scores[:-2] / scores[2:], 0.5, rtol=1e-5)
