"""Ratings are told from counts, and a low rating from none."""

import numpy as np
import pandas as pd
import pytest
from planted import dataset

from graftrec import GraftrecError

RNG = np.random.default_rng(0)
SIZE = 1200


def read(values, name="score", **rules):
    rows = np.arange(len(values))
    events = pd.DataFrame(
        {"user": rows // 6, "item": (rows // 6 + rows % 6 * 7) % 50, name: values}
    )
    data = dataset(events, **rules)
    where = data.users.find(events["user"].astype(str)), data.items.find(events["item"].astype(str))
    return data.likes.strength[where]


def drawn(values, shares):
    return RNG.choice(values, SIZE, p=np.divide(shares, sum(shares)))


STARS = drawn([1, 2, 3, 4, 5], [6, 11, 27, 34, 22])
TENS = drawn(range(1, 11), [1, 1, 2, 3, 10, 9, 18, 24, 15, 17])
PLAYS = np.ceil(RNG.lognormal(1.5, 1.3, SIZE))


def marked(ratings, marker, share):
    return np.where(RNG.random(SIZE) < share, marker, ratings)


SCALES = {
    "five stars": (STARS, 3),
    "half stars": (RNG.integers(1, 11, SIZE) / 2, 3),
    "ten points": (TENS, 6),
    "even, from zero": (RNG.integers(0, 6, SIZE), 3),
    "zero as a rare worst": (marked(STARS, 0, 0.01), 3),
    "zero to ten": (drawn(range(11), [3, 2, 2, 3, 3, 8, 8, 15, 20, 16, 20]), 6),
    "love or hate": (drawn([1, 2, 3, 4, 5], [45, 8, 6, 8, 33]), 3),
    "percent": (np.clip(RNG.normal(65, 18, SIZE), 0, 100).round(), 60),
    "out of twenty": (np.clip(RNG.normal(13, 4, SIZE), 1, 20).round(), 12),
    "a share": (RNG.integers(0, 11, SIZE) / 10, 0.6),
    "rare positive labels": (drawn([0, 1], [97, 3]), 1),
    "either side of zero": (RNG.integers(-2, 3, SIZE), 1),
    "one slip": (np.append(STARS[:200], 55), 3),
    "a few": (np.array([1, 1, 1, 2, 5, 1]), 3),
}


@pytest.mark.parametrize("scale", SCALES)
def test_low_ratings_are_no_likes(scale):
    ratings, lowest = SCALES[scale]
    assert list(read(ratings) > 0) == list(ratings >= lowest)


COUNTS = {
    "a few": np.array([2, 15, 6, 310, 44, 21]),
    "a few small ones": np.array([1, 2, 1, 3, 14, 1]),
    "plays": PLAYS,
    "mostly one": np.minimum(RNG.geometric(0.6, SIZE), 8),
    "up to three": drawn([1, 2, 3], [82, 13, 5]),
    "capped at 100": np.minimum(PLAYS, 100),
    "logarithms": np.log1p(PLAYS),
    "shares of the largest": PLAYS / PLAYS.max(),
    "seconds": RNG.integers(1, 3600, SIZE),
    "evenly up to 50": RNG.integers(1, 51, SIZE),
    "with zeros": marked(PLAYS, 0, 0.3),
}


@pytest.mark.parametrize("name", ["score", "rating"])
@pytest.mark.parametrize("kind", COUNTS)
def test_counts_are_strengths(kind, name):
    counts = COUNTS[kind]
    expected = np.log2(1 + counts / np.median(counts[counts > 0]))
    np.testing.assert_allclose(read(counts, name), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("ratings", "lowest", "marker", "share"),
    [
        (TENS, 6, 0, 0.65),
        (TENS, 6, 0, 0.2),
        (STARS, 3, 0, 0.4),
        (RNG.integers(1, 11, SIZE), 6, 0, 0.25),
        (TENS, 6, -1, 0.2),
        (STARS, 3, 99, 0.3),
        (STARS, 3, -999, 0.05),
    ],
)
def test_a_marker_for_no_rating_is_an_unrated_like(ratings, lowest, marker, share):
    given = marked(ratings, marker, share)
    assert list(read(given, "Book-Rating") > 0) == list((given == marker) | (given >= lowest))


def test_zeros_in_a_small_file():
    assert list(read([0, 0, 5, 4, 0, 1]) > 0) == [True] * 5 + [False]


@pytest.mark.parametrize(
    ("values", "flag", "settled", "count"),
    [
        (drawn([1, 2, 3, 4, 5], [65, 20, 8, 4, 3]), "--weight-col", {"weight_col": "score"}, 0),
        (marked(STARS, 0, 0.18), "--unrated 0", {"unrated": 0}, 2),
    ],
)
def test_what_could_be_either_stops_until_a_flag_says_which(values, flag, settled, count):
    with pytest.raises(GraftrecError, match=f"(?s)(?=.*--min-rating 3)(?=.*{flag})"):
        read(values)

    assert list(read(values, min_rating=3) > 0) == list(values >= 3)
    assert len(set(values[read(values, **settled) == 0])) == count
