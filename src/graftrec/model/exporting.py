"""`export`: vectors for a system that ranks by dot product."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from graftrec.data.events import Events
from graftrec.data.vocabulary import Vocabulary
from graftrec.messages import GraftrecError, count
from graftrec.model.distillation import LIST_LENGTH, Embeddings, distil, overlap
from graftrec.model.recommender import Recommender, load
from graftrec.model.request import build_query
from graftrec.options import at_least_one, checked_seed
from graftrec.ranking.combiner import Single
from graftrec.scoring import ItemFilter, Query, VectorScorer
from graftrec.scoring.transformer import TransformerScorer
from graftrec.util.files import replacing
from graftrec.util.memory import need_memory
from graftrec.util.paths import PathLike
from graftrec.util.progress import Reporter

WIDTH = 256
"""Of distilled vectors. At this width they keep nearly all of a blend's accuracy."""
_CHECKED_USERS = 1000
_MARK = b"graftrec"


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    users: int
    items: int
    width: int
    overlap: float | None
    """The share of the model's top 10 lists that distilled vectors give too, for up to 1,000 users.
    None where the dot products are exactly the model's scores."""

    def __str__(self) -> str:
        sizes = (
            f"{count(self.users, 'user')} and {count(self.items, 'item')}, of width {self.width}"
        )
        if self.overlap is None:
            return f"{sizes}. Their dot products are the model's scores."
        return (
            f"{sizes}, distilled from the model's lists. A user's top 10 by dot product holds "
            f"{self.overlap:.0%} of the model's own top 10, on average."
        )


def export(
    model: Recommender | PathLike,
    folder: PathLike,
    *,
    width: int | None = None,
    seed: int = 0,
    quiet: bool = False,
) -> Export:
    """Write users.parquet and items.parquet, each with an id and a `vector` column.

    Rank by their dot product, and not by cosine. A model that is one table of vectors gives its
    own. Any other, such as a blend, is distilled into vectors that rank as it does. Retired items
    are left out, and so are users of whom the model knows nothing.

    Args:
        model: A model, or its file.
        folder: Where to write. An earlier export there is replaced.
        width: The most numbers in a vector. The default is 256, or all of a model's own vectors.
        seed: The same seed, model and thread count give the same vectors.
        quiet: Show no progress.
    """
    width, seed = None if width is None else at_least_one("width", width), checked_seed(seed)
    model = model if isinstance(model, Recommender) else load(model)
    paths, data, on_offer = _free_paths(Path(folder).expanduser()), model.data, model.on_offer()
    query, seen = build_query(data, np.arange(len(data.users)), Events.none(), model.card.repeats)
    users = np.flatnonzero(model.combiner.basis(query) != "popularity")
    items = np.flatnonzero(on_offer)
    if not len(users):
        raise GraftrecError(
            f"this {model.card.name} model knows nothing of any one user, so it has no user "
            "vectors.\n  Fit the default model, on events that name their users."
        )
    query, within, share = query[users], ItemFilter(seen[users], on_offer), None
    if (vectors := _own_vectors(model, query, width)) is None:
        vectors, share = _distilled(model, query, within, width or WIDTH, seed, Reporter(quiet))
    tables = (
        _table("user", data.users, users, vectors.users),
        _table("item", data.items, items, vectors.items[items]),
    )
    # Both are whole before either takes its place.
    with replacing(paths[0]) as user_file, replacing(paths[1]) as item_file:
        for table, file in zip(tables, (user_file, item_file), strict=True):
            pyarrow.parquet.write_table(table, file)
            file.flush()
    return Export(len(users), len(items), vectors.items.shape[1], share)


def _own_vectors(model: Recommender, query: Query, width: int | None) -> Embeddings | None:
    """The vectors whose dot products are the model's scores, if it has any that fit `width`."""
    if not isinstance(model.combiner, Single):
        return None
    [scorer] = model.combiner.scorers
    # A subclass of VectorScorer passes the vectors through further layers.
    if type(scorer) is not VectorScorer and not isinstance(scorer, TransformerScorer):
        return None
    if width is not None and width < scorer.items.shape[1]:
        return None
    return Embeddings(scorer.user_vectors(query), scorer.items)


def _distilled(
    model: Recommender, query: Query, within: ItemFilter, width: int, seed: int, reporter: Reporter
) -> tuple[Embeddings, float]:
    """The vectors, and their overlap with the model's lists."""
    users, items = query.history.shape
    size = 8 * min(width, users, items) * (users + items) + 24 * min(LIST_LENGTH, items) * users
    need_memory(size, "distilling", "Ask for a smaller --width.")
    is_cold = model.data.liked.sum(axis=0) == 0
    vectors = distil(model.combiner, query, within, is_cold, width, seed, reporter)
    rows = np.sort(np.random.default_rng(seed).permutation(users)[:_CHECKED_USERS])
    sample = vectors._replace(users=vectors.users[rows])
    return vectors, overlap(model.combiner, query[rows], within[rows], sample)


def _table(heading: str, ids: Vocabulary, rows: np.ndarray, vectors: np.ndarray) -> pa.Table:
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    columns = {heading: ids.as_given(rows).tolist(), "vector": lists}
    return pa.table(columns, metadata={_MARK: "vectors"})


def _free_paths(folder: Path) -> list[Path]:
    """The two files. Their names are also those of feature tables, which must not be replaced."""
    paths = [folder / "users.parquet", folder / "items.parquet"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, paths):
            if _MARK not in (pyarrow.parquet.read_schema(path).metadata or {}):
                raise GraftrecError(f"{path} is not an earlier export. Name another folder.")
    except (OSError, pa.ArrowException) as error:
        raise GraftrecError(f"cannot write into {folder}: {error}") from error
    return paths
