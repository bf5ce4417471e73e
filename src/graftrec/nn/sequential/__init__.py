"""Networks that predict the next item from an ordered history."""

from graftrec.nn.sequential.sasrec import SASRec

SEQUENTIAL: dict[str, type[SASRec]] = {"sasrec": SASRec}

__all__ = ["SEQUENTIAL"]
