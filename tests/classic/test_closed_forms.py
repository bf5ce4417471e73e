import numpy as np
import pytest
import scipy.sparse as sp
from planted import dataset, events_of, small_matrix

import graftrec
from graftrec.algorithm import FitContext
from graftrec.classic import ease
from graftrec.presets import build
from graftrec.scoring import Query


def item_weights(name, matrix, **options):
    """Row j is the scores of a history that holds item j alone."""
    scorer = build(name, options).fit(dataset(events_of(matrix)), FitContext())
    items = matrix.shape[1]
    return scorer.score(Query(np.full(items, -1), sp.eye_array(items, dtype="f", format="csr")))


def ridge_weights(matrix, l2):
    weights = np.zeros((matrix.shape[1],) * 2)
    for column in range(matrix.shape[1]):
        others = np.arange(matrix.shape[1]) != column
        inputs = matrix[:, others]
        gram = inputs.T @ inputs + l2 * np.eye(others.sum())
        weights[others, column] = np.linalg.solve(gram, inputs.T @ matrix[:, column])
    return weights


@pytest.mark.parametrize("shape", [(20, 11), (8, 13)], ids=["through items", "through users"])
def test_ease_is_the_ridge_regression_of_each_column_on_the_others(shape, monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK", 3)
    matrix = small_matrix(*shape)

    ours = item_weights("ease", matrix, l2=2)

    np.testing.assert_allclose(ours, ridge_weights(matrix, 2), atol=1e-5)


def test_ease_above_its_limit_models_the_most_popular_items():
    matrix = small_matrix(20, 11)
    kept = np.argsort(-matrix.sum(0), kind="stable")[:6]

    ours = item_weights("ease", matrix, l2=2, max_dense=6)

    expected = np.zeros((11, 11))
    expected[np.ix_(kept, kept)] = ridge_weights(matrix[:, kept], 2)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_ease_above_its_limit_says_so_and_still_fills_the_lists(clubs, caplog):
    model = graftrec.fit(clubs.events, model="ease:max_dense=10", quiet=True)

    assert "the 10 most popular of 60 items" in caplog.text
    assert len(model.recommend(k=20)) == 20 * len(clubs.users)


@pytest.mark.parametrize("shrink", [0, 3])
def test_itemcf_keeps_the_largest_cosines_of_each_column(shrink):
    matrix = small_matrix(30, 8)
    sizes = matrix.sum(0)
    cosine = matrix.T @ matrix / (np.sqrt(np.outer(sizes, sizes)) + shrink) * (1 - np.eye(8))

    whole = item_weights("itemcf", matrix, neighbours=8, shrink=shrink)
    pruned = item_weights("itemcf", matrix, neighbours=2, shrink=shrink)

    np.testing.assert_allclose(whole, cosine, atol=1e-5)
    np.testing.assert_allclose(pruned.sum(0), np.sort(cosine, axis=0)[-2:].sum(0), atol=1e-4)


def test_popular_is_the_share_of_users():
    matrix = small_matrix()
    np.testing.assert_allclose(item_weights("popular", matrix)[0], matrix.mean(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("given", "chosen"),
    [({}, {"neighbours": 10, "shrink": 30}), ({"neighbours": 7}, {"shrink": 30})],
)
def test_tuning_climbs_to_the_peak_and_leaves_the_users_options_alone(given, chosen, monkeypatch):
    class Peaked:
        train = None

        def of_scorer(self, config):
            return -abs(config.neighbours - 10) - abs(config.shrink - 30)

    method = build("itemcf", given)
    monkeypatch.setattr(type(method), "fit", lambda self, data, run: self.config)

    assert method.tune(Peaked(), FitContext()).settings == chosen
