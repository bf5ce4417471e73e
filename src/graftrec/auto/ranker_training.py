"""Training all of a blend's rankers on validation rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.auto.cold_start import calibrate, weigh_sources
from graftrec.auto.ranker_data import CandidateSet, build_ranker_data
from graftrec.auto.ranker_trainer import RankerFit, RankerTrainer
from graftrec.auto.report import CrossValidation, ndcg_of, single_ndcg
from graftrec.auto.scorers import ScorerSpec
from graftrec.auto.tasks import ColdStartSplit, RankingTask
from graftrec.model.card import ValidationResult
from graftrec.ranking.blend import Blend
from graftrec.ranking.rankers import LinearRanker, Ranker
from graftrec.scoring import ItemFilter

FEWEST_TO_LEARN_FROM = 10
"""Users with a like to find. With fewer, a segment keeps its prior."""
FEWEST_TO_DROP_BY = 150
"""With fewer, a good signal is as likely as noise to show no clear gain."""
FEWEST_FOR_NONLINEAR = 1_000
"""With fewer, a hidden layer learns their accidents."""
NEAR_BEST_SINGLE = 0.985
"""A ranker that validates below this share of the best signal alone is moved towards it. Closer
than that, the best of a dozen signals owes its lead to luck. Users with no history have too few
signals for that."""
_NONLINEAR_SECONDS = 3
"""What must be left of a budget for a non-linear ranker to be tried."""
_FOR_STRANGERS = 0.02
"""The least share of popularity for users with no history, since some have no links either."""


@dataclass(frozen=True)
class BlendTrainer:
    """Trains the rankers of a blend that was fitted on a split's training rows, from its priors."""

    blend: Blend
    split: ColdStartSplit
    specs: dict[str, ScorerSpec]
    """For each signal, that of its scorer."""
    ranker: str | None
    """The kind of ranker that the user asked for."""

    @property
    def sources(self) -> dict[str, list[str]]:
        """For each kind of side information, the signals that there would not be without it."""
        sources: dict[str, list[str]] = {}
        for name, spec in self.specs.items():
            if spec.source is not None:
                sources.setdefault(spec.source, []).append(name)
        if self.split.train.rules.goal is not None:
            sources.setdefault("event types", []).append("goal")
        return sources

    def fit(self, tasks: dict[str, RankingTask], run: FitContext) -> tuple[Blend, ValidationResult]:
        """`tasks` are by mode."""
        split = self.split
        rankers: dict[str, Ranker] = {}
        checks = {}
        for task in tasks.values():
            share = 0.1 if task.mode == "none" else 1 / (len(tasks) - [*tasks].index(task.mode))
            if len(task.query):
                trained, checks[task.mode] = self._of_task(task, run.within(share))
                rankers |= trained
        result = checks["history"].result(checks.get("none"))
        if "next" in checks and checks["next"].users > 1:
            result = result.model_copy(update={"next_item": checks["next"].result(None)})
        if "cart" in checks and checks["cart"].users > 1:
            result = result.model_copy(update={"cart": checks["cart"].result(None)})
        validated = max(int(split.cold_items.sum()), self.blend.cold_items_validated)
        rankers = self._pruned_priors(rankers) | rankers
        return replace(self.blend, rankers=rankers, cold_items_validated=validated), result

    def _of_task(
        self, task: RankingTask, run: FitContext
    ) -> tuple[dict[str, Ranker], CrossValidation]:
        query, train, asked = task.query, self.split.train, self.split.split.repeats
        has_goal = train.rules.goal is not None
        # With a goal, lists always hold what was viewed but not bought. With none, repeats get a
        # ranker in any case, since a request may ask for them.
        repeats = (asked or has_goal) and task.mode != "none"
        assert query.events is not None
        barred = train.barred(query.events, query.history, query.users, asked or not has_goal)
        task = replace(task, barred=barred)
        within = ItemFilter(barred + query.in_cart, self.blend.is_warm | self.split.cold_items)
        data = build_ranker_data(self.blend, task, within, repeats, run.within(0.5))
        rankers, check = {}, CrossValidation(self.split, task, data, self.sources)
        for kind, candidates in data.sets.items():
            prior = self.blend.rankers[segment := f"{task.mode}/{kind}"]
            assert isinstance(prior, LinearRanker)
            if task.mode != "none" and kind != "warm" and not (repeats and kind == "repeat"):
                # A scorer that warm items do without is not worth fitting for these alone.
                trained = [each.ranker for each in check.fits.values()]
                prior, columns = self._only(prior, trained, self._sourced(""))
                candidates = replace(candidates, values=candidates.values[..., columns])
            if candidates.hit.any(axis=1).sum() < FEWEST_TO_LEARN_FROM:
                fit = RankerFit(prior, scores := prior(candidates.values), prior, scores)
            elif kind == "cold" and prior.linear[:-1].any():
                fit = self._of_cold_items(prior, candidates, check)
            else:
                fit = self._of_segment(task.mode, kind, prior, candidates, check, run)
            check.fits[kind] = fit
            if fit.ranker is not prior and (fit.ranker.features or not prior.features):
                rankers[segment] = fit.ranker
        return rankers, check

    def _of_cold_items(
        self, prior: LinearRanker, candidates: CandidateSet, check: CrossValidation
    ) -> RankerFit:
        sources = {x: names for x, names in self.sources.items() if x.startswith("item")}
        # Any other scorer places a cold item among the liked ones by the item table. That is worth
        # more on Amazon Beauty than on CiteULike, so it has a weight of its own.
        others = [*set(self.specs).difference(*sources.values())]
        table = next((x for x in sources if x != "item links"), "item")
        own = sources.pop(table, [])
        prior, columns = weigh_sources(candidates, prior, [own, others], sources.values())
        sources = {table: own + others, **sources}
        candidates = replace(candidates, values=candidates.values[..., columns])
        signals = np.array([name.rpartition(":")[0] for name in prior.features])
        for source, names in sources.items():
            if (rest := prior.linear[:-1] * ~np.isin(signals, names)).any():
                check.without.setdefault(source, {})["cold"] = candidates.values @ rest
        return calibrate(candidates, prior)

    def _of_segment(
        self,
        mode: str,
        kind: str,
        prior: LinearRanker,
        candidates: CandidateSet,
        check: CrossValidation,
        run: FitContext,
    ) -> RankerFit:
        singles = single_ndcg(check.data.single_hits, candidates.relevant)
        best, copies = max(singles, key=singles.__getitem__), check.task.copies
        finders = candidates.hit.any(axis=1).sum() // copies
        signals = self.blend.signals_of(f"{mode}/{kind}")
        # Validation tries few users with no history, and they have nothing else to go by.
        needed = [x for x in signals if self._serves_cold_users(x)] if mode == "none" else [best]
        optional = [x for x in signals if x not in needed and finders >= FEWEST_TO_DROP_BY]
        trainer = RankerTrainer(
            candidates, prior, optional, prior.features if mode == "none" else (), copies
        )

        kinds = ["linear"]
        if mode != "none" and kind != "cold" and self.ranker is not None:
            kinds = [self.ranker]
        elif (
            mode != "none"
            and finders >= FEWEST_FOR_NONLINEAR
            and run.seconds_left > _NONLINEAR_SECONDS
        ):
            kinds += ["mlp"]
        fit = trainer.fit(kinds, run.seed)
        if kind == "warm":
            least = singles[best] * (1 if mode == "none" else NEAR_BEST_SINGLE)
            fit = _no_worse_than(fit, trainer, candidates, best, least)
            if mode == "none" and not any(self._is_for_anyone(x) for x in fit.ranker.sources):
                fit = trainer.towards(fit, "popularity:z", _FOR_STRANGERS)
        for source, names in self.sources.items():
            if mode == "history" and set(names) & set(fit.ranker.sources):
                check.without.setdefault(source, {})[kind] = trainer.without(names)
        return fit

    def _serves_cold_users(self, signal: str) -> bool:
        return signal == "popularity" or (self.specs[signal].source or "").startswith("user")

    def _is_for_anyone(self, signal: str) -> bool:
        return signal == "popularity" or self.specs[signal].kind == "trend"

    def _pruned_priors(self, trained: dict[str, Ranker]) -> dict[str, Ranker]:
        """The priors, less the signals that did not help any trained ranker of warm items."""
        priors = dict(self.blend.rankers)
        if "history/warm" not in trained:
            return priors
        needed = self._sourced("user" if "history/cold" in trained else "", "appeal")
        if "none/warm" not in trained:
            needed |= {name for name, spec in self.specs.items() if spec.kind == "trend"}
        return {x: self._only(prior, trained.values(), needed)[0] for x, prior in priors.items()}

    def _sourced(self, start: str, *others: str) -> set[str]:
        """Popularity, these `others`, and the signals whose source's name has this `start`."""
        own = (names for source, names in self.sources.items() if source.startswith(start))
        return {"popularity", *others}.union(*own)

    def _only(
        self, prior: Ranker, others: Collection[Ranker], needed: Collection[str]
    ) -> tuple[LinearRanker, np.ndarray]:
        """`prior` with the signals that `others` read or that are `needed`, and its columns."""
        assert isinstance(prior, LinearRanker)
        unread = set(self.specs if others else ()).difference(needed, *(x.sources for x in others))
        columns = np.flatnonzero([x.rpartition(":")[0] not in unread for x in prior.features])
        features = [prior.features[at] for at in columns]
        return LinearRanker(features, prior.linear[np.r_[columns, -1]]), columns


def _no_worse_than(
    fit: RankerFit, trainer: RankerTrainer, candidates: CandidateSet, signal: str, ndcg: float
) -> RankerFit:
    """`fit`, or else the nearest linear ranker towards `signal` that reaches this NDCG."""
    for share in (0, 0.5, 0.75, 0.9, 0.98):
        if ndcg_of([candidates], [fit.scores]).mean() >= ndcg:
            break
        fit = trainer.towards(fit, f"{signal}:z", share)
    return fit
