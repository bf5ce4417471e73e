"""Sides: sources of the frozen vectors that a fusion joins to a backbone."""

from graftrec.nn.sides.attributes import AttributeSide
from graftrec.nn.sides.ease import EaseSide
from graftrec.nn.sides.side import Side

SIDES: dict[str, type[Side]] = {"attributes": AttributeSide, "ease": EaseSide}

__all__ = ["SIDES", "Side"]
