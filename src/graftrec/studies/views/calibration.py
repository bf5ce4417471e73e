"""How well lists match each user's mix of categories (GraphTransfer Eqs. 27 and 28)."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.figure import Figure

from graftrec.data.categories import Categories
from graftrec.evaluation.statistics import estimate
from graftrec.scoring.topk import NO_ITEM
from graftrec.studies.report import Section
from graftrec.studies.results import Comparison
from graftrec.studies.views.curves import curves

TOP_CATEGORIES = (6, 8, 10, 12, 14)
SMOOTHING = 0.01
"""A list of ten lacks most categories, which would make the divergence infinite."""


def divergence(history: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """KL(p, q) for each row of two (users, categories) counts."""
    p, q = (x / np.maximum(x.sum(axis=1, keepdims=True), 1) for x in (history, listed))
    ratio = np.divide(p, (1 - SMOOTHING) * q + SMOOTHING * p, np.ones_like(p), where=p > 0)
    return (p * np.log(ratio)).sum(axis=1)


def calibration(comparisons: list[Comparison]) -> list[Section]:
    """Each model's divergence, its gap to the first model's, and two users as examples."""
    [each] = comparisons
    categories = Categories.from_dataset(each.split.known, None, "this study")
    history = each.split.known.liked[each.split.users] @ categories.members
    commonest = np.argsort(-history.sum(axis=0), kind="stable")[: max(TOP_CATEGORIES)]
    history, members = history[:, commonest].toarray(), categories.members[:, commonest]
    values = {
        label: {
            top: np.array(
                [
                    divergence(history[:, :top], _counts(x.picks[:, : each.k], members)[:, :top])
                    for x in entry.outcomes
                ]
            )
            for top in sorted({min(top, len(commonest)) for top in TOP_CATEGORIES})
        }
        for label, entry in each.finished.items()
    }
    base = next(iter(values))
    lines = {
        label: {str(k): estimate(x) for k, x in line.items()} for label, line in values.items()
    }
    gaps = {
        label: {str(k): estimate(x, values[base][k]) for k, x in line.items()}
        for label, line in values.items()
        if label != base
    }
    remark = f'Between the "{categories.column}" of a history and of its list. Lower is closer.'
    x, rng = "commonest categories", np.random.default_rng(each.split.plan.seed)
    return [
        curves("Category divergence", remark, x, "KL", lines),
        *([curves(f"Divergence less that of {base}", "Paired.", x, "KL", gaps)] if gaps else []),
        *(_case(each, categories, row) for row in rng.choice(len(history), 2, replace=False)),
    ]


def _counts(picks: np.ndarray, members: sp.csr_array) -> np.ndarray:
    users, places = np.nonzero(picks != NO_ITEM)
    shape = len(picks), members.shape[0]
    return (
        sp.csr_array((np.ones(len(users)), (users, picks[users, places])), shape) @ members
    ).toarray()


def _case(comparison: Comparison, categories: Categories, row: int) -> Section:
    data, user = comparison.split.known, comparison.split.users[row]
    counts, lists = {"history": (data.liked[[user]] @ categories.members).toarray()[0]}, {}

    def describe(item: int) -> str:
        title = (data.titles is not None and data.titles[item]) or data.items.ids[item]
        return f"{title}: {', '.join(categories.names[categories.members[[item]].indices])}"

    for label, entry in comparison.finished.items():
        picks = entry.outcomes[0].picks[[row], : comparison.k]
        counts[label] = _counts(picks, categories.members)[0]
        lists[label] = [describe(item) for item in picks[picks != NO_ITEM]]
    shares = pd.DataFrame(counts, categories.names).apply(lambda x: x / max(x.sum(), 1))
    return Section(
        f"User {data.users.ids[user]}",
        "Drawn at random. The first seed's lists, and the user's six main categories.",
        pd.DataFrame(lists),
        partial(_draw_case, shares.nlargest(6, "history")),
    )


def _draw_case(shares: pd.DataFrame, figure: Figure) -> None:
    axes, width = figure.subplots(), 0.8 / shares.shape[1]
    for nth, (name, column) in enumerate(shares.items()):
        axes.bar(np.arange(len(column)) + nth * width, column, width, label=name)
    axes.set_xticks(np.arange(len(shares)) + 0.4 - width / 2, shares.index)
    axes.set_ylabel("share")
    figure.legend(loc="outside right upper")
