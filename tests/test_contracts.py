"""What every model owes its user. The registries drive these, so a new part is covered at once."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fusions import FUSIONS
from graftrec.nn.sequential import SEQUENTIAL
from graftrec.nn.sides import SIDES
from graftrec.nn.temporal import TEMPORAL
from graftrec.presets import build, parse_model
from graftrec.scoring import Query

CLUBS = Clubs.plant()
NAMES = [each["name"] for each in graftrec.models()]
FUSABLE = [name for name, each in BACKBONES.items() if not each.has_head]
# These need a file or a pretrained model, and are tested in nn/test_other_sides.py.
SELF_CONTAINED = [name for name in SIDES if name not in ("saved", "vectors", "descriptions")]
PERSONAL = [
    *(name for name in NAMES if name not in ("popular", "graphtransfer")),
    *(f"{name}:loss=bpr" for name in [*BACKBONES, "rrn", "gcmcrnn"]),
    *(f"{name}:fusion=cross,lambda1=0.05" for name in TEMPORAL),
    *(f"graphtransfer:backbone={name},lambda1=0.05,lambda2=0.001" for name in FUSABLE),
    *(f"graphtransfer:backbone=sasrec,side=lightgcn,fusion={x}" for x in ("concat", "attention")),
    *(f"graphtransfer:side={name},lambda1=0.05" for name in FUSABLE),
    *(f"graphtransfer:side={side},fusion={each}" for side in SELF_CONTAINED for each in FUSIONS),
]


def using(table):
    return [each["name"] for each in graftrec.models() if table in each["uses"]]


@cache
def fitted(model):
    name, settings = parse_model(model)
    is_slow = name in BACKBONES and BACKBONES[name].has_head
    wanted = {"epochs": 40} if is_slow else {"dim": 16, "epochs": 15, "side_epochs": 10}
    if settings.get("loss") == "bpr":  # Any narrower, and some seeds merge two clubs.
        wanted = {"dim": 48, "epochs": 30}
    quick = {key: x for key, x in wanted.items() if key in build(name, settings).settings}
    return graftrec.fit(CLUBS.reviewed, *CLUBS.tables[1:], model=model, options=quick, quiet=True)


@pytest.mark.parametrize("model", PERSONAL)
def test_a_saved_model_recommends_within_the_club(model, tmp_path):
    fitted(model).save(tmp_path / "model")

    picks = graftrec.load(tmp_path / "model").recommend(k=3)

    assert CLUBS.share_in_own_club(picks) > 0.9  # Chance is about a quarter.
    assert not CLUBS.already_seen(picks)
    assert len(picks) == 3 * len(CLUBS.users)
    assert picks.equals(fitted(model).recommend(k=3))


@pytest.mark.parametrize("model", PERSONAL)
def test_a_stranger_is_served_from_their_history(model):
    history = CLUBS.events.assign(user=CLUBS.events["user"] + 300)

    picks = fitted(model).recommend(history=history, k=3)

    assert CLUBS.share_in_own_club(picks) > 0.9
    assert picks.merge(history).empty
    assert set(picks["basis"]) == {"history"}


@pytest.mark.parametrize("model", [name for name in NAMES if name not in SEQUENTIAL])
def test_contributions_add_up_to_what_a_history_adds_to_the_score(model):
    query = Query(np.full(8, -1), fitted(model).data.liked[:8])
    blank, items = query.without(np.arange(query.history.nnz)), np.arange(16).reshape(8, 2)

    for scorer in (each for each in fitted(model).combiner.scorers if each.reads_history):
        shares = scorer.contributions(query, items)

        added = np.take_along_axis(scorer.score(query) - scorer.score(blank), items, axis=1)
        by_user = np.add.reduceat(shares, query.history.indptr[:-1])
        np.testing.assert_allclose(by_user, added, atol=1e-4)


@pytest.mark.parametrize("model", SEQUENTIAL)
def test_a_sequence_models_contribution_is_what_the_score_loses_without_the_item(model):
    query, (scorer,) = (
        Query.from_dataset(fitted(model).data, np.arange(1)),
        fitted(model).combiner.scorers,
    )

    shares = scorer.contributions(query, np.arange(16)[None])

    for entry in np.argsort(query.steps_since)[: scorer.explained_items]:
        lost = scorer.score(query) - scorer.score(query.without(np.array([entry])))
        np.testing.assert_allclose(shares[entry], lost[0, :16], atol=1e-4)


@pytest.mark.parametrize("model", using("users"))
def test_a_new_user_is_served_from_their_attributes(model):
    newcomers = pd.DataFrame({"user": [300, 301, 302], "town": ["t0", "T1", "t2"]})

    picks = fitted(model).recommend([300, 301, 302], users=newcomers, k=5)

    assert CLUBS.share_in_own_club(picks) == 1
    assert set(picks["basis"]) == {"attributes"}


@pytest.mark.parametrize("model", using("items"))
def test_a_new_item_scores_highest_with_the_fans_of_its_kind(model):
    arrivals = pd.DataFrame({"item": [300, 301, 302], "kind": ["k0", "k1", "k2"]})

    picks = fitted(model).recommend(items=arrivals, k=100).query("item >= 300")

    assert CLUBS.share_in_own_club(picks.groupby("user").head(1)) > 0.95


@pytest.mark.parametrize("model", NAMES)
def test_new_items_leave_the_scores_of_the_others_alone(model):
    picks = fitted(model).recommend(0, items=pd.DataFrame({"item": [300], "kind": ["k0"]}), k=100)

    before = fitted(model).recommend(0, k=100)
    assert len(picks) == len(before) + 1
    np.testing.assert_allclose(picks.query("item != 300")["score"], before["score"], atol=1e-5)


@pytest.mark.parametrize("model", NAMES)
def test_ten_rows_fit(model, caplog):
    events = pd.DataFrame({"user": [*"aaabbbccdd"], "item": [*"vwxvwyvzxy"], "time": range(10)})
    items = pd.DataFrame({"item": [*"vwxyz"], "title": ["One", "Two", "Three", "Four", "Five"]})

    picks = graftrec.fit(events, items=items, model=model, quiet=True).recommend()

    assert len(picks) == 4 * 5 - 10
    assert np.isfinite(picks["score"]).all()
    assert "not validated" in caplog.text


@pytest.mark.parametrize("model", NAMES)
def test_no_two_parts_share_an_option_and_each_is_explained(model):
    fields = [each for part in build(model, {}).parts for each in type(part).model_fields.items()]

    assert len(dict(fields)) == len(fields)
    assert all(field.description for _, field in fields)


@pytest.mark.parametrize("model", [*BACKBONES, *TEMPORAL, "graphtransfer"])
def test_trained_models_share_their_main_options(model):
    assert build(model, {}).settings.keys() >= {
        "dim",
        "layers",
        "epochs",
        "batch",
        "lr",
        "l2",
        "loss",
    }


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        *((name, "--items") for name in ("atgcf", "pup", "han-1", "han-2", "am-gcn")),
        *((name, "--time-col") for name in TEMPORAL),
        ("graphtransfer:side=reviews", "--text-col"),
        ("graphtransfer:side=descriptions", "--items"),
        ("graphtransfer:side=atgcn", "--items"),
        ("graphtransfer:side=saved", "side_model=FILE"),
        ("graphtransfer:side=vectors", "item_vectors=FILE"),
        ("graphtransfer:backbone=neumf", "--model neumf alone"),
        ("graphtransfer:side=graphrec", "--model graphrec alone"),
        ("neumf:loss=softmax", "loss=bce"),
        ("jodie:loss=bpr", "loss=squared"),
    ],
)
def test_a_model_that_lacks_its_input_is_refused_before_training(model, remedy):
    with (
        patch("graftrec.training.trainer.Trainer.train", side_effect=AssertionError("trained")),
        pytest.raises(graftrec.GraftrecError, match=remedy),
    ):
        graftrec.fit(CLUBS.events, model=model, quiet=True)
