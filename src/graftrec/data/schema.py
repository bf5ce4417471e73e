"""How to read the data: settled by `fit`, saved in the model, applied to every later file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat

from graftrec.messages import GraftrecError, quote
from graftrec.options import Options

DateOrder = Literal["day-first", "month-first"]
FeatureKind = Literal["category", "list", "number", "date", "text"]


class Schema(Options):
    user_col: str | None = None
    """The column of user ids."""
    item_col: str | None = None
    """The column of item ids."""
    items_are_users: bool | None = None
    """Whether users and items are the same people, as in a table of friends."""
    time_col: str | None = None
    """The column of event times, or "none"."""
    rating_col: str | None = None
    """The column of ratings, or "none"."""
    quantity_col: str | None = None
    """The column of quantities, or "none". A negative quantity is a return."""
    session_col: str | None = None
    """The column that groups guests' events into sessions or baskets."""
    event_col: str | None = None
    """The column of event types, which `weights` refers to."""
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
    title_col: str | None = None
    """The column, of an item table or of the events, that people know an item by."""
    min_rating: float | None = None
    """Lower ratings are seen, not liked. Default: 60% of the top of the scale."""
    date_order: DateOrder | None = None
    """Whether 01/02/2024 starts with the day or the month, where the data cannot tell."""
    feature_kinds: dict[str, FeatureKind | Literal["ignore"]] = {}  # noqa: RUF012
    """COLUMN=KIND overrides a guess: category, list, number, date, text or ignore."""

    @classmethod
    def given(cls, arguments: Mapping[str, Any]) -> Self:
        """From the keyword arguments that a call has left over."""
        if unknown := [key for key in arguments if key not in cls.model_fields]:
            raise GraftrecError(
                f"there is no argument {quote(unknown[0])}. A model's options go in "
                f"options={{...}}; rules for the data are: {', '.join(cls.model_fields)}."
            )
        return cls.pick(arguments)
