"""Which rows of a file belong to which patient, and who is not in the trial."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.tables import kinds
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.options import Where
from clinbayes.tables.patients import adam, factors
from clinbayes.tables.patients.request import Request
from clinbayes.tables.patients.visits import MAX_VISITS
from clinbayes.tables.selection import parse_conditions, select
from clinbayes.tables.sheet import MANY_LEFT_OUT, Sheet, name_rows
from clinbayes.tables.summaries import SUMMARY

MIN_PATIENTS = 10  # Fewer do not show the shape of a column of patients whose header is not known.
NO_ARM, NOT_CHOSEN = "no arm", "not in the rows chosen"

SITE = re.compile(r"(site|cent(re|er)|hospital|clinic|study|trial) ?(id|no|code|name|number|gr \d)?")
_NUMBER_OF_PATIENTS = re.compile(r"n|counts?|freq(uency)?|total|((n|no|number)( of)? )?(patients|participants)")
_NOT_AN_ARM = re.compile(r"screen(ing)? ?fail(ure|ed)?|scrnfail|notassgn|(not |non.?|un)(assigned|randomi[sz]ed)")


@dataclass(frozen=True, eq=False)
class Roster:
    """A trial's ``patients``, with a row each; and the rows of ``observations``, each with its ``owner`` among them."""

    patients: Sheet
    observations: Sheet
    owner: Array
    left_out: dict[str, int]

    def by_patient(self, values: Array) -> Array:
        """Each patient's value from their one observation, or NaN if they have none."""
        found = np.full((len(self.patients), *values.shape[1:]), np.nan)
        found[self.owner] = values
        return found


def roster(file: Sheet, chosen: Sheet, where: Where | None, request: Request, constants: Sequence[str]) -> Roster:
    """Find the patients of the ``chosen`` rows of a file. The ``constants`` are columns that describe a patient."""
    subject = request.subject or _subject(chosen)
    chosen = _tidied(chosen, request.arm, subject)
    everyone = chosen
    if subject and (wider := _at_any_visit(file, where, subject)) is not None:
        everyone = _tidied(wider, request.arm, subject)
    observations = adam.observations(chosen)
    observed = np.isin(everyone.rows, observations.rows)
    if request.is_long:
        everyone.refuse(everyone.gaps(subject), subject, "names no patient. Fill it in, or remove the row")
        _refuse_stray_name(everyone, subject)
    else:
        used = [column for role, column in request.roles() if role != "subject"]
        has_arm = observations.where(~_has_no_arm(observations, request.arm))
        if not subject and request.kind != "ordinal":  # It reads counts too.
            _refuse_counts(has_arm, has_arm.unused(*used, *constants))
        require_one_row_each(has_arm, request.arm, has_arm.unused(*used), request.subject)
    owner = _owners(everyone, subject, request, observed)

    first_observed = np.lexsort((~observed, owner))
    lead = first_observed[np.r_[True, np.diff(owner[first_observed]) > 0]]  # The row that stands for each patient.
    if len(lead) < len(everyone):
        for column in dict.fromkeys([request.arm, *constants]):
            everyone = _shared(everyone, column, owner, lead, observed, request)
    order = np.argsort(lead)
    patients = everyone.where(np.isin(np.arange(len(everyone)), lead))
    patients, kept, left_out = _in_the_trial(patients, request.arm)
    can_count = subject and where and not chosen.is_confirmed(subject)
    if can_count and (others := _count(file, subject) - _count(everyone, subject)):
        left_out = {NOT_CHOSEN: others} | left_out
    place = np.empty(len(lead), int)
    place[order] = np.where(kept, np.cumsum(kept) - 1, -1)
    owner = place[owner[observed]]
    return Roster(patients, observations.where(owner >= 0), owner[owner >= 0], left_out)


def _refuse_stray_name(sheet: Sheet, subject: str) -> None:
    """Refuse one visit's row under a name that is no number, among numbered patients: it would count as a patient."""
    names = sheet.shown(subject)
    times = Counter(names)
    odd = [name for name in times if not re.fullmatch(r"\d+(\.0+)?", name)]
    if len(odd) == 1 and times[odd[0]] == 1 and len(times) > MIN_PATIENTS and not sheet.is_confirmed(subject):
        advice = f"Correct it or, if it is another patient, give {where_option(subject)}"
        sheet.refuse([name in odd for name in names], subject, f"is no number, as every other patient is. {advice}")


