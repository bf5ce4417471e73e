"""`reproduce`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graftrec.algorithm import Settings
from graftrec.cache.disk import DiskCache
from graftrec.data.categories import Categories
from graftrec.data.dataset import Dataset
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.io.summary import Summary
from graftrec.options import lookup
from graftrec.studies.comparing import SEEDS, Plan, finish, uses
from graftrec.studies.entries import entries
from graftrec.studies.experiment import Experiment
from graftrec.studies.held_out import EvaluationSplit, Shares
from graftrec.studies.papers import atgcn, graphtransfer
from graftrec.studies.papers.folders import Tables, find_tables
from graftrec.studies.report import Report
from graftrec.studies.views.leaderboard import standings, tuning
from graftrec.training.devices import checked_run
from graftrec.util.files import check_output
from graftrec.util.paths import PathLike

STUDIES = graphtransfer.STUDIES | atgcn.STUDIES


def list_studies() -> list[dict[str, str]]:
    """Each study's name, its table or figure in the paper, and its question."""
    return [{"name": key, "source": x.source, "question": x.question} for key, x in STUDIES.items()]


def reproduce(
    study: str,
    data: PathLike,
    *,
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
        data: A folder with MovieLens as it is shipped, or with your own `events`, `users` and
            `items` files.
        tune_on: A smaller such folder to search for options on. Only the epochs, and the length
            of item vectors, are then chosen on `data`.
        trials: The default is the study's own. The other arguments are as for `compare`.
    """
    declared, given = lookup(STUDIES, study, "study"), Schema.given(rules)
    plan = Plan(seeds, declared.trials if trials is None else trials, list(declared.ks))
    run = checked_run(seed, device, quiet, budget, time.monotonic())
    wanted = uses(entries(declared.models, options or {}))
    tables = find_tables(Path(data).expanduser(), declared.data)
    if report is not None:
        check_output(report, *tables[:3])
    main, summary = _read(tables, given, wanted)
    run.reporter.say(str(summary))
    if declared.needs_categories:
        Categories.from_dataset(main, None, "this study")
    small = None
    if tune_on is not None:
        small, _ = _read(find_tables(Path(tune_on).expanduser(), "ml-100k"), given, wanted)

    with DiskCache.opened(keep) as cache:

        def experiment(rows: Dataset, shares: str) -> Experiment:
            return Experiment(
                EvaluationSplit.of(rows, declared.split, Shares.parse(shares), seed),
                cache,
                run,
                budget,
            )

        comparisons = [
            plan.carry_out(
                experiment(main, shares),
                entries(declared.models, options or {}),
                summary,
                None if small is None else experiment(small, shares),
            )
            for shares in declared.shares
        ]
        question = f"{declared.question} ({declared.source})"
        question += f" Options were searched for on {Path(tune_on).name}." if tune_on else ""
        result = Report(study, question, comparisons, [*declared.views, standings, tuning])
        return finish(result, cache, report)


def _read(tables: Tables, rules: Schema, wanted: frozenset[str]) -> tuple[Dataset, Summary]:
    kinds = dict.fromkeys(tables.ignored, "ignore") | rules.feature_kinds
    data, summary = read_dataset(
        *tables[:3], rules.model_copy(update={"feature_kinds": kinds}), uses=wanted
    )
    if rules.min_rating is not None or data.rules.min_rating is None:
        return data, summary
    lowest = {"min_rating": float(np.nanmin(data.events.rating))}
    data = replace(data, rules=data.rules.model_copy(update=lowest))
    return data, summary.model_copy(update=lowest | {"disliked": data.disliked.nnz})
