"""Omeprazole in neonates: what is the least dose that controls acid reflux in 95% of those born before 32 weeks?

Kaguelidou et al. (PLOS ONE 2016;11:e0166207) gave each cohort the dose whose estimated success was nearest 95%,
by the continual reassessment method. The paper states no model and no prior. The one here is a reconstruction,
chosen because it reproduces the paper's Table 3.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb

DOSES = [1, 1.5, 2, 2.5, 3]  # mg/kg/day
SKELETON = [0.5, 0.7, 0.85, 0.95, 0.99]  # prior guesses of success
TARGET = 0.95
# Table 3, by cohort: the dose, the successes and the patients. The paper reports the last dose as an allocation error.
COHORTS = [(2, 3, 3), (1, 2, 3), (2, 2, 3), (2.5, 3, 3), (2.5, 3, 3), (2.5, 3, 3)]
COHORTS += [(2, 3, 3), (2, 3, 3), (2, 2, 3), (2.5, 2, 2), (2, 1, 1)]


def curve() -> Any:
    """The probability of success at each dose: logistic in failure, with the intercept fixed at 3."""
    slope = pm.Exponential("slope", 1)
    labels = pm.math.logit(1 - np.array(SKELETON)) - 3
    return 1 - pm.math.sigmoid(3 + slope * labels)


def model(cohorts: int | None = None) -> pm.Model:
    """The curve, with the outcomes of the first ``cohorts``, or of the whole trial."""
    successes, patients = ([sum(c[k] for c in COHORTS[:cohorts] if c[0] == dose) for dose in DOSES] for k in (1, 2))
    with pm.Model(coords={"dose": range(1, len(DOSES) + 1)}) as omeprazole:
        efficacy = pm.Deterministic("efficacy", curve(), dims="dose")
        pm.Binomial("successes", n=patients, p=efficacy, observed=successes)
    return omeprazole


def design() -> cb.crm.Design:
    """The paper's rule is the nearest dose and no more. It gives no thresholds for its stops, so they are off."""
    rules: dict[str, Any] = {"no_skipping": False, "coherent": False, "safety_stop": False}
    return cb.crm.Design(model=curve, doses=DOSES, target=TARGET, outcome="efficacy", estimate="plugin", **rules)


# Table 3 after each cohort: estimated success at 1 to 2.5 mg/kg/day, then the dose in bold. Its column for
# 3 mg/kg/day, which nobody had, is all 1s; that follows the text's prior of 100% and not the table's 0.99.
PUBLISHED = [
    "0.931 0.985 0.997 1.000  1",
    "0.730 0.893 0.965 0.993  2",
    "0.540 0.741 0.879 0.963  2.5",
    "0.568 0.769 0.897 0.970  2.5",
    "0.589 0.787 0.909 0.975  2",
    "0.606 0.802 0.918 0.978  2",
    "0.638 0.828 0.933 0.983  2",
    "0.633 0.848 0.943 0.986  2",
    "0.586 0.784 0.907 0.974  2.5",
    "0.591 0.789 0.910 0.975  2.5",
    "0.598 0.795 0.914 0.977  2.5",
]
MISPRINTS = {(8, 1): "0.663"}  # by cohort and dose; the printed value falls after three successes
SOURCE = "PLOS ONE 2016;11:e0166207, Table 3."
FINGERPRINT = -467.2983231  # of the model after each cohort; after an edit, the published checks are skipped


def replay(plan: cb.crm.Design, history: cb.crm.History) -> list[dict[str, Any]]:
    """After each cohort: the estimates, the dose that the rule gives next, and the dose that the trial gave."""
    states = history.replay[1:]
    estimates, advised = plan.fit(states).estimate, plan.decide(states).next_dose
    given = [dose for dose, _, _ in COHORTS[1:]] + [None]
    return [
        {"cohort": k + 1, "dose": dose, "successes": successes, "patients": patients}
        | {f"at {amount:g}": estimate for amount, estimate in zip(DOSES, estimates[k], strict=True)}
        | {"rule": DOSES[advised[k] - 1] if advised[k] else None, "given": given[k]}
        for k, (dose, successes, patients) in enumerate(COHORTS)
    ]


def compare(rows: list[dict[str, Any]]) -> list[cb.Check]:
    """Check each printed cell to its last digit, and set the printed row beside ours."""
    checks = []
    for row, line in zip(rows, PUBLISHED, strict=False):
        *cells, row["printed_dose"] = line.split()
        for dose, text in zip(DOSES, cells, strict=False):
            right, key = MISPRINTS.get((row["cohort"], dose)), f"at {dose:g}"  # type: ignore[arg-type]
            name = f"cohort {row['cohort']}, {dose:g} mg/kg/day"
            checks.append(cb.published.printed(name, row[key], text, SOURCE, right=right))
            row[f"printed {key}"] = text + "*" * bool(right)
    return checks


