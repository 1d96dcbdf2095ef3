"""The two papers' numbers, and their checks."""

import numpy as np

import clinbayes as cb
from case_studies.meta_analysis.models import EVENTS, counts
from clinbayes.published import printed

# Röver's median, mean, SD and shortest 95% interval for acute rejection. His program is accurate to about 0.001.
ROEVER_SOURCE = "J Stat Softw 2020;93(6)."
ROEVER = {
    "tau": "0.3445023 0.3810562 0.2593672 0 0.8607193",
    "mu": "-1.5734819 -1.5764365 0.3295301 -2.2311251 -0.9263075",
    "prediction": "-1.5701653 -1.5764365 0.5671855 -2.7661319 -0.4072970",
    "theta[Heffron 2003]": "-1.7411356 -1.7778965 0.4229425 -2.6561049 -0.9920023",
    "theta[Gibelli 2004]": "-1.2821722 -1.2339736 0.4488759 -2.0455088 -0.3089461",
}
# Crins's risk ratios with 95% limits, in the order of EVENTS. The paper says REML, but they are DerSimonian-Laird.
CRINS_SOURCE = "Pediatr Transplant 2014;18:839."
CRINS = ["0.38 0.22 0.66", "0.33 0.12 0.89", "1.6 0.20 12.67", "0.61 0.27 1.37"]


def roever_checks(posterior: cb.Posterior) -> list[cb.Check]:
    """The Bayesian analysis of acute rejection."""
    checks = [printed("P(tau > 1)", posterior["tau"].sf(1), "0.02097488", ROEVER_SOURCE, within=1e-4)]
    for name, line in ROEVER.items():
        ours = posterior.summary(name, interval="hdi")
        for key, text in zip(("median", "mean", "sd", "lower", "upper"), line.split(), strict=True):
            checks.append(printed(f"{name} {key}", getattr(ours, key), text, ROEVER_SOURCE, within=0.003))
    return checks


def crins_checks() -> list[cb.Check]:
    """The classical risk ratios, which leave out studies with no events."""
    checks = []
    for endpoint, line in zip(EVENTS, CRINS, strict=True):
        report = cb.meta(counts(endpoint).query("ai + ci > 0"), measure="rr", likelihood="normal")
        ours = report.tables["classical"].set_index("method").loc["DerSimonian-Laird"]
        for key, text in zip(("estimate", "lower", "upper"), line.split(), strict=True):
            checks.append(printed(f"{endpoint}: classical risk ratio, {key}", np.exp(ours[key]), text, CRINS_SOURCE))
    return checks
