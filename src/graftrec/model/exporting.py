"""`export`: vectors for a system that ranks by dot product."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from graftrec.data.vocabulary import Vocabulary
from graftrec.messages import GraftrecError, count
from graftrec.model.recommender import Recommender, load
from graftrec.ranking.blend import Blend
from graftrec.ranking.features import Constants, Signal
from graftrec.scoring import Query, VectorScorer
from graftrec.util.files import replacing
from graftrec.util.paths import PathLike

_MARK = b"graftrec"


@dataclass(frozen=True)
class Export:
    scorer: str
    users: int
    items: int
    width: int
    ndcg: float | None
    """On the validation rows, of these vectors alone."""
    model_ndcg: float | None
    is_whole: bool
    """Whether the vectors are all that the model ranks by."""

    def __str__(self) -> str:
        sizes = (
            f"{count(self.users, 'user')} and {count(self.items, 'item')}, of width {self.width}"
        )
        if self.is_whole:
            return f"{sizes}. Their dot products are the model's scores."
        cost = "The model was not validated, so the accuracy given up is unknown."
        if self.ndcg is not None and self.model_ndcg:
            cost = (
                f"Its validation NDCG@10 is {self.ndcg:.4f} against the blend's "
                f"{self.model_ndcg:.4f}: {self.ndcg / self.model_ndcg - 1:+.0%}."
            )
        return f"{sizes}, from the blend's scorer {self.scorer}. {cost}"


def export(model: Recommender | PathLike, folder: PathLike) -> Export:
    """Write users.parquet and items.parquet, each with an id and a `vector` column.

    Rank by their dot product, and not by cosine. Retired items are left out, and so are users of
    whom the vectors know nothing. Of a blend, the best dot-product scorer is written.
    """
    model = model if isinstance(model, Recommender) else load(model)
    (name, signal), data, validation = _best_signal(model), model.data, model.card.validation
    scorer = model.combiner.scorers[signal.scorer]
    assert isinstance(scorer, VectorScorer)
    query = Query.of(data, np.arange(len(data.users)))
    users = np.flatnonzero(query.has_history | (query.is_described & scorer.reads_attributes))
    items = np.flatnonzero(model.on_offer())
    tables = {
        "users": _table(
            "user",
            data.users,
            users,
            scorer.user_vectors(signal.seen_by(query, Constants())),
        ),
        "items": _table("item", data.items, items, scorer.items),
    }
    _write(tables, Path(folder).expanduser())
    is_whole, whole = not isinstance(model.combiner, Blend), validation.ndcg if validation else None
    alone = whole if is_whole or validation is None else validation.single_ndcg.get(name)
    return Export(name, len(users), len(items), scorer.items.shape[1], alone, whole, is_whole)


def _best_signal(model: Recommender) -> tuple[str, Signal]:
    combiner, validation = model.combiner, model.card.validation
    every = combiner.signals if isinstance(combiner, Blend) else {model.card.name: Signal(0, 1)}
    usable = {
        name: x for name, x in every.items() if type(combiner.scorers[x.scorer]) is VectorScorer
    }
    if not usable:
        raise GraftrecError(
            f"this {model.card.name} model has no scorer that is a dot product of vectors.\n"
            "  Fit one with --model lightgcn, or --model graphtransfer if you have features."
        )
    merits = validation.single_ndcg if validation else {}
    return max(usable.items(), key=lambda each: (merits.get(each[0], 0), each[1].weight))


def _table(heading: str, ids: Vocabulary, rows: np.ndarray, vectors: np.ndarray) -> pa.Table:
    lists = pa.FixedSizeListArray.from_arrays(vectors[rows].ravel(), vectors.shape[1])
    return pa.table({heading: ids.as_given(rows).tolist(), "vector": lists})


def _write(tables: dict[str, pa.Table], folder: Path) -> None:
    """The names are also those of feature tables, which must not be overwritten."""
    paths = {name: folder / f"{name}.parquet" for name in tables}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, paths.values()):
            if _MARK not in (pyarrow.parquet.read_schema(path).metadata or {}):
                raise GraftrecError(f"{path} is not an earlier export. Name another folder.")
    except (OSError, pa.ArrowException) as error:
        raise GraftrecError(f"cannot write into {folder}: {error}") from error
    # Both are whole before either takes its place.
    with replacing(paths["users"]) as users, replacing(paths["items"]) as items:
        for table, file in zip(tables.values(), (users, items), strict=True):
            pyarrow.parquet.write_table(table.replace_schema_metadata({_MARK: "vectors"}), file)
            file.flush()
