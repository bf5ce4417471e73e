"""Fusions: ways to join a side to a backbone."""

from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.fusions.fusion import Fusion
from graftrec.nn.fusions.joining import AttentionFusion, Concatenation, Summation, WeightedSummation

FUSIONS: dict[str, type[Fusion]] = {
    "cross": CrossFusion,
    "concat": Concatenation,
    "sum": Summation,
    "weighted-sum": WeightedSummation,
    "attention": AttentionFusion,
}

__all__ = ["FUSIONS", "Fusion"]
