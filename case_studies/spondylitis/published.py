"""The numbers that RBesT's introduction prints for this trial, beside ours."""

import numpy as np

import clinbayes as cb
from case_studies.spondylitis import steps

SOURCE = "RBesT 1.8-2, introduction."

# RBesT fitted this mixture to 4,000 draws. What follows from it is exact.
MIXTURE = "0.6167463*beta(19.1916387, 57.7779318) + 0.3832537*beta(3.5278745, 9.3735980)"
ROBUST = str(cb.priors.robust(MIXTURE, weight=0.2))
MEAN_RISK = 0.25857963

# Summaries of those draws, each with a tolerance. Version 1.9-0 prints values up to 0.013 away from the same seed.
SAMPLED = {
    "tau": {"mean": ("0.377", 0.02), "median": ("0.346", 0.02), "lower": ("0.0414", 0.02), "upper": ("0.893", 0.05)},
    "prediction": {
        "mean": ("0.258", 0.005),
        "median": ("0.251", 0.005),
        "lower": ("0.112", 0.01),
        "upper": ("0.459", 0.025),
    },
}


def of_history(report: cb.Report) -> list[cb.Check]:
    """The prediction and tau, and the effective sample sizes."""
    checks = [
        cb.published.printed(f"{name}: {key}", getattr(report.estimates[name], key), text, SOURCE, within=within)
        for name, summaries in SAMPLED.items()
        for key, (text, within) in summaries.items()
    ]
    sizes = {
        "ESS of our mixture": (report.values["mixture_ess"], "37"),
        "ESS of our robust prior": (report.values["ess"], "26"),
        "ESS of RBesT's mixture": (cb.priors.effective_sample_size(MIXTURE), "37"),
        "ESS of RBesT's robust prior": (cb.priors.effective_sample_size(ROBUST), "26"),
    }
    return checks + [cb.published.printed(name, size, text, SOURCE) for name, (size, text) in sizes.items()]


def difference_for_power(control_prior: str, power: float = 0.8) -> float:
    """The gain in response over the historical mean at which the design has this power."""
    differences = np.linspace(0.2, 0.5, 31)
    scenarios = steps.design(control_prior, MEAN_RISK, (MEAN_RISK + differences).tolist()).tables["scenarios"]
    return float(np.interp(power, scenarios.superiority[1:], differences))


def of_design() -> list[cb.Check]:
    """The differences that give 80% power under RBesT's two priors."""
    return [
        cb.published.printed(f"difference for 80% power, {name}", difference_for_power(prior), text, SOURCE)
        for name, prior, text in (("mixture", MIXTURE, "0.298"), ("robust prior", ROBUST, "0.368"))
    ]


def of_result(ours: cb.Report) -> list[cb.Check]:
    """The probability of benefit: exactly under RBesT's prior, and nearly under ours."""
    theirs, printed = steps.result(ROBUST, ours.settings), "0.9913233"
    benefit = "rr > 1"
    return [
        cb.published.printed("benefit under RBesT's prior", theirs.probabilities[benefit].value, printed, SOURCE),
        cb.published.printed(
            "benefit under our prior", ours.probabilities[benefit].value, printed, SOURCE, within=1e-3
        ),
    ]
