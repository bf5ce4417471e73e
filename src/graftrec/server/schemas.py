"""Requests and responses, and their limits."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

MAX_ADDRESS, MAX_BODY, MAX_BRACKETS, UPLOAD_SECONDS = 100_000, 2_000_000, 50_000, 10
MAX_K, MAX_K_WITH_REASONS = 1_000, 100
MAX_HISTORY, MAX_LISTED = 10_000, 100_000
MAX_FIELDS, MAX_ID = 500, 1_000

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]
"""A list that is checked only up to its first fault: reporting them all could take seconds."""
IdText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID)]
Id = Annotated[IdText | int, AfterValidator(str)]
Cell = str | int | float | bool | None
Event = Annotated[dict[str, Cell], Field(max_length=20)]


class Parameters(BaseModel, extra="forbid", strict=True, frozen=True):
    """What a route takes, from a GET's address or a POST's body. Anything else is refused."""


class RecommendRequest(Parameters):
    user: Id | None = Field(None, description="Leave it out for a visitor.")
    history: Many[Id | Event] | None = Field(
        None,
        max_length=MAX_HISTORY,
        description="Items that the model has not seen this user like: ids, or rows like those of "
        'the event file, such as {"item": 7, "rating": 1}.',
    )
    attributes: dict[str, Cell | Many[Cell]] | None = Field(
        None, max_length=MAX_FIELDS, description="A row of the user table, without its id."
    )
    only: Many[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to choose from.")
    exclude: Many[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to leave out.")
    repeats: bool | None = Field(None, description="May liked items be listed? Default: as fitted.")
    k: int = Field(10, ge=1, le=MAX_K)
    why: bool = Field(False, description=f"Give reasons, for a k up to {MAX_K_WITH_REASONS}.")

    @model_validator(mode="after")
    def _limit_k_with_why(self) -> Self:
        if self.why and self.k > MAX_K_WITH_REASONS:
            raise ValueError(f"with why, k can be at most {MAX_K_WITH_REASONS}")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it holds nothing but ids, and so needs no table to be read."""
        return not self.attributes and dict not in map(type, self.history or ())


class SimilarRequest(Parameters):
    item: IdText
    k: int = Field(10, ge=1, le=MAX_K)


class ScoredItem(BaseModel):
    item: str | int
    title: str | None = None
    score: float
    why: str | None = None


class ItemsResponse(BaseModel):
    items: list[ScoredItem]


class RecommendResponse(ItemsResponse):
    personal: bool = Field(description="False for the fallback: the most popular items.")
    basis: Literal["history", "attributes", "popularity"]
    unknown: list[str] = Field(description="The request's items that the model does not know.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Degraded: an earlier file still serves.")
    model: str | None = None
    problems: list[str] | None = None


class Problem(BaseModel):
    detail: str
