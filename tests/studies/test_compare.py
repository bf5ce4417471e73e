import base64
import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.nn.backbones import BACKBONES
from graftrec.training.algorithms import NetworkAlgorithm

compare = partial(graftrec.compare, seeds=2, trials=2, quiet=True)
QUICK = {"epochs": 4, "dim": 8}


def figures(report):
    return report.table().drop(columns=["seconds", "tuning_seconds"])


@pytest.fixture
def trainings(monkeypatch):
    """Logs each training as (model, rows, whether it is validated), and can stop at the nth."""

    class Log(list):
        stop_at = None

    log, train = Log(), NetworkAlgorithm._train

    def spy(self, data, run, validation):
        if len(log) == log.stop_at:
            raise KeyboardInterrupt
        log.append((self.name, data, validation is not None))
        return train(self, data, run, validation)

    monkeypatch.setattr(NetworkAlgorithm, "_train", spy)
    return log


def test_the_figures_are_those_of_fit_and_evaluate_on_the_same_rows(clubs):
    report = compare(clubs.events, models=["ease:l2=20", "popular"], k=5)
    split, [ease, popular] = report.comparisons[0].split, report.as_dict()["models"]

    def rows(data):
        return pd.DataFrame({"user": data.events.user, "item": data.events.item})

    model = graftrec.fit(rows(split.known), model="ease:l2=20", validate="none", quiet=True)
    expected = graftrec.evaluate(model, rows(split.test), k=5)
    assert {key: ease[key] for key in expected} == pytest.approx(expected)
    assert popular["gap"] == pytest.approx(popular["ndcg@5"] - ease["ndcg@5"])
    assert popular["p"] < 0.01
    assert popular["popularity_bias"] > ease["popularity_bias"]


def test_each_model_gets_the_same_allowance_and_never_a_test_row(clubs, trainings):
    # The temperature has two steps each way, so no search of it ends before its third trial.
    models = ["mf:lr=0.05", "graphtransfer:side=ease"]

    report = compare(clubs.events, models=models, options=QUICK, trials=3)

    split = report.comparisons[0].split
    for name in ("mf", "lightgcn"):
        assert [tuned for x, _, tuned in trainings if x == name] == [True] * 3 + [
            False,
            True,
            False,
        ]
    for _, data, tuned in trainings:
        assert (data.seen * split.test.seen).nnz == 0
        assert (data.seen.nnz < split.known.seen.nnz) == tuned
    assert "lr" not in report.table()["chosen"][0]


def test_a_fused_model_starts_from_its_backbones_best_options(clubs, trainings):
    models = ["lightgcn", "graphtransfer:side=ease"]
    options = {"epochs": 1, "dim": 8, "temperature": 0.2, "layers": 0}

    table = compare(clubs.events, models=models, options=options, trials=8, seeds=1).table()

    assert table["trials"][1] <= 8
    assert table["chosen"][1]["lr"] >= table["chosen"][0]["lr"] > 0.05
    # The backbone's trials are made once, and count for both.
    assert sum(tuned for *_, tuned in trainings) == table["trials"][1] > table["trials"][0]


def test_a_shared_side_gives_the_same_result_as_a_side_of_ones_own(clubs):
    run = partial(compare, *clubs.tables, options=QUICK | {"side_epochs": 3})

    both, alone = (
        run(models=["graphtransfer:fusion=sum", "graphtransfer"]),
        run(models="graphtransfer"),
    )

    assert both.table()["ndcg@10"][1] == alone.table()["ndcg@10"][0]


@pytest.mark.parametrize("split", ["per-user", "time", "cold-items", "cold-users"])
def test_auto_beats_popularity_on_every_split(split):
    clubs = Clubs.plant(users=210, items=150, each=14)
    tables = clubs.reviewed, clubs.users, clubs.items

    report = compare(*tables, models=["popular", "auto"], options=QUICK, split=split, seeds=1)

    assert report.as_dict()["best"] == "auto"
    assert report.table()["p"][0] < 0.01


