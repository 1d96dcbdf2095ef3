"""Which columns hold what, in the layouts of gemtc, multinma, netmeta, MetaInsight and WinBUGS."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.tables import Sheet
from clinbayes.tables.cells import quote, quote_all
from clinbayes.tables.headers import Column, fold
from clinbayes.tables.measures import ESTIMATE_ROLES, LABELS, PERSON_TIME

type Keys = Mapping[str, str]  # from a role to its column

ROLES: dict[str, tuple[str, ...]] = {
    "study": (*(label for label in LABELS if label != "name"), "studyc", "studyn", "trial id", "trial name", "s", "id"),
    "treatment": ("treatment name", "trtc", "trt", "treat", "intervention", "drug", "t", "trtn", "arm", "group", "t1"),
    "comparator": ("control", "comparison", "reference", "baseline treatment", "t2"),
    "events": ("event", "r", "responders", "responses", "resp", "cases", "deaths", "death", "xi"),
    "total": ("n", "sample size", "ni", "patients", "randomised", "randomized", "participants"),
    "time": (
        *(*PERSON_TIME, "exposure", "E"),
        *("follow up", "duration", "years", "months", "weeks"),
    ),
    "mean": ("mi", "mean change"),
    "sd": ("std dev", "sdi", "standard deviation"),
    **ESTIMATE_ROLES,
    "estimate": (*ESTIMATE_ROLES["estimate"], "diff", "difference"),
    "se": (*ESTIMATE_ROLES["se"], "se diff"),
    "covariance": ("V", "cov"),
}
# A table often has several columns for these, such as a name and a number. The first name that is found is taken.
_BY_PREFERENCE = ("study", "treatment", "time")
# In a wide table these are followed by the arm's number, as in r2, R.2, r[,2] or "events (arm 2)".
_STEMS = {
    "treatment": ("treatment", "treat", "trt", "intervention", "t", "arm"),
    "events": ("events", "event", "r", "responders", "resp", "cases", "deaths", "death", "d", "e"),
    "total": ("total", "n", "samplesize"),
    "time": ("time", *map(fold, PERSON_TIME), "exposure", "years", "e"),
    "mean": ("mean", "m", "y"),
    "sd": ("sd", "stddev"),
    "se": ("se", "stderr"),
}
_NUMBERED = re.compile(r"([a-z]+?)(?:arm)?([1-9]\d?)")

# By form of data, the roles that it needs and the measures that it gives. The first measure is the default.
_FORMS = {
    "counts": (("events", "total"), ("or", "rr", "hr")),
    "rates": (("events", "time"), ("irr", "hr")),
    "means": (("mean", "sd", "total"), ("md", "smd")),
}
_ERRORS = (("se",), ("variance",), ("lower", "upper"))


class ArmColumns(NamedTuple):
    """``arms`` has the columns of each arm that a row holds. ``shared`` has those that belong to the whole row.

    The ``form`` is counts, rates, means, estimates (by arm, or against a baseline arm) or pairs (a contrast a row).
    """

    form: str
    arms: list[Keys]
    shared: Keys
    follow_up: bool = False  # whether a time is each patient's, and not their sum

    def has_means(self, sheet: Sheet) -> bool:
        """Whether the estimates' header calls them means, so that none is a contrast or a baseline."""
        header = fold(sheet.header({**self.arms[-1], **self.shared}["estimate"]))
        return self.form == "estimates" and "mean" in header and "diff" not in header

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for keys in (self.shared, *self.arms) for key in keys.values()))


def find(sheet: Sheet, measure: str | None) -> ArmColumns:
    """Raw results are preferred to estimates, unless only the estimates are complete."""
    single, numbered = _single(sheet), _numbered(sheet)
    wide = len(numbered) > 1 and not sheet.is_chosen("treatment")
    if not wide:
        _require_labels(sheet, single)
    shared = {role: single[role] for role in ["study"] if role in single}
    arms = [_some(single, "time") | keys for keys in numbered] if wide else [single]
    pairs = _pairs(sheet, single, numbered if wide else [], shared)
    if pairs and not wide:
        return pairs
    follow_up = _is_follow_up(sheet, arms)
    if form := _raw_form(arms, measure, follow_up):
        roles = ("treatment", *_FORMS[form][0], *(["time", "total"] if form != "means" else []))
        raw = ArmColumns(form, [_some(keys, *roles) for keys in arms], shared, follow_up)
        if not pairs or all(_is_filled(sheet, keys) for keys in raw.arms):
            return raw
    if pairs:
        return pairs
    valued = [keys | ({"estimate": keys["mean"]} if "mean" in keys else {}) for keys in arms]
    if (errors := _errors(valued[-1])) and "estimate" in valued[-1]:
        roles = ("treatment", "estimate", *errors, *(["total"] if "mean" in arms[0] else []))
        return ArmColumns("estimates", [_some(keys, *roles) for keys in valued], shared | _some(single, "covariance"))
    raise InputError(
        f"{sheet.name} has no results{f' that give --measure {measure}' if measure else ''}. Each arm needs events and "
        "a total; events and time; a mean, sd and total; or a mean or estimate with its se. Its columns are "
        f"{quote_all(sheet.headers)}. Say which is which with --column, as in --column events=NAME."
    )


