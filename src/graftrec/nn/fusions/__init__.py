"""Fusions: ways to join a side to a backbone."""

from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.fusions.fusion import Fusion

FUSIONS: dict[str, type[Fusion]] = {"cross": CrossFusion}

__all__ = ["FUSIONS", "Fusion"]
