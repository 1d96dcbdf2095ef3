"""The measures of effect, and the headers under which a table of studies gives them."""

import functools

from clinbayes.tables import headers
from clinbayes.tables.headers import fold

MEASURES = {
    "or": "odds ratio",
    "rr": "risk ratio",
    "hr": "hazard ratio",
    "irr": "rate ratio",
    "ratio": "ratio",  # of a kind that the data do not name
    "rd": "risk difference",
    "md": "mean difference",
    "smd": "standardised mean difference",
    "cor": "correlation",
    "proportion": "proportion",
    "rate": "rate",
}
RATIOS = ("or", "rr", "hr", "irr", "ratio")

# Headers that say which measure a column of estimates holds, and whether as a ratio or as its logarithm.
RATIO_NAMES = {"or": "or", "oddsratio": "or", "rr": "rr", "riskratio": "rr", "relativerisk": "rr"}
RATIO_NAMES |= {"hr": "hr", "hazardratio": "hr", "irr": "irr", "rateratio": "irr"}
LOG_NAMES = {log + name: measure for log in ("log", "ln") for name, measure in RATIO_NAMES.items()}
LOG_NAMES |= {"yi": "", "te": "", "givmean": "", "metaes": "", "md": "md", "smd": "smd", "rd": "rd", "hedgesg": "smd"}
LOG_NAMES |= {"meandifference": "md", "wmd": "md", "riskdifference": "rd", "stdmeandifference": "smd", "cohensd": "smd"}
LOG_NAMES |= {"lor": "or", "standardisedmeandifference": "smd", "standardizedmeandifference": "smd"}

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


ESTIMATE_ROLES: dict[str, tuple[str, ...]] = {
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
}
PERSON_TIME: tuple[str, ...] = (
    *(f"{who} {unit}" for who in ("person", "patient", "pt") for unit in ("years", "time", "yrs", "months", "days")),
    *("pyears", "pyrs", "pyr", "pys", "py", "pyar", "time at risk", "years at risk"),
)
CONTROL_WORDS = frozenset({"control", "controls", "placebo", "comparator", "sham", "usual", "standard", "ctrl"})


@functools.lru_cache(1024)
def words(header: str) -> tuple[str, ...]:
    """The words of a header in lower case, so ``logHR_2`` gives log, hr and 2."""
    return tuple(word for word in headers.words(header).split() if word != "%")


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
