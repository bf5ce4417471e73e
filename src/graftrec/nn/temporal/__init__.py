"""Networks whose vectors change with time. Each is a model of its own."""

from graftrec.nn.temporal.gcmcrnn import GCMCRNN
from graftrec.nn.temporal.jodie import JODIE
from graftrec.nn.temporal.rrn import RRN
from graftrec.nn.temporal.temporal import Temporal, TemporalOptions

TEMPORAL: dict[str, type[Temporal]] = {"rrn": RRN, "gcmcrnn": GCMCRNN, "jodie": JODIE}

__all__ = ["TEMPORAL", "Temporal", "TemporalOptions"]
