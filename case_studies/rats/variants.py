"""The linear model again: with weights missing, and from a Bambi formula."""

import numpy as np

import clinbayes as cb
from case_studies.rats.models import DAYS, GAPPY, RATS, bambi_model, model
from case_studies.rats.predictions import predict

SOURCE = "MultiBUGS, Rats."
# The manual's posterior means and their Monte Carlo errors, with the weights missing.
PUBLISHED = {
    "beta_c": ("6.576", 0.002422),
    "rat 26, day 15": ("204.7", 0.079),
    "rat 26, day 22": ("250.1", 0.12),
    "rat 26, day 29": ("295.7", 0.1632),
    "rat 26, day 36": ("341.1", 0.2119),
}


def missing_weights(settings: cb.Settings) -> tuple[cb.Section, list[cb.Check]]:
    """The manual's variant, with the predictions for rat 26, which keeps only its first weight."""
    fit = cb.fit_model(model(GAPPY), settings, nuts=True)
    weights = predict(fit, DAYS[1:])[:, RATS.index("26")]
    lost = {f"rat 26, day {day:g}": weights[None, :, i] for i, day in enumerate(DAYS[1:])}
    posterior = fit.posterior.derive(**lost)

    summaries = {name: posterior.summary(name, settings.level, settings.interval) for name in PUBLISHED}
    section = cb.Section(f"With {np.isnan(GAPPY).sum()} weights lost", [cb.blocks.estimates_table(summaries, "gaps")])
    checks = [check.about("Missing weights") for check in posterior.checks]
    return section, checks + cb.published.means(posterior, PUBLISHED, SOURCE, "Missing weights:")


def by_bambi(linear: cb.Fit) -> tuple[cb.Section, list[cb.Check]]:
    """The formula's posterior, which must agree with the template's."""
    formula = cb.sample(bambi_model(), seed=linear.settings.seed)
    formula = formula.derive(alpha_c=formula.values["Intercept"], beta_c=formula.values["time"])
    posteriors, names = {linear.engine: linear.posterior, "Bambi": formula}, ["alpha_c", "beta_c", "sigma"]
    table = cb.engines_table(posteriors, names, linear.settings, "bambi")
    checks = [check for check in cb.agreement(posteriors, names) if check.name.startswith("Bambi")]
    return cb.Section("The same line from a formula", [cb.Code.of(bambi_model), table], detail=True), checks
