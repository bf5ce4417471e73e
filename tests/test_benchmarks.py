"""The benchmarks' entry point on tiny data, as far as it goes with no peer installed."""

from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import graftrec


@pytest.fixture
def benchmarks(monkeypatch, capsys):
    """Run a command, and return the rows of the table that it prints."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1])

    def run(*arguments):
        import_module("benchmarks.__main__").main(list(map(str, arguments)))
        lines = capsys.readouterr().out.splitlines()
        header, *rows = (line.strip("| ").split(" | ") for line in lines[:1] + lines[2:])
        return [dict(zip(header, row, strict=True)) for row in rows]

    return run


@pytest.fixture
def split(benchmarks, tmp_path):
    benchmarks("splits", tmp_path, tmp_path, "--generate", 3000, 100, 100)
    return tmp_path / "generated-3000-random"


def test_every_command_has_help(benchmarks):
    for command in import_module("benchmarks.__main__").COMMANDS:
        with pytest.raises(SystemExit, match="0"):
            benchmarks(command, "--help")


def test_its_own_metrics_agree_with_evaluate(benchmarks, split):
    [row] = benchmarks("accuracy", split, "--model=popular", "--no-list-time")

    model = graftrec.fit(
        split / "train.csv", items=split / "items.csv", model="popular", quiet=True
    )
    expected = graftrec.evaluate(model, split / "test.csv")
    for name in "NDCG@10", "Recall@20", "MRR@20":
        assert float(row[name]) == pytest.approx(expected[name.lower()], abs=1e-4)


@pytest.mark.parametrize("model", ["lightgcn", "sasrec"])
def test_a_timed_epoch_trains(split, model):
    epochs = import_module("benchmarks.epochs")
    epoch = epochs.our_epoch(epochs.read_graph(split), model)

    losses = [epoch() for _ in range(3)]

    assert losses[-1] < losses[0]


def test_features_are_chosen_by_name(benchmarks, tmp_path):
    rows = benchmarks("features", "read parq", "fit popular", "--events=400", "--keep", tmp_path)

    assert [row["feature"] for row in rows] == ["`read parquet`", "`fit popular`"]
    assert len(pd.read_parquet(tmp_path / "4000" / "events.parquet")) == 4000


def test_a_kept_model_lacks_what_was_left_out_and_can_be_distilled(benchmarks, split, tmp_path):
    flags = "--no-list-time", "--keep", tmp_path, "--without", "items"
    [fitted] = benchmarks("accuracy", split, *flags)
    [row] = benchmarks("distillation", split, "--models", tmp_path, "--methods=least_squares")

    assert graftrec.load(next(tmp_path.glob("*.graft"))).data.item_features is None
    assert float(row["NDCG@10"]) == pytest.approx(float(fitted["NDCG@10"]), rel=0.1)
