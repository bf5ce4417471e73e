"""Sides: sources of the frozen vectors that a fusion joins to a backbone."""

from graftrec.nn.sides.attributes import AttributeSide
from graftrec.nn.sides.descriptions import DescriptionSide
from graftrec.nn.sides.ease import EaseSide
from graftrec.nn.sides.own_vectors import OwnVectorsSide
from graftrec.nn.sides.reviews import ReviewSide
from graftrec.nn.sides.saved import SavedSide
from graftrec.nn.sides.side import Side

SIDES: dict[str, type[Side]] = {
    "attributes": AttributeSide,
    "reviews": ReviewSide,
    "descriptions": DescriptionSide,
    "ease": EaseSide,
    "saved": SavedSide,
    "vectors": OwnVectorsSide,
}
"""A backbone's name is a side too."""

__all__ = ["SIDES", "Side"]
