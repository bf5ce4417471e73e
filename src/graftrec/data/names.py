"""The usual names of columns and tables, and how names are compared."""

import re

_RECBOLE_TYPE = re.compile(r":((?:token|float)(?:_seq)?)$")


def plain(name: object) -> str:
    """`CustomerID`, `customer_id`, `Customer Id` and `customer_id:token` are one name."""
    return re.sub(r"[\W_]+", "", _RECBOLE_TYPE.sub("", str(name)).casefold())


def words(name: str) -> list[str]:
    """The Latin words of a name in lower case: `unitPrice` and `UNIT_PRICE` have the same two."""
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", _RECBOLE_TYPE.sub("", name))
    return [word.lower() for word in found]


def last_word(name: str) -> str:
    return next(reversed(words(name)), "")


def declared_type(name: str) -> str | None:
    """The type that RecBole's atomic files write after a column's name."""
    return found[1] if (found := _RECBOLE_TYPE.search(name)) else None


def _joined(starts: str, ends: str) -> frozenset[str]:
    """Each of `starts` followed by each of `ends`. A dash stands for nothing."""
    return frozenset((a + b).replace("-", "") for a in starts.split() for b in ends.split())


_ITEMS = "item product movie film book anime song track article post business"

USUAL_NAMES = {
    "user": _joined("user customer reviewer visitor household member client shopper", "- id ids")
    | {"uid", "accountid", "personid"},
    "item": _joined(_ITEMS, "- id ids")
    | {"iid", "sku", "asin", "isbn", "stockcode", "productcode", "itemcode"},
    "rating": frozenset({"rating", "ratings", "stars", "overall", "score", "bookrating"}),
    "time": _joined(
        "- event invoice order purchase review transaction", "time timestamp date datetime"
    )
    | {"ts", "createdat", "unixtime", "unixreviewtime"},
    "quantity": frozenset({"quantity", "qty"}),
    "event": _joined("event action behavior behaviour interaction activity", "- type name")
    | {"type", "eventaction", "feedbacktype"},
    "text": frozenset({"review", "reviewtext", "reviewbody", "text", "comment", "body"}),
    "title": _joined("- item product movie book lineitem", "title name"),
    "visitor": _joined("userpseudo anonymous anon visitor fullvisitor client cookie", "- id")
    - {"anonymous", "anon", "client"}
    | _joined("device browser guest distinct", "id")
    | {"fingerprint"},
    "session": _joined("session visit basket cart gasession", "id")
    | _joined("session", "- key uuid token no number")
    | _joined("usersession", "- id"),
    "order": _joined("order invoice receipt basket transaction increment", "- id no number name")
    | {"name"},
}
"""By role, as `plain` writes them."""

SESSION_NAMES = USUAL_NAMES["session"] | USUAL_NAMES["order"] - {"name", "order"}
"""The names that say beyond doubt that a column groups events into sessions or baskets."""

ITEM_LIST_NAMES = (
    _joined(f"{_ITEMS} sku lineitem", "s ids list idlist sequence seq")
    | _joined("- user purchase click watch", "history sequence basket")
    | {"friends", "following", "playlist", "seq", "purchases"}
)
"""The names of a column that holds several items in a cell."""

PERSON_NAMES = _joined(
    "friend followee follow followed following trustee contact connection otheruser targetuser",
    "- id s",
) | _joined("user2 userid2 userb touser frienduser followeduser", "- id")
"""The names of an item column whose items are users."""

LESSER_NAMES = {
    "user": _joined("- customer user buyer contact billing", "email emailaddress")
    | _joined("buyer player listener reader viewer student patron follower truster", "- id")
    | {"username", "login", "user1", "userid1", "usera"},
    "item": _joined("lineitem variant product item", "sku")
    | _joined("artist video game course", "- id")
    | PERSON_NAMES
    | ITEM_LIST_NAMES,
    "rating": _joined("user my star review given", "rating score stars")
    | {"customerrating", "movierating"}
    | _joined("feedback label liked like isliked islike vote thumb thumbs thumbsup", "-")
    | {"wouldrecommend", "ispositive", "positive", "enjoyed"}
    | _joined("upvote upvoted votedup isrecommended recommended sentiment preference rate", "-"),
    "quantity": _joined("lineitem item order product", "quantity qty")
    | {"quantitypurchased", "quantityordered", "qtyordered", "units"},
}
"""Names that count only where no column has a usual name for the role."""

MONEY_NAMES = _joined("- net line order transaction", "amount total revenue sales")

TABLE_NAMES = {
    "events": ("events", "interactions", "ratings", "reviews", "train"),
    "users": ("users", "customers"),
    "items": ("items", "movies", "products"),
}


def is_usual(name: object) -> bool:
    """Whether a cell is a usual name of a column, and so hints that its row is a header."""
    # Not the words for an event's type or text: "Action" and "Review" are as often values.
    roles = "user", "item", "rating", "time", "quantity", "title", "session"
    return any(plain(name) in USUAL_NAMES[role] for role in roles)


def is_made_up(name: str) -> bool:
    """Whether a column had no name until it was read, here or by pandas."""
    return re.fullmatch(r"column \d+|Unnamed: \d+", name) is not None
