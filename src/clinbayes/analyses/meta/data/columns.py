"""The roles of columns, with the names that metafor, meta and RevMan give them."""

from collections.abc import Sequence

from clinbayes.tables.measures import CONTROL_WORDS, ESTIMATE_ROLES, PERSON_TIME, words

ARMS = ("treatment", "control")
_ARM_WORDS = {
    "treatment": ("treatment", "experimental", "intervention", "treated", "treat", "trt", "exp", "e", "t", "1"),
    "control": ("control", "placebo", "ctrl", "cont", "c", "2"),
}
_WORDS = {
    "events": ("events", "event", "cases", "deaths"),
    "nonevents": ("nonevents",),
    "total": ("total", "n"),
    "mean": ("mean",),
    "sd": ("sd",),
    "time": ("time", *PERSON_TIME),
}
_SHORT_NAMES = {
    "events": ("ai x1i tpos xti xt rt r1 e1", "ci x2i cpos xci xc rc r2 e2"),
    "nonevents": ("bi tneg", "di cneg"),
    "total": ("n1i nti", "n2i nci"),
    "mean": ("m1i m1 mt", "m2i m2 mc"),
    "sd": ("sd1i s1", "sd2i s2"),
    "time": ("t1i", "t2i"),
}

ROLES: dict[str, tuple[str, ...]] = {
    "study": (),
    **ESTIMATE_ROLES,
    "correlation": ("ri", "cor", "corr", "pearson r"),
    "o_minus_e": ("O-E", "OmE"),
    # For a table with a row for each arm.
    "arm": ("group", "treatment", "treat", "trt", "intervention", "allocation"),
    "events": ("event", "cases", "deaths", "death", "responders", "responses", "xi", "r"),
    "total": ("n", "ni", "sample size", "patients"),
    "mean": ("mi",),
    "sd": ("sdi", "std dev"),
    "time": ("ti", "person time", "person years"),
    **{
        f"{role}_{arm}": (
            *_SHORT_NAMES[role][side].split(),
            *(name for word in words for mark in _ARM_WORDS[arm] for name in (word + mark, mark + word)),
        )
        for role, words in _WORDS.items()
        for side, arm in enumerate(_ARM_WORDS)
    },
}


def both(*roles: str) -> tuple[str, ...]:
    """These roles for the treatment arm, then for the control arm."""
    return tuple(f"{role}_{arm}" for arm in _ARM_WORDS for role in roles)


def role_named(found: Sequence[str]) -> str:
    """The role of one arm that these words name, or ``""``."""
    if [*found] == ["x"]:  # too short to look for in a header without an arm's name beside it
        return "events"
    return next((role for role, names in _WORDS.items() if " ".join(found) in names), "")


# Words that mark a column's arm. A letter or a digit counts only in a header that has none of the longer ones.
_MARKS = (
    dict.fromkeys(("treatment", "experimental", "intervention", "treated", "treat", "trt", "exp"), "treatment")
    | dict.fromkeys(("drug", "active", "tx", "int"), "treatment")
    | dict.fromkeys((*CONTROL_WORDS, "cont", "ctl", "con"), "control"),
    {"e": "treatment", "t": "treatment", "c": "control"},
    {"1": "treatment", "2": "control"},
    {"a": "treatment", "b": "control"},
)


def arm_named(header: str) -> tuple[str, tuple[str, ...]]:
    """The arm that a header names, or ``""``, and its other words."""
    found = words(header)
    for marks in _MARKS:
        arms = {marks[word] for word in found if word in marks}
        if arms:
            return (arms.pop() if len(arms) == 1 else ""), tuple(word for word in found if word not in marks)
    return "", found
