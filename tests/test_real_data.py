"""MovieLens (GroupLens; Harper and Konstan, 2015), in the files that its publisher ships."""

import io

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


@pytest.mark.parametrize("model", ["lightgcn", "atgcn", "gin", "ease", "itemcf"])
def test_models_are_far_ahead_of_popularity_on_ml_100k(real_data, model):
    folder = real_data / "ml-100k"
    events = pd.read_csv(folder / "u.data", sep="\t", names=["user", "item"], usecols=[0, 1])
    held = np.random.default_rng(0).random(len(events)) < 0.2

    def ndcg(name):
        fitted = graftrec.fit(
            events[~held], folder / "u.user", folder / "u.item", model=name, quiet=True
        )
        return graftrec.evaluate(fitted, events[held])["ndcg@10"]

    assert ndcg(model) > 1.6 * ndcg("popular")


def test_auto_beats_tuned_ease_on_ml_100k(real_data):
    folder = real_data / "ml-100k"
    events = pd.read_csv(folder / "u.data", sep="\t", names=["user", "item"], usecols=[0, 1])
    held = np.random.default_rng(0).random(len(events)) < 0.2
    tables = events[~held], folder / "u.user", folder / "u.item"

    auto, ease = (graftrec.fit(*tables, model=name, quiet=True) for name in ("auto", "ease"))

    ndcg = [graftrec.evaluate(model, events[held])["ndcg@10"] for model in (auto, ease)]
    assert ndcg[0] > ndcg[1]
