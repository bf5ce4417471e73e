"""The result of a comparison: figures from each model's lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graftrec.evaluation.metrics import hits, ndcg_of_hits, per_user
from graftrec.evaluation.statistics import estimate, holm
from graftrec.io.summary import Summary
from graftrec.scoring.topk import NO_ITEM
from graftrec.studies.entries import ModelEntry
from graftrec.studies.experiment import Allowance
from graftrec.studies.held_out import EvaluationSplit

Scores = Mapping[str, Mapping[str, np.ndarray]]
"""By a model's label and a metric: an array of (seeds, users), or of (1, folds)."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """The results of all models on one split."""

    summary: Summary
    split: EvaluationSplit
    entries: list[ModelEntry]
    allowance: Allowance
    with_paper_ndcg: bool = False
    """Whether the papers' form of NDCG is reported too, as `paper_ndcg`."""

    @property
    def k(self) -> int:
        """The list length of the main metric."""
        return 10 if 10 in self.allowance.ks else self.allowance.ks[0]

    @property
    def metric(self) -> str:
        """The metric that models are ordered and tested by."""
        return f"ndcg@{self.k}"

    @cached_property
    def finished(self) -> dict[str, ModelEntry]:
        """The entries with at least one finished run, by label."""
        return {each.label: each for each in self.entries if each.outcomes}

    def lists(self) -> Iterator[pd.DataFrame]:
        """For each fitted model and seed, the lists that were tested."""
        data = self.split.known
        for label, entry in self.finished.items():
            for outcome in (each for each in entry.outcomes if each.seed is not None):
                row, place = np.nonzero(outcome.picks[:, : self.allowance.ks[-1]] != NO_ITEM)
                yield pd.DataFrame(
                    {
                        "model": label,
                        "seed": outcome.seed,
                        "user": data.users.as_given(self.split.users[row]),
                        "item": data.items.as_given(outcome.picks[row, place]),
                        "rank": place + 1,
                    }
                )

    @cached_property
    def scores(self) -> Scores:
        scores = {}
        for label, entry in self.finished.items():
            seeds = [self._per_user(each.picks) for each in entry.outcomes]
            scores[label] = {x: np.array([seed[x] for seed in seeds], float) for x in seeds[0]}
        return scores

    def rows(self) -> list[dict[str, Any]]:
        """The figures of each model, in the order given. One with no finished run has none."""
        figures = summarise(self.scores, self.metric)
        return [
            {"model": entry.label, "status": status([entry]), "seeds": len(entry.outcomes)}
            | (figures[entry.label] | self._list_figures(entry) if entry.outcomes else {})
            | {"trials": entry.trials, "tuning_seconds": entry.tuning_seconds}
            | {"chosen": dict(entry.chosen), "errors": entry.errors}
            for entry in self.entries
        ]

    def table(self) -> pd.DataFrame:
        """`rows` as a frame."""
        return pd.DataFrame(self.rows())

    def as_dict(self) -> dict[str, Any]:
        plan = self.split.plan
        return {
            "split": plan.kind,
            "shares": str(plan.shares),
            "test": self.split.description,
            "users": len(self.split.users),
            "seed": plan.seed,
            "seeds": self.allowance.seeds,
            "trials": self.allowance.trials,
            "metric": self.metric,
            "best": best(self.scores, self.metric),
            "models": self.rows(),
        }

    def _per_user(self, picks: np.ndarray) -> dict[str, np.ndarray]:
        hit, counts = hits(picks, self.split.relevant), np.diff(self.split.relevant.indptr)
        scores: dict[str, np.ndarray] = {}
        for k in self.allowance.ks:
            scores |= {f"{name}@{k}": x for name, x in per_user(hit, counts, k).items()}
            if self.with_paper_ndcg:
                scores[f"paper_ndcg@{k}"] = ndcg_of_hits(hit, k)
        return scores

    def _list_figures(self, entry: ModelEntry) -> dict[str, Any]:
        """The figures that are not means over users."""
        figures: dict[str, Any] = {}
        for k in self.allowance.ks:
            shown = [np.setdiff1d(x.picks[:, :k], NO_ITEM).size for x in entry.outcomes]
            figures[f"coverage@{k}"] = float(np.mean(shown) / self.split.candidates.sum())
        seconds = [each.seconds for each in entry.outcomes if each.seconds is not None]
        return figures | {
            "popularity_bias": self._popularity_bias(entry),
            "seconds": float(np.mean(seconds)) if seconds else None,
            "stopping": [dict(each.stopping) for each in entry.outcomes],
        }

    def _popularity_bias(self, entry: ModelEntry) -> float | None:
        """The popularity of what is listed, over that of what the same users went on to like."""
        popularity, relevant = self.split.known.popularity, self.split.relevant
        popularity = np.pad(popularity, (0, relevant.shape[1] - len(popularity)))
        liked = (relevant @ popularity / np.diff(relevant.indptr)).mean()
        picks = np.vstack([each.picks[:, : self.k] for each in entry.outcomes])
        listed = popularity[picks[picks != NO_ITEM]]
        return float(listed.mean() / liked) if liked and len(listed) else None


def best(scores: Scores, metric: str) -> str | None:
    """The label of the model with the highest mean."""
    return max(scores, key=lambda label: scores[label][metric].mean(), default=None)


def summarise(scores: Scores, metric: str) -> dict[str, dict[str, Any]]:
    """By label: each metric's mean and margin, and the paired gap to the best with its p."""
    figures: dict[str, dict[str, Any]] = {label: {} for label in scores}
    for label, own in figures.items():
        for name, values in scores[label].items():
            own[name], own[f"{name}_margin"], _ = estimate(values)
    leader = str(best(scores, metric))
    gaps = {x: estimate(scores[x][metric], scores[leader][metric]) for x in scores if x != leader}
    for (label, gap), p in zip(
        gaps.items(), holm(np.array([x.p for x in gaps.values()])), strict=True
    ):
        figures[label] |= {"gap": gap.mean, "gap_margin": gap.margin, "p": p}
    return figures


def status(entries: list[ModelEntry]) -> str:
    """How one model fared, given its entry in each fold."""
    if not all(each.outcomes for each in entries):
        return "failed"
    if any(each.errors for each in entries):
        return "partly failed"
    return "cut short" if any(each.cut_short for each in entries) else "ok"


def across_folds(folds: list[Comparison]) -> list[dict[str, Any]]:
    """As `Comparison.rows`, with means over the folds of a back-test, and intervals over folds."""
    scores = {
        label: {x: np.array([[fold.scores[label][x].mean() for fold in folds]]) for x in metrics}
        for label, metrics in folds[0].scores.items()
        if all(label in fold.scores for fold in folds)
    }
    figures = summarise(scores, folds[0].metric)
    return [
        {"model": entries[0].label, "status": status(list(entries))}
        | figures.get(entries[0].label, {})
        for entries in zip(*(fold.entries for fold in folds), strict=True)
    ]