def _subject(sheet: Sheet) -> str:
    """The column that names patients, if its header says so."""
    sizes = {column: len(set(sheet.shown(column))) for column in kinds.named(sheet.unused(), kinds.PATIENTS)}
    return max((column for column in sizes if sizes[column] > 1), key=sizes.__getitem__, default="")


def _count(sheet: Sheet, subject: str) -> int:
    names = sheet.shown(subject)
    is_patient = [bool(name) and not SUMMARY.fullmatch(name) for name in names]
    return len(set(compress(kinds.groups(sheet, [subject, *_sites(sheet)]), is_patient)))


def _tidied(sheet: Sheet, arm: str, subject: str) -> Sheet:
    """With labels that are written once filled down, and without a row of totals. An arm may be called Combined."""
    for column in filter(None, (subject, arm)):
        cells = sheet.text(column)
        totals = {cell for cell, times in Counter(cells).items() if times == 1 and SUMMARY.fullmatch(cell)}
        if totals:
            sheet = sheet.leave_out([cell in totals for cell in cells], "it is a summary of others", data=False)
        sheet = sheet.filled_down(column)
    return sheet


def _at_any_visit(file: Sheet, where: Where | None, subject: str) -> Sheet | None:
    """The rows that --where keeps if its choice of visit is ignored: a patient who missed that visit still counts."""
    conditions = parse_conditions(where)
    columns = kinds.named([file.column(name) for name, _, _ in conditions], kinds.VISITS, kinds.CALENDAR)
    visits = [column for column in columns if kinds.splits(file, column, [subject])]
    others = [(name, equal, value) for name, equal, value in conditions if file.column(name) not in visits]
    if not visits:
        return None
    confirmed = [f"{name}=*" for name, equal, _ in conditions if equal and file.column(name) in visits]
    return select(file, [*confirmed, *(f"{name}{'=' if equal else '!='}{value}" for name, equal, value in others)])


def _owners(sheet: Sheet, subject: str, request: Request, observed: Array) -> Array:
    """Each row's patient. Sites may each number their own, and a row with no name is a patient of its own."""
    if not subject or (sheet.is_confirmed(subject) and observed.all() and not request.is_long):
        return np.arange(len(sheet))
    sites = [column for column in _sites(sheet, request.centre) if not sheet.gaps(column).any()]
    by_arm = [request.arm] if sheet.is_confirmed(subject) else []
    typed = ("".join(unicodedata.normalize("NFKC", name).split()) for name in sheet.shown(subject))
    names, gaps = zip(typed, kinds.groups(sheet, [*sites, *by_arm]), strict=True), sheet.gaps(subject)
    places: dict[object, int] = {}
    owner = np.array([places.setdefault(i if gaps[i] else name, len(places)) for i, name in enumerate(names)])
    if not request.is_long:  # Rows that `require_one_row_each` let pass are different patients.
        again = np.flatnonzero(observed)[kinds.repeats(owner[observed].tolist())]
        owner[again] = len(places) + np.arange(len(again))
    return owner


def _sites(sheet: Sheet, centre: str = "") -> list[str]:
    return list(dict.fromkeys([*kinds.named(sheet.unused(), SITE), *filter(None, [centre])]))


def _shared(sheet: Sheet, column: str, owner: Array, lead: Array, observed: Array, request: Request) -> Sheet:
    """Fill a column's gaps from the patient's other rows, and refuse repeated measures in which it changes."""
    known = np.flatnonzero(~sheet.gaps(column))
    source = lead.copy()
    source[owner[known[::-1]]] = known[::-1]
    source = np.where(np.isin(lead, known), lead, source)[owner]
    if request.is_long:
        codes = factors.factor(sheet, column).codes
        advice = "It must be the same at every visit: use its value at baseline"
        if column == request.arm:
            advice = (
                "Correct it if it is a slip. A crossover trial needs another model. If each arm numbers its own "
                f"patients, give {where_option(request.subject)}"
            )
        problem = f"differs from another row of the same {quote(request.subject)}. {advice}"
        sheet.refuse(observed & (codes >= 0) & (codes != codes[source]), column, problem)
    return sheet.copying(column, source.tolist())


def _has_no_arm(sheet: Sheet, arm: str) -> Array:
    labels = sheet.shown(arm)
    none = set() if sheet.is_confirmed(arm) else set(filter(_NOT_AN_ARM.fullmatch, set(labels)))
    return sheet.gaps(arm) | np.array([label in none for label in labels], bool)


