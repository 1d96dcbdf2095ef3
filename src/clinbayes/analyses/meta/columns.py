"""The roles of columns, with the names that metafor, meta and RevMan give them."""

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
_METAFOR = {
    "events": ("ai x1i tpos xti xt", "ci x2i cpos xci xc"),
    "nonevents": ("bi tneg", "di cneg"),
    "total": ("n1i nti", "n2i nci"),
    "mean": ("m1i", "m2i"),
    "sd": ("sd1i", "sd2i"),
    "time": ("t1i", "t2i"),
}

# Headers that say which measure a column of estimates holds, and whether as a ratio or as its logarithm.
RATIO_NAMES = {"or": "or", "oddsratio": "or", "rr": "rr", "riskratio": "rr", "relativerisk": "rr"}
RATIO_NAMES |= {"hr": "hr", "hazardratio": "hr", "irr": "irr", "rateratio": "irr"}
LOG_NAMES = {log + name: measure for log in ("log", "ln") for name, measure in RATIO_NAMES.items()}
LOG_NAMES |= {"yi": "", "te": "", "givmean": "", "md": "md", "smd": "smd", "rd": "rd", "hedgesg": "smd"}

# In order of preference, as a sheet often has several.
LABELS = ("slab", "studlab", "study id", "study name", "name", "author", "authors", "trial", "label", "source")


def _limits(side: str) -> list[str]:
    forms = (f"{side} LEVEL CI", f"{side} LEVEL", f"LEVEL CI {side}", f"LEVEL {side}")
    return [form.replace("LEVEL", level) for form in forms for level in ("95", "95%", "90", "90%", "99", "99%")]


ROLES: dict[str, tuple[str, ...]] = {
    "study": (),
    "estimate": (*RATIO_NAMES, *LOG_NAMES, "y", "effect", "effect size", "effect estimate", "es"),
    "se": ("sei", "seTE", "standard error", "std error", "stderr", "GIV SE", *(f"se{name}" for name in LOG_NAMES)),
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
        *_limits("upper"),
    ),
    "o_minus_e": ("O-E",),
    **{
        f"{role}_{arm}": (
            *_METAFOR[role][side].split(),
            *(name for word in words for mark in _ARM_WORDS[arm] for name in (word + mark, mark + word)),
        )
        for role, words in _WORDS.items()
        for side, arm in enumerate(_ARM_WORDS)
    },
}


def both(*roles: str) -> tuple[str, ...]:
    """These roles for the treatment arm, then for the control arm."""
    return tuple(f"{role}_{arm}" for arm in _ARM_WORDS for role in roles)


# The sets of columns that are enough for an analysis, in order of preference.
LAYOUTS = (
    ("means", both("mean", "sd", "total")),
    ("rates", both("events", "time")),
    ("counts", both("events", "total")),
    ("counts", both("events", "nonevents")),
    ("estimates", ("o_minus_e", "variance")),
    ("estimates", ("estimate", "se")),
    ("estimates", ("estimate", "variance")),
    ("estimates", ("estimate", "lower", "upper")),
)
