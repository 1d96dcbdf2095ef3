"""BNT162b2: how well did the Pfizer-BioNTech vaccine prevent COVID-19, and when could its trial have stopped?

Polack et al. (NEJM 2020;383:2603) report efficacy from the split of cases between the arms. The protocol (C4591001)
planned four interim looks at that split; the first was never carried out.
"""

from typing import Any, Unpack

import numpy as np
import pandas as pd
import pymc as pm
from scipy.stats import betabinom

import clinbayes as cb
from clinbayes.published import printed

PRIOR = cb.priors.Beta(0.700102, 1)  # on the vaccine arm's share of cases; its mean is the share at 30% efficacy
MARGIN = 0.3
# Table 2: cases and thousands of person-years, on vaccine and then on placebo.
ENDPOINTS = {"No prior infection": (8, 2.214, 162, 2.222), "With or without": (9, 2.332, 169, 2.345)}
# Table 3, for the first of those, without the age groups that overlap.
SUBGROUPS = pd.DataFrame(
    [
        ("Age", "16 to 55", 5, 1.234, 114, 1.239), ("Age", "Over 55", 3, 0.980, 48, 0.983),
        ("Sex", "Male", 3, 1.124, 81, 1.108), ("Sex", "Female", 5, 1.090, 81, 1.114),
        ("Race", "White", 7, 1.889, 146, 1.903), ("Race", "Black or African American", 0, 0.165, 7, 0.164),
        ("Race", "All others", 1, 0.160, 9, 0.155),
        ("Ethnicity", "Hispanic or Latinx", 3, 0.605, 53, 0.600),
        ("Ethnicity", "Not Hispanic or Latinx", 5, 1.596, 109, 1.608),
        ("Country", "Argentina", 1, 0.351, 35, 0.346), ("Country", "Brazil", 1, 0.119, 8, 0.117),
        ("Country", "United States", 6, 1.732, 119, 1.747),
    ],
    columns=["factor", "subgroup", "vaccine_cases", "vaccine_time", "control_cases", "control_time"],
)  # fmt: skip
LOOKS, THRESHOLDS = (32, 62, 92, 120, 164), (0.995, 0.995, 0.995, 0.995, 0.986)
# The first looks stop for futility if the predictive chance of final success is under this. We inferred the
# cut-off from the printed boundaries.
FUTILE_LOOKS, FUTILE_BELOW = 3, 0.05


def model(cases: int, time: float, placebo_cases: int, placebo_time: float) -> pm.Model:
    """The paper's beta-binomial model, adjusted for surveillance time."""
    with pm.Model() as split:
        share = PRIOR.to_pymc("share")
        pm.Binomial("cases", pm.Data("total", cases + placebo_cases), share, observed=pm.Data("on_vaccine", cases))
        pm.Deterministic("efficacy", 1 - share / (1 - share) * pm.Data("time_ratio", placebo_time / time))
    return split


# Table 2, in %. Its point estimates are the crude ones, not posterior medians.
PAPER, PUBLISHED = "Polack et al. 2020.", ["95.0 90.3 97.6", "94.6 89.9 97.3"]
SUCCESS, FUTILITY = (6, 15, 25, 35, 53), (15, 26, 35)
# The protocol, by true efficacy: success at each look, futility at the first three, and success overall.
OPERATING = {
    0.3: "0.006 0.003 0.002 0.002 0.007  0.315 0.231 0.239  0.021",
    0.5: "0.054 0.051 0.063 0.075 0.196  0.078 0.056 0.103  0.439",
    0.6: "0.150 0.160 0.175 0.160 0.220  0.021 0.010 0.019  0.866",
    0.7: "0.368 0.310 0.195 0.085 0.036  0.003 <0.001 0.001  >0.999",
    0.8: "0.722 0.238 0.037 0.003 <0.001  <0.001 <0.001 <0.001  >0.999",
}
MISPRINTS = {(0.7, "overall"): "0.994"}  # the sum of its own row
FINGERPRINT = 89.05007857  # of the models and the design as published; after an edit, those checks are skipped


