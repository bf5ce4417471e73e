"""Checking that the parts of a model file fit together, so that no later call trips over them."""

from dataclasses import fields

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.model.card import ModelCard
from graftrec.model.file.safetensors import need
from graftrec.ranking.blend import Blend
from graftrec.ranking.candidates import SEGMENTS
from graftrec.ranking.combiner import Combiner, Single
from graftrec.scoring import Query, Scorer


def check_card(card: ModelCard) -> None:
    need(bool(card.evidence() and str(card.summary)))


def check_combiner(combiner: Combiner, data: Dataset) -> None:
    """Mostly by use: each scorer answers for a user with a history and for one without."""
    items, described = len(data.items), data.user_features
    history = sp.csr_array((np.ones(1, np.float32), [0], [0, 1, 1]), (2, items))
    attributes = None if described is None else described.matrix[[0, 0]]
    query = Query(np.zeros(2, np.int32), history, attributes)
    need(len(combiner.scorers) > 0)
    for scorer in combiner.scorers:
        _check_scorer(scorer)
        need(scorer.scores(query).gather(np.full((2, 1), items - 1)).shape == (2, 1))
    if isinstance(combiner, Single):
        need(len(combiner.scorers) == 1 and combiner.popularity.shape == (items,))
    if isinstance(combiner, Blend):
        _check_blend(combiner, items)


def _check_scorer(scorer: Scorer) -> None:
    for field in fields(scorer):
        value = getattr(scorer, field.name)
        need(field.type is not float or isinstance(value, int | float))
        need(field.type is not np.ndarray or isinstance(value, np.ndarray))


def _check_blend(blend: Blend, items: int) -> None:
    need(all(x.scorer in range(len(blend.scorers)) for x in blend.signals.values()))
    need(blend.reference.items.shape == blend.item_stats.user_count.shape == (items,))
    need(blend.reference.items.dtype == blend.is_warm.dtype == bool and len(blend.is_warm) <= items)
    need(0 <= blend.reference.sample.min() <= blend.reference.sample.max() < items)
    need("popularity" in blend.signals and blend.rankers.keys() <= SEGMENTS.keys())
    for ranker in blend.rankers.values():
        need(set(ranker.sources) <= {*blend.signals, "item", "user", "pair", "goal"})
        need(ranker(np.zeros((1, 1, len(ranker.features)), np.float32)).shape == (1, 1))
