"""Methods with a closed form."""

from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ease import Ease
from graftrec.classic.itemcf import ItemCF
from graftrec.classic.popular import Popular

CLOSED_FORMS: dict[str, type[ClosedForm]] = {"ease": Ease, "itemcf": ItemCF, "popular": Popular}

__all__ = ["CLOSED_FORMS", "ClosedForm"]
