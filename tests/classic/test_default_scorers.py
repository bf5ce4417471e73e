"""The closed forms inside `auto`, against dense arithmetic."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from planted import dataset, events_of, small_graph, small_matrix

from graftrec.algorithm import FitContext
from graftrec.classic import ease, local_ridge
from graftrec.classic.content import CONTENT_RIDGE, RICHNESS, Content
from graftrec.classic.gfcf import GFCF
from graftrec.classic.neighbours import RP3beta, Transitions, WindowCooccurrence
from graftrec.classic.svd import main_directions
from graftrec.scoring import Query, TrendScorer


def fitted(kind, data, **settings):
    return kind(settings).fit(data, FitContext())


def weights(scorer, items):
    return scorer.score(Query.from_single_items(np.arange(items), items))


def normalised(matrix):
    return matrix / np.sqrt(np.outer(matrix.sum(1), matrix.sum(0)))


@pytest.mark.parametrize(("shape", "most"), [((20, 11), 100), ((8, 13), 100), ((8, 13), 9)])
def test_balanced_ease_is_ease_on_damped_likes(shape, most, monkeypatch):
    monkeypatch.setattr(ease, "MAX_EXACT", most)
    matrix = small_matrix(*shape)

    scorer = fitted(ease.BalancedEase, dataset(events_of(matrix)), ease_l2=2)

    users, items = matrix.sum(1), matrix.sum(0)
    by_user = users**-0.25 * np.sqrt(matrix.sum() / (users**0.5).sum())
    by_item = items**-0.15 * np.sqrt(matrix.sum() / (items**0.7).sum())
    damped = by_user[:, None] * matrix * by_item
    inverse = np.linalg.inv(damped.T @ damped + 2 * items.mean() * np.eye(shape[1]))
    dense = np.eye(shape[1]) - inverse / inverse.diagonal()
    np.testing.assert_allclose(
        weights(scorer, shape[1]), by_item[:, None] * dense / by_item, atol=1e-5
    )


def test_local_ridge_with_every_neighbour_is_ease(monkeypatch):
    monkeypatch.setattr(local_ridge, "SWEEPS", 200)
    matrix = small_matrix(60, 9).astype(np.float32)
    assert (matrix.T @ matrix).all()

    found = local_ridge.local_ridge(sp.csr_array(matrix), 4, np.inf).toarray()

    inverse = np.linalg.inv(matrix.T @ matrix + 4 * np.eye(9))
    np.testing.assert_allclose(found, np.eye(9) - inverse / inverse.diagonal(), atol=1e-4)


def test_ease_through_users_forgets_a_user_as_if_it_had_never_seen_them():
    # An item of their own for each user, so that nobody's likes could be another's.
    data = dataset(events_of(np.hstack([small_matrix(8, 13), np.eye(8)])))

    forgotten = fitted(ease.Ease, data, l2=3).without_users(data, np.delete(np.arange(8), 2))

    others = np.delete(data.liked.toarray(), 2, axis=0) > 0
    np.testing.assert_array_equal(forgotten.factors[2].toarray() > 0, others)
    expected = np.linalg.inv(others @ others.T.astype(float) + 3 * np.eye(7))
    np.testing.assert_allclose(forgotten.factors[1], expected, atol=1e-6)


def test_the_walk_is_two_hops_of_the_normalised_graph():
    matrix = small_matrix(20, 11)

    ours = weights(fitted(RP3beta, dataset(events_of(matrix))), 11)

    dense = normalised(matrix).T @ normalised(matrix)
    np.testing.assert_allclose(ours, dense * (1 - np.eye(11)), atol=1e-6)


def test_the_spectral_filter_projects_on_the_main_directions():
    matrix = small_matrix(20, 12)

    ours = weights(fitted(GFCF, dataset(events_of(matrix))), 12)

    basis, root = np.linalg.svd(normalised(matrix))[2][:3], np.sqrt(matrix.sum(0))
    np.testing.assert_allclose(ours, basis.T @ basis / root[:, None] * root, atol=1e-4)


def test_content_is_a_ridge_regression_from_features_to_the_history():
    data = small_graph().data

    ours = weights(fitted(Content, data), 7)

    values = data.item_features.matrix.toarray()[:, 1:]
    rows = values * np.count_nonzero(values, axis=1)[:, None] ** RICHNESS
    l2 = CONTENT_RIDGE * np.square(rows).sum(1).mean()
    dense = rows @ np.linalg.solve(rows.T @ rows + l2 * np.eye(4), rows.T)
    np.testing.assert_allclose(ours, l2 * dense, atol=1e-4)


def test_the_sequence_scorer_favours_what_came_close_in_time():
    events = pd.DataFrame({"user": "ann", "item": range(25), "time": np.arange(25)[::-1]})

    ours = weights(fitted(WindowCooccurrence, dataset(events)), 25)[12]

    assert list(np.flatnonzero(ours)) == [*range(2, 12), *range(13, 23)]
    assert ours[13] == pytest.approx(ours[11])
    assert ours[13] / ours[14] == pytest.approx(2**0.5)


def test_transitions_lead_only_forwards():
    events = pd.DataFrame({"user": "ann", "item": range(25), "time": np.arange(25)[::-1]})

    ours = weights(fitted(Transitions, dataset(events)), 25)[12]

    assert list(np.flatnonzero(ours)) == [*range(6, 12)]
    assert ours[11] / ours[10] == pytest.approx(2)


def test_the_main_directions_are_those_of_a_dense_svd():
    rng = np.random.default_rng(0)
    matrix = (rng.random((300, 5)) @ rng.random((5, 200)) + rng.random((300, 200))).astype("f")

    strengths, basis = main_directions(sp.csr_array(matrix), 4, rng, passes=6)

    _, expected, rows = np.linalg.svd(matrix)
    np.testing.assert_allclose(strengths, expected[:4], rtol=1e-3)
    np.testing.assert_allclose(np.abs(rows[:4] @ basis), np.eye(4), atol=0.02)


def test_a_like_counts_half_once_a_half_life_of_likes_has_followed():
    events = pd.DataFrame({"user": range(10), "item": range(10), "time": np.arange(10) ** 3})

    scores = TrendScorer.from_dataset(dataset(events), half_life=0.2).shares

    np.testing.assert_allclose(scores[:-2] / scores[2:], 0.5, rtol=1e-5)
