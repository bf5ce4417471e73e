"""The model card: how a model was fitted, how it did on validation rows, and that in words."""

from typing import Any

from pydantic import AwareDatetime, BaseModel

from graftrec.io.summary import Summary
from graftrec.messages import Readable, count, printable

_SOURCES = {"user": "user features", "item": "item features"}


class Interval(BaseModel, frozen=True):
    """A mean difference in NDCG@10 over the same users, with its 95% confidence interval."""

    mean: float
    low: float
    high: float

    def relative_to(self, base: float) -> str:
        """In percent of `base`, or as it is where that would be unreadable."""
        values = self.mean, self.low, self.high
        if self.mean >= 9 * base:
            return "{:+.4f}, 95% interval {:+.4f} to {:+.4f}".format(*values)
        return "{:+.1%}, 95% interval {:+.1%} to {:+.1%}".format(*(x / base for x in values))


class Ablation(BaseModel, frozen=True):
    """What one kind of side information added to one kind of list."""

    role: str
    """ "user" or "item" for a feature table, or else the side information's name."""
    lists: str
    users: int
    without: float
    """NDCG@10 without it."""
    gain: Interval

    def __str__(self) -> str:
        verdict = "a clear gain" if self.gain.low > 0 else "no clear gain"
        change = self.gain.relative_to(self.without or 1e-12)
        return (
            f"{_SOURCES.get(self.role, self.role)}: {verdict} for {self.lists} (NDCG@10 {change})"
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

    Only `auto` fills in the rest. Its figures are for users that its rankers were not fitted on.
    """

    rows: str
    users: int
    ndcg: float
    popularity_ndcg: float
    over_popularity: Interval | None = None
    single_ndcg: dict[str, float] = {}
    """Each signal alone."""
    worth: list[Ablation] = []
    shares: list[Share] = []
    next_item: "ValidationResult | None" = None
    """The same for a history that is happening now, if it has rankers of its own."""
    cart: "ValidationResult | None" = None
    """The same for carts."""

    @property
    def beats_popularity(self) -> bool:
        """By three standard errors, since the scorers' options were chosen on these same rows."""
        lead = self.over_popularity
        return lead is not None and lead.mean > 1.5 * (lead.mean - lead.low)

    @property
    def verdict(self) -> str:
        """Whether the model beats a list of the most popular items."""
        if (lead := self.over_popularity) is None:
            is_ahead = self.ndcg >= self.popularity_ndcg
            return f"popular items do {'no better' if is_ahead else 'better'} than this model"
        change = lead.relative_to(self.popularity_ndcg or 1e-12)
        if not self.beats_popularity:
            return f"nothing beats popularity here by a clear margin ({change})"
        return f"this model clearly beats a list of the most popular items ({change})"

    @property
    def comparison(self) -> str:
        """The score beside those of popularity and of the best signal alone."""
        line = f"NDCG@10 {self.ndcg:.4f}, against {self.popularity_ndcg:.4f} for popularity"
        if not self.single_ndcg:
            return line
        best = max(self.single_ndcg, key=self.single_ndcg.__getitem__)
        return f"{line} and {self.single_ndcg[best]:.4f} for the best single scorer, {best}"

    def lines(self) -> list[str]:
        """The short report, with one ablation for each kind of side information."""
        lines = [
            f"tested on {self.rows}, for {count(self.users, 'user')} "
            "(NDCG@10 is 1 for a perfect top 10, and 0 for one with no hit)",
            f"validation {self.comparison}",
            f"  {self.verdict}",
        ]
        for role in dict.fromkeys(each.role for each in self.worth):
            own = [each for each in self.worth if each.role == role]
            gains = " and for ".join(each.lists for each in own if each.gain.low > 0)
            others = " or for ".join(each.lists for each in own if each.gain.low <= 0)
            verdicts = [f"a clear gain for {gains}"] * bool(gains)
            verdicts += [f"no clear gain for {others}"] * bool(others)
            lines.append(f"  {_SOURCES.get(role, role)}: {'; '.join(verdicts)}")
        if self.next_item is not None:
            lines.append(f"next item of a live history: {self.next_item.comparison}")
        if self.cart is not None:
            lines.append(f"rest of a cart: {self.cart.comparison}")
        return lines

    def details(self) -> list[str]:
        """What the short report leaves out."""
        alone = sorted(self.single_ndcg.items(), key=lambda each: -each[1])
        singles = ", ".join(f"{name} {ndcg:.4f}" for name, ndcg in alone)
        return [f"each signal alone: {singles}"] * bool(alone) + [
            *map(str, [*self.worth, *self.shares])
        ]


class ModelCard(BaseModel, frozen=True):
    """What a model records of its own fit."""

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
    conversion_rates: dict[str, float] = {}
    """With a goal, how often each other type of event led to it."""
    like_earlier: bool = False
    """Whether the options and `validation` are those of an earlier model."""
    fitted_at: AwareDatetime | None = None
    """When the fit had read its data. Formats before 4 do not say."""

    def evidence(self) -> str:
        """The lines that end a fit."""
        lines = [f"scorers: {self.options['scorers']}"] if self.name == "auto" else []
        for reason in dict.fromkeys(self.left_out.values()):
            names = ", ".join(name for name, why in self.left_out.items() if why == reason)
            lines.append(f"  left out {names}: {reason}")
        if rates := [f"{name} {rate:.1%}" for name, rate in self.conversion_rates.items()]:
            lines.append(f"how often each type of event led to the goal: {', '.join(rates)}")
        if self.like_earlier and self.validation is not None:
            lines.append("the figures below are those of the earlier model")
        lines += ["not validated"] if self.validation is None else self.validation.lines()
        return "\n".join(map(printable, lines))


class Description(Readable, ModelCard, frozen=True):
    """A model's card, and what it holds now that updates may have added to it."""

    events: int
    users: int
    items: int
    retired: int

    @property
    def headline(self) -> str:
        return (
            f"{self.name} model of {count(self.events, 'event')}, {count(self.users, 'user')} and "
            f"{count(self.items, 'item')}{f' ({self.retired:,} retired)' * bool(self.retired)}"
        )

    def __str__(self) -> str:
        options = ", ".join(f"{k}={v}" for k, v in self.options.items() if v is not None)
        details = [] if self.validation is None else self.validation.details()
        lines = [
            self.headline,
            f"fitted with seed {self.seed}{', for repeats,' * self.repeats} on {self.summary}",
            f"options: {options or 'none'}",
            self.evidence(),
            *["in detail:"] * bool(details),
            *(f"  {line}" for line in details),
        ]
        return "\n".join(map(printable, "\n".join(lines).split("\n")))
