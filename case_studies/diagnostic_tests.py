"""Imperfect tests: what does one result mean, and how many people in Santa Clara had been infected?

In April 2020, 50 of 3,330 people in Santa Clara County tested positive for antibodies to SARS-CoV-2. False positives
alone could come close to that. Gelman and Carpenter (JRSS C 2020;69:1269, accepted manuscript) carry the uncertainty
in the test's accuracy through to the prevalence, first with one validation sample and then with sixteen.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb

POSITIVE, TESTED = 50, 3330
# Correct results out of known samples: first as pooled in the survey's first report, then study by study.
POOLED = {"specificity": (399, 401), "sensitivity": (103, 122)}
STUDIES = {
    "specificity": [
        (368, 371), (30, 30), (70, 70), (1102, 1102), (300, 300), (311, 311), (500, 500),
        (198, 200), (99, 99), (29, 31), (146, 150), (105, 108), (50, 52),
    ],
    "sensitivity": [(78, 85), (27, 37), (25, 35)],
}  # fmt: skip
SCALES = (0.3, 1.0)  # of the half-normal priors on the sd between studies
ONE_PERSON: Any = {"sensitivity": 0.95, "specificity": 0.95, "pretest": 0.01}  # the paper's opening example


def model() -> pm.Model:
    """The simple model: one sensitivity and one specificity."""
    with pm.Model() as simple:
        prevalence = pm.Uniform("prevalence", 0, 1)
        rates = {name: pm.Uniform(name, 0, 1) for name in POOLED}
        for name, (correct, total) in POOLED.items():
            pm.Binomial(f"{name}_correct", total, rates[name], observed=correct)
        positive = prevalence * rates["sensitivity"] + (1 - prevalence) * (1 - rates["specificity"])
        pm.Binomial("positives", TESTED, positive, observed=POSITIVE)
    return simple


def hierarchy(scale: float) -> pm.Model:
    """Each study has its own rates, and the survey's site is one more study, with no validation data."""
    with pm.Model() as varying:
        site = {}
        for name, studies in STUDIES.items():
            correct, total = np.transpose(studies)
            mu = pm.Normal(f"mu_{name}", 4, 2)
            sigma = pm.HalfNormal(f"sigma_{name}", pm.Data(f"scale_{name}", scale))
            logits = mu + sigma * pm.Normal(f"z_{name}", shape=len(studies) + 1)
            pm.Binomial(f"{name}_correct", total, logit_p=logits[1:], observed=correct)
            site[name] = pm.Deterministic(name, pm.math.sigmoid(logits[0]))
        # This is prevalence ~ Uniform(0, 1). The survey fixes its odds times the sensitivity, so NUTS moves on that.
        offset = pm.math.log(site["sensitivity"])
        prevalence = pm.Deterministic("prevalence", pm.math.sigmoid(pm.Logistic("found", offset, 1) - offset))
        positive = prevalence * site["sensitivity"] + (1 - prevalence) * (1 - site["specificity"])
        pm.Binomial("positives", TESTED, positive, observed=POSITIVE)
    return varying


# The paper's table, by scale: the median and the shortest 95% interval.
PUBLISHED = {
    0.3: {
        "prevalence": "0.016 0.001 0.021",
        "specificity": "0.995 0.987 0.999",
        "sensitivity": "0.821 0.622 0.959",
        "mu_specificity": "5.234 4.60 5.91",
        "mu_sensitivity": "1.54 0.90 2.22",
        "sigma_specificity": "0.72 0.26 1.15",
        "sigma_sensitivity": "0.39 0.00 0.73",
    },
    1.0: {
        "prevalence": "0.016 0.000 0.160",
        "specificity": "0.997 0.987 1.000",
        "sensitivity": "0.797 0.065 1.000",
        "mu_specificity": "5.54 4.43 6.72",
        "mu_sensitivity": "1.54 0.24 2.89",
        "sigma_specificity": "1.62 0.82 2.61",
        "sigma_sensitivity": "0.87 0.11 2.16",
    },
}
# The printed median repeats the other scale's. JAGS gives 0.0126 for this model (validation/peers/covid_examples.py).
MISPRINTS = {(0.3, "prevalence", "median"): "0.013"}
# With scale 1 the sensitivity may be near 0, and this limit falls in a tail so flat that it needs far more draws.
UNSTABLE = {(1.0, "prevalence", "upper")}
PAPER_DRAWS = 400  # its effective draws are not stated; we allow for the least that passes our own checks
SOURCE = "Gelman and Carpenter 2020."
FINGERPRINT = -1952.84544143  # of the three models as published; after an edit, those checks are skipped


