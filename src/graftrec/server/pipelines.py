"""Pipelines for the business rules that requests bring, so that each set is parsed only once."""

import logging
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from typing import Any

from graftrec.messages import log
from graftrec.model.file.format import Contents
from graftrec.model.pipeline import Pipeline
from graftrec.model.tables import RecommendOptions

KEPT, MAX_MASKS = 64, 8
"""So many sets of rules are kept, unless their boosts need more masks, of a byte an item each."""

_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Pipelines:
    """The most recently used pipelines of one model. Each step is atomic, so it needs no lock."""

    def __init__(self, model: Contents) -> None:
        self._model = model
        self._kept: dict[str, tuple[Pipeline, list[str]]] = {}

    def __contains__(self, rules: dict[str, Any]) -> bool:
        return not rules or repr(rules) in self._kept

    def with_rules(self, rules: dict[str, Any]) -> tuple[Pipeline, list[str]]:
        """For these arguments of `Recommender.recommend`, with the notes that Python would give."""
        found = self._kept.pop(key := repr(rules), None) or self._parsed(rules)
        if len(found[0].rules.boosts) <= MAX_MASKS:
            self._kept[key] = found
        if len(self._kept) > KEPT:
            for oldest in list(self._kept)[:-KEPT]:
                self._kept.pop(oldest, None)
        return found

    def _parsed(self, rules: dict[str, Any]) -> tuple[Pipeline, list[str]]:
        notes: list[str] = []
        earlier = _NOTES.set(notes)
        try:
            pipeline = RecommendOptions(**rules).pipeline(self._model)
        finally:
            _NOTES.reset(earlier)
        # For a read-only mask, Numba would compile its kernels again while the request waits.
        allowed = copy(pipeline.rules.allowed)
        return replace(pipeline, rules=replace(pipeline.rules, allowed=allowed)), notes


def _divert(record: logging.LogRecord) -> bool:
    """A note on a request's rules belongs in its answer, and not in the server's log."""
    if (notes := _NOTES.get()) is not None:
        notes.append(record.getMessage())
    return notes is None


log.addFilter(_divert)
