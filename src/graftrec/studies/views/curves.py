"""Accuracy against an option, the amount of data, or a user's activity."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from graftrec.evaluation.statistics import Estimate, estimate
from graftrec.studies.report import Section
from graftrec.studies.results import Comparison

Curves = Mapping[str, Mapping[str, Estimate]]
"""By the name of the line, and by the place along it."""

ACTIVITY_GROUPS = 4


def curves(title: str, remark: str, x: str, y: str, lines: Curves) -> Section:
    """A section with a table and a plot of some lines. `x` and `y` label the axes."""
    cells = {
        name: {at: f"{each.mean:.4f} ± {each.margin:.4f}" for at, each in line.items()}
        for name, line in lines.items()
    }
    places = list(dict.fromkeys(at for line in lines.values() for at in line))
    table = pd.DataFrame(cells, places).fillna("failed").rename_axis(x).reset_index()
    return Section(title, remark, table, partial(_draw, lines, places, x, y))


@dataclass(frozen=True)
class Sweep:
    """Accuracy against the value of one option, with a line for each model."""

    option: str
    lines: Mapping[str, Mapping[str, str]]
    """By the name of the line and the option's value: a model's label."""

    def __call__(self, comparisons: list[Comparison]) -> list[Section]:
        [each] = comparisons
        lines = {
            name: {
                at: estimate(each.scores[x][each.metric])
                for at, x in line.items()
                if x in each.scores
            }
            for name, line in self.lines.items()
        }
        remark = "Most of an interval comes from the users, who are the same at every point."
        return [curves(f"{each.metric} by {self.option}", remark, self.option, each.metric, lines)]


def by_share(comparisons: list[Comparison]) -> list[Section]:
    """Accuracy against the share of events that the models learned from."""
    shares = [each.split.plan.shares for each in comparisons]
    places = [f"{each.train + each.validation:g}%" for each in shares]
    return [_across(comparisons, "share of rows learned from", places)]


def by_frequency(comparisons: list[Comparison]) -> list[Section]:
    """Accuracy against the mean number of events per user."""
    learned = [each.split.known for each in comparisons]
    places = [f"{data.liked.nnz / len(data.active_users):.1f}" for data in learned]
    return [_across(comparisons, "events per user", places)]


def by_activity(comparisons: list[Comparison]) -> list[Section]:
    """Accuracy in groups of users, from those with the fewest events to those with the most."""
    each = comparisons[-1]
    sizes = np.diff(each.split.known.liked.indptr)[each.split.users]
    groups = pd.Series(sizes).groupby(pd.qcut(sizes, ACTIVITY_GROUPS, duplicates="drop"))
    members = {f"{x.min()} to {x.max()}": x.index for _, x in groups if len(x) > 1}
    lines = {
        label: {name: estimate(scores[each.metric][:, users]) for name, users in members.items()}
        for label, scores in each.scores.items()
    }
    remark = f"Split {each.split.plan.shares}. Active users also have more test items to find."
    return [curves(f"{each.metric} by activity", remark, "a user's events", each.metric, lines)]


def _across(comparisons: list[Comparison], x: str, places: list[str]) -> Section:
    metric = comparisons[0].metric
    lines: dict[str, dict[str, Estimate]] = {}
    for each, at in zip(comparisons, places, strict=True):
        for label, scores in each.scores.items():
            lines.setdefault(label, {})[at] = estimate(scores[metric])
    remark = (
        "The test rows are the same throughout. Rows that were left out can be recommended, and "
        "count as misses, which lowers every model's score on the small shares."
    )
    return curves(f"{metric} by {x}", remark, x, metric, lines)


def _draw(lines: Curves, places: list[str], x: str, y: str, figure: Figure) -> None:
    axes = figure.subplots()
    for nth, (name, line) in enumerate(lines.items()):
        # Lines are set slightly apart, so that their intervals do not hide one another.
        at = [places.index(each) + 0.04 * (nth - (len(lines) - 1) / 2) for each in line]
        means, margins = ([each[part] for each in line.values()] for part in (0, 1))
        axes.errorbar(at, means, yerr=margins, marker="o", markersize=4, elinewidth=1, label=name)
    axes.set_xticks(range(len(places)), places)
    axes.set(xlabel=x, ylabel=y)
    figure.legend(loc="outside right upper")
