"""Backbones. Each is a model of its own and, unless it has a head, can go under GraphTransfer."""

from graftrec.nn.backbones.am_gcn import AMGCN
from graftrec.nn.backbones.atgcf import ATGCF
from graftrec.nn.backbones.atgcn import ATGCN, ATGCNF, ATGCNIF
from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.backbones.gcmc import GCMC
from graftrec.nn.backbones.gin import GIN
from graftrec.nn.backbones.graphrec import GraphRec
from graftrec.nn.backbones.han import HAN1, HAN2
from graftrec.nn.backbones.imp_gcn import IMPGCN
from graftrec.nn.backbones.lightgcn import MF, LightGCN
from graftrec.nn.backbones.lightgcn_features import LightGCNFeatures
from graftrec.nn.backbones.lr_gccf import LRGCCF
from graftrec.nn.backbones.neumf import NeuMF
from graftrec.nn.backbones.ngcf import NGCF
from graftrec.nn.backbones.pinsage import PinSAGE
from graftrec.nn.backbones.pup import PUP

BACKBONES: dict[str, type[Backbone]] = {
    "atgcn": ATGCN,
    "atgcn-f": ATGCNF,
    "atgcn-if": ATGCNIF,
    "lightgcn": LightGCN,
    "lightgcn-features": LightGCNFeatures,
    "lr-gccf": LRGCCF,
    "imp-gcn": IMPGCN,
    "gin": GIN,
    "ngcf": NGCF,
    "gcmc": GCMC,
    "pinsage": PinSAGE,
    "han-1": HAN1,
    "han-2": HAN2,
    "am-gcn": AMGCN,
    "graphrec": GraphRec,
    "pup": PUP,
    "atgcf": ATGCF,
    "mf": MF,
    "neumf": NeuMF,
}

__all__ = ["BACKBONES", "Backbone"]
