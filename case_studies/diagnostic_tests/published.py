"""The paper's numbers, beside ours."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import clinbayes as cb

SOURCE = "Gelman and Carpenter 2020."
SIMPLE = {"lower": "0.000", "upper": "0.018"}  # the shortest 95% interval for the prevalence, by the simple model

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


def table(hierarchies: Mapping[float, cb.Posterior]) -> cb.Table:
    """Our rows of the paper's table, beside the printed ones."""
    rows = [
        {
            "scale": scale,
            "quantity": name,
            **posterior.summary(name, 0.95, "hdi").row(),
            "published": _text(scale, name),
        }
        for scale, posterior in hierarchies.items()
        for name in PUBLISHED[scale]
    ]
    columns: dict[str, Any] = {"Scale": "{scale:g}".format_map, "Quantity": "quantity"}
    columns |= {"Ours": cb.interval_cell(), "Paper": "published"}
    caption = (
        "Medians and shortest 95% intervals; mu and sigma are on the logit scale. * A misprint: the model gives 0.013. "
        "† Not checked: the tail is so flat that this limit moves by several points from run to run."
    )
    return cb.Table("hierarchical", caption, rows, columns)


def simple_checks(posterior: cb.Posterior) -> list[cb.Check]:
    """The simple model's interval."""
    ours = posterior.summary("prevalence", 0.95, "hdi")
    return [_check(f"simple: prevalence {end}", ours, end, text) for end, text in SIMPLE.items()]


def hierarchy_checks(scale: float, posterior: cb.Posterior) -> list[cb.Check]:
    """Each cell of the paper's table for one scale."""
    checks = []
    for name in PUBLISHED[scale]:
        ours = posterior.summary(name, 0.95, "hdi")
        for end, text in _cells(scale, name).items():
            if (scale, name, end) not in UNSTABLE:
                right = MISPRINTS.get((scale, name, end))
                checks.append(_check(f"scale {scale:g}: {name} {end}", ours, end, text, right))
    return checks


def _check(name: str, ours: cb.Summary, end: str, text: str, right: str | None = None) -> cb.Check:
    """The paper's Monte Carlo error in a quantile follows from the binomial error of the probability below it."""
    value, distribution = getattr(ours, end), ours.distribution
    p = np.clip(distribution.cdf(value), 0.025, 0.975)
    reach = np.sqrt(p * (1 - p) / PAPER_DRAWS)
    error = np.ptp(distribution.ppf(np.array([p - reach, p + reach]))) / 2
    return cb.published.printed(name, value, text, SOURCE, errors=[error], right=right)


def _cells(scale: float, name: str) -> dict[str, str]:
    return dict(zip(("median", "lower", "upper"), PUBLISHED[scale][name].split(), strict=True))


def _text(scale: float, name: str) -> str:
    marks = dict.fromkeys(MISPRINTS, "*") | dict.fromkeys(UNSTABLE, "†")
    marked = {end: text + marks.get((scale, name, end), "") for end, text in _cells(scale, name).items()}
    return "{median} ({lower} to {upper})".format_map(marked)
