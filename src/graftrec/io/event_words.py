"""What the names of event types and of order states mean, in their usual English spellings."""

import re
import unicodedata

from graftrec.data.names import words
from graftrec.data.schema import Meaning

LIKES = frozenset({"view", "cart", "purchase", "save", "follow", "like"})
"""The meanings that count in an item's favour."""

_UNDOING: dict[Meaning | None, Meaning] = {
    "view": "impression",
    "cart": "remove",
    "purchase": "refund",
    "save": "unsave",
    "follow": "unfollow",
    "like": "unlike",
    "dislike": "undislike",
}

# Regular expressions for the start of a word, in which "_" is a space that may be missing.
# The first meaning that matches decides.
_WORDS: dict[Meaning, str] = {
    "dislike": r"""
        dis_lik down_vot (thumbs?|voted?|rated?)_down hated?\b hid(e|den)?\b block report
        ban(ned)?\b muted?\b dismiss reject declin nope negative spam flag angry complain dropped
        dnf did_not_finish less\b fewer swiped?_left left_swipe pass(ed)?$ disappoint
        (un|dis)interest irrelevant unhelpful blacklist disapprov low_rat bad\b poor bor(ed|ing)
    """,
    "refund": r"""
        refund return(s|ed)?\b(?!_(visit|to)\b) charge_back rma\b credit_(note|memo) sent_back
        money_back
    """,
    "skip": "skip",
    "impression": r"""
        impress(?!.*click) imp$ show(n|ed)?\b expos(ure|ed?)\b display(ed)?$ served render ignor
        sent$ bounce log_(in|out) sign_(in|out)
        view_(item_list|promotion|search) (list|promotion)_view neutral abandon scroll(ed)?_past
    """,
    "save": r"""
        wish fav(s|e|ed|ou?rit\w*)?\b bookmark sav(e|ed|ing)\b pin(ned)?\b collect star(red)?$
        (watch|play|short|reading)_list (to|from|my)_(list|library|queue) (watch|read)_later
        to_read want plan(ned)?\b shelve
    """,
    "cart": r"""
        cart basket bag\b trolley atc$ add(ed)?$ (begin|start\w*|initiate)_checkout
        checkout_(start|step) (payment|shipping)_info
    """,
    "follow": "follow subscri friend join connect install enrol regist sign_up rsvp",
    "like": r"""
        lik(e|ed|es)\b loved?\b up_vot (thumbs?|voted?|rated?)_up heart positive swiped?_right
        right_swipe interest helpful relevant superlike wow haha clap recommend$ for_me
    """,
    "purchase": r"""
        (re)?purchas (re)?buy bought order transact sale sold paid \w*pay conver book(ed|ing)?\b
        reserv gift upgrad trial exchang
        check_out redeem rent borrow loan renew deliver ship fulfil invoice reorder donat bid
    """,
    "view": r"""
        \w*view i?pv$ \w*click clk tap open visit brows detail play replay listen watch stream read
        see look select search download shar(e|ed|ing)\b comment repl rat(e|ed|ing)\b start stop
        paus resum seek progress complet finish end(ed)?\b scroll hover dwell zoom expand compar
        appl(y|ied|ication) contact call messag [ie]nquir lead check_in attend tag repost retweet
        forward print cook launch used?\b engag interact accept match submit answer load page
        scrobbl access succe heard clos(e|ed)\b exit
    """,
}
_PATTERNS = {
    meaning: re.compile(rf"\b(?:{'|'.join(starts.split()).replace('_', ' ?')})")
    for meaning, starts in _WORDS.items()
}
_WHOLE_VALUES: dict[str, Meaning] = {
    **dict.fromkeys(
        ("up", "right", "good", "great", "yes", "+", "pos", "\N{THUMBS UP SIGN}"), "like"
    ),
    **dict.fromkeys(("down", "left", "bad", "no", "-", "neg", "\N{THUMBS DOWN SIGN}"), "dislike"),
    **dict.fromkeys(("none", "nothing", "meh"), "impression"),
}
_UNDOES = re.compile(
    r"\b(?:remov|delet|cancel|undo|void|revers|revok|retract|withdr|clear|decreas|del\b|rm\b)\w*"
    r"|\bstop(?:ped)? (?=follow)|\bun ?(?!interest|helpful|i[qvt]|der|lock|til|box)(?=\w{3})"
)
_DENIES = re.compile(r"\b(?:not?|non|never|dont|don t|didnt|didn t)\b(?! finish)")
_FAILS = re.compile(r"\b(?:fail|error|denied|expir|unsuccess|(?:payment|card|order) (?:decl|rej))")
_RUN_TOGETHER = re.compile(r"^(add|remove|delete|not)(?!ed|d|if)(to|from|)(?=[a-z]{3})")
_NOT_KEPT = re.compile(
    r"\b(?:cancel|refund(?:ed)?$|return(?:ed)?$|void|fail|declin|reject|denied|reversed|abandon"
    r"|charge ?back|fraud|no show|(?:refund|return) (?:complet|approv|process|receiv))"
)
_KEPT_AFTER_ALL = re.compile(r"\b(?:partial|no(?:t|n|$| (?!show))|(?:refund|return) (?:den|rej))")
_MAX_LENGTH = 80


def meaning_of(event_type: str) -> Meaning | None:
    """The meaning of a type such as "AddToCart" or "thumbs_down", or None if it is unknown."""
    event_type = unicodedata.normalize("NFKC", event_type[:_MAX_LENGTH])
    if (whole := event_type.casefold()) in _WHOLE_VALUES:
        return _WHOLE_VALUES[whole]
    text = " ".join(_RUN_TOGETHER.sub(r"\1 \2 ", " ".join(words(event_type))).split())
    if re.search(r"\d", whole) and re.search(r"star|rat[ei]|score", whole):
        return None  # Such as "rated_1", on an unknown scale.
    if _FAILS.search(text):
        return "impression"
    if _DENIES.search(text):
        denied = _stated(_DENIES.sub("", text))
        if denied == "like" or re.search("again|recommend|show", text):
            return "dislike"
        return None if denied is None else "impression"
    if not _UNDOES.search(text):
        return _stated(text)
    undone = _stated(_UNDOES.sub("", text).strip())
    if undone is None and not text.startswith("un"):
        return "refund" if re.search("cancel|void|revers", text) else "remove"
    return _UNDOING.get(undone)


def meaning_of_status(status: str) -> str | None:
    """For an order that was not kept "cancelled"; else a meaning that is no like, or None."""
    text = " ".join(words(status[:_MAX_LENGTH]))
    if _KEPT_AFTER_ALL.search(text):
        return None
    if _NOT_KEPT.search(text):
        return "cancelled"
    if re.search("impress|shown|ignor", text):
        return "impression"
    return meaning if (meaning := meaning_of(status)) in ("dislike", "skip") else None


def _stated(text: str) -> Meaning | None:
    return next((meaning for meaning, words in _PATTERNS.items() if words.search(text)), None)
