"""Laplace's question: is a newborn as likely to be a girl as a boy?

Paris recorded 241,945 girls and 251,527 boys from 1745 to 1770. The analysis follows chapter 2 of Hejblum,
Bayesian Methods for Biomedical Research (lecture notes, 2024).
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm
from scipy.special import gammaln

import clinbayes as cb
from clinbayes.plots import Axis, Line, Panel, Plot
from clinbayes.priors import Beta, Gamma, Normal

GIRLS, BIRTHS = 241_945, 493_472
PRIOR = Beta(1, 1)
HYPERPRIOR = Gamma(shape=4, rate=0.5)  # the notes do not say whether 0.5 is a rate or a scale


def model() -> pm.Model:
    """Laplace's model."""
    with pm.Model() as laplace:
        theta = PRIOR.to_pymc("theta")
        pm.Binomial("girls", n=BIRTHS, p=theta, observed=GIRLS)
    return laplace


def hierarchy() -> pm.Model:
    """The same, with priors on the prior's parameters."""
    with pm.Model() as hyperprior:
        theta = pm.Beta("theta", HYPERPRIOR.to_pymc("a"), HYPERPRIOR.to_pymc("b"))
        pm.Binomial("girls", n=BIRTHS, p=theta, observed=GIRLS)
    return hyperprior


def shape_given(other: Any, log_share: Any) -> cb.Unnormalised:
    """The conditional of a (or of b), which has no name and so takes a Metropolis step."""
    return cb.Unnormalised(
        lambda x: HYPERPRIOR.logpdf(x) + gammaln(x + other) - gammaln(x) + x * log_share, positive=True
    )


CONDITIONALS = cb.Conditionals(
    {
        "theta": lambda s: Beta(s["a"] + GIRLS, s["b"] + BIRTHS - GIRLS),
        "a": lambda s: shape_given(s["b"], np.log(s["theta"])),
        "b": lambda s: shape_given(s["a"], np.log1p(-s["theta"])),
    },
    start=lambda n, rng: {"theta": rng.random(n), "a": HYPERPRIOR.sample(rng, n), "b": HYPERPRIOR.sample(rng, n)},
)

# Tables 2.1 and 2.2: the prior, then P(theta >= 0.5) as printed for Paris and for 9 girls in 20 births.
# The second column is misprinted throughout: it holds the posterior means.
SOURCE = "Hejblum 2024, Tables 2.1 and 2.2."
PUBLISHED = {
    Beta(0.1, 3): ("1.08e-42", "0.39"),
    Beta(3, 0.1): ("1.19e-42", "0.52"),
    Beta(4, 4): ("1.15e-42", "0.46"),
    Beta(0.1, 0.1): ("1.15e-42", "0.45"),
    Beta(1, 1): ("1.15e-42", "0.45"),
}
MISPRINTS = {"1.19e-42": "1.21e-42"}
FINGERPRINT = -83.233731  # of the model as published; after an edit, the published checks are skipped


def sensitivity() -> tuple[cb.Table, list[cb.Check]]:
    """The notes' two tables, with Jeffreys' prior added."""
    rows, checks, printed = [], [], cb.published.printed
    for prior in [*PUBLISHED, Beta(0.5, 0.5)]:
        many, few = cb.beta_binomial(prior, GIRLS, BIRTHS)[0], cb.beta_binomial(prior, 9, 20)[0]
        tail, mean = PUBLISHED.get(prior, ("", ""))
        paris = {"paris": many.probability(above=0.5), "paris_printed": tail + "*" * (tail in MISPRINTS)}
        small = {"few": few.probability(above=0.5), "few_printed": mean and f"{mean}*", "few_mean": few.summary().mean}
        rows.append({"prior": str(prior), **paris, **small})
        if tail:
            checks.append(printed(f"{prior}: Paris tail", many.sf(0.5), tail, SOURCE, right=MISPRINTS.get(tail)))
            checks.append(printed(f"{prior}: mean of 9/20", few.moments()[0] or 0, mean, SOURCE))
    headings = ["Prior", "Paris", "Printed", "9 of 20", "Printed ", "Mean"]
    caption = "P(θ ≥ 0.5). Stars mark misprints: the notes print means for 9 of 20. The last prior is Jeffreys'."
    return cb.Table("priors", caption, rows, dict(zip(headings, rows[0], strict=True))), checks


