"""The studies of the ATGCN paper."""

from collections.abc import Sequence
from functools import partial

from graftrec.studies.papers.protocols import ATGCN
from graftrec.studies.papers.study import Study, swept
from graftrec.studies.views.curves import Sweep, by_activity, by_frequency, by_share
from graftrec.studies.views.leaderboard import Gains, Metrics

METRICS = Metrics(
    [*(f"recall@{k}" for k in (20, 30, 40, 50)), "precision@10", "precision@20", "ndcg@20"]
)
BASELINES = ("itemcf", "mf", "neumf", "ngcf", "pup", "pinsage", "atgcf")

study = partial(Study, split="per-user", shares=("atgcn",), ks=(10, 20, 30, 40, 50), paper=ATGCN)


def named(*names: str) -> dict[str, str]:
    """Models with default options, each labelled by its name."""
    return {name: name for name in names}


def sweep(source: str, question: str, option: str, values: Sequence[float]) -> Study:
    """The study of ATGCN at each value of one option, with no other tuning."""
    models, lines = swept(named("atgcn"), option, values)
    return study(source, question, models, [Sweep(option, lines), METRICS], trials=1)


STUDIES = {
    "atgcn-accuracy": study(
        "Tables 2 to 4",
        "Does ATGCN beat its baselines? LightGCN and EASE are our additions.",
        named("popular", *BASELINES, "atgcn", "lightgcn", "ease"),
        [Gains([("atgcn", name) for name in (*BASELINES, "lightgcn", "ease")]), METRICS],
        data="ml-1m",
    ),
    "atgcn-ablation": study(
        "Figure 3a",
        "Do attention over features, and their interaction, each add accuracy?",
        named("atgcn-f", "atgcn-if", "atgcn"),
        [Gains([("atgcn-if", "atgcn-f"), ("atgcn", "atgcn-if"), ("atgcn", "atgcn-f")]), METRICS],
    ),
    "atgcn-frequency": study(
        "Figure 3b",
        "Does ATGCN do better with more events per user?",
        named("atgcn", "lightgcn"),
        [by_frequency, by_activity, Gains([("atgcn", "lightgcn")])],
        shares=("9/1/10", "27/3/10", "80/10/10"),
        trials=1,
    ),
    "atgcn-width": sweep("Figure 4", "Is a width of 64 the best?", "dim", (16, 32, 64, 128)),
    "atgcn-l2": sweep(
        "Figure 5", "Is an L2 weight of 1e-5 the best?", "l2", (1e-7, 1e-5, 1e-3, 1e-2, 1e-1)
    ),
    "atgcn-share": study(
        "Figure 6",
        "Does a tenth of the data do nearly as well as all of it, and half best?",
        named("atgcn", "lightgcn"),
        [by_share],
        shares=("9/1/10", "27/3/10", "45/5/10", "80/10/10"),
        trials=1,
    ),
}