def _in_the_trial(patients: Sheet, arm: str) -> tuple[Sheet, Array, dict[str, int]]:
    """The patients who have an arm and are in the population, a mask of them, and how many are not, by reason."""
    no_arm, (outside, why) = _has_no_arm(patients, arm), adam.outside_population(patients)
    reasons = {reason: mask for reason, mask in ((NO_ARM, no_arm), (why, outside & ~no_arm)) if mask.any()}
    notes = [
        f"Left out, {'with' if reason == NO_ARM else 'as'} {reason}: {factors.patients(int(mask.sum()))} "
        f"({name_rows(np.array(patients.rows)[mask].tolist())})."
        for reason, mask in reasons.items()
    ]
    concerns = []
    if (blank := (patients.gaps(arm) & ~outside).sum()) > max(1, MANY_LEFT_OUT * len(patients)):
        concerns.append(
            f"{blank:,} of the file's {len(patients):,} patients have no arm, and were left out. "
            "If they were randomised, the answer may not hold."
        )
    kept = ~(no_arm | outside)
    if not kept.any():
        raise InputError(f"{patients.name}: no patient has an arm in {quote(patients.header(arm))}. Check --arm.")
    left_out = {reason: int(mask.sum()) for reason, mask in reasons.items()}
    return patients.where(kept).noting(*notes, concerns=concerns), kept, left_out


def _refuse_counts(sheet: Sheet, unused: Sequence[str]) -> None:
    """Refuse a table in which a row stands for many patients."""
    for column in kinds.named(unused, _NUMBER_OF_PATIENTS):
        values = sheet.glance(column)
        if (
            np.all(values % 1 == 0)
            and np.any(values > 1)
            and not (sheet.is_numbering(column) or sheet.is_confirmed(column))
        ):
            raise InputError(
                f"{sheet.name}: {quote(column)} may count the patients in each row, but the file needs a row for each "
                f"patient. If each row is one patient, give {where_option(column)}."
            )


def require_one_row_each(table: Sheet, arm: str, unused: Sequence[str], subject: str = "") -> None:
    """Refuse several rows for a patient, which would count as several patients."""
    named = [subject] if subject else kinds.named(unused, kinds.PATIENTS)
    named = [column for column in named if len(set(table.shown(column))) > 1]
    patients = named or [name for name in unused if _identifies(table, arm, name)]
    sites = _sites(table)  # Each may number its own patients.
    for patient in patients:
        again = kinds.repeats(kinds.groups(table, [patient, *sites])) & np.array(table.shown(patient), bool)
        if again.any() and not table.is_confirmed(patient):
            keep = how_to_choose(table, [patient], unused) or "Keep one row for each"
            advice = f"{keep}. If each row is a different patient, give {where_option(patient)}"
            table.refuse(again, patient, f"is in an earlier row too, but a patient counts once. {advice}")
    if not patients:
        occasions = kinds.named(unused, kinds.CALENDAR, kinds.MEASURES)
        calendar = [name for name in occasions if _is_balanced(table, arm, name)]
        kinds.require_one_kind(table, [*kinds.named(unused, kinds.VISITS, kinds.PARAMETERS), *calendar])


def how_to_choose(table: Sheet, within: Sequence[str], unused: Sequence[str]) -> str:
    """Advice to choose by a column that tells apart the rows that agree in ``within``, if there is one."""
    rows = Counter(kinds.groups(table, within))
    occasions = kinds.named(unused, kinds.VISITS, kinds.CALENDAR, kinds.MEASURES)
    for name in dict.fromkeys([*occasions, *unused]):
        values = [value for value in dict.fromkeys(table.text(name)) if value]
        is_short = len(values) <= (2 * MAX_VISITS if name in occasions else max(rows.values()))
        if is_short and kinds.splits(table, name, within):
            return (
                f"Choose one of {quote_all(values)}, as in {where_option(name, values[-1 if name in occasions else 0])}"
            )
    return ""


def _identifies(table: Sheet, arm: str, column: str) -> bool:
    """Whether many values of a column repeat a few times, each only ever in one arm."""
    times = Counter(filter(None, table.shown(column)))
    repeated = sum(count > 1 for count in times.values())
    is_shaped = repeated >= max(MIN_PATIENTS, len(times) / 2) and max(times.values()) <= MAX_VISITS
    return is_shaped and not kinds.splits(table, arm, [column])


def _is_balanced(table: Sheet, arm: str, column: str) -> bool:
    """Whether each arm has the same number of rows at every value of a column, as it has at visits."""
    times = Counter(zip(table.shown(arm), table.shown(column), strict=True))
    sizes = {(label, count) for (label, _), count in times.items()}
    return len(sizes) == len({label for label, _ in sizes}) and min(times.values(), default=0) > 3