def growing() -> cb.Section:
    """Update batch by batch. The batches are ours, at the overall share of girls."""
    sizes = sorted({min(births, BIRTHS) for births in (5, 20, 100, 1000, 10_000, BIRTHS)})
    seen = np.array([(round(births * GIRLS / BIRTHS), births) for births in sizes])
    steps = cb.in_sequence(cb.beta_binomial, Beta(1, 1), np.diff(seen, axis=0, prepend=0).tolist())
    rows, panels = [], []
    for (girls, births), (law, _) in zip(seen, steps, strict=True):
        mode, (x, density) = float(np.clip(law.mode(), 1e-9, 1 - 1e-9)), law.curve()
        normal = Normal(mode, np.sqrt(mode * (1 - mode) / births))  # the inverse Fisher information at the mode
        gap = np.abs(law.cdf(x) - normal.cdf(x)).max()
        rows.append({"births": births, "girls": girls, **law.summary().row(), "gap": gap})
        curves = [Line(x, density, label="Posterior"), Line(x, normal.pdf(x), "dashed", colour=1, label="Normal")]
        panels.append(Panel(curves, Axis("θ"), Axis(limits=(0, None), ticks={}), f"{births:,} births"))
    columns: Any = {"Births": "births", "Girls": "girls", "θ (95% equal-tailed)": cb.interval_cell(), "Gap": "gap"}
    caption = "Invented batches, from a uniform prior. Gap: the normal approximation's worst error in probability."
    figure = cb.Figure(
        "closing_in", "The posterior narrows, and closes in on a normal law.", lambda: Plot(panels, 3, 2)
    )
    return cb.Section("Each posterior is the next prior", [cb.Table("sequential", caption, rows, columns), figure])


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Solve the model in closed form, and check that against every engine."""
    settings, laplace = cb.Settings(**options), model()
    engines, checks = cb.run_engines(laplace, settings.seed)
    if isinstance(PRIOR, Beta):
        exact, evidence = cb.beta_binomial(PRIOR, GIRLS, BIRTHS)
        at = {"theta": exact.ppf(np.linspace(0.01, 0.99, 9))}
        name = "the closed form is the model's"
        checks.append(cb.check_density(name, laplace, lambda s: exact.logpdf(s["theta"]) + evidence, at, True))
        if checks[-1].status == "pass":
            engines = {"closed form": cb.Posterior("Closed form.", marginals={"theta": exact})} | engines
            wide = cb.independence(Normal(exact.ppf(0.5), 2 * exact.spread))
            engines["independence sampler"] = cb.metropolis(laplace, seed=settings.seed, proposal=wide)
    layered, stale = cb.run_engines(hierarchy(), settings.seed, CONDITIONALS, only=("NUTS", "Gibbs"))
    checks += [*cb.agreement(engines, ["theta"]), *stale]
    checks += [check.about("hyperprior") for check in cb.agreement(layered, ["theta", "a", "b"])]

    best, (table, published) = next(iter(engines.values())), sensitivity()
    theta, tail = best.summary("theta", settings.level, settings.interval), best.probability("theta", above=0.5)
    factor = cb.model_bayes_factor(laplace, {"theta": 0.5}, seed=settings.seed)
    data = f"{GIRLS:,} girls in {BIRTHS:,} births, with the prior {PRIOR}. The Bayes factor for θ ≠ 0.5 is {factor}."
    layers = cb.engines_table(layered, ["theta", "a", "b"], settings, "hyperprior")
    return cb.Report(
        "Laplace: births in Paris",
        f"The probability that girls are at least as likely as boys is {tail}. The chance θ of a girl is {theta}.",
        [
            cb.Section("Engines", [data, cb.engines_table(engines, ["theta"], settings)]),
            cb.Section("The prior matters only when data are few", [table]),
            growing(),
            cb.Section(f"A beta(a, b) prior with a, b ~ {HYPERPRIOR}", [layers]),
            cb.Section("Models", [cb.Code.of(model), cb.Code.of(hierarchy)], detail=True),
            cb.graphs.dag_section(hierarchy()),
            cb.diagnostics.diagnostics_section(layered.get("Gibbs", layered["NUTS"]), ["theta", "a", "b"]),
        ],
        settings,
        " ".join(posterior.method for posterior in engines.values()),
        {"theta": theta},
        cb.blocks.either_side("theta", best["theta"], [0.5]),
        {"log_bf10": factor},
        [*checks, *cb.published.if_unchanged(published, FINGERPRINT, laplace)],
        best,
    )


if __name__ == "__main__":
    cb.main(run)