def printed(name: str, law: cb.Distribution, ours: float, text: str, right: str | None = None) -> cb.Check:
    """Compare one quantile, whose Monte Carlo error follows from the binomial error of the probability below it."""
    p = np.clip(law.cdf(ours), 0.025, 0.975)
    reach = np.sqrt(p * (1 - p) / PAPER_DRAWS)
    error = np.ptp(law.ppf(np.array([p - reach, p + reach]))) / 2
    return cb.published.printed(name, ours, text, SOURCE, errors=[error], right=right)


def compare(scale: float, fit: cb.Posterior) -> tuple[list[Any], list[cb.Check]]:
    """Our rows of the paper's table beside the printed ones, and a check of each cell."""
    rows, checks = [], []
    for name in ["prevalence", *(part + rate for part in ("", "mu_", "sigma_") for rate in STUDIES)]:
        ours: Any = fit.summary(name, 0.95, "hdi").row()
        texts = dict(zip(("median", "lower", "upper"), PUBLISHED.get(scale, {}).get(name, "").split(), strict=False))
        for end, text in texts.items():
            right, unstable = MISPRINTS.get((scale, name, end)), (scale, name, end) in UNSTABLE
            if not unstable:
                checks.append(printed(f"scale {scale:g}: {name} {end}", fit[name], ours[end], text, right))
            texts[end] += "*" * bool(right) + "†" * unstable
        paper = "{median} ({lower} to {upper})".format_map(texts) if texts else ""
        rows.append({"scale": scale, "quantity": name, **ours, "published": paper})
    return rows, checks


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Read one test result, then fit the simple and hierarchical models and compare with the paper."""
    settings, models = cb.Settings(**options), [model(), *map(hierarchy, SCALES)]
    simple = cb.sample(models[0], seed=settings.seed, draws=4000, target_accept=0.95)
    fits = {"Simple": simple}
    rows: list[Any] = []
    ends = zip(("lower", "upper"), simple["prevalence"].interval(0.95, "hdi"), ("0.000", "0.018"), strict=True)
    published = [printed(f"simple: prevalence {end}", simple["prevalence"], ours, text) for end, ours, text in ends]
    for scale, each in zip(SCALES, models[1:], strict=True):
        fit = cb.sample(each, seed=settings.seed, draws=4000, target_accept=0.99)
        more_rows, more_checks = compare(scale, fit)
        fits[f"Hierarchical, scale {scale:g}"], rows, published = fit, rows + more_rows, published + more_checks
    person = cb.diagnose(**ONE_PERSON, **options)
    example = cb.published.printed("one positive result", person.probabilities["disease"].value, "0.16", SOURCE)
    if list(ONE_PERSON.values()) != [0.95, 0.95, 0.01]:
        example = example.skipped(cb.published.EDITED)

    summaries = {name: fit.summary("prevalence", settings.level, settings.interval) for name, fit in fits.items()}
    columns: dict[str, Any] = {
        "Scale": "{scale:g}".format_map,
        "Quantity": "quantity",
        "Ours": cb.interval_cell(),
        "Paper": "published",
    }
    caption = (
        "Medians and shortest 95% intervals; mu and sigma are on the logit scale. * A misprint: the model gives 0.013. "
        "† Not checked: the tail is so flat that this limit moves by several points from run to run."
    )
    axis = cb.plots.Axis("Prevalence", percent=True)
    figure = cb.Figure(
        "prevalence", f"The median and {settings.label}.", lambda: cb.blocks.intervals_plot(summaries, axis)
    )
    *_, (last, widest) = summaries.items()
    return cb.Report(
        "Imperfect tests: antibodies in Santa Clara",
        f"With {POSITIVE:,} positives in {TESTED:,}, the prevalence is {summaries['Simple'].text(100, '%')} if the "
        f"test is equally accurate everywhere. If that varies ({last.lower()}), it is {widest.text(100, '%')}.",
        [
            cb.Section("One result", [
                person.answer, *person.blocks(cb.Table).values(), *person.blocks(cb.Figure).values()]),
            cb.Section("Prevalence", [cb.blocks.estimates_table(summaries), figure]),
            cb.Section("The hierarchical model, beside the paper", [cb.Table("hierarchical", caption, rows, columns)]),
            cb.Section("Models", [cb.Code.of(model), cb.Code.of(hierarchy)], detail=True),
            cb.graphs.dag_section(models[-1]),
            cb.diagnostics.diagnostics_section(fits[last], ["prevalence", "sensitivity", "specificity"]),
        ],
        settings,
        " ".join(f"{name}: {fit.method}" for name, fit in fits.items()),
        {"prevalence": summaries["Simple"]},
        checks=[
            example,
            *(check.about(name) for name, fit in fits.items() for check in fit.checks),
            *cb.published.if_unchanged(published, FINGERPRINT, *models),
        ],
        posterior=simple,
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
