"""The attribute towers, also given a pretrained encoder's reading of each item's text."""

from dataclasses import replace

import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.graph import Graph
from graftrec.nn.sides.attributes import AttributeSide
from graftrec.nn.sides.towers import TowerNetwork
from graftrec.nn.text_encoders import need_sentence_encoders, sentence_vectors


class DescriptionSide(AttributeSide):
    """The attribute towers, with a sentence embedding of each item's text among its features."""

    class Config(AttributeSide.Config):
        encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
        """A pretrained sentence-transformers model's name or folder."""

    uses = AttributeSide.uses | {"description"}

    def check(self, data: Dataset) -> None:
        if data.texts.descriptions is None or data.item_features is None:
            raise GraftrecError(
                "side=descriptions learns from the text of an item table, and there is none.\n"
                "  Give one with --items, and if need be --feature COLUMN=text."
            )
        need_sentence_encoders()

    def towers(self, graph: Graph, width: int) -> TowerNetwork:
        data, features = graph.data, graph.data.item_features
        assert data.texts.descriptions is not None and features is not None
        read = sentence_vectors(self.config.encoder, list(data.texts.descriptions), data.texts)
        matrix = sp.hstack([features.matrix, sp.csr_array(read - read.mean(axis=0))], format="csr")
        enriched = replace(data, item_features=replace(features, matrix=matrix))
        return super().towers(Graph(enriched), width)
