import json
import pickle
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graftrec
from graftrec import GraftrecError
from graftrec.model.file import format as storage
from graftrec.model.file import safetensors as archive

FIXTURES = Path(__file__).parents[1] / "fixtures"

WITHOUT_PICKLE_OR_TORCH = """
import sys

def refuse(event, arguments):
    if event == "pickle.find_class":
        raise RuntimeError("unpickling is blocked")

import graftrec
from graftrec.cli import main

graftrec.load(sys.argv[2]).recommend()  # Numba's own cache of compiled code holds pickles.
sys.addaudithook(refuse)
try:
    main()
finally:
    assert not {"torch", "sklearn"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def model(clubs):
    return graftrec.fit(*clubs.tables, options={"epochs": 2}, quiet=True)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "shop.graft")
    return tmp_path / "shop.graft"


def test_a_new_process_gives_identical_lists_without_pickle_or_torch(model, saved):
    command = [sys.executable, "-c", WITHOUT_PICKLE_OR_TORCH, "recommend", saved]

    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert output == model.recommend().to_csv(index=False, lineterminator="\n")


def test_the_card_and_the_rules_are_saved(model, saved):
    loaded = graftrec.load(saved)
    assert (loaded.card, loaded.data.rules.model_dump()) == (
        model.card,
        model.data.rules.model_dump(),
    )


IDS = st.text(min_size=1).map("<{}>".format)
EVENTS = st.tuples(
    st.sampled_from(["ann", "bob", "007", ""]) | IDS,
    st.sampled_from(["x", "y", "=z"]) | IDS,
    st.sampled_from([None, 4, 4.5, 5]),
    st.none() | st.integers(10**9, 2 * 10**9),
    st.sampled_from([None, 1, 2, -1]),
)


@given(st.lists(EVENTS, max_size=12), st.sampled_from(["popular", "ease", "itemcf", "auto"]))
def test_any_small_model_survives_saving(tmp_path_factory, rows, name):
    path = tmp_path_factory.getbasetemp() / "any.graft"
    columns = ["user", "item", "rating", "time", "quantity"]
    events = pd.DataFrame([("cy", "w", 5, None, 1), *rows], columns=columns)
    model = graftrec.fit(events, model=name, validate="none", quiet=True)

    model.save(path)
    loaded = graftrec.load(path)

    assert set(loaded.data.items.ids) == set(events["item"])
    assert graftrec.inspect(loaded) == graftrec.inspect(model)
    assert not len(model.data.events - loaded.data.events)
    assert not len(model.data.guests - loaded.data.guests)
    assert loaded.recommend(why=True).equals(model.recommend(why=True))


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "graphtransfer"), (1, "ease"), (1, "popular"), (2, "neumf")]
    + [(version, "auto") for version in (2, 3, 4)],
)
def test_files_of_every_format_keep_opening(version, name):
    """The files are frozen: never fit them again. Their data is generated."""
    requests = json.loads((FIXTURES / f"format-{version}.json").read_text())
    tables = {key: pd.DataFrame(table) for key, table in requests["tables"].items()}

    picks = graftrec.load(FIXTURES / f"format-{version}-{name}.graft").recommend(
        requests["ids"], 3, **tables
    )

    expected = pd.DataFrame(requests["expected"][name])
    pd.testing.assert_frame_equal(picks, expected, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"user,item\n1,2\n"],
)
def test_a_damaged_or_foreign_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(GraftrecError, match="not a graftrec model, or is damaged"):
        graftrec.load(saved)


@given(st.data())
def test_one_flipped_bit_is_refused(tmp_path_factory, data):
    whole = bytearray((FIXTURES / "format-3-auto.graft").read_bytes())
    whole[data.draw(st.integers(0, len(whole) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    path = tmp_path_factory.getbasetemp() / "flipped.graft"
    path.write_bytes(whole)

    with pytest.raises(GraftrecError, match=r"damaged|Upgrade"):
        graftrec.load(path)


def test_a_pickle_is_refused_and_not_run(saved):
    class Trap:
        def __reduce__(self):
            return Path.touch, (saved.with_name("ran"),)

    saved.write_bytes(pickle.dumps(Trap()))

    with pytest.raises(GraftrecError, match="not a graftrec model"):
        graftrec.load(saved)
    assert not saved.with_name("ran").exists()


def _first_scorer(tree, kind):
    return next(each["fields"] for each in tree["scorers"] if each["kind"] == kind)


FORGERIES = {
    "an item beyond the catalogue": lambda tree: tree["events"]["item"].put(0, 10**6),
    "unsorted users": lambda tree: tree["events"]["user"].put(0, 3),
    "a short column": lambda tree: tree["events"].update(time=tree["events"]["time"][1:]),
    "too few titles": lambda tree: tree.update(titles=tree["titles"][1:]),
    "too few scores": lambda tree: _first_scorer(tree, "popularity").update(scores=np.ones(2)),
    "no scorers": lambda tree: tree.update(scorers=[]),
    "an unknown kind": lambda tree: tree["scorers"][0].update(kind="os.system"),
    "a version that is text": lambda tree: tree.update(format_version="3"),
    "half precision": lambda tree: tree["guests"].update(time=tree["guests"]["item"].astype("f2")),
    "no options": lambda tree: tree["card"].update(options={}),
    "a time past any calendar": lambda tree: tree["card"]["summary"].update(time_span=[1e30, 1e30]),
    "a half-life that is text": lambda tree: _first_scorer(tree, "trend").update(half_life=""),
    "a number for a map": lambda tree: _first_scorer(tree, "appeal").update(from_item_features=1),
    "a signal of no scorer": lambda tree: tree["combine"]["signals"]["appeal"].update(scorer=None),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_parts_that_do_not_fit_are_refused_despite_a_right_checksum(forgery, tmp_path):
    tree = archive.read_archive(FIXTURES / "format-3-auto.graft")
    FORGERIES[forgery](tree)
    with (tmp_path / "forged.graft").open("wb") as file:
        archive.write_archive(file, tree)

    with pytest.raises(GraftrecError, match="damaged"):
        graftrec.load(tmp_path / "forged.graft")


def test_a_newer_format_asks_for_an_upgrade(model, saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        model.save(saved)
    with pytest.raises(GraftrecError, match="Upgrade graftrec"):
        graftrec.load(saved)


def test_saving_again_keeps_the_files_permissions(model, saved):
    saved.chmod(0o640)
    model.save(saved)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o640
