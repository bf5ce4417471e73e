"""Scorers over plain arrays, the ways to combine them, and the one blocked top-k."""

from graftrec.scoring.blend import Blend
from graftrec.scoring.combiner import Combiner, Sum
from graftrec.scoring.content import ContentScorer
from graftrec.scoring.eligibility import Eligible
from graftrec.scoring.head import HeadScorer
from graftrec.scoring.linear import LinearScorer
from graftrec.scoring.popularity import PopularityScorer, TrendScorer
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.vectors import AppealScorer, AttributeScorer, VectorScorer

SCORERS: dict[str, type[Scorer]] = {
    "appeal": AppealScorer,
    "attributes": AttributeScorer,
    "content": ContentScorer,
    "head": HeadScorer,
    "linear": LinearScorer,
    "popularity": PopularityScorer,
    "trend": TrendScorer,
    "vectors": VectorScorer,
}
"""By the name that each has in a model file."""

__all__ = [
    "SCORERS",
    "AppealScorer",
    "AttributeScorer",
    "Blend",
    "Combiner",
    "ContentScorer",
    "Eligible",
    "HeadScorer",
    "LinearScorer",
    "PopularityScorer",
    "Query",
    "Scorer",
    "Sum",
    "TrendScorer",
    "VectorScorer",
]
