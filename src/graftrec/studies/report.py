"""Findings as tables and plots, on a terminal, in a frame or on one self-contained page."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from graftrec.messages import count
from graftrec.studies.results import Comparison, across_folds
from graftrec.util.files import replacing
from graftrec.util.paths import PathLike

_STYLE: Any = {
    "text.parse_math": False,  # A "$" in a user's text is no formula.
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Section:
    """One part of a report: a table, a plot or both."""

    title: str
    remark: str
    table: pd.DataFrame | None = None
    """Its cells are text, ready to show."""
    draw: Callable[[Figure], None] | None = None


View = Callable[[list[Comparison]], list[Section]]
"""A way to show results: a function from a report's comparisons to sections."""


@dataclass(frozen=True, repr=False)
class Report:
    """What `compare` and `reproduce` return."""

    title: str
    introduction: str
    comparisons: list[Comparison]
    """One, unless a study varies the share of training events, or this is a back-test."""
    views: list[View]
    is_back_test: bool = False
    """Whether the comparisons are the folds of a rolling back-test."""

    @cached_property
    def sections(self) -> list[Section]:
        finished = [each for each in self.comparisons if each.finished]
        return [section for view in self.views if finished for section in view(finished)]

    @property
    def method(self) -> list[str]:
        """How the figures were made, and what went wrong, in sentences."""
        first = self.comparisons[0]
        seeds, trials = first.allowance.seeds, first.allowance.trials
        refits = all(each.protocol.refits for each in first.entries if each.trials)
        lines = [
            f"{each.split}, with a {each.split.plan.kind} split for validation."
            for each in self.comparisons
        ]
        lines.append(
            f"Each model had up to {count(trials, 'trial')} on the validation events. It was then "
            f"fitted on training {'and validation ' * refits}events with {count(seeds, 'seed')}."
        )
        over = "folds" if self.is_back_test else f"users{' and seeds' * (seeds > 1)}"
        lines.append(f"± is a 95% interval over {over}.")
        for entry in (entry for each in self.comparisons for entry in each.entries):
            lines += [f"{entry.label} failed in {error}" for error in entry.errors]
            if entry.cut_short:
                lines.append(f"{entry.label} was cut short by {entry.cut_short}.")
        return list(dict.fromkeys(lines))

    def table(self) -> pd.DataFrame:
        """A row of figures for each model and split."""
        tables = (
            each.table().assign(shares=str(each.split.plan.shares), **self._fold(nth))
            for nth, each in enumerate(self.comparisons)
        )
        return pd.concat(tables, ignore_index=True)

    def lists(self) -> Iterator[pd.DataFrame]:
        """The lists that were tested: a frame for each fitted model, seed and fold."""
        for nth, each in enumerate(self.comparisons):
            yield from (frame.assign(**self._fold(nth)) for frame in each.lists())

    def as_dict(self) -> dict[str, Any]:
        """For JSON. A sole comparison's keys are at the top, as are a back-test's mean figures."""
        tables = {x.title: x.table.to_dict("records") for x in self.sections if x.table is not None}
        each = [comparison.as_dict() for comparison in self.comparisons]
        figures = each[0] if len(each) == 1 else {"comparisons": each}
        if self.is_back_test:
            rows, metric = across_folds(self.comparisons), self.comparisons[0].metric
            best = next((x["model"] for x in rows if metric in x and "gap" not in x), None)
            figures |= {"folds": len(each), "metric": metric, "best": best, "models": rows}
        return {"title": self.title, **figures, "tables": tables}

    def _fold(self, nth: int) -> dict[str, int]:
        return {"fold": nth + 1} if self.is_back_test else {}

    def html(self) -> str:
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
        return pages.get_template("report.html").render(
            report=self, picture=_picture, version=version("graftrec")
        )

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            file.write(self.html().encode())

    def __repr__(self) -> str:
        tables = ((x.title, x.table) for x in self.sections if x.table is not None)
        parts = [f"{title}\n{table.to_string(index=False)}" for title, table in tables]
        return "\n\n".join([*parts, "\n".join(self.method)])


def _picture(draw: Callable[[Figure], None]) -> str:
    """As an image's source, in which the text of an SVG cannot act on the page."""
    with matplotlib.rc_context(_STYLE), io.BytesIO() as buffer:
        draw(figure := Figure(figsize=(8, 3.4), layout="constrained"))
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
        return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
