"""The result of a comparison: figures from each model's lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graftrec.evaluation.metrics import hits, per_user
from graftrec.evaluation.statistics import Estimate, estimate, holm
from graftrec.io.summary import Summary
from graftrec.scoring.topk import NO_ITEM
from graftrec.studies.entries import ModelEntry
from graftrec.studies.held_out import EvaluationSplit


@dataclass(frozen=True, repr=False)
class Comparison:
    summary: Summary
    held_out: EvaluationSplit
    entries: list[ModelEntry]
    ks: list[int]
    seeds: int
    trials: int

    @property
    def k(self) -> int:
        return 10 if 10 in self.ks else self.ks[0]

    @property
    def metric(self) -> str:
        """The one that models are ordered and tested by."""
        return f"ndcg@{self.k}"

    @cached_property
    def finished(self) -> dict[str, ModelEntry]:
        return {each.label: each for each in self.entries if each.outcomes}

    def lists(self) -> Iterator[pd.DataFrame]:
        """For each model and seed, the lists that were tested."""
        data = self.held_out.learned
        for label, entry in self.finished.items():
            for outcome in entry.outcomes:
                row, place = np.nonzero(outcome.picks[:, : self.ks[-1]] != NO_ITEM)
                yield pd.DataFrame(
                    {
                        "model": label,
                        "seed": outcome.seed,
                        "user": data.users.as_given(self.held_out.users[row]),
                        "item": data.items.as_given(outcome.picks[row, place]),
                        "rank": place + 1,
                    }
                )

    @cached_property
    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """By label and metric: (seeds, users)."""
        counts, scores = np.diff(self.held_out.relevant.indptr), {}
        for label, entry in self.finished.items():
            found = [hits(each.picks, self.held_out.relevant) for each in entry.outcomes]
            by_k = {k: [per_user(each, counts, k) for each in found] for k in self.ks}
            scores[label] = {
                f"{name}@{k}": np.array([seed[name] for seed in seeds], float)
                for k, seeds in by_k.items()
                for name in seeds[0]
            }
        return scores

    @cached_property
    def best(self) -> str | None:
        return max(self.scores, key=lambda x: self.scores[x][self.metric].mean(), default=None)

    def gain(self, label: str, base: str) -> Estimate:
        return estimate(self.scores[label][self.metric], self.scores[base][self.metric])

    def rows(self) -> list[dict[str, Any]]:
        """For each model, in the order given. One with no finished run has no figures."""
        gaps = {x: self.gain(x, str(self.best)) for x in self.scores if x != self.best}
        adjusted = dict(zip(gaps, holm(np.array([x.p for x in gaps.values()])), strict=True))
        rows = []
        for entry in self.entries:
            status = "failed" if not entry.outcomes else "partly failed" if entry.errors else "ok"
            row = {"model": entry.label, "status": status, "seeds": len(entry.outcomes)}
            if entry.outcomes:
                row |= self._figures(entry)
            if (gap := gaps.get(entry.label)) is not None:
                row |= {"gap": gap.mean, "gap_margin": gap.margin, "p": adjusted[entry.label]}
            tuning = {"trials": entry.trials, "tuning_seconds": entry.tuning_seconds}
            rows.append(row | tuning | {"chosen": dict(entry.chosen), "errors": entry.errors})
        return rows

    def table(self) -> pd.DataFrame:
        """`rows` as a frame."""
        return pd.DataFrame(self.rows())

    def as_dict(self) -> dict[str, Any]:
        held_out = self.held_out
        return {
            "split": held_out.split,
            "shares": str(held_out.shares),
            "users": len(held_out.users),
            "seed": held_out.seed,
            "seeds": self.seeds,
            "trials": self.trials,
            "metric": self.metric,
            "best": self.best,
            "models": self.rows(),
        }

    def _figures(self, entry: ModelEntry) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for name, scores in self.scores[entry.label].items():
            figures[name], figures[f"{name}_margin"], _ = estimate(scores)
        for k in self.ks:
            shown = [np.setdiff1d(x.picks[:, :k], NO_ITEM).size for x in entry.outcomes]
            figures[f"coverage@{k}"] = float(np.mean(shown) / self.held_out.catalogue.sum())
        seconds = float(np.mean([each.seconds for each in entry.outcomes]))
        stopping = [dict(each.stopping) for each in entry.outcomes]
        return figures | {
            "popularity_bias": self._bias(entry),
            "seconds": seconds,
            "stopping": stopping,
        }

    def _bias(self, entry: ModelEntry) -> float | None:
        """The popularity of what is listed, over that of what the same users went on to like."""
        popularity, relevant = self.held_out.learned.popularity, self.held_out.relevant
        liked = (relevant @ popularity / np.diff(relevant.indptr)).mean()
        picks = np.vstack([each.picks[:, : self.k] for each in entry.outcomes])
        return float(popularity[picks[picks != NO_ITEM]].mean() / liked) if liked else None
