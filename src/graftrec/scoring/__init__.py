"""Scorers over plain arrays, and the one blocked top-k."""

from graftrec.scoring.linear import LinearScorer
from graftrec.scoring.popularity import PopularityScorer
from graftrec.scoring.scorer import Query, Scorer
from graftrec.scoring.vectors import VectorScorer

SCORERS: dict[str, type[Scorer]] = {
    "linear": LinearScorer,
    "popularity": PopularityScorer,
    "vectors": VectorScorer,
}
"""By the name that each has in a model file."""

__all__ = ["SCORERS", "LinearScorer", "PopularityScorer", "Query", "Scorer", "VectorScorer"]
