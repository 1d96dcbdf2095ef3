"""The paper's counts, and the template's model under the paper's prior."""

from typing import Any

import pandas as pd
import pymc as pm

import clinbayes as cb
from clinbayes.templates import vaccine as template

PRIOR = cb.priors.Beta(0.700102, 1)  # on the vaccine arm's share of cases; its mean is the share at 30% efficacy
MARGIN = 0.3

# Table 2: cases and thousands of person-years, on vaccine and then on placebo.
ENDPOINTS = {
    "No prior infection": cb.read_data(template.FILE, template.COLUMNS),
    "With or without": pd.DataFrame([(9, 2.332, 169, 2.345)], columns=list(template.COLUMNS)),
}
# Table 3, for the first of those, without the age groups that overlap.
SUBGROUPS = pd.DataFrame(
    [
        ("Age", "16 to 55", 5, 1.234, 114, 1.239),
        ("Age", "Over 55", 3, 0.980, 48, 0.983),
        ("Sex", "Male", 3, 1.124, 81, 1.108),
        ("Sex", "Female", 5, 1.090, 81, 1.114),
        ("Race", "White", 7, 1.889, 146, 1.903),
        ("Race", "Black or African American", 0, 0.165, 7, 0.164),
        ("Race", "All others", 1, 0.160, 9, 0.155),
        ("Ethnicity", "Hispanic or Latinx", 3, 0.605, 53, 0.600),
        ("Ethnicity", "Not Hispanic or Latinx", 5, 1.596, 109, 1.608),
        ("Country", "Argentina", 1, 0.351, 35, 0.346),
        ("Country", "Brazil", 1, 0.119, 8, 0.117),
        ("Country", "United States", 6, 1.732, 119, 1.747),
    ],
    columns=["factor", "subgroup", "vaccine_cases", "vaccine_time", "control_cases", "control_time"],
)


def model(data: Any) -> pm.Model:
    """The template's model. The paper's prior is on the share of cases at the person-time that was observed."""

    def rate_ratio() -> Any:
        share = PRIOR.to_pymc("share")
        return share / (1 - share) * data.placebo_time.item() / data.vaccine_time.item()

    return template.model(data, rate_ratio)


def is_beta_binomial(fit: cb.Fit, data: Any) -> cb.Check:
    """The interim boundaries come from the conjugate form, which must be the PyMC model's."""
    on_vaccine, on_placebo = data.vaccine_cases.item(), data.placebo_cases.item()
    share, _ = cb.beta_binomial(PRIOR, on_vaccine, on_vaccine + on_placebo)
    at = {"share": share.sample(fit.settings.rng(), 9)}
    return cb.check_density("the closed form is the model's", fit.model, lambda s: share.logpdf(s["share"]), at)
