"""Requests and responses, and their limits."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

from graftrec.store.reading import MAX_EVENTS

MAX_ADDRESS, MAX_BODY, MAX_BRACKETS, UPLOAD_SECONDS = 100_000, 2_000_000, 50_000, 10
MAX_K, MAX_K_WITH_REASONS = 1_000, 100
MAX_HISTORY, MAX_LISTED, MAX_CURSOR = 10_000, 100_000, 1_000_000
MAX_FIELDS, MAX_ID, MAX_RULE = 500, 1_000, 10_000
MAX_CART, MAX_AUDIENCE, MAX_PAIRS = 1_000, 10_000, 10_000
MAX_REQUESTS, MAX_PICKS = 1_000, 100_000
"""In one batch: requests, and items in all their lists."""

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]
"""A list that is checked only up to its first fault: reporting them all could take seconds."""
IdText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID)]
Id = Annotated[IdText | int, AfterValidator(str)]
Rule = Annotated[str, StringConstraints(max_length=MAX_RULE)]
Cell = str | int | float | bool | None
Event = Annotated[dict[str, Cell], Field(max_length=100)]
_RULE_FIELDS = "where", "max_per", "boost", "diversify", "diversify_by"


class Parameters(BaseModel, extra="forbid", strict=True, frozen=True):
    """What a route takes, from a GET's address or a POST's body. Anything else is refused."""


class ListRequest(Parameters):
    """What `/recommend` and `/similar` both take."""

    only: Many[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to choose from.")
    exclude: Many[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to leave out.")
    where: Many[Rule] | None = Field(
        None, description="Rules over the item table that every item meets, such as `price<12`."
    )
    max_per: dict[Rule, int] | Many[Rule] | None = Field(
        None, description='How many may share a value: `{"brand": 2}`, or `brand=2`.'
    )
    boost: dict[Rule, float] | Many[Rule] | None = Field(
        None, description='Factors for scores: `{"sale=true": 1.5}`, or `sale=true:1.5`.'
    )
    k: int = Field(10, ge=1, le=MAX_K)
    why: bool = Field(False, description=f"Give reasons, for a k up to {MAX_K_WITH_REASONS}.")

    @model_validator(mode="after")
    def _limit_depth(self) -> Self:
        if self.depth > MAX_K:
            raise ValueError(f"offset and k can add up to at most {MAX_K}")
        if self.why and self.depth > MAX_K_WITH_REASONS:
            raise ValueError(f"with why, a list can be at most {MAX_K_WITH_REASONS} items long")
        return self

    @property
    def depth(self) -> int:
        """How many items must be ranked."""
        return self.k

    @property
    def is_plain(self) -> bool:
        """Whether it holds no rows, and so needs no table to be read."""
        return True

    @property
    def rules(self) -> dict[str, Any]:
        """Its business rules, as arguments of `Recommender.recommend`."""
        return {name: x for name in _RULE_FIELDS if (x := vars(self).get(name)) is not None}

    @cached_property
    def batch_key(self) -> tuple[object, ...]:
        """Plain requests that agree in this can be answered together."""
        options = (vars(self).get(name) for name in ("k", "why", "offset", "repeats", "kind"))
        return repr(self.rules), self.only is None, *options


class RecommendRequest(ListRequest):
    user: Id | None = Field(None, description="Leave it out for a visitor.")
    session: Id | None = Field(None, description="Adds this session's events that have no user.")
    history: Many[Id | Event] | None = Field(
        None,
        max_length=MAX_HISTORY,
        description="Items that the model has not seen this user like, oldest first: ids, or rows "
        'like those of the event file, such as {"item": 7, "rating": 1}.',
    )
    cart: Many[Id] | None = Field(
        None, max_length=MAX_CART, description="Items that the list should go with."
    )
    attributes: dict[str, Cell | Many[Cell]] | None = Field(
        None, max_length=MAX_FIELDS, description="A row of the user table, without its id."
    )
    repeats: bool | None = Field(None, description="May liked items be listed? Default: as fitted.")
    diversify: bool | float | None = Field(
        None, description="Match the user's mix of categories: true, or a weight from 0 to 1."
    )
    diversify_by: IdText | None = Field(None, description="The item table's column of categories.")
    offset: int = Field(0, ge=0, lt=MAX_K, description="How many of the best items to skip.")
    after: str | None = Field(
        None, max_length=MAX_CURSOR, description="An answer's `next`, to get the page after it."
    )

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.offset and self.after:
            raise ValueError("give offset or after, not both")
        if self.offset and self.is_diversified:
            raise ValueError("a diversified list depends on its length, so page it with after")
        if self.diversify is False and self.diversify_by:
            raise ValueError("diversify_by cannot go with diversify=false")
        return self

    @property
    def depth(self) -> int:
        return self.offset + self.k

    @property
    def is_plain(self) -> bool:
        return not self.attributes and dict not in map(type, self.history or ())

    @property
    def is_diversified(self) -> bool:
        return bool(self.diversify or self.diversify_by)


class SimilarRequest(ListRequest):
    item: Id
    kind: Literal["alike", "together"] = Field("alike", description="Substitutes or complements.")


class AudienceRequest(Parameters):
    item: Id
    k: int = Field(100, ge=1, le=MAX_AUDIENCE)
    repeats: bool | None = Field(
        None, description="May users who already like it be listed? Default: as fitted."
    )


class Pair(Parameters):
    user: Id
    item: Id


class ScoreRequest(Parameters):
    pairs: Many[Pair] = Field(max_length=MAX_PAIRS)


class BatchRequest(Parameters):
    requests: Many[RecommendRequest] = Field(max_length=MAX_REQUESTS)


class EventsRequest(Parameters):
    events: Many[Event] = Field(
        max_length=MAX_EVENTS,
        description="Rows like those of the event file. One with an `event_id` counts only once.",
    )


class ScoredItem(BaseModel):
    item: str | int
    title: str | None = None
    score: float
    why: str | None = None


class Stamped(BaseModel):
    version: str = Field(description="The start of the SHA-256 of the model's file.")
    fitted_at: str | None = Field(description="In UTC. A model from graftrec 0.3 does not say.")


class ItemsResponse(Stamped):
    items: list[ScoredItem]
    unknown: list[str] = Field(description="The request's items that the model does not know.")
    notes: list[str] = Field(description="What else had no effect, such as a value no item has.")


class RecommendResponse(ItemsResponse):
    personal: bool = Field(description="False for the fallback: the most popular items.")
    basis: Literal["history", "attributes", "links", "popularity"]
    next: str | None = Field(description="The `after` of the next page, unless this is the last.")


class BatchResponse(BaseModel):
    results: list[RecommendResponse]


class ScoredUser(BaseModel):
    user: str | int
    score: float = Field(description="An estimate of the chance of a like in the coming period.")


class AudienceResponse(Stamped):
    users: list[ScoredUser]


class ScoredPair(BaseModel):
    user: str | int
    item: str | int
    score: float | None
    reason: str | None = Field(description="Why there is no score.")


class ScoreResponse(Stamped):
    scores: list[ScoredPair]


class EventsResponse(BaseModel):
    stored: int
    duplicates: int = Field(description="Events whose `event_id` the store had already.")
    erased: int = Field(description="Events of erased users, which are dropped.")
    unknown: list[str] = Field(description="Items that count only after the next update.")
    notes: list[str] = Field(description="What had no effect, such as a key of no known meaning.")


class ErasureResponse(BaseModel):
    erased: bool = Field(description="False while a file still holds the user.")
    detail: str


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Degraded: lists go on despite problems.")
    model: str | None = None
    version: str | None = None
    fitted_at: str | None = None
    takes_events: bool | None = None
    store: str | None = Field(None, description="Where events go, or why none are taken.")
    pending_events: int | None = Field(None, description="About how many the model's file lacks.")
    problems: list[str] | None = None


class Problem(BaseModel):
    detail: str
