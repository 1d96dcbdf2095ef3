"""The roles of columns, with the names that metafor, meta and RevMan give them."""

import functools
import re

from clinbayes.tables.sheet import fold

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
    "time": ("time", "person time", "person years"),
}
_SHORT_NAMES = {
    "events": ("ai x1i tpos xti xt rt r1 e1", "ci x2i cpos xci xc rc r2 e2"),
    "nonevents": ("bi tneg", "di cneg"),
    "total": ("n1i nti", "n2i nci"),
    "mean": ("m1i m1 mt", "m2i m2 mc"),
    "sd": ("sd1i s1", "sd2i s2"),
    "time": ("t1i", "t2i"),
}

# Headers that say which measure a column of estimates holds, and whether as a ratio or as its logarithm.
RATIO_NAMES = {"or": "or", "oddsratio": "or", "rr": "rr", "riskratio": "rr", "relativerisk": "rr"}
RATIO_NAMES |= {"hr": "hr", "hazardratio": "hr", "irr": "irr", "rateratio": "irr"}
LOG_NAMES = {log + name: measure for log in ("log", "ln") for name, measure in RATIO_NAMES.items()}
LOG_NAMES |= {"yi": "", "te": "", "givmean": "", "metaes": "", "md": "md", "smd": "smd", "rd": "rd", "hedgesg": "smd"}
LOG_NAMES |= {"meandifference": "md", "wmd": "md", "riskdifference": "rd", "stdmeandifference": "smd", "cohensd": "smd"}
LOG_NAMES |= {"standardisedmeandifference": "smd", "standardizedmeandifference": "smd"}

# In order of preference, as a sheet often has several.
LABELS: tuple[str, ...] = (
    "study",
    "slab",
    "studlab",
    "_meta_studylabel",
    "study id",
    "study name",
    "study or subgroup",
    "name",
)
LABELS += ("author", "authors", "first author", "trial", "article", "paper", "label", "source")


def _limits(side: str) -> list[str]:
    forms = (f"{side} LEVEL CI", f"{side} LEVEL", f"LEVEL CI {side}", f"LEVEL {side}")
    return [form.replace("LEVEL", level) for form in forms for level in ("95", "95%", "90", "90%", "99", "99%")]


ROLES: dict[str, tuple[str, ...]] = {
    "study": (),
    "estimate": (*RATIO_NAMES, *LOG_NAMES, "y", "effect", "effect size", "effect estimate", "es"),
    "se": (
        "sei",
        "seTE",
        "standard error",
        "std error",
        "stderr",
        "GIV SE",
        "_meta_se",
        *(f"se{name}" for name in LOG_NAMES),
    ),
    "variance": ("vi", "var"),
    "lower": (
        "ci.lb",
        "ci lower",
        "lower ci",
        "ci low",
        "conf.low",
        "lcl",
        "lci",
        "lower limit",
        "CI start",
        "_meta_cil",
        *_limits("lower"),
    ),
    "upper": (
        "ci.ub",
        "ci upper",
        "upper ci",
        "ci high",
        "conf.high",
        "ucl",
        "uci",
        "upper limit",
        "CI end",
        "_meta_ciu",
        *_limits("upper"),
    ),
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


# Words that mark a column's arm. A letter or a digit counts only in a header that has none of the longer ones.
CONTROL_WORDS = frozenset({"control", "controls", "placebo", "comparator", "sham", "usual", "standard", "ctrl"})
_MARKS = (
    dict.fromkeys(("treatment", "experimental", "intervention", "treated", "treat", "trt", "exp"), "treatment")
    | dict.fromkeys(("drug", "active", "tx", "int"), "treatment")
    | dict.fromkeys((*CONTROL_WORDS, "cont", "ctl", "con"), "control"),
    {"e": "treatment", "t": "treatment", "c": "control"},
    {"1": "treatment", "2": "control"},
    {"a": "treatment", "b": "control"},
)


@functools.lru_cache(1024)
def words(header: str) -> tuple[str, ...]:
    """The words of a header in lower case, so ``logHR_2`` gives log, hr and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def arm_named(header: str) -> tuple[str, tuple[str, ...]]:
    """The arm that a header names, or ``""``, and its other words."""
    found = words(header)
    for marks in _MARKS:
        arms = {marks[word] for word in found if word in marks}
        if arms:
            return (arms.pop() if len(arms) == 1 else ""), tuple(word for word in found if word not in marks)
    return "", found


def measure_named(header: str) -> tuple[str, str]:
    """The measure that a header names, and its scale: "ratio", or "log" for the analysis scale. Either may be empty."""
    found = words(header)
    phrases = ("".join(found[start:end]) for start in range(len(found)) for end in range(start + 4, start, -1))
    for phrase in (fold(header), *phrases):
        if phrase in RATIO_NAMES:
            return RATIO_NAMES[phrase], "log" if {"log", "ln"}.intersection(found) else "ratio"
        if phrase in LOG_NAMES:
            return LOG_NAMES[phrase], "log"
    return "", ""
