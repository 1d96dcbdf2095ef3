"""The arms as a table lists them, with their studies and treatments named and their numbers checked."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.network.data.columns import ArmColumns, Keys
from clinbayes.core.arrays import Array
from clinbayes.tables import Sheet, kinds
from clinbayes.tables.cells import quote, where_option
from clinbayes.tables.counts import MAX_TOTAL
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import CONTROL_WORDS, words
from clinbayes.tables.numerals import MISSING, label_key

_CODES = re.compile(r"(treatment|treat|trt)[\W_]*(code|id|no|number|n)", re.IGNORECASE)
_LONGEST_ACRONYM = 6
_TELLS_STUDIES_APART = ("year", "studyid", "trialid", "id")


class ListedArm(NamedTuple):
    """One arm: the number of its row as the user sees it, its treatment, and its numbers by role."""

    row: int
    treatment: str
    values: dict[str, float]


type Listed = dict[str, list[ListedArm]]  # by study


def study_labels(sheet: Sheet, layout: ArmColumns) -> list[str]:
    """Each row's study. A year or a number tells apart studies that share a label, such as an author's name."""
    if "study" not in layout.shared:
        return [f"Row {row}" for row in sheet.rows]
    codes, names = sheet.labels(layout.shared["study"])
    labels = [names[code] for code in codes]
    for column in sheet.unused(*layout.keys):
        if fold(column) not in _TELLS_STUDIES_APART or len(set(cells := sheet.text(column))) == len(sheet):
            continue
        parts = Counter(zip(labels, cells, strict=True))
        splits = Counter(label for label, _ in parts)
        whole = {label for (label, cell), rows in parts.items() if not cell or rows * len(layout.arms) < 2}
        apart = {label for label in splits if splits[label] > 1} - whole
        labels = [f"{label} ({cell})" if label in apart else label for label, cell in zip(labels, cells, strict=True)]
    return labels


def numbers(sheet: Sheet, keys: Keys) -> dict[str, Array]:
    """By role, the columns of numbers, each within its own range. A missing one is NaN."""
    found: dict[str, Array] = {}
    for role, key in keys.items():
        if role in ("study", "treatment"):
            continue
        values = sheet.counts(key, nil=role == "events") if role in ("events", "total") else sheet.numbers(key)
        if role in ("total", "time", "sd", "se", "variance"):
            baseline = np.isin(np.nan_to_num(found.get("estimate", -1.0)), (0, 1)) & (values == 0)
            sheet.refuse((values <= 0) & ~baseline, key, "must be above 0. If it is missing, leave the cell empty")
            values = np.where(baseline, np.nan, values)
        if role in ("events", "total"):
            sheet.refuse(values > MAX_TOTAL, key, f"is over the largest count allowed, {MAX_TOTAL:,}")
        found[role] = values
    return found


def listed(sheet: Sheet, layout: ArmColumns, labels: Sequence[str]) -> tuple[Listed, list[tuple[int, str]], list[str]]:
    """The arms of each study; the row and treatment of each arm that lacks a result; and notes.

    In a table of pairs, both arms of a row have that row's numbers.
    """
    shared = numbers(sheet, layout.shared)
    notes: list[str] = []
    missing: list[tuple[int, str]] = []
    names = _treatments(sheet, layout, labels, notes)
    rows: list[list[ListedArm]] = [[] for _ in labels]
    for keys, treatments in zip(layout.arms, names, strict=True):
        own = _checked(sheet, layout, keys)
        columns = {role: values.tolist() for role, values in (shared | own).items()}
        absent = _absent(sheet, layout, keys, own, treatments)
        missing += [
            (sheet.rows[i], treatments[i]) for i in np.flatnonzero(absent) if treatments[i].lower() not in MISSING
        ]
        for i in np.flatnonzero(~absent).tolist():
            rows[i].append(ListedArm(sheet.rows[i], treatments[i], {role: cells[i] for role, cells in columns.items()}))
    studies: Listed = {}
    for label, entries in zip(labels, rows, strict=True):
        if len(layout.arms) > 1 and layout.form != "pairs" and label in studies:
            label, entries = _again(sheet, layout, label, studies[label], entries)
        studies.setdefault(label, []).extend(entries)
    if len(layout.arms) == 1:
        _require_once(sheet, layout, studies)
    return studies, missing, notes


def refuse(sheet: Sheet, entry: ListedArm, key: str, problem: str) -> None:
    """Stop at a cell in the row of an arm."""
    raise sheet.error(sheet.rows.index(entry.row), key, problem)


def _checked(sheet: Sheet, layout: ArmColumns, keys: Keys) -> dict[str, Array]:
    own = numbers(sheet, keys)
    if layout.form == "counts":
        sheet.refuse(own["events"] > own["total"], keys["events"], "is more than the arm's total. Correct one")
    if layout.form == "rates" and layout.follow_up:
        unknown = np.isnan(own["total"]) & ~np.isnan(own["events"])
        sheet.refuse(unknown, keys["total"], "is needed to turn the follow-up into person-time. Fill it in")
        own["time"] = own["time"] * own["total"]
    if layout.form == "means":
        sheet.refuse(own["total"] < 2, keys["total"], "is too few patients to have a standard deviation. Correct it")
    return own


def _absent(sheet: Sheet, layout: ArmColumns, keys: Keys, own: dict[str, Array], treatments: Sequence[str]) -> Array:
    """Which rows of a wide table lack this arm, or lack one of its results."""
    if len(layout.arms) == 1 or layout.form == "pairs":
        return np.zeros(len(sheet), bool)
    named = np.array([name.lower() not in MISSING for name in treatments])
    results = [np.isnan(values) for role, values in own.items() if role != "time" or layout.form == "rates"]
    if layout.form == "estimates":
        results = [np.isnan(own["estimate"])] if "estimate" in own and keys is not layout.arms[0] else [~named]
    incomplete = np.any(results, axis=0)
    sheet.refuse(~incomplete & (np.array(treatments) == ""), keys["treatment"], "needs the arm's treatment. Fill it in")
    return incomplete


def _again(
    sheet: Sheet, layout: ArmColumns, label: str, known: list[ListedArm], new: list[ListedArm]
) -> tuple[str, list[ListedArm]]:
    """A second row with one label: more of that study if it repeats an arm, and otherwise another study."""
    fresh = [entry for entry in new if _content(entry) not in map(_content, known)]
    if new and len(fresh) == len(new):
        return f"{label} (row {new[0].row})", new
    if new and len(known) == len(new) and not fresh:
        refuse(sheet, new[0], layout.shared["study"], "is in a copy of an earlier row. Delete the copy")
    return label, fresh


def _content(entry: ListedArm) -> tuple[str, str]:
    return entry.treatment, repr(entry.values)


def _require_once(sheet: Sheet, layout: ArmColumns, studies: Listed) -> None:
    """A study may give one treatment to two arms, but rows that repeat an arm or a whole study are a slip."""
    key = layout.shared["study"]
    if sheet.is_confirmed(key):
        return
    confirm = f"If every row is an arm of its own, give {where_option(sheet.header(key))}"
    for entries in studies.values():
        if (copies := kinds.repeats(map(_content, entries))).any():
            refuse(sheet, entries[copies.argmax()], key, f"has this arm twice. Delete the copy. {confirm}")
        if sum(times > 1 for times in Counter(entry.treatment for entry in entries).values()) > 1:
            problem = "lists several treatments twice. Give each study its own label, or choose rows with --where"
            refuse(sheet, entries[-1], key, f"{problem}. {confirm}")


def spelling(name: str) -> str:
    """What the spellings of one treatment share, whatever their case and spacing. A code is one number."""
    return _as_code(label_key(name))


def _as_code(name: str) -> str:
    return re.sub(r"^(\d+)\.0+$", r"\1", name)


def _treatments(sheet: Sheet, layout: ArmColumns, labels: Sequence[str], notes: list[str]) -> list[list[str]]:
    """Each column of treatments, with the commonest spelling of each."""
    columns = [[*map(_as_code, sheet.text(keys["treatment"]))] for keys in layout.arms]
    usual: dict[str, str] = {}
    for name, _ in sorted(Counter(name for column in columns for name in column).items(), key=lambda x: (-x[1], x[0])):
        if usual.setdefault(spelling(name), name) != name:
            notes.append(f"The treatment {quote(name)} is read as {quote(usual[spelling(name)])}.")
    columns = [[usual[spelling(name)] for name in column] for column in columns]
    if not any(sheet.is_confirmed(keys["treatment"]) for keys in layout.arms):
        studies: dict[str, set[str]] = {name: set() for name in usual.values()}
        for column in columns:
            for name, label in zip(column, labels, strict=True):
                studies[name].add(label)
        _require_one_spelling(sheet, layout, columns, studies)
        for key in filter(_CODES.fullmatch, sheet.unused(*layout.keys)) if len(columns) == 1 else ():
            _require_one_name(sheet, layout.arms[0]["treatment"], columns[0], key)
    return columns


def _require_one_name(sheet: Sheet, key: str, names: list[str], code_key: str) -> None:
    """Where a table also numbers its treatments, each number has one name."""
    pairs, usual = list(zip(sheet.shown(code_key), names, strict=True)), {"": ""}
    for (code, name), _ in Counter(pairs).most_common():
        if code and usual.setdefault(code, name) != name:
            problem = (
                f"has the same {quote(code_key)} as {quote(usual[code])}, so it may be another spelling of it. Correct "
                f"it or, if both are real, give {where_option(sheet.header(key))}"
            )
            sheet.refuse([pair == (code, name) for pair in pairs], key, problem)


def _are_one_control(*names: str) -> bool:
    """Whether two names are only words for a control, and one holds the other, as "Placebo/Control" does "Placebo"."""
    shorter, longer = sorted(({*words(name)} - {"or", "arm", "group"} for name in names), key=len)
    return bool(shorter) and shorter <= longer <= CONTROL_WORDS


def _require_one_spelling(
    sheet: Sheet, layout: ArmColumns, columns: list[list[str]], studies: dict[str, set[str]]
) -> None:
    """``studies`` is by treatment, the commonest first. Two names in one study are two treatments, however alike."""
    parts = {name: sorted(re.sub(r"(?<=\w)[-_.](?=[^\W\d])", "", spelling(name)).split("+")) for name in studies}
    for usual, rare in combinations(list(studies)[:500], 2):
        acronyms = all(name.isupper() and len(name) <= _LONGEST_ACRONYM for name in (usual, rare))  # NRI and SNRI
        slip = not acronyms and abs(len(usual) - len(rare)) < 3 and kinds.is_slip(rare, usual)
        alike = slip or parts[usual] == parts[rare] or _are_one_control(usual, rare)
        if alike and studies[usual].isdisjoint(studies[rare]):
            confirm = where_option(sheet.header(layout.arms[0]["treatment"]))
            problem = f"may be another spelling of {quote(usual)}. Correct it or, if both are real, give {confirm}"
            for keys, column in zip(layout.arms, columns, strict=True):
                sheet.refuse([name == rare for name in column], keys["treatment"], problem)
