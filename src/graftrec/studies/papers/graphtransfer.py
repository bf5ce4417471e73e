"""The studies of the GraphTransfer paper, and one of ours."""

from collections.abc import Sequence

from graftrec.studies.papers.study import Study, swept, with_options
from graftrec.studies.report import View
from graftrec.studies.views.calibration import calibration
from graftrec.studies.views.curves import Sweep
from graftrec.studies.views.leaderboard import Gains, Metrics
from graftrec.studies.views.smoothing import Smoothing

METRICS = Metrics([f"{name}@{k}" for k in (5, 10) for name in ("f1", "mrr", "ndcg")])
SIMPLER = ("concat", "sum", "weighted-sum", "attention")
ABLATED = ("gin", "lightgcn")


def fused(backbone: str, side: str = "attributes", fusion: str = "cross") -> dict[str, str]:
    """One GraphTransfer model, under its label."""
    label = f"{backbone} + {side}" + f" by {fusion}" * (fusion != "cross")
    return {label: f"graphtransfer:backbone={backbone},side={side},fusion={fusion}"}


def beside_backbones(pairs: Sequence[tuple[str, str]], *others: str) -> tuple[dict[str, str], list]:
    """Each backbone alone and fused with its side, and each fusion's gain over it and `others`."""
    models, gains = {name: name for name in ("popular", *others)}, []
    for backbone, side in pairs:
        models |= {backbone: backbone, **fused(backbone, side)}
        gains += [(f"{backbone} + {side}", rival) for rival in (backbone, *others)]
    return models, [Gains(gains), METRICS]


def against_cross(backbones: Sequence[str], side: str, fusions: Sequence[str]) -> tuple[dict, list]:
    """The models of a fusion ablation, and the pairs that cross fusion should win."""
    models: dict[str, str] = {}
    pairs = []
    for backbone in backbones:
        rivals = {backbone: backbone}
        for fusion in fusions:
            rivals |= fused(backbone, side, fusion)
        models |= rivals | fused(backbone, side)
        pairs += [(f"{backbone} + {side}", rival) for rival in rivals]
    return models, pairs


def _fusions() -> Study:
    models, pairs = against_cross(ABLATED, "attributes", SIMPLER)
    question = "Does cross fusion beat concatenation, sums and attention?"
    return Study("Figure 2, settings 1 to 4", question, models, [Gains(pairs), METRICS])


def _tower() -> Study:
    models: dict[str, str] = {}
    pairs = []
    for label, model in (fused("gin") | fused("lightgcn")).items():
        models |= {label: model, f"{label}, no graph layers": f"{model},side_layers=0"}
        pairs.append((label, f"{label}, no graph layers"))
    question = "Do the towers need their graph layers?"
    return Study("Figure 2, setting 5", question, models, [Gains(pairs), METRICS])


def _sensitivity() -> Study:
    weights = (0.001, 0.01, 0.05, 0.1, 1, 10)
    grids = {
        "side_lr": (0.0003, 0.001, 0.003, 0.01, 0.03),
        "threshold": (0.1, 0.3, 0.5, 0.7, 0.9),
        "lambda1": weights,
        "lambda2": weights,
    }
    models: dict[str, str] = {}
    views = []
    for option, values in grids.items():
        variants, lines = swept(fused("gin") | fused("lightgcn"), option, values)
        models |= variants
        views.append(Sweep(option, lines))
    question = "How much do η1 (side_lr), ε (threshold), λ1 and λ2 matter?"
    return Study("Figure 3", question, models, views, trials=1)


def _periods() -> Study:
    models, pairs = {"popular": "popular"}, []
    for name in ("rrn", "gcmcrnn", "jodie"):
        models |= {name: name, f"{name} + earlier periods": f"{name}:fusion=cross"}
        pairs.append((f"{name} + earlier periods", name))
    question = "Does fusing its earlier states (Eq. 26) improve a temporal model?"
    views: list[View] = [Gains(pairs), METRICS]
    return Study("Table 10, middle", question, models, views, "ml-1m", "time")


def _encoder() -> Study:
    models, pairs = against_cross(["lightgcn"], "reviews", ["concat"])
    for label in [each for each in models if each != "lightgcn"]:
        encoded = label.replace("reviews", "encoded reviews")
        models[encoded] = f"{models[label]},encoder=sentence-transformers/all-MiniLM-L6-v2"
        pairs += [(encoded, "lightgcn"), (label, encoded)]
    question = "Is NARRE a better side than a pretrained encoder? It needs the text extra."
    return Study("Section 7.1", question, models, [Gains(pairs)], "amazon-musical-instruments")


def _smoothing() -> Study:
    models = {"lightgcn": "lightgcn", **fused("lightgcn"), "imp-gcn": "imp-gcn", **fused("imp-gcn")}
    variants, lines = swept(models, "layers", (1, 3, 8))
    pairs = [
        (lines[f"{name} + attributes"][depth], alone)
        for name in ("lightgcn", "imp-gcn")
        for depth, alone in lines[name].items()
    ]
    views: list[View] = [Smoothing(lines), Sweep("layers", lines), Gains(pairs)]
    return Study("Figure 5", "Does fusion ease over-smoothing?", variants, views, trials=1)


def _search() -> Study:
    (weak, first), (strong, second) = (
        against_cross(["lightgcn"], side, ["concat", "sum"]) for side in ("attributes", "ease")
    )
    models, pairs = {"popular": "popular", "ease": "ease", **weak, **strong}, first + second
    for label, model in {"lightgcn": "lightgcn", **fused("lightgcn")}.items():
        models[f"deep {label}"] = with_options(model, "layers=8")
    pairs.append(("deep lightgcn + attributes", "deep lightgcn"))
    question = "Does cross fusion gain more on sparse data, in depth, or from a stronger model?"
    return Study("ours", question, models, [Gains(pairs)], shares=("9/1/20", "72/8/20"))


STUDIES = {
    "gt-attributes": Study(
        "Table 4",
        "Does fusing attributes improve each backbone, and beat HAN, AM-GCN and GraphRec?",
        *beside_backbones(
            [(name, "attributes") for name in ("gin", "lr-gccf", "lightgcn", "imp-gcn")],
            *("han-1", "han-2", "am-gcn", "graphrec"),
        ),
        data="ml-1m",
    ),
    "gt-reviews": Study(
        "Table 10, top",
        "Does fusing review text improve each backbone?",
        *beside_backbones([(name, "reviews") for name in ("gin", "lightgcn", "imp-gcn")]),
        data="amazon-musical-instruments",
    ),
    "gt-encoder": _encoder(),
    "gt-periods": _periods(),
    "gt-models": Study(
        "Table 10, bottom",
        "Does fusing another model improve a backbone?",
        *beside_backbones(
            [("lightgcn", "gin"), ("lightgcn", "gcmc"), ("imp-gcn", "lightgcn")], "gin", "gcmc"
        ),
    ),
    "gt-fusions": _fusions(),
    "gt-tower": _tower(),
    "gt-sensitivity": _sensitivity(),
    "gt-calibration": Study(
        "Tables 5 to 9, and Figure 4",
        "Do fused lists match a user's mix of categories better?",
        {"lightgcn": "lightgcn", **fused("lightgcn")},
        [calibration],
        needs_categories=True,
    ),
    "gt-smoothing": _smoothing(),
    "gt-search": _search(),
}
