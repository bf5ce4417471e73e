"""How to read the data: settled by `fit`, saved in the model, applied to every later file."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat

from graftrec.messages import GraftrecError, quote
from graftrec.options import Options

DateOrder = Literal["day-first", "month-first"]
FeatureKind = Literal["category", "list", "number", "date", "text"]
Meaning = Literal[
    "view",
    "cart",
    "purchase",
    "save",
    "follow",
    "like",
    "dislike",
    "skip",
    "remove",
    "refund",
    "unsave",
    "unfollow",
    "unlike",
    "undislike",
    "impression",
]
"""What a type of event says. docs/data.md explains each."""

_Names = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]


class Schema(Options):
    """The rules by which tables are read. What is None is found out from the data."""

    user_col: str | None = None
    """The column of user ids. A log of anonymous sessions has none."""
    visitor_col: str | None = None
    """The column whose id stands in where the user's is blank, or "none"."""
    guest_id: str | None = None
    """The user id, such as NULL, that marks an event with no user."""
    item_col: str | None = None
    """The column of item ids."""
    item_separator: str | None = None
    """What separates several items in one cell, or "none"."""
    user_lines: bool = False
    """Whether a file with no header has a line for each user: their id, then their items."""
    items_are_users: bool | None = None
    """Whether users and items are the same people, as in a table of friends."""
    time_col: str | None = None
    """The column of event times, or "none"."""
    rating_col: str | None = None
    """The column of ratings, or "none"."""
    min_rating: float | None = None
    """Lower ratings are seen, not liked. Default: 60% of the top of the scale."""
    unrated: float | None = None
    """The rating, such as 0, which says that none was given."""
    quantity_col: str | None = None
    """The column of quantities, or "none". A negative quantity is a return."""
    session_col: str | None = None
    """The column that groups events into sessions, baskets or orders, or "none"."""
    event_col: str | None = None
    """The column of event types, or "none"."""
    event_meanings: dict[str, Meaning] = {}  # noqa: RUF012
    """What each type of event means, as in retour=refund."""
    event_types: tuple[str, ...] = ()
    """The types of event that a fit found, with the commonest kind of like first."""
    goal: str | None = None
    """The type of event to predict, such as purchase. The others are then only evidence."""
    outcome_cols: _Names = ()
    """The columns that say how an event ended, such as clicked or order_status, or "none"."""
    weights: dict[str, Annotated[float, Field(ge=-1e9, le=1e9)]] = {}  # noqa: RUF012
    """What each type of event counts for, as in view=1 and purchase=5."""
    weight_col: str | None = None
    """A column of amounts, such as minutes watched, to weigh events by."""
    weight_unit: PositiveFloat | None = None
    """The amount that counts as one event. Default: the median."""
    use_strength: bool = True
    """Whether weights and repeats strengthen an item in a history."""
    text_col: str | None = None
    """The column of reviews."""
    encoder: str | None = None
    """The name or folder of a sentence-transformers model that embeds items' text and reviews."""
    title_col: str | None = None
    """The column, of an item table or of the events, that people know an item by."""
    date_order: DateOrder | None = None
    """Whether 01/02/2024 starts with the day or the month, where the data cannot tell."""
    feature_kinds: dict[str, FeatureKind | Literal["embedding", "ignore"]] = {}  # noqa: RUF012
    """COLUMN=KIND overrides a guess: category, list, number, date, text, embedding or ignore."""
    check: bool = True
    """Whether to stop where the data, as it was read, is implausible."""
    literal: bool = False
    """Read as graftrec 0.3 did: every row is one like, unless it is rated low or weighed."""

    @classmethod
    def given(cls, arguments: Mapping[str, Any]) -> Self:
        """From the keyword arguments that a call has left over. None is the default."""
        if unknown := [key for key in arguments if key not in cls.model_fields]:
            raise GraftrecError(
                f"there is no argument {quote(unknown[0])}. A model's options go in "
                f"options={{...}}; rules for the data are: {', '.join(cls.model_fields)}."
            )
        return cls.pick({key: value for key, value in arguments.items() if value is not None})

    def column(self, role: str) -> str | None:
        """The name of the column in this role, if there is one."""
        name = getattr(self, f"{role}_col")
        return None if name == "none" else name

    @property
    def owner_col(self) -> str | None:
        """The column that says whose an event is: the user's, or else the session's."""
        return self.user_col or self.column("session")

    def with_embeddings(self, names: Iterable[str]) -> Self:
        """A copy by which later tables' columns of these names are embeddings, with no guess."""
        return self.with_(feature_kinds=self.feature_kinds | dict.fromkeys(names, "embedding"))

    def with_(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)