def default_measure(form: str) -> str:
    """For raw results."""
    return _FORMS[form][1][0]


def _is_follow_up(sheet: Sheet, arms: list[dict[str, str]]) -> bool:
    """Whether an arm's time is each patient's, and not their sum. A header such as ``time`` leaves it to the values."""
    if not all({"time", "total"} <= set(keys) for keys in arms):
        return False
    header = fold(sheet.header(arms[0]["time"]))
    if re.search("person|patient|pyear|atrisk|follow|duration", header):
        return bool(re.search("follow|duration", header)) and not re.search("person|patient|total", header)
    time, total = (np.concatenate([sheet.glance(keys[role]) for keys in arms]) for role in ("time", "total"))
    labels = sheet.shown(arms[0]["study"]) if len(arms) == 1 else np.tile(sheet.rows, len(arms))
    known = (time > 0) & (total > 0)
    _, study = np.unique(np.array(labels)[known], return_inverse=True)

    def spread(values: np.ndarray) -> float:
        logs = np.log(values[known])
        return round(float(np.abs(logs - (np.bincount(study, logs) / np.bincount(study))[study]).sum()), 9)

    # The arms of a study are followed alike, so their person-time is nearly in proportion to their sizes.
    return spread(time) == 0 or spread(time) < spread(time / np.maximum(total, 1))


def _some(keys: Keys, *roles: str) -> dict[str, str]:
    return {role: keys[role] for role in roles if role in keys}


def _is_filled(sheet: Sheet, keys: Keys) -> bool:
    return not any(np.isnan(sheet.glance(key)).any() for role, key in keys.items() if role != "treatment")


def _errors(keys: Keys) -> tuple[str, ...]:
    return next((roles for roles in _ERRORS if set(roles) <= set(keys)), ())


def _single(sheet: Sheet) -> dict[str, str]:
    keys = {role: role for role in ROLES if sheet.has(role)}
    headers = {fold(header): header for header in reversed(sheet.headers)}
    for role in (role for role in _BY_PREFERENCE if role in keys and not sheet.is_chosen(role)):
        found = [headers[name] for name in map(fold, (role, *ROLES[role])) if name in headers]
        keys[role] = sheet.column(found[0]) if found else role
    if "sd" in keys and "mean" not in keys and "y" in headers:
        keys["mean"] = sheet.column(headers["y"])
    return keys


def _numbered(sheet: Sheet) -> list[dict[str, str]]:
    """The columns of each numbered arm that has a treatment."""
    found: dict[int, dict[str, Column]] = {}
    for place, header in enumerate(sheet.headers):
        if parts := _NUMBERED.fullmatch(fold(header)):
            if parts[1] in found.setdefault(int(parts[2]), {}):
                raise InputError(f"{sheet.name}: several columns fit {quote(header)}. Give each its own header.")
            found[int(parts[2])][parts[1]] = Column.at(header, place)
    arms: list[dict[str, str]] = []
    for _, columns in sorted(found.items()):
        arms.append({})
        for role, stems in _STEMS.items():
            if sheet.is_chosen(role):  # such as --column events=remission, for remission1, remission2 and so on
                stems = (fold(sheet.header(role)).rstrip("0123456789"),)
            if stem := next((stem for stem in stems if stem in columns), None):
                arms[-1][role] = columns.pop(stem)
    return [keys for keys in arms if "treatment" in keys]


def _require_labels(sheet: Sheet, single: Keys) -> None:
    needed = ["treatment"] if "comparator" in single else ["study", "treatment"]
    sheet.require(*(role for role in needed if role not in single))


def _pairs(sheet: Sheet, single: Keys, numbered: list[dict[str, str]], shared: Keys) -> ArmColumns | None:
    """The layout with a contrast in each row, if the table has it. The first arm is compared with the second."""
    if "estimate" not in single or not (errors := _errors(single)):
        return None
    if len(numbered) == 2:
        first, second = (keys["treatment"] for keys in numbered)
        if fold(first) != "treat1" and fold(sheet.header("estimate")) != "te":  # only netmeta's order is certain
            raise InputError(
                f"{sheet.name} does not say which way its contrasts run. If each is {quote(second)} against "
                f"{quote(first)}, give --column 'treatment={second}' --column 'comparator={first}'. "
                "If not, swap the two."
            )
    elif not numbered and "comparator" in single:
        first, second = single["treatment"], single["comparator"]
    else:
        return None
    values = _some(single, "estimate", *errors, "covariance")
    return ArmColumns("pairs", [{"treatment": first}, {"treatment": second}], {**shared, **values})


def _raw_form(arms: list[dict[str, str]], measure: str | None, follow_up: bool) -> str:
    possible = [
        form
        for form, (roles, measures) in _FORMS.items()
        if all(set(roles) <= set(keys) for keys in arms) and measure in (None, *measures)
    ]
    if possible[:2] == ["counts", "rates"] and not follow_up:
        return "rates"
    return possible[0] if possible else ""
