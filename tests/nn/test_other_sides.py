"""Sides that come from outside: a saved model, the user's vectors, a pretrained encoder."""

import numpy as np
import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
THIN = Clubs.plant(users=150, items=150, each=2, strays=0)
"""Too few events to find the clubs by."""


def fused(events=THIN.events, items=None, validate="none", **options):
    options = {"fusion": "concat", "dim": 16, "epochs": 3, "lr": 0.005} | options
    return graftrec.fit(
        events, items=items, model="graphtransfer", options=options, validate=validate, quiet=True
    )


def share(model):
    return THIN.share_in_own_club(model.recommend(k=20))


@pytest.fixture
def vectors():
    return pd.DataFrame(np.eye(3)[np.arange(150) % 3], columns=[*"xyz"]).rename_axis("item")


def test_the_thin_data_alone_does_not_show_the_clubs():
    assert share(graftrec.fit(THIN.events, model="lightgcn", validate="none", quiet=True)) < 0.9


@pytest.mark.parametrize("form", ["columns.csv", "lists.csv", "lists.parquet"])
def test_own_item_vectors_are_a_side(vectors, tmp_path, form):
    if form.startswith("lists"):
        vectors = pd.DataFrame({"vector": vectors.to_numpy().tolist()}, vectors.index)
    getattr(vectors.reset_index(), f"to_{form.split('.')[1]}")(tmp_path / form, index=False)

    assert share(fused(side="vectors", item_vectors=tmp_path / form)) > 0.97


def test_own_vectors_are_validated_only_if_they_are_said_to_be_independent(
    vectors, tmp_path, caplog, clubs
):
    vectors[:50].to_csv(tmp_path / "v.csv")
    given = {"side": "vectors", "item_vectors": tmp_path / "v.csv", "validate": "random"}

    assert fused(clubs.events, **given).card.validation is None
    assert "side_independent=true" in caplog.text
    assert "item_vectors lacks 10 of the items" in caplog.text
    assert fused(clubs.events, **given, side_independent=True).card.validation is not None


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("item,x,y\n1,0.5,oops\n", 'line 2: "oops" in column "y" is not a number'),
        ('item,v\n1,"[1, 2, 3]"\n2,"[1, 2]"\n', "line 3.* as many as the others"),
        ("item,x\n1,2\n1,3\n", "has more than one vector"),
        ("item,x\nA,2\n", "lacks all"),
        ("item\n1\n", "no numbers"),
    ],
)
def test_a_faulty_table_of_vectors_is_refused(write, content, problem):
    with pytest.raises(GraftrecError, match=problem):
        fused(side="vectors", item_vectors=write("v.csv", content))


@pytest.mark.parametrize("model", ["lightgcn", "ease", "auto"])
def test_a_saved_model_of_other_users_is_a_side(model, tmp_path, caplog):
    others = Clubs.plant(users=150, items=150, each=20, seed=1).events.eval("user = user + 300")
    graftrec.fit(others, model=model, quiet=True).save(tmp_path / "old")

    assert share(fused(side="saved", side_model=tmp_path / "old")) > 0.95


def test_a_saved_model_that_has_seen_the_held_out_rows_is_not_validated(clubs, tmp_path, caplog):
    graftrec.fit(clubs.events, model="ease", quiet=True).save(tmp_path / "old")
    options = {"side": "saved", "side_model": tmp_path / "old"}

    assert fused(clubs.events, validate="random", **options).card.validation is None
    assert "may have seen the rows that are held out" in caplog.text
    with pytest.raises(GraftrecError, match="may have seen"):
        graftrec.compare(clubs.events, models="graphtransfer", options=options, quiet=True)


@pytest.fixture(scope="module")
def encoder():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download(ENCODER, "config.json")
    except OSError:
        pytest.skip(f"{ENCODER} cannot be fetched")
    return ENCODER


def phrases(items):
    """No two items share a token, so only an encoder can tell the clubs apart."""
    return [f"{('guitar', 'soup', 'tennis')[item % 3]}{item}" for item in items]


def test_a_pretrained_encoder_reads_item_descriptions(encoder):
    items = pd.DataFrame({"item": range(150), "about": phrases(range(150))})
    options = {"fusion": "concat", "epochs": 1, "lr": 0.001, "side_epochs": 25, "side_layers": 0}

    def club_share(side):
        model = graftrec.fit(
            THIN.events,
            items=items,
            model=f"graphtransfer:side={side}",
            options=options,
            validate="none",
            feature_kinds={"about": "text"},
            quiet=True,
        )
        return THIN.share_in_own_club(model.recommend(k=40))

    assert club_share("descriptions") > club_share("attributes") + 0.2


def test_a_pretrained_encoder_reads_reviews(encoder):
    events = THIN.events.assign(review=phrases(THIN.events["item"]))
    options = {"side": "reviews", "side_epochs": 5, "batch": 16}

    assert share(fused(events, encoder=encoder, **options)) > share(fused(events, **options)) + 0.1


def test_an_encoder_that_is_not_there_gets_a_message(encoder, clubs, tmp_path):
    with pytest.raises(GraftrecError, match="cannot load the encoder"):
        fused(clubs.reviewed, side="reviews", encoder=str(tmp_path / "nothing"))


def test_a_missing_extra_names_its_install_command(clubs, monkeypatch):
    monkeypatch.setattr("graftrec.util.extras.find_spec", lambda name: None)
    with pytest.raises(GraftrecError, match=r'pip install "\.\[text\]"'):
        fused(clubs.reviewed, side="reviews", encoder=ENCODER)
