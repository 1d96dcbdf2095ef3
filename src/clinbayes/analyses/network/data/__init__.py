"""From a table to a connected network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.network.arms import StudyArms, incidence, reachable
from clinbayes.analyses.network.data import columns, contrasts, losses, outcomes, results
from clinbayes.analyses.network.data.columns import ArmColumns
from clinbayes.analyses.network.data.contrasts import Asked
from clinbayes.analyses.network.data.entries import Listed, ListedArm, listed, spelling, study_labels
from clinbayes.core.errors import InputError
from clinbayes.core.text import listing
from clinbayes.tables import FileOptions, Sheet, Source, read_table, terms
from clinbayes.tables.cells import quote, quote_all, where_option
from clinbayes.tables.covariates import Coding, design
from clinbayes.tables.measures import CONTROL_WORDS, words

MAX_STUDIES, MAX_TREATMENTS, MAX_SLOPES = 2000, 80, 12
_MEASURES = ("or", "rr", "hr", "irr", "md", "smd")
_INACTIVE = CONTROL_WORDS | {"no", "none", "untreated", "unvaccinated", "waitlist", "plac", "pbo"}


class NetworkReading(NamedTuple):
    """``patients`` is by treatment, if the table has them, and ``results`` has each study's data as text.

    ``moderated`` says where each moderator is centred.
    """

    arms: StudyArms
    patients: dict[str, int]
    results: dict[str, str]
    account: str
    notes: Sequence[str]
    concerns: Sequence[str]
    moderated: Sequence[str] = ()
    outcome_name: str = ""
    excluded: str = ""  # a phrase that names the studies that are left out


def read(
    source: Source,
    asked: Asked,
    reference: str | None,
    control: str | None,
    moderators: Sequence[str],
    options: FileOptions,
) -> NetworkReading:
    """Read and check a table in any of the layouts."""
    _require_sensible(asked)
    sheet = read_table(source, columns.ROLES, also=terms.plain(moderators), **options)
    layout, parsed = columns.find(sheet, asked.measure), terms.parse(sheet, moderators)
    of_time, layout = _of_time(sheet, layout, asked.measure), _needed(layout, asked.measure)
    given = _data_rows(sheet, layout, terms.columns(parsed))
    outcomes.require_one(given, layout, terms.columns(parsed))
    sheet = _complete(given, layout, terms.columns(parsed))
    labels = study_labels(sheet, layout)
    studies, missing, notes = listed(sheet, layout, labels)
    sheet, studies = _comparative(sheet, studies)
    sheet, treatments = losses.noted(given, sheet, layout, studies, missing), _in_order(studies)
    incomplete = losses.lost_studies(given, sheet, layout)
    _require_connected(sheet, layout, studies, treatments)
    as_listed = studies

    if layout.form in ("estimates", "pairs"):
        studies, measure, relative, more = contrasts.as_arms(sheet, layout, studies, asked)
        doubts = contrasts.doubts(sheet, layout, measure, asked)
    else:
        measure, relative, more = asked.measure or columns.default_measure(layout.form), False, of_time
        doubts = results.doubts(studies, measure) if layout.form == "means" else []
    if (asked.scale or asked.correlation is not None) and not (
        relative or (asked.scale and layout.form == "estimates")
    ):
        raise InputError(
            f"--scale and --contrast-correlation are for contrasts, and {sheet.name} has each arm's results."
        )
    noted = sheet.notes
    sheet, studies, silent = _informative(sheet, studies, results.uninformative(studies, layout.form, measure))
    by_row = {*sheet.notes} - {*noted}  # the answer names these rows' studies instead
    excluded = ", and ".join(filter(None, [incomplete, silent]))
    what = f"{len(studies):,} stud{'y' if len(studies) == 1 else 'ies'} of {len(treatments)} treatments"
    account = sheet.account(what, *layout.keys, *terms.columns(parsed))
    account += f" This excludes {excluded}." * bool(excluded)
    studies, patients = _ordered(studies, treatments), _patients({label: as_listed[label] for label in studies})
    arms = results.as_study_arms(studies, treatments, layout.form, measure, relative)

    usual = _usual_comparator(arms)
    place = usual if reference is None else _place(treatments, reference, "--reference")
    moderated = place if len(treatments) == 2 else usual
    arms = replace(
        arms, reference=place, control=moderated if control is None else _place(treatments, control, "--control")
    )
    arms, centres = _with_moderators(sheet, studies, arms, parsed) if parsed else (arms, [])
    notes, concerns = [*(note for note in sheet.notes if note not in by_row), *notes, *more], [*doubts, *sheet.concerns]
    as_read = {label: results.as_text(as_listed[label], layout.form) for label in studies}
    outcome_name = outcomes.name(sheet, layout)
    return NetworkReading(arms, patients, as_read, account, notes, concerns, centres, outcome_name, excluded)


def _informative(sheet: Sheet, studies: Listed, silent: Sequence[str]) -> tuple[Sheet, Listed, str]:
    """Without the ``silent`` studies, and a phrase that names them."""
    if not silent:
        return sheet, studies, ""
    entries = [entry for label in silent for entry in studies[label]]
    who = sorted({"every patient" if entry.values["events"] else "no patient" for entry in entries}, reverse=True)
    reason = f"{' or '.join(who)} had the event"
    which = f"{len(silent):,} studies" if silent[1:] else "one study"
    excluded = f"{which} in which {reason} ({quote_all(silent)}), because such studies cannot tell the treatments apart"
    mask = np.isin(sheet.rows, [entry.row for entry in entries])
    kept = {label: each for label, each in studies.items() if label not in silent}
    return sheet.leave_out(mask, f"{reason} in its study", data=False), kept, excluded


def _require_sensible(asked: Asked) -> None:
    if asked.measure not in (None, *_MEASURES):
        raise InputError(f"The measure is {listing(_MEASURES, 'or')}, not {asked.measure!r}.")
    if asked.scale not in (None, "log", "ratio"):
        raise InputError(f"The scale is 'log' or 'ratio', not {asked.scale!r}.")
    if asked.correlation is not None and not 0 < asked.correlation < 1:
        raise InputError(f"Contrasts that share an arm have a correlation between 0 and 1, not {asked.correlation:g}.")


def _needed(layout: ArmColumns, measure: str | None) -> ArmColumns:
    """Without the time of counts, unless hazards are modelled."""
    if layout.form != "counts" or (measure == "hr" and layout.follow_up):
        return layout
    return layout._replace(arms=[{role: key for role, key in keys.items() if role != "time"} for keys in layout.arms])


def _data_rows(sheet: Sheet, layout: ArmColumns, moderators: Sequence[str]) -> Sheet:
    if (key := layout.shared.get("study")) is not None:
        sheet = (sheet.filled_down(key) if len(layout.arms) == 1 else sheet).without_totals(key)
        sheet.require_one_kind(*layout.keys, *moderators, within=[key])
    return sheet


def _complete(sheet: Sheet, layout: ArmColumns, moderators: Sequence[str]) -> Sheet:
    """The rows that have what every row needs."""
    study = [layout.shared["study"]] if "study" in layout.shared else []
    first = layout.arms[0]
    if layout.form == "pairs":
        needed = [key for key in layout.keys if key != "covariance"]
    elif len(layout.arms) == 1 and (layout.form != "estimates" or layout.has_means(sheet)):
        needed = [
            *study,
            *(key for role, key in first.items() if role != "total" or layout.form in ("counts", "means")),
        ]
    else:
        needed = [*study, first["treatment"]]
    return sheet.complete(*needed, *moderators, nil=[key for key in needed if key == first.get("events")])


def _of_time(sheet: Sheet, layout: ArmColumns, measure: str | None) -> list[str]:
    if "time" not in (keys := layout.arms[0]):
        return []
    meaning = "the follow-up of each patient" if layout.follow_up else "person-time"
    if "time" not in _needed(layout, measure).arms[0]:
        instead = "hr" if layout.follow_up else "irr"
        meaning += f", which this measure does not use. To allow for it, give --measure {instead}"
    return [f"The column {quote(sheet.header(keys['time']))} is read as {meaning}."]


def _comparative(sheet: Sheet, studies: Listed) -> tuple[Sheet, Listed]:
    kept = {label: entries for label, entries in studies.items() if len({entry.treatment for entry in entries}) > 1}
    if not kept:
        raise InputError(
            f"{sheet.name} has no study that compares two treatments. The arms of one study need the same label; "
            "say which column has it with --column study=NAME."
        )
    alone = {entry.row for label, entries in studies.items() if label not in kept for entry in entries}
    empty = set(sheet.rows) - {entry.row for entries in studies.values() for entry in entries}
    lost = [row in alone or (row in empty and not all(studies.values())) for row in sheet.rows]
    return sheet.leave_out(lost, "the study has results for no second treatment"), kept


def _in_order(studies: Listed) -> list[str]:
    """The treatments by name, or by number if they are codes."""
    names = {entry.treatment for entries in studies.values() for entry in entries}
    for count, limit, what in ((len(studies), MAX_STUDIES, "studies"), (len(names), MAX_TREATMENTS, "treatments")):
        if count > limit:
            raise InputError(f"The network has {count:,} {what}; the limit is {limit:,}. Check the columns' roles.")
    return sorted(names, key=lambda name: (len(name) if name.isdecimal() else np.inf, spelling(name)))


def _require_connected(sheet: Sheet, layout: ArmColumns, studies: Listed, treatments: Sequence[str]) -> None:
    places = [(i, treatments.index(entry.treatment)) for i, entries in enumerate(studies.values()) for entry in entries]
    study, treatment = np.transpose(places)
    tested = incidence(study, treatment, len(treatments))
    parts = sorted(np.unique(reachable(tested.T @ tested), axis=0), key=lambda part: -part.sum())
    if len(parts) > 1:
        named = [f"({i}) {quote_all(compress(treatments, part))}" for i, part in enumerate(parts, 1)]
        # A row lies in one part, so its first treatment is enough to choose it. --where needs that as it is written.
        key, others = layout.arms[0]["treatment"], {*map(spelling, compress(treatments, ~parts[0]))}
        written = [name for name in dict.fromkeys(sheet.text(key)) if spelling(name) in others]
        without = " ".join(where_option(sheet.header(key), name, "!=") for name in written)
        raise InputError(
            f"The network in {sheet.name} is disconnected: no study links its {len(parts)} parts, which are "
            f"{'; '.join(named)}. Check the treatments' names, or analyse one part at a time. For the first, give "
            f"{without}."
        )


def _patients(studies: Listed) -> dict[str, int]:
    found: Counter[str] = Counter()
    for entry in (entry for entries in studies.values() for entry in entries):
        if np.isnan(total := entry.values.get("total", np.nan)):
            return {}
        found[entry.treatment] += int(total)
    return dict(found)


def _ordered(studies: Listed, treatments: Sequence[str]) -> Listed:
    """Arms and studies by their treatments and results."""

    def content(entry: ListedArm) -> tuple[int, list[float]]:
        return treatments.index(entry.treatment), [round(value, 9) for _, value in sorted(entry.values.items())]

    arranged = {label: sorted(entries, key=content) for label, entries in studies.items()}
    return dict(sorted(arranged.items(), key=lambda study: ([*map(content, study[1])], study[0])))


def _usual_comparator(arms: StudyArms) -> int:
    """The lowest code; or else a placebo or the like; or else the treatment in the most studies."""
    if all(name.isdecimal() for name in arms.treatments):
        return 0
    inactive = [not _INACTIVE.isdisjoint(words(name)) for name in arms.treatments]
    return max(range(len(inactive)), key=lambda place: (inactive[place], arms.compared[place, place]))


def _place(treatments: Sequence[str], name: str, option: str) -> int:
    spellings = [*map(spelling, treatments)]
    if spelling(str(name)) not in spellings:
        raise InputError(f"{option}: there is no treatment {quote(name)}. The treatments are {quote_all(treatments)}.")
    return spellings.index(spelling(str(name)))


def _with_moderators(
    sheet: Sheet, studies: Listed, arms: StudyArms, parsed: Sequence[terms.Term]
) -> tuple[StudyArms, list[str]]:
    """Code the moderators from each study's first row, and say what value each is centred on."""
    places = {row: place for place, row in enumerate(sheet.rows)}
    firsts = [min(places[entry.row] for entry in entries) for entries in studies.values()]
    for column in terms.columns(parsed):
        cells = sheet.shown(column)
        for first, entries in zip(firsts, studies.values(), strict=True):
            for place in (places[entry.row] for entry in entries if cells[places[entry.row]] != cells[first]):
                raise sheet.error(place, column, "differs within its study. A moderator has one value for each study")
    chosen = np.isin(np.arange(len(sheet)), firsts)
    coding = Coding(sds=2, two_values="number", limit=MAX_SLOPES)
    coded = design(sheet.where(chosen), parsed, np.ones(len(firsts)), coding)
    centres = [
        f"{name} {block.values.mean():.4g}"
        for block in coded.blocks
        for name in block.effects
        if block.values is not None and not block.levels and len(block.effects) == 1
    ]
    arms = replace(arms, covariates=coded.x[np.argsort(np.argsort(firsts))], effects=coded.effects)
    _require_separable(arms)
    return arms, centres


def _require_separable(arms: StudyArms) -> None:
    """Refuse moderators whose effects could as well be those of the treatments."""
    first, second = arms.pairs
    treatments = np.eye(len(arms.treatments))[arms.treatment]
    both = np.hstack([treatments, (arms.treatment != arms.control)[:, None] * arms.covariates[arms.study]])
    without, together = (np.linalg.matrix_rank(each[second] - each[first], 1e-8) for each in (treatments, both))
    if together - without < len(arms.effects):
        raise InputError(
            "The moderators' effects cannot be told from the treatments': too few studies of the same comparison with "
            f"{quote(arms.treatments[arms.control])} differ in them. Leave one out, or choose another --control."
        )
