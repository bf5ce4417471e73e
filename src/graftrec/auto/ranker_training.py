"""Learning a blend's rankers from a rehearsal."""

from dataclasses import replace

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.auto.cold_start import calibrate
from graftrec.auto.cold_start_split import ColdStartSplit
from graftrec.auto.defaults import default_blend
from graftrec.auto.ranker_data import gather
from graftrec.auto.ranker_trainer import RankerTrainer
from graftrec.auto.report import Evidence, Scores
from graftrec.model.card import ValidationResult
from graftrec.ranking.blend import CANDIDATES, SEGMENTS, Blend
from graftrec.ranking.rankers import Ranker

FEWEST_TO_LEARN_FROM = 10
"""Users with a like to find. With fewer, a part keeps its prior."""
FEWEST_TO_DROP_BY = 150
"""With fewer, a good signal is as likely as noise to show no clear gain."""
FROM_TABLES = {"user": ("attributes",), "item": ("content", "appeal")}
"""The signals that there would not be without each table."""
_FOR_NEW_USERS = ("attributes", "popularity")
"""Kept whatever validation says, since it tries few of them and they have nothing else."""


def teach(
    blend: Blend, rehearsal: ColdStartSplit, run: FitContext, rng: np.random.Generator
) -> tuple[Blend, ValidationResult]:
    """`blend` was fitted on the rehearsal's training rows, and its rankers are the priors."""
    lessons = gather(blend, rehearsal, run.within(0.5), rng)
    rankers = dict(blend.rankers)
    scores: Scores = {}
    linear: Scores = {}
    without: dict[str, Scores] = {
        role: {} for role, names in FROM_TABLES.items() if names[0] in blend.signals
    }
    for part, examples in lessons.examples.items():
        prior = rankers[part]
        scores[part] = linear[part] = prior(examples.values[:, :CANDIDATES])
        for each in without.values():
            each[part] = linear[part].copy()
        if (finders := examples.hit.any(axis=1).sum()) < FEWEST_TO_LEARN_FROM:
            continue
        rows, (has_history, kind) = np.flatnonzero(examples.likes), SEGMENTS[part]
        if kind == "new" and prior.linear[:-1].any():
            taught = calibrate(examples[rows], prior, run)
        else:
            needed, rising = ((), ()) if has_history else (_FOR_NEW_USERS, prior.inputs)
            optional = [x for x in blend.signals if x in prior.sources and x not in needed]
            teacher = RankerTrainer(
                examples[rows], prior, optional if finders >= FEWEST_TO_DROP_BY else (), rising
            )
            taught = teacher.teach(has_history and kind != "new", run)
        scores[part], linear[part] = scores[part].copy(), linear[part].copy()
        scores[part][rows], linear[part][rows] = taught.scores, taught.linear_scores
        for role, each in without.items():
            if kind != "new":
                has_any = set(FROM_TABLES[role]) & set(prior.sources)
                each[part][rows] = teacher.without(has_any) if has_any else taught.linear_scores
        if taught.ranker.inputs or not prior.inputs:
            rankers[part] = taught.ranker
    rankers |= _leaner_priors(blend, rankers, rehearsal)
    tried = max(int(rehearsal.new_items.sum()), blend.new_items_tried)
    result = Evidence(rehearsal, lessons, scores, linear).result(without)
    return replace(blend, rankers=rankers, new_items_tried=tried), result


def _leaner_priors(
    blend: Blend, rankers: dict[str, Ranker], rehearsal: ColdStartSplit
) -> dict[str, Ranker]:
    """For the parts that stayed untaught, so that they keep no scorer that did not help."""
    untaught = [part for part, ranker in rankers.items() if ranker is blend.rankers[part]]
    if "known" in untaught:
        return {}
    read = {*_FOR_NEW_USERS}.union(*(rankers[x].sources for x in rankers if x not in untaught))
    signals = {name: signal for name, signal in blend.signals.items() if name in read}
    priors = default_blend(rehearsal.train, blend.scorers, signals).rankers
    return {part: priors[part] for part in untaught if SEGMENTS[part].items != "new"}
