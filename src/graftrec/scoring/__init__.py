"""Retrieval: scorers over plain arrays, the queries that they answer, filters and top-k."""

from graftrec.scoring.content import ContentScorer
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.head import HeadScorer
from graftrec.scoring.linear import LinearScorer
from graftrec.scoring.popularity import BasketPopularityScorer, PopularityScorer, TrendScorer
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.subset import SubsetScorer
from graftrec.scoring.transformer import TransformerScorer
from graftrec.scoring.vectors import AppealScorer, AttributeScorer, VectorScorer

SCORERS: dict[str, type[Scorer]] = {
    "appeal": AppealScorer,
    "attributes": AttributeScorer,
    "basket-popularity": BasketPopularityScorer,
    "content": ContentScorer,
    "head": HeadScorer,
    "linear": LinearScorer,
    "popularity": PopularityScorer,
    "subset": SubsetScorer,
    "transformer": TransformerScorer,
    "trend": TrendScorer,
    "vectors": VectorScorer,
}
"""By the name that each has in a model file."""

__all__ = [
    "SCORERS",
    "AppealScorer",
    "AttributeScorer",
    "BasketPopularityScorer",
    "ContentScorer",
    "HeadScorer",
    "ItemFilter",
    "LinearScorer",
    "PopularityScorer",
    "Query",
    "Scorer",
    "SubsetScorer",
    "TransformerScorer",
    "TrendScorer",
    "VectorScorer",
]
