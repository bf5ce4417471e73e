import json
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.studies.entries import model_entries
from graftrec.studies.papers.datasets import find_tables
from graftrec.studies.papers.protocols import PaperProtocol
from graftrec.studies.protocol import Protocol
from graftrec.studies.reproducing import STUDIES
from graftrec.training.algorithms import NetworkAlgorithm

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
    has_towers = any(
        "side_epochs" in x.algorithm().settings
        for x in model_entries(study.models, {}, study.paper)
    )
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
    assert report.comparisons[0].split.known.disliked.nnz == 0
    assert (tmp_path / "r.html").read_text().count("<img") == sum(
        bool(x.draw) for x in report.sections
    )
    json.dumps(report.as_dict(), allow_nan=False)


def test_the_paper_protocol_follows_each_papers_recipe_and_never_refits(folder, monkeypatch):
    fits, train = [], NetworkAlgorithm._train

    def spy(self, data, run, validation):
        fits.append(self.settings | {"users": data.user_features, "validated": bool(validation)})
        return train(self, data, run, validation)

    monkeypatch.setattr(NetworkAlgorithm, "_train", spy)
    run = partial(graftrec.reproduce, data=folder, protocol="paper", seeds=1, quiet=True)

    report = run("atgcn-ablation", models=["atgcn"], options=QUICK, trials=1)
    [fit], row = fits, report.as_dict()["models"][0]
    expected = {"loss": "bpr", "l2_on": "all", "batch": 4096, "readout": "concat", "users": None}
    assert fit.items() >= (expected | {"dropout": 0, "validated": True}).items()
    assert row["paper_ndcg@20"] > row["ndcg@20"]

    run("gt-tower", models="lightgcn + attributes", options=QUICK | {"side_epochs": 1})
    fused = [each for each in fits if "side" in each]
    assert {each["side_loss"] for each in fused} == {"ratings"}
    for key in ("lambda1", "lambda2"):
        assert {each[key] for each in fused} == {0.001, 0.01, 0.05, 0.1, 1}
    for key in ("side_lr", "threshold", "side_layers"):
        assert len({each[key] for each in fused}) > 1


@pytest.mark.parametrize("protocol", ["paper", "tuned"])
def test_a_run_that_is_cut_short_supports_no_verdict(folder, protocol, monkeypatch):
    run = partial(
        graftrec.reproduce, "atgcn-ablation", folder, protocol=protocol, seeds=1, trials=1
    )

    def verdicts(**arguments):
        return {row["verdict"] for row in run(quiet=True, **arguments).as_dict()["tables"]["Gains"]}

    assert verdicts(budget=1e-9) == {"none: cut short"}
    assert "none: cut short" not in verdicts(options=QUICK)
    monkeypatch.setattr(Protocol, "defaults", lambda *_: QUICK)
    monkeypatch.setattr(PaperProtocol, "defaults", lambda *_: QUICK)
    assert verdicts() == {"none: cut short"}


@pytest.mark.parametrize("name", STUDIES)
def test_every_model_of_every_study_takes_its_papers_recipe(name):
    for entry in model_entries(STUDIES[name].models, {}, STUDIES[name].paper):
        assert entry.algorithm().settings.get("loss") != "softmax"


def test_options_can_be_searched_for_on_smaller_data(folder, tmp_path):
    small = Clubs.plant()
    small.events.to_csv(tmp_path / "train.csv", index=False)
    small.items.to_csv(tmp_path / "items.csv", index=False)
    given = {"options": {"epochs": 2, "side_epochs": 2}, "seeds": 1, "trials": 4, "quiet": True}

    there = graftrec.reproduce("gt-calibration", tmp_path, **given).table()["chosen"]
    here = graftrec.reproduce("gt-calibration", folder, tune_on=tmp_path, **given).table()["chosen"]

    for key in ("temperature", "lr", "layers"):
        assert [x[key] for x in here] == [x[key] for x in there]


def test_l2_on_all_parameters_is_weakened_for_data_that_is_larger_than_the_tuning_set(
    folder, tmp_path
):
    events = pd.read_csv(folder / "events.csv")
    events[events["user"] < 150].to_csv(tmp_path / "events.csv", index=False)
    given = {"models": "lightgcn", "options": QUICK, "seeds": 1, "trials": 1, "quiet": True}

    report = graftrec.reproduce("gt-fusions", folder, protocol="paper", tune_on=tmp_path, **given)

    assert report.table()["chosen"].item()["l2"] == STUDIES["gt-fusions"].paper.l2 / 2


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
    tables = find_tables(real_data, "ml-100k")
    users, items = tables.users, tables.items

    assert users.iloc[0].tolist() == ["1", "24", "M", "technician"]
    assert items.iloc[0].tolist() == ["1", "Toy Story (1995)", "Animation|Children's|Comedy"]
    assert (len(users), len(items)) == (943, 1682)
