"""The declaration of a study: its models, its split and how its results are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graftrec.studies.papers.protocols import GRAPHTRANSFER, PaperProtocol
from graftrec.studies.report import View

Lines = dict[str, dict[str, str]]
"""By the name of a plot's line and an option's value: a model's label."""


@dataclass(frozen=True)
class Study:
    """One experiment of a paper. The defaults are those of the GraphTransfer paper."""

    source: str
    """The paper's table or figure."""
    question: str
    models: Mapping[str, str]
    """By label."""
    views: Sequence[View] = ()
    data: str = "ml-100k"
    """The subfolder to take, where `--data` holds several data sets."""
    split: str = "random"
    shares: Sequence[str] = ("graphtransfer",)
    ks: Sequence[int] = (5, 10)
    trials: int = 40
    """The default lets every search run until no step helps."""
    paper: PaperProtocol = GRAPHTRANSFER
    needs_categories: bool = False


def with_options(model: str, options: str) -> str:
    """A model's name, which may have options already, with more of them."""
    return f"{model}{',' if ':' in model else ':'}{options}"


def swept(
    models: Mapping[str, str], option: str, values: Sequence[float]
) -> tuple[dict[str, str], Lines]:
    """Each model with each value of an option; and their labels, as a `Sweep` takes them."""
    lines = {name: {f"{x:g}": f"{name}, {option}={x:g}" for x in values} for name in models}
    variants = {
        label: with_options(models[name], f"{option}={value}")
        for name, line in lines.items()
        for value, label in line.items()
    }
    return variants, lines
