from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import Clubs, dataset

import graftrec
from graftrec.algorithm import FitContext
from graftrec.auto.scorer_training import ScorerTrainer
from graftrec.auto.scorers import DEFAULT_SCORERS
from graftrec.auto.tasks import ColdStartSplit
from graftrec.evaluation.holdout import Holdout
from graftrec.training.backbone import BackboneAlgorithm


def worth(model, role, lists):
    [found] = [x for x in model.card.validation.worth if (x.role, x.lists) == (role, lists)]
    return found.gain


def test_a_column_of_noise_costs_nothing_and_is_not_said_to_help():
    shape = {"count": 2, "users": 600, "items": 200, "strays": 0.1}
    clubs, later = Clubs.plant(**shape), Clubs.plant(seed=9, each=30, **shape)
    noise = clubs.items.assign(kind=np.random.default_rng(0).choice([*"abcdefgh"], 200))

    plain = [graftrec.fit(clubs.events, seed=seed, quiet=True) for seed in range(3)]
    noisy = graftrec.fit(clubs.events, items=noise, quiet=True)

    *others, ours = (graftrec.evaluate(x, later.events)["ndcg@10"] for x in (*plain, noisy))
    assert ours > 0.97 * min(others)
    assert worth(noisy, "item", "known users and items").low <= 0


def test_telling_tables_are_found_to_be_worth_something():
    clubs = Clubs.plant(count=10, users=1500, items=800, each=3)

    model = graftrec.fit(*clubs.tables, quiet=True)

    assert worth(model, "user", "new users").low > 0
    assert worth(model, "item", "a list of new items").low > 0
    assert model.card.validation.over_popularity.low > 0
    assert "nothing beats popularity" not in model.card.evidence()


def test_where_users_do_not_differ_it_says_that_nothing_beats_popularity():
    rng = np.random.default_rng(0)
    items = (200 * rng.random(12_000) ** 2).astype(int)
    events = pd.DataFrame({"user": rng.integers(800, size=len(items)), "item": items})

    assert "nothing beats popularity" in graftrec.fit(events, quiet=True).card.evidence()


def test_scorers_that_add_nothing_are_left_out_of_the_model():
    """Only the club matters, and any one scorer can tell it."""
    clubs = Clubs.plant(users=900, items=150)

    model = graftrec.fit(clubs.events, quiet=True)

    kept = model.card.options["scorers"].split("+")
    assert set(model.card.left_out.values()) == {"it did not help"}
    assert len(model.combiner.scorers) == len(kept) == 5 - len(model.card.left_out)
    assert clubs.share_in_own_club(model.recommend(k=3)) > 0.95


def test_a_trend_lifts_what_sells_now_over_what_used_to():
    rng = np.random.default_rng(0)
    time = rng.random(9000)
    # Each item sells for a sixth of the span, so only the last ones still do.
    items = (100 * time + 20 * rng.random(len(time))).astype(int)
    events = pd.DataFrame({"user": rng.integers(900, size=len(time)), "item": items})

    model = graftrec.fit(events.assign(time=1e9 + 1e7 * time), quiet=True)

    picks = model.recommend([*range(50), "stranger"], k=3, why=True)
    assert (picks["item"] >= 90).mean() > 0.95
    assert "trending" in picks["why"].iloc[-1].lower()


def test_held_out_rows_and_newcomers_reach_no_scorer_until_the_final_fit(clubs, monkeypatch):
    shown, fit = [], ScorerTrainer.fit

    def spy(self, name, data, *more):
        shown.append(data.liked)
        return fit(self, name, data, *more)

    monkeypatch.setattr(ScorerTrainer, "fit", spy)
    kept = graftrec.fit(*clubs.tables, quiet=True).card.options["scorers"].split("+")

    data, rng = dataset(*clubs.tables), np.random.default_rng(0)
    cold = ColdStartSplit.from_split(Holdout().split(data, rng, any_repeats=True), rng)
    for liked in shown[: -len(kept)]:
        assert (liked * cold.split.held_out.liked).nnz == 0
        assert (liked.sum(axis=0) == 0).any()
        assert (liked.sum(axis=1) == 0).any()
    assert len(shown) > len(kept)
    assert all(liked.nnz == len(clubs.events) for liked in shown[-len(kept) :])


def test_what_would_not_fit_in_memory_is_left_out(clubs):
    model = graftrec.fit(clubs.events, options={"memory": 1e-4}, quiet=True)

    assert model.card.left_out["network"] == "it would not fit in memory"
    assert "network" not in model.card.options["scorers"]
    assert clubs.share_in_own_club(model.recommend(k=3)) > 0.9


def test_what_the_budget_has_no_time_for_is_left_out(clubs, monkeypatch):
    monkeypatch.setattr(FitContext, "seconds_left", 50)
    slow = replace(DEFAULT_SCORERS["network"], seconds=lambda data: 60)
    monkeypatch.setitem(DEFAULT_SCORERS, "network", slow)

    model = graftrec.fit(clubs.events, budget=50, quiet=True)

    assert model.card.left_out["network"] == "the budget leaves no time for it"
    assert clubs.share_in_own_club(model.recommend(k=3)) > 0.9


def test_a_budget_that_is_spent_at_once_still_gives_lists(clubs, caplog):
    model = graftrec.fit(*clubs.tables, budget=1e-9, quiet=True)

    assert "not validated: the budget" in caplog.text
    assert len(model.recommend(k=3)) == 3 * len(clubs.users)


@pytest.mark.parametrize("network", ["atgcn", "graphtransfer,side=ease"])
def test_the_papers_networks_can_take_their_place_in_it(clubs, network):
    model = graftrec.fit(*clubs.tables, model=f"auto:scorers=network,network={network}", quiet=True)
    assert clubs.share_in_own_club(model.recommend(k=3)) > 0.9


@pytest.mark.parametrize("rows", [1, 2, 10])
def test_a_handful_of_rows_fit(clubs, rows):
    model = graftrec.fit(clubs.events.head(rows), clubs.users, clubs.items, quiet=True)

    picks = model.recommend([0, 50, "stranger"], k=5, why=True)

    assert len(picks) == 15
    assert np.isfinite(picks["score"]).all()


def test_on_large_data_the_network_learns_from_some_users_and_serves_all(clubs, monkeypatch):
    sampled = replace(DEFAULT_SCORERS["network"], max_likes=len(clubs.events) // 2)
    monkeypatch.setitem(DEFAULT_SCORERS, "network", sampled)
    learned, fit = [], BackboneAlgorithm.fit
    monkeypatch.setattr(
        BackboneAlgorithm, "fit", lambda *given: learned.append(given[1]) or fit(*given)
    )

    model = graftrec.fit(clubs.events, model="auto:scorers=network", quiet=True)

    assert 0.3 < len(learned[0].active_users) / len(clubs.users) < 0.7
    assert clubs.share_in_own_club(model.recommend(k=3)) > 0.9
