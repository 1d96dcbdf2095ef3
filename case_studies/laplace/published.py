"""The notes' Tables 2.1 and 2.2, beside ours."""

from typing import Any

import clinbayes as cb
from case_studies.laplace.models import BIRTHS, GIRLS
from clinbayes.priors import Beta

SOURCE = "Hejblum 2024, Tables 2.1 and 2.2."
FEW_GIRLS, FEW_BIRTHS = 9, 20
JEFFREYS = Beta(0.5, 0.5)

# The prior, then P(theta >= 0.5) as printed for Paris and for the few births.
# The second column is misprinted throughout: it holds the posterior means.
PUBLISHED = {
    Beta(0.1, 3): ("1.08e-42", "0.39"),
    Beta(3, 0.1): ("1.19e-42", "0.52"),
    Beta(4, 4): ("1.15e-42", "0.46"),
    Beta(0.1, 0.1): ("1.15e-42", "0.45"),
    Beta(1, 1): ("1.15e-42", "0.45"),
}
MISPRINTS = {"1.19e-42": "1.21e-42"}


def posteriors(prior: Beta) -> tuple[cb.Distribution, cb.Distribution]:
    """The chance of a girl after the births in Paris, and after the few."""
    return cb.beta_binomial(prior, GIRLS, BIRTHS)[0], cb.beta_binomial(prior, FEW_GIRLS, FEW_BIRTHS)[0]


def row(prior: Beta) -> dict[str, Any]:
    """Our numbers under one prior, and any that the notes print."""
    paris, few = posteriors(prior)
    tail, mean = PUBLISHED.get(prior, ("", ""))
    return {
        "prior": str(prior),
        "paris": paris.probability(above=0.5),
        "paris_printed": f"{tail}*" if tail in MISPRINTS else tail,
        "few": few.probability(above=0.5),
        "few_printed": f"{mean}*" if mean else "",
        "few_mean": few.summary().mean,
    }


def section() -> cb.Section:
    """The notes' two tables, with Jeffreys' prior added."""
    rows = [row(prior) for prior in (*PUBLISHED, JEFFREYS)]
    headings = ["Prior", "Paris", "Printed", "9 of 20", "Printed ", "Mean"]
    caption = "P(θ ≥ 0.5). Stars mark misprints: the notes print means for 9 of 20. The last prior is Jeffreys'."
    table = cb.Table("priors", caption, rows, dict(zip(headings, rows[0], strict=True)))
    return cb.Section("The prior matters only when data are few", [table])


def checks() -> list[cb.Check]:
    """A check of each printed number."""
    found, printed = [], cb.published.printed
    for prior, (tail, mean) in PUBLISHED.items():
        paris, few = posteriors(prior)
        found.append(printed(f"{prior}: Paris tail", paris.sf(0.5), tail, SOURCE, right=MISPRINTS.get(tail)))
        found.append(printed(f"{prior}: mean of 9/20", few.summary().mean or 0, mean, SOURCE))
    return found
