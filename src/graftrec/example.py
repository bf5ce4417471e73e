"""A small generated bookshop to try graftrec on. None of it is real."""

from pathlib import Path

import numpy as np
import pandas as pd

from graftrec.api import fit
from graftrec.messages import GraftrecError
from graftrec.model.recommender import Recommender
from graftrec.util.files import replacing
from graftrec.util.paths import PathLike

MODEL_FILE = "bookshop.graft"

# For each genre: a pattern for titles, and two lists of words that fill it.
_GENRES = {
    "Mystery": (
        "The {} {}",
        "Silent Missing Poisoned Last Locked Midnight",
        "Witness Letter Heiress Alibi Cellar",
    ),
    "Science fiction": (
        "{} {}",
        "Orbital Quantum Martian Stellar Synthetic Frozen",
        "Colony Signal Fleet Paradox Outpost",
    ),
    "Cooking": (
        "{} {} at Home",
        "Easy Spicy Rustic Weeknight Festive Slow",
        "Soups Breads Noodles Curries Pies",
    ),
    "Gardening": (
        "Growing {} {}",
        "Hardy Fragrant Wild Alpine Potted Early",
        "Roses Herbs Ferns Berries Tulips",
    ),
    "History": (
        "A History of {} {}",
        "Roman Viking Ottoman Medieval Persian Inca",
        "Trade Roads Cities Ships Kings",
    ),
    "Travel": (
        "{} {}",
        "Walking Cycling Sailing Exploring Crossing Camping",
        "Patagonia Iceland Japan Morocco Portugal",
    ),
}
_READERS = 400


def demo(folder: PathLike = "graftrec-demo", *, quiet: bool = False) -> Recommender:
    """Write a generated bookshop into `folder`, fit the default model on it, and save that."""
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GraftrecError(f"cannot make the folder {folder}: {error.strerror}.") from error
    paths = {}
    for name, table in _bookshop(np.random.default_rng(0)).items():
        paths[name] = folder / f"generated-{name}.csv"
        with replacing(paths[name]) as file:
            table.to_csv(file, index=False)
    model = fit(paths["ratings"], paths["readers"], paths["books"], quiet=quiet)
    model.save(folder / MODEL_FILE)
    return model


def _bookshop(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Readers mostly pick, and like, books of their own genre, and those of a second one."""
    books = pd.DataFrame(
        [
            (pattern.format(first, second), genre)
            for genre, (pattern, firsts, seconds) in _GENRES.items()
            for first in firsts.split()
            for second in seconds.split()
        ],
        columns=["title", "genre"],
    )
    books.insert(0, "book_id", [f"book-{number + 1}" for number in range(len(books))])
    books["price"] = rng.uniform(6, 30, len(books)).round(2)

    favourite, second = rng.choice(list(_GENRES), (2, _READERS))
    readers = pd.DataFrame(
        {
            "user_id": [f"reader-{number + 1}" for number in range(_READERS)],
            "newsletter": np.where(rng.random(_READERS) < 0.7, favourite, ""),
        }
    )

    genre = books["genre"].to_numpy(str)
    taste = 0.02 + (genre == favourite[:, None]) + 0.3 * (genre == second[:, None])
    appeal = taste * rng.lognormal(sigma=0.7, size=len(books))
    reader, book = np.nonzero(rng.random(appeal.shape) < 14 * appeal / appeal.sum(1, keepdims=True))
    stars = 2.3 + 2 * np.sqrt(taste[reader, book]) + rng.normal(0, 0.7, len(book))
    ratings = pd.DataFrame(
        {
            "user_id": readers["user_id"].to_numpy()[reader],
            "book_id": books["book_id"].to_numpy()[book],
            "rating": stars.round().clip(1, 5).astype(int),
            "date": np.datetime64("2025-01-01") + rng.integers(365, size=len(book)),
        }
    )
    return {"ratings": ratings, "readers": readers, "books": books}
