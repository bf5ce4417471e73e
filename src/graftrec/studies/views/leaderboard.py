"""Tables that set the models side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from graftrec.evaluation.statistics import estimate
from graftrec.studies.report import Section
from graftrec.studies.results import Comparison, across_folds
from graftrec.studies.views.curves import curves

_LEADERBOARD = (
    "The gap to the best is paired over users, and p has Holm's correction. Coverage is the share "
    "of items in any list. Bias is the popularity of the listed items over that of the items that "
    "users went on to like. Seconds are those of one final fit."
)


def leaderboard(comparisons: list[Comparison]) -> list[Section]:
    """The models from best to worst, each with its gap to the best."""
    sections = []
    for each in comparisons:
        rows = sorted(each.rows(), key=lambda row, key=each.metric: -row.get(key, -1))  # type: ignore[misc]
        table = pd.DataFrame([_leaderboard_row(row, each) for row in rows]).fillna("")
        draw = partial(_draw_leaderboard, [row for row in rows if row["seeds"]], each)
        sections.append(
            Section(titled("Leaderboard", each, comparisons), _LEADERBOARD, table, draw)
        )
    return sections


def back_test(folds: list[Comparison]) -> list[Section]:
    """The mean of each model over the folds, and its score in each."""
    metric = folds[0].metric
    lines = {
        label: {
            str(nth): estimate(x.scores[label][metric])
            for nth, x in enumerate(folds, 1)
            if label in x.scores
        }
        for label in (entry.label for entry in folds[0].entries)
    }
    remark = "Fold 1 is the earliest. Here ± is over that fold's users and seeds."
    sections = [curves(f"{metric} by fold", remark, "fold", metric, lines)]
    if len(folds) > 1:
        rows = sorted(across_folds(folds), key=lambda row: -row.get(metric, -1))
        table = pd.DataFrame([_accuracy(row, metric) for row in rows]).fillna("")
        remark = "The mean over folds. The gap to the best is paired over folds."
        sections.insert(0, Section("Leaderboard", remark, table))
    return sections


def tuning(comparisons: list[Comparison]) -> list[Section]:
    """The trials that each model used, and the options that they chose."""

    def row(each: dict[str, Any]) -> list[str]:
        chosen = ", ".join(f"{key}={value}" for key, value in each["chosen"].items())
        epochs = ", ".join(str(x["epochs"]) for x in each.get("stopping", []) if "epochs" in x)
        return [each["model"], str(each["trials"]), f"{each['tuning_seconds']:.0f}", chosen, epochs]

    return [
        Section(
            titled("Tuning", each, comparisons),
            "A search ends early where no single step helps. auto tunes itself, within its fit.",
            pd.DataFrame(
                map(row, each.rows()), columns=["model", "trials", "seconds", "chosen", "epochs"]
            ),
        )
        for each in comparisons
    ]


@dataclass(frozen=True)
class Metrics:
    """A table of further metrics."""

    names: Sequence[str] = ()
    """Default: recall, precision and MRR at each k."""

    def __call__(self, comparisons: list[Comparison]) -> list[Section]:
        usual = [
            f"{x}@{k}" for k in comparisons[0].allowance.ks for x in ("recall", "precision", "mrr")
        ]
        return [
            Section(
                titled("Other metrics", each, comparisons),
                "The whole catalogue is ranked, and NDCG's ideal list has every relevant item.",
                pd.DataFrame(
                    {"model": label} | {x: f"{scores[x].mean():.4f}" for x in self.names or usual}
                    for label, scores in each.scores.items()
                ),
            )
            for each in comparisons
        ]


@dataclass(frozen=True)
class Gains:
    """The gain of each model over one that it is claimed to beat, with a verdict."""

    pairs: Sequence[tuple[str, str]]
    """The label of a model, and of the one that it should beat."""

    def __call__(self, comparisons: list[Comparison]) -> list[Section]:
        sections = []
        for each in comparisons:
            rows = [_gain(each, *pair) for pair in self.pairs if set(pair) <= each.scores.keys()]
            if rows:
                table = pd.DataFrame(rows).drop(columns=["mean", "margin"])
                remark = f"In {each.metric}, paired over users. Each interval stands alone."
                title = titled("Gains", each, comparisons)
                sections.append(Section(title, remark, table, partial(_draw_gains, rows, each)))
        return sections


def titled(title: str, comparison: Comparison, among: list[Comparison]) -> str:
    """`title`, with what tells `comparison` from the others if there are any."""
    if len(among) == 1:
        return title
    split, has_folds = comparison.split, len({each.split.plan for each in among}) == 1
    return f"{title}, {split.description if has_folds else f'split {split.plan.shares}'}"


def _accuracy(row: dict[str, Any], metric: str) -> dict[str, str]:
    """The first cells of a leaderboard's row."""
    if metric not in row:
        return {"model": row["model"], metric: "failed"}
    return {
        "model": row["model"] + f" ({row['status']})" * (row["status"] != "ok"),
        metric: f"{row[metric]:.4f} ± {row[f'{metric}_margin']:.4f}",
        "gap": f"{row['gap']:+.4f} ± {row['gap_margin']:.4f}" if "gap" in row else "best",
        "p": "" if "p" not in row else "<0.001" if row["p"] < 0.001 else f"{row['p']:.3f}",
    }


