"""How a design behaves under true curves, beside the usual alternatives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

from clinbayes.core.checks import Check
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import capital, listing, percent
from clinbayes.designs.crm import Accrual, Boin, Clause, Design, ThreePlusThree
from clinbayes.designs.crm.history.follow_up import read_window
from clinbayes.designs.crm.operating import Expectations, TrueCurve, characteristics
from clinbayes.designs.crm.paths import simulated_size, trial_count
from clinbayes.designs.crm.reports import figures
from clinbayes.designs.crm.reports.describe import (
    DoseDesign,
    code_section,
    design_section,
    dose_name,
    dose_rows,
    goal,
    outcome_words,
    require_design,
    risk,
    titled,
    with_event_name,
)
from clinbayes.designs.crm.reports.grid import grids
from clinbayes.designs.crm.reports.methods import design_methods
from clinbayes.designs.crm.states import Plan
from clinbayes.designs.crm.validate import floats
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table

type Truth = Sequence[float] | Sequence[Sequence[float]]

MAX_SCENARIOS, MAX_DRAWN = 1000, 8
_BY_DOSE = ("selected", "patients", "events")
_SHARES = {
    "correct": "Right choice",
    "no_dose": "No dose",
    "overdose_selected": "Too high a dose",
    "untried_selected": "An untried dose",
    "early_stop": "Stops early",
}
_COUNTS = ("sample_size", "total_events", "overdose_patients", "duration")
_ABOUT = {
    "3+3": "The 3+3 design does not use the target, the cohort size or the sample size. It counts as stopping early "
    "when it finds no dose.",
    "BOIN": "BOIN has this design's target, cohorts and sample size, and eliminates a dose that its own patients show "
    "to be unsafe.",
}


@reproducible
def crm_simulate(
    design: Design,
    truth: Truth,
    *,
    window: float | str | None = None,
    accrual: float | None = None,
    trials: int | None = None,
    compare: bool = True,
    jobs: int = 1,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Operating characteristics: exact if the design's states are few enough, and otherwise simulated.

    Parameters
    ----------
    truth
        The true probability at each dose, or a list of such scenarios.
    window, accrual
        For late toxicity: the length of a full follow-up, such as ``6`` or ``"8 weeks"``, and the mean number of
        patients who arrive in that time. Patients are then enrolled while others are being followed, and the results
        include the trial's duration.
    trials
        Simulate this many trials of each scenario, even if exact results are within reach.
    compare
        Add 3+3 and BOIN, for a toxicity target.
    jobs, scheduler
        Processes, or a Dask scheduler's address. Results do not depend on either.

    Examples
    --------
    >>> design = Design(skeleton=[0.05, 0.12, 0.25], target=0.25, patients=12)
    >>> crm_simulate(design, [0.9, 0.9, 0.9]).values["no_dose"] > 0.999
    True
    """
    require_design(design)
    design = design if window is None else design.with_follow_up()
    others: dict[str, Plan] = {}
    if compare and design.outcome == "toxicity":
        others["3+3"] = ThreePlusThree(design.levels, design.start)
        if design.target < Boin.MAX_TARGET:
            others["BOIN"] = Boin(design.levels, design.target, design.start, design.cohort, design.patients)
    report = _simulate(design, others, truth, window, accrual, trials, Settings.of(options), jobs, scheduler)
    return replace(report, sections=[*report.sections, code_section(design)], build_model=design.pymc_model)