def monitor() -> tuple[list[Any], list[cb.Check]]:
    """Derive the boundaries from the prior and thresholds, and follow every path through them."""
    design = cb.monitoring.CaseSplit(PRIOR, MARGIN, MARGIN)
    final = design.boundaries(cb.monitoring.Rules(LOOKS, THRESHOLDS))[-1]["superiority"] or 0
    futile = []
    for cases in LOOKS[:-1][:FUTILE_LOOKS]:
        seen = np.arange(cases + 1)
        hope = betabinom.cdf(final - seen, LOOKS[-1] - cases, PRIOR.a + seen, PRIOR.b + cases - seen)
        futile.append(int(np.clip(np.sum(hope >= FUTILE_BELOW), 1, cases)))
    rules = cb.monitoring.Rules(LOOKS, THRESHOLDS, futility_cases=futile)
    boundaries, source = design.boundaries(rules), "Protocol C4591001."
    checks = [
        cb.Check.close(f"{stop} boundary at {look['cases']} cases", look[stop] or 0, count, 0, source)
        for stop, counts in (("superiority", SUCCESS), ("futility", FUTILITY))
        for look, count in zip(boundaries, counts, strict=False)
    ]
    rows: list[Any] = []
    for efficacy, line in OPERATING.items():
        stops = design.trials(rules, efficacy)(rules).stops
        ours = {f"success {n}": p for n, p in zip(LOOKS, stops[:, 0], strict=True)}
        ours |= {f"futility {n}": p for n, p in zip(LOOKS, stops[: len(futile), 1], strict=False)}
        ours["overall"] = stops[:, 0].sum()
        rows.append({"efficacy": efficacy, **ours})
        for (key, p), text in zip(ours.items(), line.split(), strict=False):
            right = MISPRINTS.get((efficacy, key))
            checks.append(printed(f"efficacy {efficacy:.0%}: {key}", p, text, source, right=right))
    limits = {"Cases": "cases", "Success: at most": "superiority", "Futility: at least": "futility"}
    columns: dict[str, Any] = {"Efficacy": "{efficacy:.0%}".format_map}
    columns |= {key.replace(" ", " at "): lambda row, key=key: f"{row[key]:.3f}" for key in list(rows[0])[1:]}
    caption = "Exact chances, by the cases at each look. The protocol misprints overall success at 70% as >0.999."
    return [
        cb.Table("boundaries", "The cases on vaccine that stop the trial.", boundaries, limits),
        cb.Table("operating_characteristics", caption, rows, columns),
    ], checks


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit both end points, pool the subgroups, and rebuild the protocol's interim design."""
    settings, models = cb.Settings(**options), [model(*counts) for counts in ENDPOINTS.values()]
    fits, rows, checks, published = [], [], [], []
    for index, ((name, (cases, time, others, other_time)), each) in enumerate(
        zip(ENDPOINTS.items(), models, strict=True)
    ):
        fits.append(fit := cb.integrate(each, seed=settings.seed))
        checks += [check.about(name) for check in fit.checks]
        crude = 1 - cases / others * other_time / time if others else np.nan
        summary, success = (
            fit.summary("efficacy", settings.level, settings.interval),
            fit.probability("efficacy", above=MARGIN),
        )
        rows.append({"endpoint": name, "crude": 100 * crude, **summary.row(), "success": success, "published": ""})
        for line in PUBLISHED[index : index + 1]:
            rows[-1]["published"] = "{} ({} to {})".format(*line.split())
            ours = {"crude": crude} | dict(zip(("lower", "upper"), fit["efficacy"].interval(), strict=True))
            efficacy = fit["efficacy"]
            assert isinstance(efficacy, cb.Empirical)
            errors = 0, *map(efficacy.error_of_quantile, (0.025, 0.975))
            for (key, value), text, error in zip(ours.items(), line.split(), errors, strict=True):
                published.append(printed(f"{name}: {key}", 100 * value, text, PAPER, errors=[100 * error]))
            published.append(printed(f"{name}: P(efficacy > 30%)", success.value, ">0.9999", PAPER))

    # The boundaries come from the conjugate form, so they are given only while it is the model's.
    cases, _, others, _ = next(iter(ENDPOINTS.values()))
    exact = cb.beta_binomial(PRIOR, cases, cases + others)[0] if isinstance(PRIOR, cb.priors.Beta) else PRIOR
    at = {"share": exact.ppf(np.linspace(0.05, 0.95, 9))}
    guard = cb.check_density("the closed form is the model's", models[0], lambda s: exact.logpdf(s["share"]), at)
    design, protocol = monitor() if guard.status == "pass" else (["Left out: it needs the beta-binomial model."], [])
    inputs = np.hstack([*ENDPOINTS.values(), LOOKS, THRESHOLDS, MARGIN, FUTILE_LOOKS, FUTILE_BELOW])
    published = cb.published.if_unchanged([*published, *protocol], FINGERPRINT, *models, inputs)
    pooled = cb.vaccine(subgroups=SUBGROUPS, threshold=MARGIN, **options)
    columns: dict[str, Any] = {"End point": "endpoint", "Crude": "crude", "Posterior": cb.interval_cell(scale=100)}
    columns |= {f"P(over {MARGIN:.0%})": "success", "NEJM": "published"}
    caption = f"Efficacy in %, with the {settings.label}, under the prior {PRIOR}. NEJM gives the crude estimate."
    efficacy = fits[0].summary("efficacy", settings.level, settings.interval)
    return cb.Report(
        "BNT162b2: vaccine efficacy",
        f"Efficacy is {efficacy.text(100, '%')}, and the probability that it exceeds {MARGIN:.0%} is "
        f"{rows[0]['success']}.",
        [
            cb.Section("Efficacy", [cb.Table("endpoints", caption, rows, columns)]),
            cb.Section("Interim looks", design),
            cb.Section("Model", [cb.Code.of(model)], detail=True),
            *(section for section in pooled.sections if "ubgroups" in section.title or section.title == "Convergence"),
        ],
        settings,
        f"{fits[0].method} {pooled.method}",
        {"efficacy": efficacy},
        cb.blocks.either_side("efficacy", fits[0]["efficacy"], [MARGIN]),
        checks=[guard, *checks, *(check.about("subgroups") for check in pooled.checks), *published],
        posterior=fits[0],
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
