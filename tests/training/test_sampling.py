from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from planted import listed, small_matrix

from graftrec.training.sampling import Sampler


def sampler(matrix, size=None):
    liked = sp.csr_array(matrix, dtype=np.float32)
    return Sampler(liked, size, np.random.default_rng(0), torch.device("cpu"))


def pairs(batch, which):
    return list(zip(*(each.tolist() for each in listed(batch, which)), strict=True))


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 50), st.sampled_from([None, 4]))
def test_an_epoch_visits_every_liked_pair_once(users, items, size, shared_negatives):
    matrix = small_matrix(users, items)

    batches = list(sampler(matrix, size).epoch(shared_negatives))

    visited = sorted(pair for batch in batches for pair in pairs(batch, batch.positives))
    assert visited == list(zip(*matrix.nonzero(), strict=True))
    assert all(len(batch.positives) for batch in batches)


def test_negatives_are_drawn_evenly_from_what_a_user_has_not_liked():
    matrix = np.array([[1, 0, 1, 1, 0, 0], [0, 0, 1, 0, 0, 1], [1, 1, 1, 1, 1, 0]])
    draws = sampler(matrix)

    drawn = Counter(p for _ in range(600) for b in draws.epoch(None) for p in pairs(b, b.negatives))

    assert set(drawn) == set(zip(*np.nonzero(matrix == 0), strict=True))
    for (user, _), times in drawn.items():
        assert times == pytest.approx(600 * matrix[user].sum() / (6 - matrix[user].sum()), rel=0.15)


def test_shared_negatives_follow_a_power_of_popularity():
    matrix = np.arange(9)[:, None] < np.array([1, 4, 9])
    draws = sampler(matrix)

    drawn = torch.cat([b.negatives for _ in range(1000) for b in draws.epoch(3, skew=0.5)])

    assert (drawn.bincount() / len(drawn)).tolist() == pytest.approx(
        [1 / 6, 2 / 6, 3 / 6], abs=0.02
    )


def test_someone_who_likes_everything_does_not_hang_the_sampler():
    [batch] = sampler(np.ones((2, 3))).epoch(None)
    assert pairs(batch, batch.negatives) == pairs(batch, batch.positives)


@pytest.mark.parametrize("shared_negatives", [None, 2048])
def test_four_times_the_edges_take_no_more_passes_over_the_graph(shared_negatives):
    """So a default epoch costs 4 times as much, not 16."""
    steps = []
    for edges in (100_000, 400_000):
        graph = sp.random_array((edges // 20, 1000), density=0.02, rng=0).astype(bool)
        steps.append(len(list(sampler(graph).epoch(shared_negatives))))

    assert steps[0] == steps[1] > 1
