"""Checking that the parts of a model file fit together, so that no later call trips over them."""

from dataclasses import fields

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.model.card import ModelCard
from graftrec.model.file.safetensors import need
from graftrec.ranking.blend import Blend
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query


def check_card(card: ModelCard) -> None:
    need(bool(card.evidence() and str(card.summary)))


def check_combiner(combiner: Combiner, data: Dataset) -> None:
    """By use: it answers for a user with a history and for one without."""
    items, described = len(data.items), data.user_features
    history = sp.csr_array((np.ones(1, np.float32), [0], [0, 1, 1]), (2, items))
    attributes = None if described is None else described.matrix[[0, 0]]
    query = Query(np.zeros(2, np.int32), history, attributes)
    need(len(combiner.scorers) > 0)
    need(all(each.score(query).shape == (2, items) for each in combiner.scorers))
    combiner.rank(query, ItemFilter(sp.csr_array((2, items), dtype=bool)), 1)
    for scorer in combiner.scorers:
        need(all(_fits(getattr(scorer, each.name), each.type) for each in fields(scorer)))
    if isinstance(combiner, Blend):
        need(all(x.scorer in range(len(combiner.scorers)) for x in combiner.signals.values()))


def _fits(value: object, declared: object) -> bool:
    return declared not in (float, np.ndarray) or isinstance(value, declared)
