"""BNT162b2: how well did the Pfizer-BioNTech vaccine prevent COVID-19, and when could its trial have stopped?

Polack et al. (NEJM 2020;383:2603) report efficacy from the split of cases between the arms. The protocol (C4591001)
planned four interim looks at that split; the first was never carried out.
"""

from collections.abc import Mapping
from typing import Any, Unpack

import clinbayes as cb
from case_studies.vaccine.models import ENDPOINTS, MARGIN, PRIOR, SUBGROUPS, is_beta_binomial, model
from case_studies.vaccine.protocol import interim_looks
from clinbayes.published import printed
from clinbayes.templates import vaccine as template

EFFICACY = cb.Quantity("efficacy", "Efficacy", thresholds=[MARGIN], side=">", percent=True)

# Table 2, in %: the crude efficacy, which is not the posterior median, and the 95% credible interval.
SOURCE = "Polack et al. 2020."
PUBLISHED = {"No prior infection": ("95.0", "90.3", "97.6"), "With or without": ("94.6", "89.9", "97.3")}


def crude_percent(endpoint: str) -> float:
    """One minus the ratio of the arms' rates."""
    (arms,) = ENDPOINTS[endpoint].itertuples()
    return 100 * (1 - (arms.vaccine_cases / arms.vaccine_time) / (arms.placebo_cases / arms.placebo_time))


def efficacy_section(fits: Mapping[str, cb.Fit], settings: cb.Settings) -> cb.Section:
    """Both end points, beside the paper."""
    rows = [
        {
            "endpoint": endpoint,
            "crude": crude_percent(endpoint),
            **EFFICACY.summary(fit).row(),
            "success": fit.posterior.probability("efficacy", above=MARGIN),
            "published": "{} ({} to {})".format(*PUBLISHED[endpoint]),
        }
        for endpoint, fit in fits.items()
    ]
    columns: dict[str, Any] = {"End point": "endpoint", "Crude": "crude", "Posterior": cb.interval_cell(scale=100)}
    columns |= {f"P(over {MARGIN:.0%})": "success", "NEJM": "published"}
    caption = f"Efficacy in %, with the {settings.label}, under the prior {PRIOR}. NEJM gives the crude estimate."
    return cb.Section("Efficacy", [cb.Table("endpoints", caption, rows, columns)])


def published_checks(endpoint: str, fit: cb.Fit) -> list[cb.Check]:
    """One end point's printed numbers."""
    efficacy = fit.posterior["efficacy"]
    ours = crude_percent(endpoint), 100 * efficacy.ppf(0.025), 100 * efficacy.ppf(0.975)
    cells = zip(("crude", "lower", "upper"), ours, PUBLISHED[endpoint], strict=True)
    checks = [printed(f"{endpoint}: {key}", value, text, SOURCE) for key, value, text in cells]
    success = efficacy.probability(above=MARGIN).value
    return [*checks, printed(f"{endpoint}: P(efficacy > 30%)", success, ">0.9999", SOURCE)]


def subgroups(settings: cb.Settings) -> tuple[list[cb.Section], list[cb.Check]]:
    """The paper's subgroups, pooled by `cb.vaccine`."""
    report = cb.vaccine(subgroups=SUBGROUPS, threshold=MARGIN, **vars(settings))
    sections = [section for section in report.sections if section.title == "Subgroups"]
    return sections, [check.about("subgroups") for check in report.checks]


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit both end points, rebuild the protocol's interim design, and pool the subgroups."""
    settings = cb.Settings(**options)
    fits = {name: cb.fit_model(model(data), settings, [model, template.model]) for name, data in ENDPOINTS.items()}
    primary, secondary = ENDPOINTS
    fit = fits[primary]
    design, protocol_checks = interim_looks()
    pooled, pooled_checks = subgroups(settings)

    answer = (
        f"Efficacy is {EFFICACY.text(fit)}, and the probability that it exceeds {MARGIN:.0%} is "
        f"{fit.posterior.probability('efficacy', above=MARGIN)}."
    )
    checks = [
        is_beta_binomial(fit, ENDPOINTS[primary]),
        *(check.about(secondary) for check in fits[secondary].posterior.checks),
        *pooled_checks,
        *published_checks(primary, fit),
        *published_checks(secondary, fits[secondary]),
        *protocol_checks,
    ]
    sections = [efficacy_section(fits, settings), design, *pooled]
    return cb.write_report(
        fit,
        "BNT162b2: vaccine efficacy",
        answer,
        [EFFICACY],
        sections,
        checks=checks,
        question="How well does BNT162b2 protect against COVID-19?",
    )
