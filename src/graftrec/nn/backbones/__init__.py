"""Backbones. Each one listed here is a model of its own, and can go under GraphTransfer."""

from graftrec.nn.backbones.atgcn import ATGCN, ATGCNF, ATGCNIF
from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.backbones.gin import GIN
from graftrec.nn.backbones.imp_gcn import IMPGCN
from graftrec.nn.backbones.lightgcn import MF, LightGCN
from graftrec.nn.backbones.lightgcn_features import LightGCNFeatures
from graftrec.nn.backbones.lr_gccf import LRGCCF

BACKBONES: dict[str, type[Backbone]] = {
    "atgcn": ATGCN,
    "atgcn-f": ATGCNF,
    "atgcn-if": ATGCNIF,
    "lightgcn": LightGCN,
    "lightgcn-features": LightGCNFeatures,
    "lr-gccf": LRGCCF,
    "imp-gcn": IMPGCN,
    "gin": GIN,
    "mf": MF,
}

__all__ = ["BACKBONES", "Backbone"]
