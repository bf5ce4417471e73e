"""Methods that are fitted directly, without the training loop."""

from graftrec.classic.closed_form import ClosedForm, Popular
from graftrec.classic.ease import Ease
from graftrec.classic.fold_in import vector_scorer
from graftrec.classic.neighbours import ItemCF

CLOSED_FORMS: dict[str, type[ClosedForm]] = {"ease": Ease, "itemcf": ItemCF, "popular": Popular}

__all__ = ["CLOSED_FORMS", "ClosedForm", "vector_scorer"]
