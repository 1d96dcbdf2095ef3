"""Two adaptive COVID-19 trials with ordered outcomes: REMAP-CAP's result, and ATTACC's design.

REMAP-CAP (NEJM 2021;384:1491) compared two IL-6 antagonists with usual care on days free of organ support, with
death as the worst level. Its patient data are not public, so its adjusted odds ratios cannot be reproduced: we
analyse its deaths alone. ATTACC (Houston et al., Clin Trials 2020;17:491) tested heparin with stops for
superiority, futility and harm. We run its published thresholds under a schedule and event rates of our own.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb

PRIOR = cb.priors.Normal(0, 2)  # on each log odds ratio; ours, not either trial's

# REMAP-CAP: died in hospital, survived; the control first. The counts are from secondary reports of the paper, and
# match its 35.8%, 28% and 22.2%.
DEATHS = {"Control": (142, 255), "Tocilizumab": (98, 252), "Sarilumab": (10, 35)}
ADJUSTED = {"Tocilizumab": "1.64 (1.25 to 2.14), >99.9%", "Sarilumab": "1.76 (1.17 to 2.91), 99.5%"}

# ATTACC, as published: superiority at P(OR > 1) of 0.99, futility under P(OR > 1.2) of 0.10, harm over P(OR < 1)
# of 0.90, with response-adaptive allocation and at most 3,000 patients.
PUBLISHED: dict[str, Any] = {"superiority": 0.99, "futility": 0.10, "important": 1.2, "harm": 0.90, "adaptive": True}
# Our assumptions: the looks, and the control arm's chances of death, invasive ventilation and neither by day 30.
ASSUMED: dict[str, Any] = {"looks": (600, 1200, 1800, 2400, 3000), "control": (0.125, 0.125, 0.75)}
ODDS_RATIOS, TYPE_1_ERROR = (0.8, 1.2, 1.35, 1.5), 0.025


def model(counts: Any) -> pm.Model:
    """Proportional odds, for counts shaped (arm, level): the control first, and the worst level first."""
    arms, levels = np.shape(counts)
    with pm.Model() as ordered:
        # Midway between the arms, the levels are uniform Dirichlet: each takes a beta share of those not yet placed.
        hazard = pm.Beta("hazard", 1, np.arange(levels - 1, 0, -1))
        above = pm.math.exp(pm.math.cumsum(pm.math.log(1 - hazard)))
        log_or = PRIOR.to_pymc("log_or", shape=arms - 1)
        pm.Deterministic("or", pm.math.exp(log_or))
        shift = ((np.eye(arms)[:, 1:] - 1 / arms) * log_or).sum(axis=1, keepdims=True)
        better = pm.math.sigmoid(pm.math.logit(above) + shift)
        steps = np.eye(levels - 1, levels, 1) - np.eye(levels - 1, levels)
        p = np.eye(levels)[0] + (better[:, :, None] * steps).sum(axis=1)
        pm.Multinomial("patients", np.sum(counts, axis=1), p, observed=np.array(counts))
    return ordered


def fit(counts: Any, seed: int) -> cb.Posterior:
    """Integrate the model if it is small, and otherwise sample it."""
    each = model(counts)
    size = sum(np.prod(variable.type.shape) for variable in each.free_RVs)
    return cb.integrate(each, seed=seed, tolerance=1e-3) if size <= 3 else cb.sample(each, seed=seed)


def approximation(settings: cb.Settings) -> list[cb.Check]:
    """Check that the simulation's model is `model`, and that its shortcut is accurate at an invented first look."""
    if not isinstance(PRIOR, cb.priors.Normal):
        return [cb.Check.that("the simulation's model is the PyMC model", False, advice="It needs a normal prior.")]
    outcome, control = cb.monitoring.Ordinal(PRIOR, important=PUBLISHED["important"]), np.array(ASSUMED["control"])
    counts = np.round(np.array([control, outcome.shifted(control, 1.5)]) * ASSUMED["looks"][0] / 2).astype(int)
    rng = settings.rng()
    at = {"hazard": rng.uniform(0.1, 0.6, (9, control.size - 1)), "log_or": rng.normal(size=(9, 1))}

    def by_hand(point: cb.State) -> Any:
        above = np.cumprod(1 - point["hazard"], axis=1)
        levels = -np.diff(above, prepend=1, append=0)
        return outcome.log_density(counts, levels, point["log_or"]) + np.log(above[:, :-1]).sum(axis=1)

    guard = cb.check_density("the simulation's model is the PyMC model", model(counts), by_hand, at)
    if guard.status == "fail":
        return [guard]
    exact = fit(counts, settings.seed)
    checks = [guard, *(check.about("first look") for check in exact.checks)]
    for ratio, quick in zip((1, outcome.important), outcome.chances(counts[None])[:2, 0], strict=True):
        full = exact.probability("or[0]", above=ratio)
        name = f"first look: the simulation's P(OR > {ratio:g})"
        checks.append(cb.Check.close(name, quick, full.value, 0.002 + 4 * full.error, "The PyMC posterior."))
    return checks


