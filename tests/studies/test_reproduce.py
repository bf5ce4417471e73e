import json
from dataclasses import replace

import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.studies.entries import entries
from graftrec.studies.papers.folders import find_tables
from graftrec.studies.reproducing import STUDIES

QUICK = {"epochs": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, clubs = tmp_path_factory.mktemp("shop"), Clubs.plant(users=300, each=40, strays=0.3)
    tables = {"events": clubs.reviewed.assign(rating=clubs.reviewed["item"] % 5 + 1)}
    for name, table in (tables | {"users": clubs.users, "items": clubs.items}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs_on_ones_own_data_and_shows_all_that_it_declares(
    name, folder, tmp_path, monkeypatch
):
    study = STUDIES[name]
    has_towers = any("side_epochs" in x.algorithm().settings for x in entries(study.models, {}))
    # The pretrained encoder has tests of its own.
    models = {label: model.partition(",encoder=")[0] for label, model in study.models.items()}
    monkeypatch.setitem(STUDIES, name, replace(study, models=models))
    options = QUICK | {"side_epochs": 1} if has_towers else QUICK

    report = graftrec.reproduce(
        name, folder, options=options, seeds=1, trials=1, report=tmp_path / "r.html", quiet=True
    )

    assert set(report.table()["status"]) == {"ok"}
    assert all(view(report.comparisons) for view in study.views)
    assert not any("failed" in x.table.to_numpy() for x in report.sections if x.table is not None)
    assert report.comparisons[0].held_out.learned.disliked.nnz == 0
    assert (tmp_path / "r.html").read_text().count("<img") == sum(
        bool(x.draw) for x in report.sections
    )
    json.dumps(report.as_dict(), allow_nan=False)


def test_options_can_be_searched_for_on_smaller_data(folder, tmp_path):
    small = Clubs.plant()
    small.events.to_csv(tmp_path / "train.csv", index=False)
    small.items.to_csv(tmp_path / "items.csv", index=False)
    given = {"options": {"epochs": 2, "side_epochs": 2}, "seeds": 1, "trials": 4, "quiet": True}

    there = graftrec.reproduce("gt-calibration", tmp_path, **given).table()["chosen"]
    here = graftrec.reproduce("gt-calibration", folder, tune_on=tmp_path, **given).table()["chosen"]

    for key in ("temperature", "lr", "layers"):
        assert [x[key] for x in here] == [x[key] for x in there]


def test_the_command_lists_the_studies_and_asks_for_data(cli):
    assert "atgcn-width" in cli("reproduce")[1]
    assert "graftrec download" in cli("reproduce", "gt-tower")[2]
    assert "gt-tower" in cli("reproduce", "table-4", "--data", ".")[2]


def test_a_folder_that_could_mean_several_things_is_refused(write, tmp_path):
    write("a.csv", "user,item\n")
    assert find_tables(tmp_path, "ml-100k").events.name == "a.csv"
    write("b.csv", "user,item\n")
    with pytest.raises(GraftrecError, match=r"Call it events\.csv"):
        find_tables(tmp_path, "ml-100k")


def test_movielens_100k_is_read_as_it_is_shipped(real_data):
    _, users, items, _ = find_tables(real_data, "ml-100k")

    assert users.iloc[0].tolist() == ["1", "24", "M", "technician"]
    assert items.iloc[0].tolist() == ["1", "Toy Story (1995)", "Animation|Children's|Comedy"]
    assert (len(users), len(items)) == (943, 1682)