def replay_section(rows: list[dict[str, Any]], as_published: bool) -> cb.Section:
    """The replay, with the paper's numbers in brackets while the model and data are still the paper's."""

    def beside(key: str, printed: str, style: str) -> Any:
        return lambda row: (
            ("–" if row[key] is None else format(row[key], style)) + (f" ({row[printed]})" if printed in row else "")
        )

    rows = [{key: value for key, value in row.items() if as_published or "printed" not in key} for row in rows]
    columns: dict[str, Any] = {"Cohort": "cohort", "Dose": beside("dose", "", "g")}
    columns["Successes"] = "{successes}/{patients}".format_map
    columns |= {f"At {dose:g}": beside(f"at {dose:g}", f"printed at {dose:g}", ".3f") for dose in DOSES}
    columns |= {"Rule gives": beside("rule", "printed_dose", "g"), "Trial gave": beside("given", "", "g")}
    blocks: list[Any] = [cb.Table("replay", "Plug-in estimates of success, then the next dose.", rows, columns)]
    if left := [str(row["cohort"] + 1) for row in rows[:-1] if row["given"] != row["rule"]]:
        blocks.append(f"The trial left its own rule at cohort{'s' * (len(left) > 1)} {cb.text.listing(left)}.")
    if as_published:
        blocks.append(
            "The paper's numbers are in brackets. It states no model: ours is a reconstruction, which matches 43 of "
            "the 44 cells to 0.001, and the starred one is almost certainly a misprint. The paper calls them posterior "
            "means, but they are the curve at the slope's posterior mean. After cohorts 5 and 6 it marks 2 mg/kg/day, "
            "though 2.5 is nearer the target. It reports cohort 11 as an allocation error. Its final interval at 2.5 "
            "mg/kg/day is 0.903 to 0.997."
        )
    return cb.Section("Cohort by cohort", blocks)


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Replay the trial through the design, and check the final posterior by NUTS and the reference sampler."""
    settings, plan, final = cb.Settings(**options), design(), model()
    outcomes = " ".join(f"{DOSES.index(dose) + 1}{'E' * y}{'N' * (n - y)}" for dose, y, n in COHORTS)
    history = cb.crm.read_history(plan, outcomes)
    engines, _ = cb.run_engines(final, settings.seed, only=["NUTS", "Metropolis"])
    nuts, rows = engines["NUTS"], replay(plan, history)
    # The design assumes binomial outcomes. If model() says otherwise, its replay is not this model's.
    same = abs(cb.published.fingerprint(final) - cb.published.fingerprint(plan.pymc_model(history.now))) < 1e-6
    guard = cb.Check.that("the design's model is model()", same, advice="The replay needs a binomial likelihood.")
    published = cb.published.if_unchanged(compare(rows), FINGERPRINT, *map(model, range(1, len(COHORTS) + 1)))
    as_published = published[0].status != "skip" and TARGET == 0.95
    answer, sections, values = "The design does not describe this model, so no dose is chosen.", [], {}
    if same:
        report = cb.crm_next(plan, outcomes, **options)
        engines, values = {"integration": plan.posterior(history.now)} | engines, dict(report.values)
        sections = [replay_section(rows, as_published), report.sections[0]]
        sections.append(cb.Section("Patients", [report.blocks(cb.Figure)["history"]]))
        answer = report.answer
        if best := values["mtd"]:
            success = report.estimates[f"efficacy[{best}]"]
            answer = (
                f"The minimum effective dose is {DOSES[best - 1]:g} mg/kg/day. Its plug-in estimate of success is "
                f"{rows[-1][f'at {DOSES[best - 1]:g}']:.1%}, and the posterior median {success.text(100, '%')}."
            )
    first, names = next(iter(engines.values())), [rv.name for rv in final.free_RVs]
    code: list[Any] = [cb.Code.of(curve), cb.Code.of(model), cb.engines_table(engines, names, settings)]
    return cb.Report(
        "Omeprazole in neonates: the minimum effective dose",
        answer,
        [*sections, cb.Section("Model and engines", code), cb.diagnostics.diagnostics_section(nuts, names)],
        settings,
        " ".join(each.method for each in engines.values()),
        {name: first.summary(name, settings.level, settings.interval) for name in first.names()},
        values=values,
        checks=[guard, *cb.agreement(engines, names), *published],
        posterior=nuts,
    )


if __name__ == "__main__":
    cb.main(run)
