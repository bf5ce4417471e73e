"""Retrieval and ranking on a catalogue that retrieval cuts, and with scorers of a user's own."""

from dataclasses import dataclass

import numpy as np
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.classic import CLOSED_FORMS, ClosedForm
from graftrec.scoring import SCORERS, Scorer

LARGE = Clubs.plant(count=30, users=900, items=3000, each=40)
# Within a club, items differ in popularity, so that lists are not settled by ties.
APPEAL = np.random.default_rng(0).random(3000) ** 2
EVENTS = LARGE.events.sample(
    frac=0.5, weights=APPEAL[LARGE.events["item"]], replace=True, random_state=0
).drop_duplicates()


@pytest.fixture(scope="module", params=["exact", "approximate"])
def model(request):
    """The second takes the paths of a catalogue that is too large to score whole."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "approximate":
            for module in "scoring.linear", "scoring.content", "scoring.vectors", "classic.content":
                patch.setattr(f"graftrec.{module}.EXACT_ITEMS", 1500)
            patch.setattr("graftrec.scoring.index._FEWEST", 1500)
        options = {"scorers": "walk+content+mf", "mf.epochs": 3, "ranker": "linear"}
        yield graftrec.fit(EVENTS, items=LARGE.items, options=options, quiet=True)


def test_a_long_list_starts_as_a_short_one(model):
    short, long = (model.recommend(range(40), k) for k in (10, 700))

    assert LARGE.share_in_own_club(short) > 0.95
    assert long.groupby("user")["item"].nunique().eq(700).all()
    assert long.groupby("user")["score"].is_monotonic_decreasing.all()
    np.testing.assert_array_equal(long.query("rank <= 10")["item"], short["item"])


def test_retrieval_finds_what_ranking_every_item_would(model):
    everything = model.recommend(range(20), 3000)[["user", "item"]]
    best = model.score(everything).sort_values("score").groupby("user").tail(10)

    assert len(model.recommend(range(20)).merge(best, on=["user", "item"])) >= 0.95 * len(best)


@pytest.mark.parametrize("allowed", [15, 1200])
def test_a_filter_that_leaves_no_retrieved_item_still_gives_full_lists(model, allowed):
    only = [item for item in range(3000) if item % 30 >= 10][-allowed:]

    picks = model.recommend(range(10), only=only)

    assert len(picks) == 100
    assert picks["item"].isin(only).all()


@dataclass(frozen=True)
class SameClub(Scorer):
    clubs: np.ndarray

    def score(self, query):
        return query.history @ (self.clubs[:, None] == self.clubs)


class ByClub(ClosedForm):
    """Knows the planted answer."""

    def fit(self, data, run):
        return SameClub(data.items.ids.astype(int).to_numpy() % 3)


def test_a_users_own_model_is_a_scorer_with_reasons_and_is_saved(clubs, monkeypatch, tmp_path):
    monkeypatch.setitem(CLOSED_FORMS, "by-club", ByClub)
    model = graftrec.fit(clubs.events, options={"scorers": "by-club"}, quiet=True)
    with pytest.raises(GraftrecError, match=r'SCORERS\["my-name"\] = SameClub'):
        model.save(tmp_path / "m")
    monkeypatch.setitem(SCORERS, "same-club", SameClub)
    model.save(tmp_path / "m")

    picks = graftrec.load(tmp_path / "m").recommend(k=3, why=True)

    assert clubs.share_in_own_club(picks) > 0.95
    assert picks["why"].str.startswith("Because you liked").all()


def test_the_blend_validates_no_worse_than_its_best_scorer(model):
    result = model.card.validation

    assert result.ndcg >= 0.98 * max(result.single_ndcg.values())
