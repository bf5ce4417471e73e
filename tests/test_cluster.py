"""A real Dask scheduler and two worker processes, on loopback."""

import socket

import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import graftrec
from graftrec import GraftrecError
from graftrec.model import tables


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    folder = tmp_path_factory.mktemp("workers")
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, local_directory=folder, **places) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client, monkeypatch):
    """With parts of 8 users, so that a small model makes many."""
    monkeypatch.setattr("graftrec.ranking.combiner._BLOCK_USERS", (8, 8))
    monkeypatch.setattr(tables, "BLOCKS_A_PART", 1)
    return client.scheduler.address


def assert_same_lists(ours, expected):
    pd.testing.assert_frame_equal(ours, expected, rtol=1e-3)


def test_the_parts_hold_the_lists_of_one_process(auto, address, cli, tmp_path):
    auto.save(tmp_path / "model")

    arguments = "recommend", tmp_path / "model", "--why", "-k", 3, "-o", tmp_path / "lists"
    status, _, _ = cli(*arguments, "--cluster", address)

    assert status == 0
    assert len(list((tmp_path / "lists").iterdir())) > 5
    assert_same_lists(pd.read_parquet(tmp_path / "lists"), auto.recommend(k=3, why=True))


def test_the_lists_are_the_same_when_a_worker_is_killed_midway(auto, client, address, tmp_path):
    class DiesOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **kwargs):
            import os

            self.started += finish == "executing"
            if self.started == 4 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), 9)

    client.register_plugin(DiesOnce(), name="dies")
    only = auto.data.items.ids[::2]

    picks = auto.recommend(only=only, cluster=address)

    assert (tmp_path / "died").exists()
    assert_same_lists(picks, auto.recommend(only=only))


def test_a_comparison_is_that_of_one_process(clubs, address, tmp_path):
    def lists(name, **where):
        models = ["ease", "lightgcn:dim=8,epochs=4", "mf:dim=8,epochs=4"]
        how = {"seeds": 2, "trials": 2, "k": 3, "quiet": True, "lists": tmp_path / name}
        graftrec.compare(*clubs.tables, models=models, **how, **where)
        return pd.read_parquet(tmp_path / name)

    there = lists("there", cluster=address)

    assert there.groupby(["model", "seed"]).ngroups == 6
    pd.testing.assert_frame_equal(there, lists("here"))


def test_an_unreachable_scheduler_is_named(auto, monkeypatch, tmp_path):
    monkeypatch.setattr("graftrec.util.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(GraftrecError, match=f"no Dask scheduler answers at {address}"):
            auto.write_lists(tmp_path / "lists", cluster=address)
    assert not list(tmp_path.iterdir())


def test_parts_replace_earlier_parts_and_nothing_else(auto, tmp_path):
    auto.write_lists(tmp_path / "lists", k=5)
    auto.write_lists(tmp_path / "lists", k=2)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "lists"), auto.recommend(k=2))

    (tmp_path / "lists" / "notes.txt").write_text("mine")
    with pytest.raises(GraftrecError, match="holds other files"):
        auto.write_lists(tmp_path / "lists")
