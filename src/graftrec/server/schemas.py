"""The bodies of requests and answers, and their limits."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, model_validator

MAX_BODY = 2_000_000
MAX_K, MAX_K_WITH_REASONS = 1_000, 100
MAX_HISTORY, MAX_LISTED = 10_000, 100_000
MAX_FIELDS, MAX_ID = 500, 1_000

IdText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID)]
Id = Annotated[IdText | int, AfterValidator(str)]
Cell = str | int | float | bool | None
Event = Annotated[dict[str, Cell], Field(max_length=20)]


class RecommendRequest(BaseModel, extra="forbid", strict=True, frozen=True):
    user: Id | None = Field(None, description="Leave it out for a visitor.")
    history: list[Id | Event] | None = Field(
        None,
        max_length=MAX_HISTORY,
        description="Items that the model has not seen this user like: ids, or rows like those of "
        'the event file, such as {"item": 7, "rating": 1}.',
    )
    attributes: dict[str, Cell | list[Cell]] | None = Field(
        None, max_length=MAX_FIELDS, description="A row of the user table, without its id."
    )
    only: list[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to choose from.")
    exclude: list[Id] | None = Field(None, max_length=MAX_LISTED, description="Items to leave out.")
    repeats: bool | None = Field(None, description="May liked items be listed? Default: as fitted.")
    k: int = Field(10, ge=1, le=MAX_K)
    why: bool = Field(False, description=f"Give reasons, for a k up to {MAX_K_WITH_REASONS}.")

    @model_validator(mode="after")
    def _has_time_for_reasons(self) -> Self:
        if self.why and self.k > MAX_K_WITH_REASONS:
            raise ValueError(f"with why, k can be at most {MAX_K_WITH_REASONS}")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it holds nothing but ids, and so needs no table to be read."""
        return not self.attributes and dict not in map(type, self.history or ())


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
