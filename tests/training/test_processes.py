"""Two real processes on loopback. A file is their store, since a TCP one listens everywhere."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import graftrec
from graftrec import GraftrecError

MODELS = [
    "lightgcn:dim=8,epochs=6,l2=0.01,dropout=1",
    "lightgcn-features:dim=8,epochs=6,loss=bpr",
    "lr-gccf:dim=8,epochs=6",
    "graphtransfer:dim=8,epochs=6,side_epochs=3,lambda1=3,lambda2=3",
    "graphtransfer:dim=8,epochs=6,side_epochs=3,backbone=lr-gccf,fusion=concat",
]
PROCESS = """
import json, sys, torch, graftrec
from graftrec.training.trainer import Trainer

rank, widths, epoch = int(sys.argv[1]), set(), Trainer.epoch
torch.distributed.init_process_group("gloo", sys.argv[2], rank=rank, world_size=2)

def watched(self, network, optimizer):
    widths.update(x.shape[1] for name, x in network.named_parameters() if name == "ids")
    return epoch(self, network, optimizer)

Trainer.epoch = watched
tables = [f"{name}.parquet" for name in ("events", "users", "items")]
for at, model in enumerate(sys.argv[3:]):
    graftrec.fit(*tables, model=model, distributed=True, quiet=True).save(f"{at}-{rank}.graft")
try:
    graftrec.fit(*tables, model="mf:dim=7", distributed=True)
except graftrec.GraftrecError as error:
    print(json.dumps({"widths": list(widths), "error": str(error)}))
torch.distributed.destroy_process_group()
# Here too, since a side's towers depend on the number of threads.
for at, model in list(enumerate(sys.argv[3:]))[rank::2]:
    graftrec.fit(*tables, model=model, quiet=True).save(f"{at}-alone.graft")
"""


@pytest.fixture(scope="module")
def together(clubs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    for name, table in zip(("events", "users", "items"), clubs.tables, strict=True):
        table.to_parquet(folder / f"{name}.parquet")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    env = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    commands = (
        [sys.executable, "-c", PROCESS, rank, (folder / "store").as_uri(), *MODELS] for rank in "01"
    )
    processes = [subprocess.Popen(x, cwd=folder, env=env, stdout=subprocess.PIPE) for x in commands]
    try:
        said = [each.communicate(timeout=240)[0] for each in processes]
    finally:
        for each in processes:
            each.kill()
    return folder, [json.loads(each.splitlines()[-1]) for each in said]


@pytest.mark.parametrize("at", range(len(MODELS)), ids=MODELS)
def test_two_processes_learn_what_one_does(together, at):
    first, second, alone = (graftrec.load(together[0] / f"{at}-{x}.graft") for x in (0, 1, "alone"))

    ours, theirs = (each.combiner.scorers[0].items for each in (first, alone))
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)
    assert first.card.validation.ndcg == pytest.approx(alone.card.validation.ndcg, abs=1e-3)
    assert first.recommend().equals(second.recommend())


def test_each_process_holds_half_of_the_columns(together):
    for said in together[1]:
        assert said["widths"] == [4]
        assert "dim=7 cannot be split evenly among 2" in said["error"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "auto"}, "trains lightgcn"),
        ({"model": "graphtransfer:fusion=attention"}, "trains lightgcn"),
        ({"model": "lightgcn", "budget": 100}, "--budget"),
        ({"model": "lightgcn"}, "torchrun"),
    ],
)
def test_what_cannot_be_shared_is_refused(clubs, arguments, cause):
    with pytest.raises(GraftrecError, match=cause):
        graftrec.fit(*clubs.tables, distributed=True, **arguments)
