"""How a model came to be."""

from typing import Any

from pydantic import BaseModel

from graftrec.data.summary import Summary


class ValidationResult(BaseModel, frozen=True):
    """NDCG@10 on held-out rows. Options were chosen on the same rows, so it leans high."""

    rows: str
    users: int
    ndcg: float
    popularity_ndcg: float

    def __str__(self) -> str:
        verdict = "" if self.ndcg >= self.popularity_ndcg else ", which does better"
        return (
            f"validation NDCG@10 {self.ndcg:.4f}, against {self.popularity_ndcg:.4f} "
            f"for popularity{verdict}"
        )


class ModelCard(BaseModel, frozen=True):
    name: str
    options: dict[str, Any]
    """Every option, with the value that the final fit used."""
    seed: int
    summary: Summary
    validation: ValidationResult | None
