"""What erasing a user means beyond the dataset: for the card, the retired items and the cache."""

from importlib import import_module

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.messages import GraftrecError, note
from graftrec.model.file.format import Contents
from graftrec.util.scratch import delete_abandoned_scratch


def without_traces(model: Contents, left: Dataset, users: np.ndarray) -> Contents:
    """With no mention of these users in the card, and with their own items retired.

    `left` is the model's data without them.
    """
    if not len(left.users) and (left.user_features or not len(left.guests)):
        raise GraftrecError("that would erase every user of the model. Delete its file instead.")
    if (own_items := model.data.own_items) is None:
        return model
    own, ids = own_items[users][own_items[users] != UNKNOWN], model.data.users.ids[users]
    names = {*ids, *([] if model.data.titles is None else model.data.titles[own])}
    shown = [each for each in model.card.summary.most_popular if each not in names]
    summary = model.card.summary.model_copy(update={"most_popular": shown})
    retired = model.retired.difference(ids).union(left.items.ids[own])
    return model._replace(card=model.card.model_copy(update={"summary": summary}), retired=retired)


def delete_copies() -> None:
    """Delete the cache's checkpoints, and the models that killed servers have left behind.

    They hold users' data, and do not say for which model, so all of them go.
    """
    delete_abandoned_scratch()
    # By name, since the cache is built on the model file, and so cannot be imported here.
    folder = import_module("graftrec.cache.disk").DiskCache.at(None).folder
    for path in folder.glob("*.run"):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            note(f"cannot delete the checkpoint {path}: {error.strerror}. Delete it by hand.")
