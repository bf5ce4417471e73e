"""How a model came to be, and the evidence for it."""

from typing import Any

from pydantic import BaseModel

from graftrec.io.summary import Summary
from graftrec.messages import count, printable


class Gain(BaseModel, frozen=True):
    """A mean difference in NDCG@10 over the same users, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.4f} (95%: {self.low:+.4f} to {self.high:+.4f})"


class Worth(BaseModel, frozen=True):
    """What a feature table added to one kind of list."""

    role: str
    lists: str
    users: int
    without: float
    gain: Gain

    def __str__(self) -> str:
        verdict = "" if self.gain.low > 0 else ": no clear gain"
        return (
            f"the {self.role} table, for {self.lists}: {self.gain} on {self.without:.4f}{verdict}"
        )


class Share(BaseModel, frozen=True):
    """The part that some items had in the validation lists, and in what users went on to like."""

    items: str
    in_catalogue: int
    of_lists: float
    of_likes: float

    def __str__(self) -> str:
        return (
            f"{self.items} ({self.in_catalogue:,} in the catalogue): {self.of_lists:.1%} of places "
            f"in validation lists, {self.of_likes:.1%} of held-out likes"
        )


class ValidationResult(BaseModel, frozen=True):
    """NDCG@10 on held-out rows. Options were chosen on the same rows, so it leans high.

    Only `auto` fills in the rest. Its figures are for users that the blend was not fitted on.
    """

    rows: str
    users: int
    ndcg: float
    popularity_ndcg: float
    over_popularity: Gain | None = None
    single_ndcg: dict[str, float] = {}
    """Each scorer alone."""
    worth: list[Worth] = []
    shares: list[Share] = []

    def __str__(self) -> str:
        verdict = "" if self.ndcg >= self.popularity_ndcg else ", which does better"
        line = (
            f"validation NDCG@10 {self.ndcg:.4f}, against {self.popularity_ndcg:.4f} for popularity"
        )
        if self.over_popularity is None:
            return line + verdict
        best = max(self.single_ndcg, key=self.single_ndcg.__getitem__)
        lines = [
            f"{line} and {self.single_ndcg[best]:.4f} for the best single scorer, {best}",
            f"  lead over popularity, on {count(self.users, 'user')}: {self.over_popularity}",
        ]
        # Three standard errors, since the scorers' options were chosen on these same rows.
        if (lead := self.over_popularity).mean <= 1.5 * (lead.mean - lead.low):
            lines.append("  nothing beats popularity here by a clear margin")
        return "\n".join(map(printable, lines + [f"  {x}" for x in (*self.worth, *self.shares)]))


class ModelCard(BaseModel, frozen=True):
    name: str
    options: dict[str, Any]
    """Every option, with the value that the final fit used."""
    seed: int
    summary: Summary
    validation: ValidationResult | None
    repeats: bool = False
    """Whether lists may hold items that the user already likes, unless a request says otherwise."""
    left_out: dict[str, str] = {}
    """The scorers that `auto` did without, each with the reason."""
    like_earlier: bool = False
    """Whether the options and `validation` are those of an earlier model."""

    def evidence(self) -> str:
        lines = [f"scorers: {self.options['scorers']}"] if self.name == "auto" else []
        lines += [f"  left out {name}: {why}" for name, why in self.left_out.items()]
        if self.validation is None:
            return "\n".join([*lines, "not validated"])
        earlier = "of the earlier model: " if self.like_earlier else ""
        return "\n".join([*lines, f"{earlier}{self.validation}"])