def attacc(**options: Unpack[cb.Options]) -> tuple[str, list[cb.Section]]:
    """Simulate the design, then find the threshold that would give the wanted type I error."""
    design: Any = {"outcome": "ordinal", "prior": PRIOR, **PUBLISHED, **ASSUMED, **options}
    report, tuned = cb.sequential(odds_ratio=ODDS_RATIOS, **design), cb.sequential(calibrate=TYPE_1_ERROR, **design)
    caveat = (
        "The thresholds and the largest size are ATTACC's. The looks, the event rates, the priors and the allocation "
        "formula are our assumptions, and we ignore its D-dimer subgroups: these are not the trial's own figures."
    )
    first, *rest = report.sections
    opening = cb.Section("ATTACC, under our assumptions", [caveat, *first.blocks, tuned.answer])
    return report.answer, [opening, *rest]


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Analyse REMAP-CAP's deaths, and simulate ATTACC."""
    settings, guards = cb.Settings(**options), approximation(cb.Settings(**options))
    posterior, (control, *arms) = fit(list(DEATHS.values()), settings.seed), DEATHS
    laws = {arm: posterior[f"or[{index}]"] for index, arm in enumerate(arms)}
    summaries = {arm: law.summary(settings.level, settings.interval) for arm, law in laws.items()}
    rows: list[Any] = [
        {"arm": arm, "deaths": f"{DEATHS[arm][0]}/{sum(DEATHS[arm])}", **summaries[arm].row()}
        | {"superiority": law.probability(above=1), "adjusted": ADJUSTED.get(arm, "")}
        for arm, law in laws.items()
    ]
    columns: dict[str, Any] = {"Arm": "arm", "Deaths": "deaths", "Odds ratio of survival": cb.interval_cell()}
    columns |= {"P(superior)": "superiority", "NEJM: adjusted, all levels": "adjusted"}
    caption = (
        f"Against {DEATHS[control][0]}/{sum(DEATHS[control])} deaths on {control.lower()}; medians, each with its "
        f"{settings.label}, under the prior {PRIOR} on the log odds ratio. The paper's odds ratios are adjusted and "
        "use every level of its outcome. They cannot be reproduced from public data, and are shown for context only."
    )
    axis = cb.plots.Axis("Odds ratio of survival", log=True)
    figure = cb.Figure("remap_cap", caption, lambda: cb.blocks.intervals_plot(summaries, axis, [1]))
    answer = "On REMAP-CAP's deaths alone, the probability of superiority is "
    answer += cb.text.listing(f"{row['superiority']} for {row['arm']}" for row in rows) + "."
    design = [cb.Section("ATTACC", ["Left out: the simulation does not follow the model below."])]
    if all(check.status != "fail" for check in guards):
        summary, design = attacc(**options)
        answer += f" ATTACC's rules, under our assumed schedule and event rates: t{summary[1:]}"
    return cb.Report(
        "Adaptive trials: REMAP-CAP and ATTACC",
        answer,
        [
            cb.Section("REMAP-CAP: deaths in hospital", [cb.Table("remap_cap", caption, rows, columns), figure]),
            *design,
            cb.Section("Model", [cb.Code.of(model)], detail=True),
            *([cb.diagnostics.diagnostics_section(posterior, ["or"])] if posterior.sampled else []),
        ],
        settings,
        f"{posterior.method} ATTACC by simulation.",
        {f"or[{arm}]": summary for arm, summary in summaries.items()},
        {f"or[{row['arm']}] > 1": row["superiority"] for row in rows},
        checks=[*posterior.checks, *guards],
        posterior=posterior,
    )


if __name__ == "__main__":
    cb.main(run)
