"""`compare`: tuning and testing several models on the same events."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from graftrec.algorithm import Settings
from graftrec.cache.disk import DiskCache
from graftrec.data.schema import Schema
from graftrec.evaluation.metrics import list_lengths
from graftrec.evaluation.scorecard import GroundTruth
from graftrec.io.read import read_dataset
from graftrec.io.table import Source
from graftrec.io.write import write_parts
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.options import at_least_one
from graftrec.studies.entries import ModelEntry, Models, Outcome, model_entries
from graftrec.studies.experiment import SEEDS, TRIALS, Allowance, Experiment
from graftrec.studies.held_out import Shares, SplitPlan, kind_of_test
from graftrec.studies.protocol import Protocol
from graftrec.studies.report import Report, View
from graftrec.studies.results import Comparison
from graftrec.studies.views.leaderboard import Metrics, back_test, leaderboard, tuning
from graftrec.training.devices import checked_run
from graftrec.util.cluster import Cluster
from graftrec.util.files import check_output, check_parts_output
from graftrec.util.paths import PathLike


def compare(
    events: Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    user_links: Source | None = None,
    item_links: Source | None = None,
    models: Models = (),
    lists: Mapping[str, Source] | PathLike | None = None,
    options: Settings | None = None,
    test: Source | None = None,
    split: str | None = None,
    shares: str = "72/8/20",
    folds: int = 1,
    repeats: bool = False,
    seeds: int = SEEDS,
    trials: int = TRIALS,
    k: int | Iterable[int] = (10, 20),
    seed: int = 0,
    budget: float | None = None,
    report: PathLike | None = None,
    keep: PathLike | None = None,
    output: PathLike | None = None,
    cluster: str | None = None,
    device: str = "cpu",
    quiet: bool = False,
    **rules: Any,
) -> Report:
    """Tune, fit and test several models on one split. Call it again to resume after a stop.

    Args:
        events: As for `fit`, like `users`, `items`, the links, `repeats`, `device`, `quiet` and
            `rules`.
        models: Names with or without options, as in "graphtransfer:fusion=sum"; or a mapping
            from your own labels to those. An option that is set is not tuned.
        lists: Other systems' recommendations by label, each a table with user, item, and rank or
            score. A path in place of the mapping is taken as `output`.
        options: Options for every model that has them.
        test: Test events of your own. The models then learn from all of `events`.
        split: "random", "per-user", "time", "last", "cold-items" or "cold-users". The default
            is "random"; with `folds` it is "time", and with `test` the kind that it looks like.
        shares: Training, validation and test in percent, or "graphtransfer" or "atgcn".
        folds: Cut the test events into this many windows of time, and test on each with models
            that are fitted on all earlier events.
        seeds: How many final fits each model gets.
        trials: How many sets of options each model may try on the validation events.
        k: List lengths.
        seed: Draws the split, and is the first of the seeds.
        budget: Seconds for each trial and for each final fit.
        report: Write an HTML page here.
        keep: A folder in which finished runs stay, for later comparisons to reuse.
        output: A folder for the tested lists, as one Parquet part for each model and seed.
        cluster: The address of a Dask scheduler, whose workers then do the runs.
    """
    if isinstance(lists, str | os.PathLike):
        lists, output = None, lists
    if not isinstance(lists := {} if lists is None else lists, Mapping):
        raise GraftrecError('lists takes tables by label, as in lists={"current": TABLE}.')
    inputs = events, users, items, user_links, item_links, test, *lists.values()
    if output is not None:
        check_parts_output(output, *inputs)
    if report is not None:
        check_output(report, *inputs)
    context = checked_run(seed, device, quiet, budget, time.monotonic())
    allowance = Allowance(seeds, trials, list_lengths(k), budget)
    kind = split or ("time" if at_least_one("folds", folds) > 1 else "random")
    plan = SplitPlan(kind, Shares.parse(shares), seed, bool(repeats))
    entries = model_entries(models, options or {}, Protocol())
    _check_request(entries, lists, kind, at_least_one("folds", folds), test is not None)

    data, summary = read_dataset(
        events,
        users,
        items,
        Schema.given(rules),
        uses=inputs_of(entries),
        user_links=user_links,
        item_links=item_links,
    )
    context.reporter.say(str(summary))
    if test is None:
        splits = plan.folds(data, folds)
    else:
        truth = GroundTruth.read(test, data, plan.repeats)
        splits = [
            replace(plan, kind=split or kind_of_test(data, truth)).testing_on_file(data, truth)
        ]
    others = [
        ModelEntry(
            label, "lists", {}, outcomes=[Outcome(splits[0].read_lists(table, allowance.ks[-1]))]
        )
        for label, table in lists.items()
    ]
    with DiskCache.opened(keep) as cache:
        comparisons, earliest = [], None
        for each in splits:
            experiment = Experiment(each, allowance, cache, context)
            rows = [ModelEntry(x.label, x.name, x.given) for x in entries]
            with Cluster.opened(cluster, experiment.runner) if cluster else nullcontext() as pool:
                # Later folds find the earliest fold's search in the cache.
                replace(experiment, cluster=pool).run(rows, earliest)
            earliest = earliest or experiment
            comparisons.append(Comparison(summary, each, rows + others, allowance))
        views: list[View] = [back_test] if folds > 1 else [leaderboard, Metrics()]
        result = Report(f"Models on {summary.name}", "", comparisons, [*views, tuning], folds > 1)
        if output is not None:
            write_parts(result.lists(), output)
        return finish(result, cache, report)


def _check_request(
    entries: list[ModelEntry], lists: Mapping[str, Source], kind: str, folds: int, has_test: bool
) -> None:
    """Refuse arguments that cannot go together."""
    if not entries and not lists:
        raise GraftrecError("nothing to compare. Name the models: --model lightgcn --model ease.")
    if both := [each.label for each in entries if each.label in lists]:
        raise GraftrecError(f"{quote(both[0])} names both a model and lists. Rename the lists.")
    if folds > 1 and (has_test or lists):
        raise GraftrecError(
            "--folds fits anew for each of several windows of time, so it cannot go with "
            f"{'--test' if has_test else '--lists'}."
        )
    if lists and not has_test and kind not in ("time", "last"):
        raise GraftrecError(
            f"another system cannot know which events --split {kind} holds out, and has probably "
            "learned from them.\n  Give the events that it has not seen with --test."
        )


def inputs_of(entries: list[ModelEntry]) -> frozenset[str]:
    """What any of the models learns from besides events, as in `Algorithm.uses`."""
    return frozenset().union(*(each.algorithm().uses for each in entries))


def finish(result: Report, cache: DiskCache, path: PathLike | None) -> Report:
    """Refuse a report with no result, say how many runs were reused, and write the page."""
    if not any(each.finished for each in result.comparisons):
        raise GraftrecError("every model failed. The notes above say why.")
    if cache.resumed:
        note(f"reused {count(cache.resumed, 'finished run')} from {cache.folder}.")
    if path is not None:
        result.save(path)
    return result
