"""The BUGS manuals' results, and their checks."""

from collections.abc import Mapping
from dataclasses import replace

import clinbayes as cb
from case_studies.surgical.models import HOSPITALS

SOURCE = "BUGS examples, Surgical."
# The logit-normal model's posterior means and their Monte Carlo errors.
POPULATION = {"mu": ("-2.558", 0.002212), "sigma": ("0.4077", 0.004062), "population": ("0.07258", 0.000144)}
# For each hospital: the posterior mean of p, its Monte Carlo error in millionths, and its rank (median, 2.5%, 97.5%).
MEANS = {
    "Independent": "0.02059 0.1265 0.07435 0.05782 0.04224 0.07053 0.06663 0.1478 0.07173 0.09062 0.1162 0.06897",
    "Logit-normal": "0.05298 0.1031 0.07048 0.05918 0.05152 0.06895 0.0668 0.1231 0.0698 0.0784 0.1023 0.06838",
}
ERRORS = {
    "Independent": [134, 181, 165, 52, 95, 131, 143, 164, 128, 199, 147, 97],
    "Logit-normal": [233, 208, 134, 68, 156, 108, 127, 266, 118, 145, 175, 97],
}
RANKS = {
    "Independent": "1,1,7 11,7,12 7,2,11 4,2,7 2,1,7 6,2,10 5,2,10 12,9,12 6,2,10 8,2,12 10,7,12 6,2,9",
    "Logit-normal": "2,1,10 10,6,12 6,1,11 4,1,8 2,1,8 6,1,10 5,1,10 12,9,12 6,1,10 8,2,11 10,7,12 6,1,10",
}


def checks(fits: Mapping[str, cb.Fit]) -> list[cb.Check]:
    """Compare the two models that BUGS has."""
    found = cb.published.means(fits["Logit-normal"].posterior, POPULATION, SOURCE, "Logit-normal:")
    for model in MEANS:
        found += _mean_checks(model, fits[model].posterior) + _rank_checks(model, fits[model].posterior)
    return found


def _mean_checks(model: str, posterior: cb.Posterior) -> list[cb.Check]:
    cells = zip(HOSPITALS, MEANS[model].split(), ERRORS[model], strict=True)
    printed = {f"p[{hospital}]": (mean, millionths / 1e6) for hospital, mean, millionths in cells}
    return cb.published.means(posterior, printed, SOURCE, f"{model}:")


def _rank_checks(model: str, posterior: cb.Posterior) -> list[cb.Check]:
    """A rank's quantile is a whole number, which Monte Carlo error can move by one."""
    found, ranks = [], cb.comparison.rank_rows(posterior.values["p"])
    for hospital, printed, row in zip(HOSPITALS, RANKS[model].split(), ranks, strict=True):
        ours = row["rank_median"], row["rank_lower"], row["rank_upper"]
        gap = max(abs(rank - int(text)) for rank, text in zip(ours, printed.split(","), strict=True))
        check = cb.Check.close(f"{model}: rank of {hospital} and its limits, largest gap", gap, 0, 1, SOURCE)
        found.append(replace(check, published=True))
    return found