@reproducible
def boin_simulate(
    design: Boin,
    truth: Truth,
    *,
    window: float | str | None = None,
    accrual: float | None = None,
    trials: int | None = None,
    compare: bool = True,
    jobs: int = 1,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """BOIN's operating characteristics, beside those of 3+3: exact if its states are few enough.

    The keywords are those of `crm_simulate`. BOIN pauses enrolment until each cohort's follow-up ends, so ``window``
    and ``accrual`` add the trial's duration and change nothing else.

    Examples
    --------
    >>> design = Boin(levels=5, target=0.3, patients=30)
    >>> round(boin_simulate(design, [0.05, 0.15, 0.3, 0.45, 0.6]).values["correct"], 2)
    0.55
    """
    require_design(design, Boin)
    others: dict[str, Plan] = {"3+3": ThreePlusThree(design.levels, design.start)} if compare else {}
    return _simulate(design, others, truth, window, accrual, trials, Settings.of(options), jobs, scheduler)


def _simulate(
    design: DoseDesign,
    others: dict[str, Plan],
    truth: Truth,
    window: float | str | None,
    per_window: float | None,
    trials: int | None,
    settings: Settings,
    jobs: int,
    scheduler: str | None,
) -> Report:
    if design.patients is None:
        raise InputError("Operating characteristics need the sample size. Give it, as in --patients 24.")
    simulated_size(design)
    design = with_event_name(design, settings)  # type: ignore[type-var]
    trials = None if trials is None else trial_count(trials, design.levels)
    scenarios, accrual = _scenarios(design, truth), _accrual(window, per_window)
    own_name = "BOIN" if isinstance(design, Boin) else "CRM"
    plans = {own_name: design, **others}
    found = characteristics(list(plans.values()), scenarios, trials, settings.seed, jobs, scheduler, accrual)
    results = dict(zip(plans, found, strict=True))

    summaries, by_dose = [], []
    for index, scenario in enumerate(scenarios):
        for name, each in results.items():
            head = {"scenario": index + 1, "design": name}
            summaries.append(head | _summary(each[index], scenario))
            for i, row in enumerate(dose_rows(design)[0]):
                by_dose.append(head | row | {"truth": scenario.truth[i]} | _numbers(each[index], _BY_DOSE, i))
    ours = [row for row in summaries if row["design"] == own_name]
    keys = [key for key in ours[0] if key not in ("scenario", "design")]
    values = {key: [row[key] for row in ours] if len(ours) > 1 else ours[0][key] for key in keys}
    values |= {"exact": ours[0]["exact"], "trials": ours[0]["trials"]}
    totals = [result.means["selected"].sum() + result.means["no_dose"] for each in found for result in each]
    lost = max(abs(total - 1) for total in totals)

    overall = [*_overall(design, summaries, accrual), *([" ".join(map(_ABOUT.__getitem__, others))] if others else [])]
    overall += [_timing(design, accrual, list(others))] if accrual else []
    sections = [
        Section("Scenarios by dose", [*grids(design, scenarios, found[0]), _figure(design, scenarios, by_dose)]),
        Section("Overall", overall),
        design_section(design),
        Section("Each design by dose", _by_dose(design, by_dose), detail=True),
    ]
    return Report(
        titled(f"operating characteristics of the {own_name} design", settings),
        _answer(design, ours, accrual),
        sections,
        settings,
        _method(results, too_many_states=trials is None and not (accrual and own_name == "CRM")),
        values=values,
        checks=[Check.close("every trial is counted", 1 + lost, 1, 1e-9, "The shares, with no dose, sum to 1.")],
        question=f"How often does this design find the {goal(design, settings)}, and how safely?",
        first_page=("selection", "grid"),
        seeded=any(each[0].trials for each in found),
        methods=" ".join(
            [design_methods(design, settings, bool(accrual)), _evaluation(design, scenarios, list(others), accrual)]
        ),
    )


def _evaluation(design: DoseDesign, scenarios: Sequence[TrueCurve], others: list[str], accrual: Accrual | None) -> str:
    """What was computed, for the methods paragraph."""
    count = f"{len(scenarios):,} scenario{'s' * (len(scenarios) > 1)}"
    rivals = f", and compared with those of {listing(others)}" if others else ""
    return (
        f"Operating characteristics were found for cohorts of {design.cohort} under {count} of the true "
        f"{outcome_words(design).chance}{rivals}."
    ) + (f" {_timing(design, accrual, others)}" if accrual else "")


def _accrual(window: float | str | None, per_window: float | None) -> Accrual | None:
    if window is None and per_window is None:
        return None
    if window is None or per_window is None:
        raise InputError(
            "Give both the length of a full follow-up and the patients who arrive in that time, as in "
            "--window 8weeks --accrual 4."
        )
    length, unit = read_window(window)
    return Accrual(length, per_window, unit)


def _scenarios(design: DoseDesign, truth: Any) -> list[TrueCurve]:
    curves = truth.to_numpy() if hasattr(truth, "to_numpy") else truth
    if isinstance(curves, str | Real) or not 0 < len(curves) <= MAX_SCENARIOS:
        raise InputError(f"The truth is a probability for each dose, or a list of up to {MAX_SCENARIOS:,} such lists.")
    curves = [floats(curve, "The truth") for curve in ([curves] if isinstance(curves[0], Real) else curves)]
    for index, curve in enumerate(curves, start=1):
        if len(curve) != design.levels:
            raise InputError(f"Scenario {index} has {len(curve)} values for {design.levels} doses. Give one for each.")
        if wrong := [p for p in curve if not 0 <= p <= 1]:
            raise InputError(f"Scenario {index}: {wrong[0]:g} is not a probability. Write 0.25 for 25%.")
    return [TrueCurve.of(curve, design.target, design.outcome) for curve in curves]


def _numbers(result: Expectations, keys: Sequence[str], at: Any = ()) -> dict[str, float]:
    kinds = {"": result.means, "_error": result.errors}
    return {key + suffix: float(kind[key][at]) for key in keys for suffix, kind in kinds.items()}


def _summary(result: Expectations, scenario: TrueCurve) -> dict[str, Any]:
    stops = {Clause.key(rule): float(share) for rule, share in zip(Clause, result.means["stops"], strict=True) if share}
    head = {"right_dose": scenario.right or None, "exact": result.trials is None, "trials": result.trials}
    return head | _numbers(result, [key for key in (*_SHARES, *_COUNTS) if key in result.means]) | {"stops": stops}


def _answer(design: DoseDesign, rows: Sequence[Row], accrual: Accrual | None) -> str:
    def span(key: str, write: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys(write(end(row[key] for row in rows)) for end in (min, max)))

    right = dose_name(design, rows[0]["right_dose"]) if rows[0]["right_dose"] else "no dose"
    if len(rows) > 1:
        opening = f"Over {len(rows)} scenarios, the design makes the right choice"
    else:
        opening = f"The design makes the right choice, {right},"
    source = "exact" if rows[0]["exact"] else f"from {rows[0]['trials']:,} simulated trials"
    lasts = ""
    if accrual:
        unit = accrual.unit or f"units of time, where the follow-up window is {accrual.window:g}"
        lasts = f" Its mean duration is {span('duration', '{:.1f}'.format)} {unit}."
    return (
        f"{opening} in {span('correct', percent)} of trials, "
        f"selects too high a dose in {span('overdose_selected', percent)} and no dose in {span('no_dose', percent)}. "
        f"On average it treats {span('sample_size', '{:.1f}'.format)} of at most {design.patients} patients, "
        f"{span('overdose_patients', '{:.1f}'.format)} of them above the right dose.{lasts} "
        f"These figures are {source}."
    )


def _method(results: dict[str, list[Expectations]], too_many_states: bool) -> str:
    trials = {name: each[0].trials for name, each in results.items()}
    exact = [name for name in trials if not trials[name]]
    simulated = [name for name in trials if trials[name]]
    sentences = (
        [f"The results for {listing(exact)} are exact, as every possible outcome was followed."] if exact else []
    )
    if simulated:
        why = ", because there are too many states for exact results" if too_many_states else ""
        sentences.append(
            f"The results for {listing(simulated)} are from {trials[simulated[0]]:,} simulated trials of each "
            f"scenario{why}; ± marks a Monte Carlo standard error."
        )
    return " ".join(sentences)


def _timing(design: DoseDesign, accrual: Accrual, others: list[str]) -> str:
    window = f"{accrual.window:g} {accrual.unit or ''}".strip()
    sentences = [f"Patients arrive at random, {accrual.per_window:g} on average in each follow-up window of {window}."]
    if isinstance(design, Design):
        sentences.append(
            f"{capital(outcome_words(design).one)} is equally likely at any time in the window. The CRM chooses each "
            "cohort's dose when its first patient arrives, and counts a patient in follow-up by the share of the "
            "window completed. A stop is confirmed, or lifted, once all follow-up has ended."
        )
    if pausing := others if isinstance(design, Design) else ["BOIN", *others]:
        sentences.append(
            f"With {listing(pausing)}, enrolment pauses until each cohort's follow-up ends, and there is no "
            "waiting list."
        )
    return " ".join([*sentences, "The duration runs from the trial's opening to the end of the last patient's window."])


def _column(key: str) -> Callable[[Row], str]:
    scale, unit = (100, "%") if key in ("selected", *_SHARES) else (1, "")
    return lambda row: (
        f"{scale * row[key]:.1f}{unit}" + (f" ± {scale * row[f'{key}_error']:.2f}" if row[f"{key}_error"] else "")
    )


def _first_columns(rows: Sequence[Row]) -> dict[str, Any]:
    return ({"Scenario": "scenario"} if rows[-1]["scenario"] > 1 else {}) | {"Design": "design"}


def _overall(design: DoseDesign, summaries: Sequence[Row], accrual: Accrual | None) -> list[Block]:
    choices = _first_columns(summaries) | {"Right dose": lambda row: str(row["right_dose"] or "none")}
    choices |= {heading: _column(key) for key, heading in _SHARES.items()}
    headings = ["Patients", outcome_words(design).heading, "Patients above the right dose"]
    if accrual:
        headings.append(f"Duration ({accrual.unit})" if accrual.unit else "Duration")
    means = _first_columns(summaries) | {heading: _column(key) for key, heading in zip(_COUNTS, headings, strict=False)}
    kept = ("scenario", "design", *_COUNTS)
    counts = [{key: row[key] for key in row if key.removesuffix("_error") in kept} for row in summaries]
    return [
        Table("designs", "The percentage of trials with each result.", summaries, choices),
        Table("allocation", "Mean numbers in one trial.", counts, means),
    ]


def _figure(design: DoseDesign, scenarios: Sequence[TrueCurve], by_dose: Sequence[Row]) -> Figure:
    which = f", in the first {MAX_DRAWN} scenarios" if len(scenarios) > MAX_DRAWN else ""
    right_doses = [scenario.right for scenario in scenarios[:MAX_DRAWN]]
    caption = f"The dose selected and the patients treated{which}. * marks the right choice."
    return Figure("selection", caption, lambda: figures.shares(design, by_dose, right_doses))


def _by_dose(design: DoseDesign, by_dose: Sequence[Row]) -> list[Block]:
    """The grid's numbers with their errors, a row for each dose; and the same for the other designs."""
    words, own_name = outcome_words(design), by_dose[0]["design"]
    columns = _first_columns(by_dose) | dose_rows(design)[1] | {f"True {words.chance}": risk("truth")}
    columns |= {"Selected": _column("selected"), "Patients": _column("patients"), words.heading: _column("events")}
    ours, others = ([row for row in by_dose if (row["design"] == own_name) == own] for own in (True, False))
    tables: list[Block] = [Table("doses", "The share of trials that select each dose, and mean counts.", ours, columns)]
    return [*tables, Table("comparators", "The same for the other designs.", others, columns)] if others else tables