def _leaderboard_row(row: dict[str, Any], comparison: Comparison) -> dict[str, str]:
    cells = _accuracy(row, comparison.metric)
    if not row["seeds"]:
        return cells
    if row["errors"]:
        cells["model"] = f"{row['model']} ({row['seeds']} of {comparison.allowance.seeds} seeds)"
    return cells | {
        "coverage": f"{row[f'coverage@{comparison.k}']:.2f}",
        "bias": "" if row["popularity_bias"] is None else f"{row['popularity_bias']:.2f}",
        "seconds": "" if row["seconds"] is None else f"{row['seconds']:.1f}",
    }


def _gain(comparison: Comparison, label: str, base: str) -> dict[str, Any]:
    own, other = comparison.scores[label], comparison.scores[base]

    def relative(metric: str) -> str:
        (mean, margin, _), before = estimate(own[metric], other[metric]), other[metric].mean()
        return f"{mean / before:+.1%} ± {margin / before:.1%}" if before else ""

    mean, margin, _ = estimate(own[metric := comparison.metric], other[metric])
    verdict = "better" if mean > margin else "worse" if -mean > margin else "no clear change"
    if any(comparison.finished[each].cut_short for each in (label, base)):
        verdict = "none: cut short"
    row = {"model": label, "over": base, "gain": f"{mean:+.4f} ± {margin:.4f}"}
    row |= {"relative": relative(metric), "verdict": verdict}
    if comparison.with_paper_ndcg:
        row["in the papers' NDCG"] = relative(f"paper_{metric}")
    return row | {"mean": mean, "margin": margin}


def _draw_leaderboard(rows: list[dict[str, Any]], comparison: Comparison, figure: Figure) -> None:
    figure.set_figheight(1 + 0.25 * len(rows))
    metric, places = comparison.metric, range(len(rows))
    accuracy, reach, cost = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
    margins = [row[f"{metric}_margin"] for row in rows]
    accuracy.errorbar([row[metric] for row in rows], places, xerr=margins, fmt="o")
    accuracy.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
    accuracy.set_yticks(places, [row["model"][:60] for row in rows])
    for axes, key in (reach, f"coverage@{comparison.k}"), (cost, "seconds"):
        axes.barh(places, [row[key] or 0 for row in rows], height=0.6, color="0.6")
        axes.set_xlabel(key)


def _draw_gains(rows: list[dict[str, Any]], comparison: Comparison, figure: Figure) -> None:
    figure.set_figheight(1 + 0.25 * len(rows))
    axes, places = figure.subplots(), range(len(rows))
    axes.axvline(0, color="0.6", linewidth=1)
    axes.errorbar([x["mean"] for x in rows], places, xerr=[x["margin"] for x in rows], fmt="o")
    axes.set_yticks(places, [f"{row['model']}, over {row['over']}" for row in rows])
    axes.set(xlabel=f"gain in {comparison.metric}", ylim=(len(rows) - 0.5, -0.5))
