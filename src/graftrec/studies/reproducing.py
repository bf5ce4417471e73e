"""`reproduce`: running one of the papers' experiments."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graftrec.algorithm import Settings
from graftrec.cache.disk import DiskCache
from graftrec.data.categories import Categories
from graftrec.data.dataset import Dataset
from graftrec.data.schema import Schema
from graftrec.evaluation.splits import Split
from graftrec.io.read import read_dataset
from graftrec.io.summary import Summary
from graftrec.options import lookup
from graftrec.studies.comparing import finish, inputs_of
from graftrec.studies.entries import model_entries
from graftrec.studies.experiment import SEEDS, Allowance, Experiment
from graftrec.studies.held_out import EvaluationSplit, Shares, SplitPlan
from graftrec.studies.papers import atgcn, graphtransfer
from graftrec.studies.papers.datasets import Tables, find_tables
from graftrec.studies.papers.protocols import TUNED
from graftrec.studies.report import Report
from graftrec.studies.results import Comparison
from graftrec.studies.views.leaderboard import leaderboard, tuning
from graftrec.training.devices import checked_run
from graftrec.util.files import check_output
from graftrec.util.paths import PathLike

STUDIES = graphtransfer.STUDIES | atgcn.STUDIES
_PAPERS_TIME_ZONE = timezone(timedelta(hours=8))
"""In this zone, GraphTransfer's dates give exactly the counts of its Table 2 on MovieLens 1M."""


def list_studies() -> list[dict[str, str]]:
    """Each study's name, its table or figure in the paper, and its question."""
    return [{"name": key, "source": x.source, "question": x.question} for key, x in STUDIES.items()]


def reproduce(
    study: str,
    data: PathLike,
    *,
    protocol: str = "tuned",
    models: Iterable[str] | None = None,
    tune_on: PathLike | None = None,
    options: Settings | None = None,
    seeds: int = SEEDS,
    trials: int | None = None,
    seed: int = 0,
    budget: float | None = None,
    report: PathLike | None = None,
    keep: PathLike | None = None,
    device: str = "cpu",
    quiet: bool = False,
    **rules: Any,
) -> Report:
    """Run one of the papers' experiments. As in the papers, every rating counts as a like.

    Args:
        study: A name from `list_studies()`.
        data: A folder with one of the papers' data sets as it is published, or with your own
            `events`, `users` and `items` files.
        protocol: "paper" trains and tunes by the paper's recipe, and "tuned" by ours.
        models: The labels of the study's models to run. The default is all.
        tune_on: A smaller such folder to search for options on. Only the epochs, and the length
            of item embeddings, are then chosen on `data`. L2 on all parameters is divided by how
            many times more events that has.
        trials: The default is the study's own. The other arguments are as for `compare`.
    """
    declared, schema = lookup(STUDIES, study, "study"), Schema.given(rules)
    recipe = lookup({"paper": declared.paper, "tuned": TUNED}, protocol, "protocol")
    context = checked_run(seed, device, quiet, budget, time.monotonic())
    trials = declared.trials if trials is None else trials
    allowance = Allowance(seeds, trials, list(declared.ks), budget)
    chosen = _chosen(declared.models, models)
    inputs = inputs_of(model_entries(chosen, options or {}, recipe))

    def read(folder: PathLike, usual: str) -> tuple[Dataset, Summary, Tables]:
        tables = find_tables(Path(folder).expanduser(), usual)
        if report is not None:
            check_output(report, Path(folder), tables.events, tables.users, tables.items)
        dataset, summary = _read(tables, schema, inputs)
        if recipe is declared.paper and not declared.paper.takes_user_features:
            dataset = replace(dataset, user_features=None)
        return dataset, summary, tables

    main, summary, tables = read(data, declared.data)
    context.reporter.say(str(summary))
    if declared.needs_categories:
        Categories.from_dataset(main, None, "this study")
    small = None if tune_on is None else read(tune_on, "ml-100k")

    with DiskCache.opened(keep) as cache:
        comparisons = []
        for shares in declared.shares:
            plan = SplitPlan(declared.split, Shares.parse(shares), seed)
            experiment = Experiment(_split(plan, main, tables), allowance, cache, context)
            tuner = small and replace(experiment, split=_split(plan, small[0], small[2]))
            experiment.run(entries := model_entries(chosen, options or {}, recipe), tuner or None)
            comparisons.append(Comparison(summary, experiment.split, entries, allowance, True))
        question = f"{declared.question} ({declared.source})"
        question += f" Options were searched for on {Path(tune_on).name}." if tune_on else ""
        views = [*declared.views, leaderboard, tuning]
        result = Report(f"{study}, {protocol} protocol", question, comparisons, views)
        return finish(result, cache, report)


def _chosen(models: Mapping[str, str], labels: Iterable[str] | None) -> Mapping[str, str]:
    """The models with these labels, or all of them."""
    labels = [labels] if isinstance(labels, str) else labels or models
    return {label: lookup(models, label, "model") for label in labels}


def _read(tables: Tables, rules: Schema, inputs: frozenset[str]) -> tuple[Dataset, Summary]:
    """Read the tables with every rating as a like, unless the user set a least rating."""
    kinds = {**tables.kinds, **rules.feature_kinds}
    rules = rules.model_copy(update={"feature_kinds": kinds})
    data, summary = read_dataset(tables.events, tables.users, tables.items, rules, uses=inputs)
    if rules.min_rating is not None or data.rules.min_rating is None:
        return data, summary
    lowest = {"min_rating": float(np.nanmin(data.events.rating))}
    data = replace(data, rules=data.rules.model_copy(update=lowest))
    return data, summary.model_copy(update=lowest | {"disliked": data.disliked.nnz})


def _split(plan: SplitPlan, data: Dataset, tables: Tables) -> EvaluationSplit:
    """The plan's split, but by the paper's dates where it is by time and the paper gives them."""
    if plan.kind != "time" or tables.dates is None:
        return plan.folds(data)[0]
    start, cut, end = (pd.Timestamp(day, tz=_PAPERS_TIME_ZONE).timestamp() for day in tables.dates)
    data = data.with_events(data.events[(data.events.time >= start) & (data.events.time < end)])
    description = "the events from {1} up to {2}, after training from {0}".format(*tables.dates)
    return plan.testing_on(Split(data, data.events.time >= cut, description, by_time=True))
