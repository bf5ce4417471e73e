"""Retrieval: scorers over plain arrays, the queries that they answer, filters and top-k."""

from graftrec.scoring.content import ContentScorer
from graftrec.scoring.embeddings import EmbeddingScorer
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.head import HeadScorer
from graftrec.scoring.linear import LinearScorer
from graftrec.scoring.links import ItemLinkScorer, UserLinkScorer
from graftrec.scoring.popularity import (
    BasketPopularityScorer,
    GoalTrendScorer,
    PopularityScorer,
    TrendScorer,
)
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
    "embedding": EmbeddingScorer,
    "goal-trend": GoalTrendScorer,
    "head": HeadScorer,
    "item-links": ItemLinkScorer,
    "linear": LinearScorer,
    "popularity": PopularityScorer,
    "subset": SubsetScorer,
    "transformer": TransformerScorer,
    "trend": TrendScorer,
    "user-links": UserLinkScorer,
    "vectors": VectorScorer,
}
"""By the name that each has in a model file."""

__all__ = [
    "SCORERS",
    "AppealScorer",
    "AttributeScorer",
    "BasketPopularityScorer",
    "ContentScorer",
    "EmbeddingScorer",
    "GoalTrendScorer",
    "HeadScorer",
    "ItemFilter",
    "ItemLinkScorer",
    "LinearScorer",
    "PopularityScorer",
    "Query",
    "Scorer",
    "SubsetScorer",
    "TransformerScorer",
    "TrendScorer",
    "UserLinkScorer",
    "VectorScorer",
]
