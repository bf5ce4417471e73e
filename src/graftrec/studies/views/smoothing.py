"""Over-smoothing: how alike the nodes' vectors become as a network gets deeper."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from graftrec.evaluation.statistics import estimate
from graftrec.studies.entries import ModelEntry
from graftrec.studies.report import Section
from graftrec.studies.results import Comparison
from graftrec.studies.views.curves import curves

NEAREST = 10


def spread(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each node's mean cosine distance from the others. It is 0 where all point one way."""
    unit = normalize(np.vstack([users, items]))
    return 1 - (unit @ unit.sum(axis=0) - 1) / (len(unit) - 1)


def separation(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The share of each node's nearest others that are of its own kind."""
    unit = normalize(np.vstack([users, items]))
    is_user, cosines = np.arange(len(unit)) < len(users), unit @ unit.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = np.argsort(-cosines, axis=1)[:, : min(NEAREST, len(unit) - 1)]
    return (is_user[nearest] == is_user[:, None]).mean(axis=1)


_MEASURES: dict[str, tuple[Callable[..., np.ndarray], str]] = {
    "Spread": (spread, "The mean cosine distance between nodes. Over-smoothing lowers it."),
    "Separation": (
        separation,
        f"The share of a node's {NEAREST} nearest that are of its own kind. At 0.5, users and "
        "items cannot be told apart.",
    ),
}


@dataclass(frozen=True)
class Smoothing:
    """Two measures of over-smoothing against depth, and t-SNE plots of the embeddings."""

    lines: Mapping[str, Mapping[str, str]]
    """As for a `Sweep` over the number of layers."""

    def __call__(self, comparisons: list[Comparison]) -> list[Section]:
        [each] = comparisons
        grid = {
            name: {depth: each.finished[x] for depth, x in line.items() if x in each.finished}
            for name, line in self.lines.items()
        }
        sections = []
        for title, (measure, remark) in _MEASURES.items():
            lines = {
                name: {
                    depth: estimate(np.array([measure(*x.nodes) for x in entry.outcomes]))
                    for depth, entry in line.items()
                }
                for name, line in grid.items()
            }
            sections.append(curves(title, remark, "layers", title.lower(), lines))
        remark = "The vectors that score, for a sample of users (blue) and items (orange)."
        return [*sections, Section("t-SNE", remark, draw=partial(_draw, grid))]


def _draw(grid: Mapping[str, Mapping[str, ModelEntry]], figure: Figure) -> None:
    """The shallowest and the deepest of each line."""
    figure.set_figheight(4.6)
    panels = figure.subplots(2, len(grid), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, (name, line) in zip(panels.T, grid.items(), strict=True):
        for axes, depth in zip(column, [*line][:1] + [*line][-1:], strict=False):
            users, items = line[depth].outcomes[0].nodes
            tsne = TSNE(perplexity=min(30, len(users) / 2), max_iter=500, random_state=0)
            points = tsne.fit_transform(normalize(np.vstack([users, items])))
            for part in np.split(points, [len(users)]):
                axes.scatter(*part.T, s=3, linewidths=0, rasterized=True)
            axes.set_title(f"{name}\nlayers = {depth}", fontsize=8)