def test_it_resumes_after_an_interruption_and_then_clears_its_cache(clubs, trainings, cache):
    run = partial(compare, clubs.events, models=["mf", "lightgcn"], options=QUICK)
    whole = figures(run())
    total, trainings.stop_at = len(trainings), len(trainings) + 5

    with pytest.raises(KeyboardInterrupt):
        run()
    assert len(list(cache.rglob("*.run"))) == 5
    trainings.stop_at = None

    assert figures(run()).equals(whole)
    assert len(trainings) == 2 * total
    assert not list(cache.rglob("*.run"))


def test_kept_runs_are_reused_only_for_the_same_data_and_options(clubs, trainings, tmp_path):
    run = partial(compare, models="mf", seeds=1, trials=1, keep=tmp_path / "runs")
    counts = []
    for events, dim in (
        (clubs.events, 8),
        (clubs.events, 8),
        (clubs.events, 4),
        (clubs.events[1:], 8),
    ):
        run(events, options={"epochs": 2, "dim": dim})
        counts.append(len(trainings))

    assert counts == [2, 2, 4, 6]


def test_a_failed_model_is_shown_as_failed_and_the_others_are_kept(clubs, monkeypatch, tmp_path):
    class Broken(BACKBONES["mf"]):
        def forward(self, nodes):
            raise RuntimeError("<b>no such shape</b>")

    monkeypatch.setitem(BACKBONES, "broken", Broken)

    report = compare(
        clubs.events, models=["broken", "mf:lr=1e30", "ease"], report=tmp_path / "r.html"
    )

    assert list(report.table()["status"]) == ["failed", "failed", "ok"]
    assert "diverged" in report.table()["errors"][1][0]
    assert "&lt;b&gt;no such shape" in (tmp_path / "r.html").read_text()
    with pytest.raises(GraftrecError, match="every model failed"):
        compare(clubs.events, models="broken")


def test_one_failed_seed_leaves_the_other_seeds(clubs, monkeypatch):
    fit = NetworkAlgorithm.fit
    monkeypatch.setattr(
        NetworkAlgorithm, "fit", lambda x, data, run: fit(x, data, run) if run.seed else 1 / 0
    )

    report = compare(clubs.events, models="mf", options=QUICK, seeds=3)

    assert report.table()[["status", "seeds"]].to_numpy().tolist() == [["partly failed", 2]]
    assert "mf (2 of 3 seeds)" in repr(report)


def test_a_model_that_lacks_its_input_stops_the_comparison_before_any_training(clubs, trainings):
    with pytest.raises(GraftrecError, match=r"(?s)rrn: .*--time-col"):
        compare(clubs.events, models=["mf", "rrn"])
    assert not trainings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "nothing to compare"),
        ({"split": "odd"}, "per-user"),
        ({"split": "time"}, "--time-col"),
        ({"seeds": 0}, "seeds must be"),
        ({"options": {"dimm": 3}}, "none of the models has"),
        ({"shares": "98/1/1"}, "could be tested"),
    ],
)
def test_mistakes_get_a_message(clubs, arguments, message):
    with pytest.raises(GraftrecError, match=message):
        compare(clubs.events, **{"models": "ease"} | arguments)


def test_the_report_is_one_page_in_which_users_text_stays_text(clubs):
    label = "<script>alert(1)</script> $x^$"

    page = compare(clubs.events, models={label: "ease", "other": "popular"}).html()

    assert "<script" not in page
    assert "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert sources
    assert all(each.startswith("data:image/svg+xml;base64,") for each in sources)
    assert b"&lt;script&gt;" in base64.b64decode(sources[0].partition(",")[2])


def test_the_command_prints_a_table_or_json(clubs, cli, tmp_path):
    clubs.events.rename(columns={"user": "who"}).to_csv(events := tmp_path / "e.csv", index=False)
    command = "compare", events, "--model", "ease", "--model", "popular", "--user-col", "who"

    status, table, _ = cli(*command, "--report", tmp_path / "r.html")
    result = json.loads(cli(*command, "--json", "--seeds", 1)[1])

    assert status == 0
    assert f"{result['models'][0]['ndcg@10']:.4f} ±" in table
    assert np.isfinite(result["models"][1]["p"])
    assert "Leaderboard" in (tmp_path / "r.html").read_text()
    assert cli(*command, "--report", events)[0] == 2
