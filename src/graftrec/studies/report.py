"""Findings as tables and plots, on a terminal, in a frame or on one self-contained page."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from graftrec.messages import count
from graftrec.studies.results import Comparison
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
    title: str
    remark: str
    table: pd.DataFrame | None = None
    """Of text, ready to show."""
    draw: Callable[[Figure], None] | None = None


View = Callable[[list[Comparison]], list[Section]]


@dataclass(frozen=True, repr=False)
class Report:
    """What `compare` and `reproduce` return."""

    title: str
    introduction: str
    comparisons: list[Comparison]
    """One, unless a study varies the share of training rows."""
    views: list[View]

    @cached_property
    def sections(self) -> list[Section]:
        finished = [each for each in self.comparisons if each.finished]
        return [section for view in self.views if finished for section in view(finished)]

    @property
    def method(self) -> list[str]:
        first = self.comparisons[0]
        return [
            *(f"Split {each.held_out}." for each in self.comparisons),
            f"Each model had up to {count(first.trials, 'trial')} on the validation rows. It was "
            f"then fitted on training and validation rows with {count(first.seeds, 'seed')}.",
            f"± is a 95% interval over users{' and seeds' * (first.seeds > 1)}.",
            *(
                f"{each.label} failed in {error}"
                for comparison in self.comparisons
                for each in comparison.entries
                for error in each.errors
            ),
        ]

    def table(self) -> pd.DataFrame:
        """A row of figures for each model and split."""
        tables = (
            each.table().assign(shares=str(each.held_out.shares)) for each in self.comparisons
        )
        return pd.concat(tables, ignore_index=True)

    def as_dict(self) -> dict[str, Any]:
        """For JSON. The keys of a sole comparison are at the top."""
        tables = {x.title: x.table.to_dict("records") for x in self.sections if x.table is not None}
        each = [comparison.as_dict() for comparison in self.comparisons]
        figures = each[0] if len(each) == 1 else {"comparisons": each}
        return {"title": self.title, **figures, "tables": tables}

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
