"""Choosing options by stepping along one at a time, for as long as the score rises."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

Point = Mapping[str, Any]


class Scored(Protocol):
    @property
    def score(self) -> float: ...


T = TypeVar("T", bound=Scored)


@dataclass(frozen=True)
class ParamRange:
    """Ordered values of one option, or of a few that move together."""

    points: Sequence[Point]
    start: int

    @classmethod
    def around(cls, key: str, current: float, others: Iterable[float]) -> "ParamRange":
        values = sorted({current, *others})
        return cls([{key: value} for value in values], values.index(current))


def coordinate_search(
    axes: Sequence[ParamRange],
    attempt: Callable[[Point], T],
    goes_on: Callable[[], bool],
    least_gain: float = 0,
) -> tuple[Point, T]:
    """The best point and its result. The first attempt is always made.

    A step is taken only if it raises the score by more than the share `least_gain`.
    """
    point = {key: value for axis in axes for key, value in axis.points[axis.start].items()}
    best = attempt(point)
    for axis in axes:
        origin = point
        for onwards in (axis.points[axis.start + 1 :], axis.points[: axis.start][::-1]):
            for step in onwards:
                if not goes_on():
                    return point, best
                if (result := attempt({**point, **step})).score <= best.score * (1 + least_gain):
                    del result  # It may hold a model as large as the next.
                    break
                point, best = {**point, **step}, result
            if point is not origin:
                break
    return point, best
