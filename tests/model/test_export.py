from copy import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.model import distillation


def exported(folder):
    tables = (
        pd.read_parquet(folder / f"{x}s.parquet").set_index(x)["vector"] for x in ("user", "item")
    )
    return [pd.DataFrame(np.stack(each), each.index) for each in tables]


def test_dot_products_are_the_models_scores_and_retired_items_are_gone(clubs, cli, tmp_path):
    model = graftrec.fit(clubs.events, model="lightgcn:dim=8,epochs=5", quiet=True).update(
        retire=[4]
    )
    model.save(tmp_path / "model")

    status, _, said = cli("export", tmp_path / "model", "-o", tmp_path / "vectors")

    (users, items), picks = exported(tmp_path / "vectors"), model.recommend()
    dots = (users.loc[picks["user"]].to_numpy() * items.loc[picks["item"]].to_numpy()).sum(axis=1)
    assert (status, 4 in items.index) == (0, False)
    assert "90 users and 59 items, of width 8" in said
    assert dots == pytest.approx(picks["score"], abs=1e-5)


def top_ten(folder, seen=None):
    """The exported vectors' lists, by dense arithmetic."""
    users, items = exported(folder)
    scores = (users @ items.T).stack().rename("score").reset_index()
    if seen is not None:
        scores = scores.merge(seen[["user", "item"]], how="left_anti")
    return scores.sort_values("score", ascending=False).groupby("user").head(10)


def share_kept(picks, found):
    return len(picks.merge(found, on=["user", "item"])) / len(picks)


def test_a_sequence_models_own_vectors_are_written(clubs, tmp_path):
    model = graftrec.fit(clubs.reviewed, model="sasrec:epochs=1", validate="none", quiet=True)

    assert graftrec.export(model, tmp_path).overlap is None
    assert share_kept(model.recommend(), top_ten(tmp_path, clubs.events)) == 1


@pytest.mark.parametrize(("width", "least", "most"), [(None, 0.97, 1), (4, 0.4, 0.9)])
def test_a_blend_is_distilled_and_the_overlap_is_true(auto, clubs, tmp_path, width, least, most):
    result = graftrec.export(auto, tmp_path, width=width)

    share = share_kept(auto.recommend(), top_ten(tmp_path, clubs.events))
    assert least < share <= most
    assert result.overlap == pytest.approx(share)
    assert f"of width {width or 60}, distilled" in str(result)
    assert f"holds {share:.0%} of the model's own top 10" in str(result)


def test_a_model_with_no_vectors_keeps_its_repeats_and_retirements(clubs, tmp_path):
    events = pd.concat([clubs.events] * 2)
    model = graftrec.fit(events, model="itemcf", repeats=True, validate="none", quiet=True)

    graftrec.export(model.update(retire=[4]), tmp_path)

    assert clubs.already_seen(picks := model.recommend())
    assert share_kept(picks, top_ten(tmp_path)) > 0.97
    assert 4 not in exported(tmp_path)[1].index


def test_the_seed_decides_the_vectors(auto, cli, tmp_path):
    auto.save(tmp_path / "model")

    def written(seed):
        *_, said = cli("export", tmp_path / "model", "-o", tmp_path, "--width=8", "--seed", seed)
        assert "of width 8" in said
        return (tmp_path / "items.parquet").read_bytes()

    assert written(1) == written(1) != written(2)


@pytest.mark.parametrize("cold_list", [3, 1], ids=["listed", "in no list"])
def test_items_with_no_events_suit_their_club(auto, clubs, tmp_path, monkeypatch, cold_list):
    """With short lists, as in a large catalogue."""
    monkeypatch.setattr(distillation, "LIST_LENGTH", 10)
    monkeypatch.setattr(distillation, "_COLD_LIST_LENGTH", cold_list)
    new = Clubs.plant(items=90).items[60:]
    model = auto.with_items(new)

    result = graftrec.export(model, tmp_path)

    users, items = exported(tmp_path)
    scores = users @ items.loc[new["item"]].T
    assert (scores.idxmax(axis=1) % 3 == users.index % 3).mean() > 0.95
    assert (scores.idxmax(axis=0) % 3 == scores.columns % 3).all()
    assert items.loc[new["item"]].any(axis=1).all()
    assert result.overlap > 0.95


def test_least_squares_agrees_with_dense_arithmetic(monkeypatch):
    monkeypatch.setattr(distillation, "_GRADIENT_STEPS", 8)
    rng = np.random.default_rng(0)
    targets = rng.random((7, 20), np.float32) * (rng.random((7, 20)) < 0.3)
    users, items = (rng.standard_normal((rows, 4), np.float32) for rows in targets.shape)

    ours = distillation._least_squares(users, items, sp.csr_array(targets))

    ridge = distillation._RIDGE * np.square(items).sum() / 4 * np.eye(4)
    for wanted, scores in zip(targets, ours[0] @ ours[1].T, strict=True):
        weighted = items.T * np.where(wanted > 0, distillation._LISTED_WEIGHT, 1)
        best = np.linalg.solve(weighted @ items + ridge, weighted @ wanted)
        assert scores == pytest.approx(items @ best, abs=1e-3)


def test_what_cannot_be_exported_is_refused(auto, clubs, tmp_path):
    with pytest.raises(GraftrecError, match="no user vectors"):
        graftrec.export(graftrec.fit(clubs.events, model="popular", quiet=True), tmp_path)
    with pytest.raises(GraftrecError, match="no item left"):
        graftrec.export(copy(auto).update(retire=list(range(60))), tmp_path)
    for option in ("width", "seed"):
        with pytest.raises(GraftrecError, match=f"{option} must be"):
            graftrec.export(auto, tmp_path, **{option: -1})

    clubs.items.to_parquet(tmp_path / "items.parquet")
    with pytest.raises(GraftrecError, match="not an earlier export"):
        graftrec.export(auto, tmp_path)
    assert pd.read_parquet(tmp_path / "items.parquet").equals(clubs.items)
