"""`compare`."""

import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from graftrec.algorithm import Settings
from graftrec.cache.disk import DiskCache
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.io.summary import Summary
from graftrec.io.table import Source
from graftrec.io.write import write_parts
from graftrec.messages import GraftrecError, count, note
from graftrec.options import at_least_one
from graftrec.studies.entries import ModelEntry, entries
from graftrec.studies.experiment import Experiment
from graftrec.studies.held_out import EvaluationSplit, Shares
from graftrec.studies.report import Report
from graftrec.studies.results import Comparison
from graftrec.studies.views.leaderboard import Metrics, standings, tuning
from graftrec.training.devices import checked_run
from graftrec.util.cluster import Cluster
from graftrec.util.files import check_output, check_parts_output
from graftrec.util.paths import PathLike

SEEDS, TRIALS = 3, 8


def compare(
    events: Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    models: Iterable[str] | Mapping[str, str],
    options: Settings | None = None,
    split: str = "random",
    shares: str = "72/8/20",
    seeds: int = SEEDS,
    trials: int = TRIALS,
    k: int | Iterable[int] = (10, 20),
    seed: int = 0,
    budget: float | None = None,
    report: PathLike | None = None,
    keep: PathLike | None = None,
    lists: PathLike | None = None,
    cluster: str | None = None,
    device: str = "cpu",
    quiet: bool = False,
    **rules: Any,
) -> Report:
    """Tune, fit and test several models on one split. Call it again to resume after a stop.

    Args:
        events: As for `fit`, like `users`, `items`, `device`, `quiet` and `rules`.
        models: Names with or without options, as in "graphtransfer:fusion=sum"; or a mapping
            from your own labels to those. An option that is set is not tuned.
        options: Options for every model that has them.
        split: "random", "per-user", "time", "cold-items" or "cold-users".
        shares: Training, validation and test in percent, or "graphtransfer" or "atgcn".
        seeds: How many final fits each model gets.
        trials: How many sets of options each model may try on the validation rows.
        k: List lengths.
        seed: Draws the split, and is the first of the seeds.
        budget: Seconds for each trial and for each final fit.
        report: Write an HTML page here.
        keep: A folder in which finished runs stay, for later comparisons to reuse.
        lists: A folder for the tested lists, as one Parquet part for each model and seed.
        cluster: The address of a Dask scheduler, whose workers then do the runs.
    """
    if lists is not None:
        check_parts_output(lists, events, users, items)
    if report is not None:
        check_output(report, events, users, items)
    plan = Plan(seeds, trials, sorted(set(k) if isinstance(k, Iterable) else {k}))
    run, field = (
        checked_run(seed, device, quiet, budget, time.monotonic()),
        entries(models, options or {}),
    )
    divided = Shares.parse(shares)
    data, summary = read_dataset(events, users, items, Schema.given(rules), uses=uses(field))
    run.reporter.say(str(summary))
    with DiskCache.opened(keep) as cache:
        experiment = Experiment(EvaluationSplit.of(data, split, divided, seed), cache, run, budget)
        with Cluster.opened(cluster, experiment.runner) if cluster else nullcontext() as workers:
            comparison = plan.carry_out(replace(experiment, cluster=workers), field, summary)
        if lists is not None:
            write_parts(comparison.lists(), lists)
        result = Report(
            f"Models on {summary.name}", "", [comparison], [standings, Metrics(), tuning]
        )
        return finish(result, cache, report)


@dataclass(frozen=True)
class Plan:
    seeds: int
    trials: int
    ks: list[int]

    def __post_init__(self) -> None:
        at_least_one("seeds", self.seeds)
        at_least_one("trials", self.trials)
        for k in self.ks or [0]:
            at_least_one("k", k)

    def carry_out(
        self,
        experiment: Experiment,
        field: list[ModelEntry],
        summary: Summary,
        tune_on: Experiment | None = None,
    ) -> Comparison:
        for entry in field:
            for each in filter(None, (experiment, tune_on)):
                each.admit(entry)
        reporter = experiment.run.reporter
        reporter.say(f"split {experiment.held_out}")

        def play(entry: ModelEntry) -> str:
            started = time.perf_counter()
            experiment.play(entry, self.seeds, self.trials, self.ks[-1], tune_on)
            return f"{entry.label}: {time.perf_counter() - started:.0f} s"

        with reporter.bar("comparing", len(field)) as advance:
            for nth, line in enumerate(experiment.map(play, field), 1):
                reporter.say(f"  {nth} of {len(field)}, {line}")
                advance("")
        return Comparison(summary, experiment.held_out, field, self.ks, self.seeds, self.trials)


def uses(field: list[ModelEntry]) -> frozenset[str]:
    return frozenset().union(*(each.algorithm().uses for each in field))


def finish(result: Report, cache: DiskCache, path: PathLike | None) -> Report:
    if not any(each.finished for each in result.comparisons):
        raise GraftrecError("every model failed. The notes above say why.")
    if cache.resumed:
        note(f"reused {count(cache.resumed, 'finished run')} from {cache.folder}.")
    if path is not None:
        result.save(path)
    return result
