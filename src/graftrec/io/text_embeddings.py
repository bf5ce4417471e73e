"""Embeddings of items' own text and of their reviews, by a pretrained sentence encoder."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.texts import ITEM_TEXT, REVIEWS, Texts
from graftrec.io.features import FeatureTable
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.util.extras import need_extra

_MANY_TEXTS = 1_000
"""On one core, MiniLM takes several seconds for this many."""


def with_text_embeddings(
    data: Dataset, table: FeatureTable | None, earlier: Dataset | None
) -> Dataset:
    """A fit's data with the embeddings of `rules.encoder`. Those that `earlier` has are reused."""
    columns, reviews = text_columns(data), data.texts.reviews
    has_reviews = reviews is not None and not reviews.empty
    if not (columns or has_reviews):
        raise GraftrecError(
            "--encoder found no titles, descriptions or reviews.\n  Give an item table that has "
            "some, and if need be --feature COLUMN=text, or name the reviews with --text-col."
        )
    if taken := data.item_embeddings.keys() & {ITEM_TEXT, REVIEWS}:
        raise GraftrecError(f"--encoder needs the name {quote(min(taken))}. Rename that column.")
    if columns and table is not None:
        texts = _item_texts(data, table, np.arange(len(data.items)))
        is_reusable = earlier is not None and earlier.rules.encoder == data.rules.encoder
        vectors, hashes = _encoded(texts, data, earlier if is_reusable else None)
        embeddings = data.item_embeddings | {ITEM_TEXT: vectors}
        data = replace(data, item_embeddings=embeddings, text_hashes=hashes)
    if reviews is not None and has_reviews:
        places, distinct = pd.factorize(reviews["text"])
        vectors = _encoded(pd.Index(distinct), data, None)[0]
        texts = replace(data.texts, reviews=reviews.assign(vector=places), review_vectors=vectors)
        data = data.with_texts(texts)
    return data


def with_later_texts(data: Dataset, table: FeatureTable, items: np.ndarray) -> Dataset:
    """With the text of these items encoded anew.

    An item that has an embedding keeps it unless the table has every column of text.
    """
    has = [table.find(name) is not None for name in text_columns(data)]
    if data.text_hashes is None or not any(has):
        return data
    if not len(items := items if all(has) else items[data.text_hashes[items] == 0]):
        return data
    vectors, hashes = data.item_embeddings[ITEM_TEXT].copy(), data.text_hashes.copy()
    vectors[items], hashes[items] = _encoded(_item_texts(data, table, items), data, data)
    return replace(
        data, item_embeddings=data.item_embeddings | {ITEM_TEXT: vectors}, text_hashes=hashes
    )


def text_columns(data: Dataset) -> list[str]:
    """The item columns that are encoded: the title, and then the other features that are text."""
    encoders, title = (
        data.item_features.encoders if data.item_features else (),
        data.rules.title_col,
    )
    names = [each.name for each in encoders if each.kind == "text" or each.name == title]
    return sorted(names, key=lambda name: name != title)


def _item_texts(data: Dataset, table: FeatureTable, items: np.ndarray) -> pd.Index:
    ids = data.items.subset(items)
    parts = [table.titles(ids, name).tolist() for name in text_columns(data)]
    return pd.Index([". ".join(filter(None, own)) for own in zip(*parts, strict=True)], dtype="str")


def _encoded(
    texts: pd.Index, data: Dataset, known: Dataset | None
) -> tuple[np.ndarray, np.ndarray]:
    """A vector and a hash for each text, both zero if it is blank. Those of `known` are reused."""
    hashes = np.where(texts == "", 0, pd.util.hash_array(texts.to_numpy(object)))
    is_new, old = hashes != 0, None
    if known is not None and known.text_hashes is not None:
        distinct, firsts = np.unique(known.text_hashes, return_index=True)
        places = pd.Index(distinct).get_indexer(hashes)
        old = known.item_embeddings[ITEM_TEXT][firsts[places]] * (places >= 0)[:, None]
        if not (is_new := is_new & (places < 0)).any():
            return old, hashes
    need_extra("text", "--encoder")
    if (fresh := texts[is_new].nunique()) >= _MANY_TEXTS:
        note(f"encoding {count(fresh, 'text')} with {data.rules.encoder}.")
    # By name, so that PyTorch is imported only when there is something to encode.
    encode = import_module("graftrec.nn.text_encoders").sentence_vectors
    new = encode(data.rules.encoder, texts[is_new].tolist() or [""], Texts())
    vectors = np.zeros((len(texts), new.shape[1]), np.float32) if old is None else old
    vectors[is_new] = new
    return vectors, hashes
