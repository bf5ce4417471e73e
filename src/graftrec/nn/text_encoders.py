"""Turning texts into vectors: NARRE's convolution, or a pretrained sentence encoder."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.data.texts import Texts
from graftrec.messages import GraftrecError, quote
from graftrec.util.characters import MARKS
from graftrec.util.extras import need_extra

WINDOW = 3
"""Words that the convolution spans."""
MAX_WORDS = 200
"""Of one text, or the 90th percentile if that is less."""
MAX_VOCABULARY = 20_000
_BLOCK_TEXTS = 128


class Convolution(nn.Module):
    """Word vectors, filters over three words, a ReLU, and the maximum over positions."""

    words: Tensor
    last_starts: Tensor
    order: Tensor

    def __init__(self, texts: pd.Series, word_dim: int, filters: int) -> None:
        super().__init__()
        words = word_numbers(texts)
        last_starts = np.maximum(np.count_nonzero(words, axis=1) - WINDOW, 0)
        # Texts of like length share a block, so that little is spent on padding.
        order = np.argsort(last_starts, kind="stable")
        arrays = {
            "words": words[order],
            "last_starts": last_starts[order],
            "order": order.argsort(),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)
        self.vectors = nn.Parameter(torch.randn(int(words.max()), word_dim) / 4)
        self.filters = nn.Linear(word_dim, WINDOW * filters, bias=False)
        self.bias = nn.Parameter(torch.zeros(filters))

    def forward(self) -> Tensor:
        # Filtering the vocabulary first leaves only sums of rows for each position.
        table = F.pad(self.filters(self.vectors), (0, 0, 1, 0)).view(-1, len(self.bias))
        blocks = zip(*(x.split(_BLOCK_TEXTS) for x in (self.words, self.last_starts)), strict=True)
        rows = torch.cat([_strongest_windows(table.detach(), *block) for block in blocks])
        # Only the strongest window of each filter has a gradient, so only it is computed again.
        peaks = table.gather(0, rows.flatten(0, 1)).view(rows.shape).sum(dim=1)
        return (peaks + self.bias).relu().index_select(0, self.order)


def _strongest_windows(table: Tensor, words: Tensor, last_starts: Tensor) -> Tensor:
    """(texts, WINDOW, filters): the rows of `table` whose sum is each filter's maximum."""
    offsets = torch.arange(WINDOW, device=words.device)
    # A short text repeats its last window, which leaves the maximum as it is.
    starts = torch.arange(int(last_starts.max()) + 1, device=words.device).minimum(
        last_starts[:, None]
    )
    places = (starts[:, :, None] + offsets).flatten(1)
    rows = (words.gather(1, places) * WINDOW).view(*starts.shape, WINDOW) + offsets
    sums = F.embedding_bag(rows.flatten(0, 1), table, mode="sum").view(*starts.shape, 1, -1)
    # Unlike argmax, pooling is vectorised when the filters lie last in memory.
    _, best = F.adaptive_max_pool2d(sums.permute(0, 3, 1, 2), 1, return_indices=True)
    return rows.mT.gather(2, best.flatten(1)[:, None].expand(-1, WINDOW, -1))


def word_numbers(texts: pd.Series) -> np.ndarray:
    """(texts, at least WINDOW): the words that recur, numbered from 1, and padded with 0."""
    found = texts.reset_index(drop=True).str.casefold().str.findall(rf"[\w{MARKS}]+")
    words = found.explode().dropna()
    counts = words.value_counts()
    numbers = counts.index[counts > 1][:MAX_VOCABULARY].get_indexer(words) + 1
    words = pd.Series(numbers, words.index)[numbers > 0]
    lengths = np.bincount(words.index, minlength=len(texts))
    longest = int(np.clip(np.quantile(lengths, 0.9), WINDOW, MAX_WORDS))
    places = words.groupby(level=0).cumcount().to_numpy()
    table, kept = np.zeros((len(texts), longest), np.int64), places < longest
    table[words.index[kept], places[kept]] = words[kept]
    return table


class Projection(nn.Module):
    """A learned layer over fixed vectors."""

    fixed: Tensor

    def __init__(self, vectors: np.ndarray, width: int) -> None:
        super().__init__()
        centred = torch.from_numpy(vectors - vectors.mean(axis=0)) * vectors.shape[1] ** 0.5
        self.register_buffer("fixed", centred, persistent=False)
        self.layer = nn.Linear(vectors.shape[1], width)

    def forward(self) -> Tensor:
        return self.layer(self.fixed).relu()


def need_sentence_encoders() -> None:
    """Refuse to go on unless the extra for pretrained encoders is installed."""
    need_extra("text", "a pretrained encoder")


def sentence_vectors(name: str, texts: list[str], known: Texts) -> np.ndarray:
    """Unit vectors from the sentence-transformers model of this name, or in this folder."""
    if fresh := list(dict.fromkeys(x for x in texts if (name, x) not in known.encoded)):
        from sentence_transformers import SentenceTransformer

        try:
            model = SentenceTransformer(name, device="cpu")
        except (OSError, ValueError) as error:
            raise GraftrecError(
                f"cannot load the encoder {quote(name)}: {str(error).splitlines()[0]}\n"
                "  Set encoder to a sentence-transformers model's name, or to its folder."
            ) from error
        vectors = model.encode(fresh, normalize_embeddings=True, show_progress_bar=False)
        known.encoded.update(zip(((name, x) for x in fresh), vectors, strict=True))
    return np.stack([known.encoded[name, text] for text in texts])
