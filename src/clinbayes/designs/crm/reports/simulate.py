"""How a design behaves under true curves, beside 3+3 and BOIN."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Unpack

from clinbayes.core.checks import Check
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import listing, percent
from clinbayes.designs.crm import Boin, Clause, Design, ThreePlusThree
from clinbayes.designs.crm.operating import MARGIN, Expectations, TrueCurve, characteristics
from clinbayes.designs.crm.paths import MAX_SIMULATED_PATIENTS, MAX_TRIALS
from clinbayes.designs.crm.reports import figures
from clinbayes.designs.crm.reports.describe import (
    cell,
    code_section,
    design_section,
    dose_name,
    dose_rows,
    require_design,
)
from clinbayes.designs.crm.states import Plan
from clinbayes.designs.crm.validate import floats, whole
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Row, Section, Table

MAX_SCENARIOS, MAX_DRAWN = 1000, 8
_BY_DOSE = ("selected", "patients", "events")
_SHARES = {
    "correct": "Right choice",
    "no_dose": "No dose",
    "overdose_selected": "Too high a dose",
    "untried_selected": "An untried dose",
    "early_stop": "Stops early",
}
_COUNTS = {"sample_size": "Patients", "total_events": "Events", "overdose_patients": "Patients above the right dose"}


@reproducible
def crm_simulate(
    design: Design,
    truth: Sequence[float] | Sequence[Sequence[float]],
    *,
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
    settings = Settings.of(options)
    require_design(design)
    if design.patients is None:
        raise InputError("Operating characteristics need the sample size. Give it, as in --patients 24.")
    whole(design.patients, "The sample size of a simulated trial", MAX_SIMULATED_PATIENTS)
    trials = None if trials is None else whole(trials, "The number of trials", MAX_TRIALS)
    scenarios = _scenarios(design, truth)
    plans: dict[str, Plan] = {"CRM": design}
    if compare and design.outcome == "toxicity":
        plans["3+3"] = ThreePlusThree(design.levels, design.start)
        if design.target < Boin.MAX_TARGET:
            plans["BOIN"] = Boin(design.levels, design.target, design.start, design.cohort, design.patients)
    found = characteristics(list(plans.values()), scenarios, trials, settings.seed, jobs, scheduler)
    results = dict(zip(plans, found, strict=True))

    summaries, by_dose = [], []
    for index, scenario in enumerate(scenarios):
        for name, each in results.items():
            head = {"scenario": index + 1, "design": name}
            summaries.append(head | _summary(each[index], scenario))
            for i, row in enumerate(dose_rows(design)[0]):
                by_dose.append(head | row | {"truth": scenario.truth[i]} | _numbers(each[index], _BY_DOSE, i))
    ours = [row for row in summaries if row["design"] == "CRM"]
    keys = [key for key in ours[0] if key not in ("scenario", "design")]
    values = {key: [row[key] for row in ours] if len(ours) > 1 else ours[0][key] for key in keys}
    values |= {"exact": ours[0]["exact"], "trials": ours[0]["trials"]}
    totals = [result.means["selected"].sum() + result.means["no_dose"] for each in found for result in each]
    lost = max(abs(total - 1) for total in totals)
    method = _method(results, forced=trials is not None)
    return Report(
        "Operating characteristics of a dose-finding design",
        _answer(design, ours),
        [*_sections(design, summaries, by_dose), design_section(design), code_section(design)],
        settings,
        method,
        values=values,
        checks=[Check.close("every trial is counted", 1 + lost, 1, 1e-9, "The shares, with no dose, sum to 1.")],
        build_model=design.pymc_model,
    )


def _scenarios(design: Design, truth: Any) -> list[TrueCurve]:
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
    return head | _numbers(result, (*_SHARES, *_COUNTS)) | {"stops": stops}


def _answer(design: Design, rows: Sequence[Row]) -> str:
    def span(key: str, write: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys(write(end(row[key] for row in rows)) for end in (min, max)))

    right = dose_name(design, rows[0]["right_dose"]) if rows[0]["right_dose"] else "no dose"
    if len(rows) > 1:
        opening = f"Over {len(rows)} scenarios the design makes the right choice"
    else:
        opening = f"The design makes the right choice, {right},"
    source = "exact" if rows[0]["exact"] else f"from {rows[0]['trials']:,} simulated trials"
    return (
        f"{opening} in {span('correct', percent)} of trials, "
        f"selects too high a dose in {span('overdose_selected', percent)} and no dose in {span('no_dose', percent)}. "
        f"On average it treats {span('sample_size', '{:.1f}'.format)} of at most {design.patients} patients, "
        f"{span('overdose_patients', '{:.1f}'.format)} of them above the right dose. These figures are {source}."
    )


def _method(results: dict[str, list[Expectations]], forced: bool) -> str:
    trials = {name: each[0].trials for name, each in results.items()}
    exact = [name for name in trials if not trials[name]]
    simulated = [name for name in trials if trials[name]]
    sentences = [f"{listing(exact)}: exact, by following every outcome and merging paths."] if exact else []
    if simulated:
        why = "" if forced else ", because there are too many states for exact results"
        sentences.append(
            f"{listing(simulated)}: {trials[simulated[0]]:,} simulated trials of each scenario{why}; "
            "± marks a Monte Carlo standard error."
        )
    return " ".join(sentences)


def _sections(design: Design, summaries: Sequence[Row], by_dose: Sequence[Row]) -> list[Section]:
    def column(key: str) -> Callable[[Row], str]:
        scale, unit, places = (100, "%", 1) if key in ("selected", *_SHARES) else (1, "", 2)
        return lambda row: (
            f"{scale * row[key]:.{places}f}{unit}"
            + (f" ± {scale * row[f'{key}_error']:.2f}" if row[f"{key}_error"] else "")
        )

    count = summaries[-1]["scenario"]
    first: dict[str, Any] = {"Scenario": "scenario"} if count > 1 else {}
    doses = dose_rows(design)[1] | {f"True {design.outcome}": cell("truth", "g"), "Selected": column("selected")}
    doses |= {"Patients": column("patients"), "Events": column("events")}
    each: dict[str, Any] = first | {"Design": "design"}
    choices = each | {"Right dose": lambda row: str(row["right_dose"] or "none")}
    choices |= {heading: column(key) for key, heading in _SHARES.items()}
    hopeless = "all are above it" if design.outcome == "toxicity" else "all are below it"
    caption = (
        f"Shares of trials. The right dose is the one whose true {design.outcome} is nearest the target, or none if "
        f"{hopeless} by over {MARGIN:g}."
    )
    counts = [
        {k: row[k] for k in ("scenario", "design", *_COUNTS, *(f"{c}_error" for c in _COUNTS))} for row in summaries
    ]
    blocks: list[Block] = [
        Table("designs", caption, summaries, choices),
        Table(
            "allocation", "Means for one trial.", counts, each | {text: column(key) for key, text in _COUNTS.items()}
        ),
    ]
    if others := [row for row in by_dose if row["design"] != "CRM"]:
        blocks.append(
            "3+3 takes no notice of the target, the cohort size or the sample size; it stops early when it finds no "
            "dose. BOIN has this design's target, cohorts and sample size, and eliminates a dose that its own patients "
            "show to be unsafe."
        )
    caption = "Selection and allocation" + (f", in the first {MAX_DRAWN} scenarios." if count > MAX_DRAWN else ".")
    blocks.append(Figure("selection", caption, lambda: figures.shares(design, by_dose, min(count, MAX_DRAWN))))
    ours = [row for row in by_dose if row["design"] == "CRM"]
    table = Table("doses", "The share of trials that select each dose, and mean counts.", ours, first | doses)
    sections = [Section("By dose", [table]), Section("Overall", blocks)]
    table = Table("comparators", "", others, each | doses)
    return [*sections, Section("Other designs by dose", [table], detail=True)] if others else sections
