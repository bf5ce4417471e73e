"""`update`, by the name of a model's file."""

from pathlib import Path
from typing import Any

from graftrec.messages import GraftrecError
from graftrec.model.recommender import Recommender, load
from graftrec.util.files import check_output, lock
from graftrec.util.paths import PathLike


def update(path: PathLike, output: PathLike | None = None, **changes: Any) -> Recommender:
    """`Recommender.update` on a saved model, written back in place unless `output` is given."""
    if all(each is None for each in changes.values()):
        raise GraftrecError("nothing to update. Give --events, --users, --items or --retire.")
    output = Path(output or path).expanduser()
    check_output(output, *changes.values())
    # Without the lock, the later of two updates at once would undo the earlier.
    with lock(output):
        model = load(path).update(**changes)
        model.save(output)
    return model
