"""Public data sets, in the files that their publishers ship. docs/benchmarks.md credits them."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

import graftrec


def test_the_main_job_on_ml_latest_small(real_data, cli, tmp_path):
    ratings, movies = (
        real_data / "ml-latest-small" / f"{name}.csv" for name in ("ratings", "movies")
    )
    saved = tmp_path / "movies.graft"

    status, _, said = cli(
        "fit", ratings, "--items", movies, "--model", "graphtransfer", "-o", saved
    )
    picks = pd.read_csv(io.StringIO(cli("recommend", saved, "--user", 1)[1]))

    assert status == 0
    for fact in ("100,836 events, 610 users, 9,724 items", '"genres": list', "Forrest Gump"):
        assert fact in said
    assert list(picks["rank"]) == list(range(1, 11))
    assert not picks["item"].isin(pd.read_csv(ratings).query("userId == 1")["movieId"]).any()
    validation = graftrec.load(saved).card.validation
    assert validation.ndcg > 1.2 * validation.popularity_ndcg


@pytest.fixture(scope="module")
def ndcg_on_ml_100k(real_data):
    folder = real_data / "ml-100k"
    events = pd.read_csv(folder / "u.data", sep="\t", names=["user", "item"], usecols=[0, 1])
    held = np.random.default_rng(0).random(len(events)) < 0.2
    tables = events[~held], folder / "u.user", folder / "u.item"

    @cache
    def ndcg(model, seed):
        fitted = graftrec.fit(*tables, model=model, seed=seed, quiet=True)
        return graftrec.evaluate(fitted, events[held])["ndcg@10"]

    return ndcg


@pytest.mark.parametrize("model", ["lightgcn", "atgcn", "gin", "ease", "itemcf"])
def test_models_are_far_ahead_of_popularity_on_ml_100k(ndcg_on_ml_100k, model):
    assert ndcg_on_ml_100k(model, 0) > 1.6 * ndcg_on_ml_100k("popular", 0)


def test_auto_beats_tuned_ease_on_ml_100k(ndcg_on_ml_100k):
    # With 943 users the lead of 2% is no larger than one seed's luck.
    auto, ease = (sum(ndcg_on_ml_100k(x, seed) for seed in range(3)) for x in ("auto", "ease"))
    assert auto > ease


AS_SHIPPED = {
    "ml-100k/u.data u.user u.item": [
        "100,000 events, 943 users, 1,682 items",
        "from 1997-09-20 to 1998-04-22",
        '"Star Wars (1977)"',
    ],
    "ml-1m/ratings.dat.xz users.dat movies.dat": [
        "1,000,209 events, 6,040 users, 3,706 items",
        "movies.dat: 3,883 items",
        '"column 3": list, 18 values',
        '"American Beauty (1999)"',
    ],
    "online-retail/online_retail.csv.xz - -": [
        "406,829 events, 4,372 users, 4,070 items",
        "135,080 more events with no user",
        "10,624 returns",
        '"Description": text',
        '"UnitPrice": number',
        '"Country": category',
        '"WHITE HANGING HEART T-LIGHT HOLDER"',
    ],
    "amazon-musical-instruments/reviews_Musical_Instruments_5.json.gz - -": [
        "10,261 events, 1,429 users, 900 items",
        'rating = "overall", time = "unixReviewTime"',
    ],
    "anime/anime_history.dat.xz - anime_info.dat": [
        "520,609 events, 5,000 users, 7,390 items",
        "describes 100% of the items",
        '"Death Note"',
    ],
    "ciao/rating_with_timestamp.csv.xz - -": [
        "284,086 events, 7,375 users, 105,114 items",
        '"category_id": category, 28 values',
    ],
    "post/view_data.csv.xz user_data.csv post_data.csv": [
        "71,800 events, 500 users, 6,000 items",
        '"category": category, 20 values',
    ],
    "complete-journey/transactions_sample.csv.xz demographics.csv products.csv.xz": [
        "75,000 events, 2,377 users, 20,902 items",
        "5 of them with no row",
    ],
}


@pytest.mark.parametrize("files", AS_SHIPPED, ids=lambda files: files.partition("/")[0])
def test_public_files_are_understood_with_no_flags(real_data, files):
    """The counts are those that each set's publisher gives."""
    folder, _, names = files.partition("/")
    paths = [None if name == "-" else real_data / folder / name for name in names.split()]

    summary = str(graftrec.inspect(*paths))

    assert [fact for fact in AS_SHIPPED[files] if fact not in summary] == []
