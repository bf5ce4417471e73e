import json
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graftrec
from graftrec import GraftrecError
from graftrec.model import archive, storage

FIXTURES = Path(__file__).parents[1] / "fixtures"

WITHOUT_PICKLE_OR_TORCH = """
import sys

def refuse(event, arguments):
    if event == "pickle.find_class":
        raise RuntimeError("unpickling is blocked")

sys.addaudithook(refuse)
from graftrec.cli import main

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


@given(st.lists(st.text(min_size=1).map("<{}>".format), min_size=2, max_size=5, unique=True))
def test_any_text_survives_as_an_id(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.graft"
    events = pd.DataFrame({"user": ids, "item": ids})
    graftrec.fit(events, model="popular", validate="none", quiet=True).save(path)

    assert set(graftrec.load(path).recommend(ids[0])["item"]) == set(ids[1:])


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "graphtransfer"), (1, "ease"), (1, "popular"), (2, "auto"), (2, "neumf")],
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


def test_a_newer_format_asks_for_an_upgrade(model, saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        model.save(saved)
    with pytest.raises(GraftrecError, match="Upgrade graftrec"):
        graftrec.load(saved)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(28, "No space left on device"), GraftrecError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_previous_file_and_nothing_else(
    model, saved, monkeypatch, fault, raised
):
    def write_half(arrays, path, metadata):
        path.write_bytes(b"half")
        raise fault

    before = saved.read_bytes()
    monkeypatch.setattr(archive, "save_file", write_half)

    with pytest.raises(raised):
        model.save(saved)

    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_again_keeps_the_files_permissions(model, saved):
    saved.chmod(0o640)
    model.save(saved)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o640
