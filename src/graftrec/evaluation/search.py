"""Coordinate search: choosing options one at a time, by their score on validation events."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

Point = Mapping[str, Any]
"""A value for each of some options."""


class Scored(Protocol):
    @property
    def score(self) -> float: ...


T = TypeVar("T", bound=Scored)


@dataclass(frozen=True)
class ParamRange:
    """Ordered values of one option, or of a few that move together."""

    points: Sequence[Point]
    start: int
    """The position in `points` that the search starts from."""
    exhaustive: bool = False
    """Whether every value is tried, as suits an option whose nearby values change little."""

    @classmethod
    def around(
        cls, key: str, current: float, others: Iterable[float], exhaustive: bool = False
    ) -> "ParamRange":
        """The option `key`, starting from its `current` value."""
        values = sorted({current, *others})
        return cls([{key: value} for value in values], values.index(current), exhaustive)


def coordinate_search(
    ranges: Sequence[ParamRange],
    attempt: Callable[[Point], T],
    goes_on: Callable[[], bool],
    least_gain: float = 0,
) -> tuple[Point, T]:
    """The best point and its result. The first attempt is always made.

    Each range is walked upwards and, if that did not help, downwards. A step is taken only if it
    raises the score by more than the share `least_gain`, and the first that does not ends the walk.
    """
    point = {key: value for each in ranges for key, value in each.points[each.start].items()}
    best = attempt(point)
    for each in ranges:
        origin = point
        for onwards in (each.points[each.start + 1 :], each.points[: each.start][::-1]):
            for step in onwards:
                if not goes_on():
                    return point, best
                result = attempt({**point, **step})
                if is_better := result.score > best.score * (1 + least_gain):
                    point, best = {**point, **step}, result
                del result  # It may hold a model as large as the next.
                if not (is_better or each.exhaustive):
                    break
            if point is not origin and not each.exhaustive:
                break
    return point, best
