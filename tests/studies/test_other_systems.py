"""Test files, other systems' lists, back-tests and repeats, through `compare` and `evaluate`."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.evaluation.search import ParamRange
from graftrec.studies.protocol import Protocol

compare = partial(graftrec.compare, seeds=1, trials=1, quiet=True)
CLUBS = Clubs.plant(users=400, items=150, each=16)
EVENTS = CLUBS.reviewed.drop(columns="review")
STRANGERS = pd.DataFrame({"user": [1000, 1000, 0], "item": [1, 2, 999], "time": 5})
TRAIN, TEST = EVENTS.drop(EVENTS.index[::4]), pd.concat([EVENTS[::4], STRANGERS])


@pytest.fixture(scope="module")
def ease():
    return graftrec.fit(TRAIN, model="ease:l2=20", validate="none", quiet=True)


@pytest.fixture(scope="module")
def lists(ease):
    return ease.recommend(TEST["user"], k=20)[["user", "item", "rank", "score"]]


def accuracy(figures):
    return {key: figures[key] for key in ("ndcg@10", "recall@20", "mrr@10", "precision@20")}


def test_a_model_its_lists_and_a_comparison_agree_on_a_test_file(ease, lists):
    expected = pytest.approx(accuracy(graftrec.evaluate(ease, TEST)))

    rows = compare(TRAIN, test=TEST, models="ease:l2=20", lists={"theirs": lists}).as_dict()[
        "models"
    ]

    assert [accuracy(row) for row in rows] == [expected] * 2
    assert accuracy(graftrec.evaluate(lists, TEST)) == expected


def test_lists_go_by_rank_or_else_by_score_whatever_the_order_of_rows(lists):
    expected, mixed = graftrec.evaluate(lists, TEST), lists.sample(frac=1, random_state=0)

    by_score = mixed.assign(score=-mixed["rank"]).drop(columns="rank")
    assert graftrec.evaluate(by_score, TEST) == expected
    assert graftrec.evaluate(mixed.assign(rank=mixed["rank"] - 1, score=0), TEST) == expected


def test_a_user_with_no_list_scores_zero_and_a_low_rating_is_no_hit(caplog):
    test = pd.DataFrame({"user": [*"aab"], "item": [*"xyx"], "rating": [5, 1, 5]})
    lists = pd.DataFrame({"user": "a", "item": [*"yzx"], "rank": [1, 2, 3]})

    assert graftrec.evaluate(lists, test, k=3)["mrr@3"] == pytest.approx(1 / 3 / 2)
    assert graftrec.evaluate(lists, test, k=3, rating_col="none")["mrr@3"] == 1 / 2
    assert "no list for 1 tested user" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[["user", "item"]], "rank or score"),
        (lambda x: pd.concat([x, x[:1]]), "more than once"),
        (lambda x: x.assign(rank="first"), "not a number"),
        (lambda x: x.assign(user="u" + x["user"].astype(str)), "none of the users"),
        (lambda x: x.assign(item="i" + x["item"].astype(str)), "none of the items"),
    ],
)
def test_faulty_lists_are_refused(lists, change, message):
    with pytest.raises(GraftrecError, match=message):
        graftrec.evaluate(change(lists), TEST)


def test_in_a_comparison_seen_items_are_dropped_from_lists_as_from_a_models(lists, caplog):
    padded = pd.concat([TRAIN[["user", "item"]].assign(rank=0), lists])

    table = compare(TRAIN, test=TEST, lists={"plain": lists, "padded": padded}).table()

    assert table["ndcg@10"][0] == table["ndcg@10"][1]
    assert "already seen" in caplog.text


@pytest.mark.parametrize(
    ("kind", "is_test"),
    [
        ("random", np.arange(len(EVENTS)) % 4 == 0),
        ("time", EVENTS["time"] > EVENTS["time"].quantile(0.8)),
        ("last", EVENTS["time"] == EVENTS.groupby("user")["time"].transform("max")),
        ("cold-items", EVENTS["item"] % 5 == 0),
        ("cold-users", EVENTS["user"] % 5 == 0),
    ],
)
def test_validation_imitates_the_test_file(kind, is_test):
    report = compare(EVENTS[~is_test], items=CLUBS.items, test=EVENTS[is_test], models="popular")
    assert report.as_dict()["split"] == kind


def test_a_last_split_tests_the_last_event_and_validates_on_the_one_before():
    split = compare(EVENTS, models="popular", split="last").comparisons[0].split

    by_user = EVENTS.sort_values("time").groupby("user")
    assert set(split.test.events.time) == set(by_user.nth(-1)["time"])
    assert set(split.validation.split.held_out.events.time) == set(by_user.nth(-2)["time"])


def test_a_back_test_learns_from_all_before_each_window_and_nothing_after(tmp_path):
    report = compare(EVENTS, models=["ease", "popular"], folds=3, output=tmp_path / "lists")

    splits, result = [each.split for each in report.comparisons], report.as_dict()
    for split in splits:
        assert len(split.known.events) == split.test.events.time.min()  # Times are 0, 1, 2...
    assert sum(len(x.test.events) for x in splits) == pytest.approx(len(EVENTS) / 5, abs=1)
    assert splits[-1].test.events.time.max() == len(EVENTS) - 1
    by_fold = report.table().query("model == 'ease'")["ndcg@10"]
    assert result["models"][0]["ndcg@10"] == pytest.approx(by_fold.mean())
    assert result["best"] == "ease"
    assert set(pd.read_parquet(tmp_path / "lists")["fold"]) == {1, 2, 3}
    assert "ndcg@10 by fold" in report.html()


def test_with_repeats_an_item_that_is_bought_again_is_a_hit():
    again = pd.concat([EVENTS, EVENTS[::3].assign(time=EVENTS["time"][::3] + len(EVENTS))])
    run = partial(compare, again, models="itemcf", split="time")

    assert run(repeats=True).table()["recall@20"][0] > 0.2
    with pytest.raises(GraftrecError, match="could be tested"):
        run()


@pytest.mark.parametrize("kind", ["cold-items", "cold-users"])
def test_a_cold_split_scores_its_trials_on_other_cold_rows(kind, monkeypatch):
    split = compare(*CLUBS.tables, models="popular", split=kind).comparisons[0].split
    cold, role = split.cold_validation, kind.removeprefix("cold-")[:-1]
    tested, validated, trained = (
        set(getattr(x.events, role)) for x in (split.test, cold.test, split.validation.train)
    )
    assert validated and not (validated & tested or validated & trained or tested & trained)

    # ItemCF knows nothing of a cold user or item, so only on known ones can an option matter.
    monkeypatch.setattr(Protocol, "ranges", lambda *_: [ParamRange.around("neighbours", 1, [50])])
    run = partial(compare, *CLUBS.tables, models="itemcf", trials=2)
    assert [run(split=x).table()["chosen"][0]["neighbours"] for x in (kind, "random")] == [1, 50]


def test_a_run_that_the_budget_cuts_short_is_marked():
    report = compare(EVENTS, models=["lightgcn", "popular"], budget=1e-9)
    unhurried = compare(EVENTS, models="lightgcn:dim=8", budget=1e6)

    assert report.table()["status"][0] == "cut short"
    assert "lightgcn was cut short by the budget" in repr(report)
    assert unhurried.table()["status"][0] == "ok"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lists": {"theirs": TEST}}, "--test"),
        ({"lists": [TEST]}, "by label"),
        ({"lists": {"ease": TEST}, "test": TEST}, "both a model and lists"),
        ({"folds": 2, "test": TEST}, "cannot go with --test"),
        ({"folds": 2, "split": "random"}, "--split time"),
        ({"folds": 0}, "folds must be"),
        ({"models": [object()]}, "takes names"),
        ({"models": {"mine": graftrec.Recommender}}, "not a Recommender"),
    ],
)
def test_arguments_that_cannot_work_are_explained(arguments, message):
    with pytest.raises(GraftrecError, match=message):
        compare(TRAIN, **{"models": "ease"} | arguments)


def test_the_commands_take_files_of_lists(cli, ease, lists, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"train": TRAIN, "test": TEST, "lists": lists}.items():
        table.to_csv(f"{name}.csv", index=False)
    expected = pytest.approx(accuracy(graftrec.evaluate(ease, TEST)))
    command = "compare", "train.csv", "--test", "test.csv", "--model", "popular", "--lists"

    assert accuracy(json.loads(cli("evaluate", "lists.csv", "test.csv", "--json")[1])) == expected
    assert accuracy(json.loads(cli(*command, "a=lists.csv", "--json")[1])["models"][1]) == expected
    assert cli(*command, "a=lists.csv", "--report", "page.html")[0] == 0
    assert "NAME=FILE" in cli(*command, "lists.csv")[2]
    assert cli(*command, "a=lists.csv", "--report", "lists.csv")[0] == 2


@pytest.mark.parametrize("listed_by", ["user", "session_id"])
def test_lists_are_scored_against_one_click_for_each_session(listed_by):
    test = pd.DataFrame({"session_id": ["a", "b"], "item": [1, 2]})
    lists = pd.DataFrame({listed_by: ["a", "a", "b"], "item": [3, 1, 3], "rank": [1, 2, 1]})

    assert graftrec.evaluate(lists, test, k=2)["mrr@2"] == 0.25
