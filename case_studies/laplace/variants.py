"""The same births by every sampler, batch by batch, and under a hyperprior."""

from typing import Any

import numpy as np

import clinbayes as cb
from case_studies.laplace.models import BIRTHS, CONDITIONALS, GIRLS, HYPERPRIOR, PRIOR, hierarchy
from clinbayes.plots import Axis, Line, Panel, Plot
from clinbayes.priors import Normal

BIRTHS_SO_FAR = (5, 20, 100, 1000, 10_000, BIRTHS)


def every_sampler(fit: cb.Fit) -> tuple[cb.Section, list[cb.Check]]:
    """NUTS and two kinds of Metropolis-Hastings, against the closed form."""
    seed, exact = fit.settings.seed, fit.posterior["theta"]
    samplers, absent = cb.run_engines(fit.model, seed, only=("NUTS", "Metropolis"))
    twice_as_wide = cb.independence(Normal(exact.ppf(0.5), 2 * (exact.summary().sd or 0)))
    samplers["independence sampler"] = cb.metropolis(fit.model, seed=seed, proposal=twice_as_wide)
    posteriors = {fit.engine: fit.posterior} | samplers
    table = cb.engines_table(posteriors, ["theta"], fit.settings, "samplers")
    return cb.Section("Every sampler", [table]), [*absent, *cb.agreement(posteriors, ["theta"])]


def normal_at_mode(theta: Any, births: int) -> Normal:
    """The normal approximation, whose variance is the inverse Fisher information at the mode."""
    mode = float(theta.mode())
    return Normal(mode, np.sqrt(mode * (1 - mode) / births))


def batch_by_batch() -> cb.Section:
    """Each posterior is the prior for the next batch. The batches are ours, at the overall share of girls."""
    so_far = np.array([(round(births * GIRLS / BIRTHS), births) for births in BIRTHS_SO_FAR])
    batches = np.diff(so_far, axis=0, prepend=0).tolist()
    rows, panels = [], []
    for (girls, births), (theta, _) in zip(so_far, cb.in_sequence(cb.beta_binomial, PRIOR, batches), strict=True):
        normal = normal_at_mode(theta, births)
        x, density = theta.curve()
        gap = np.abs(theta.cdf(x) - normal.cdf(x)).max()
        rows.append({"births": births, "girls": girls, **theta.summary().row(), "gap": gap})
        curves = [Line(x, density, label="Posterior"), Line(x, normal.pdf(x), "dashed", colour=1, label="Normal")]
        panels.append(Panel(curves, Axis("θ"), Axis(limits=(0, None), ticks={}), f"{births:,} births"))

    columns: Any = {"Births": "births", "Girls": "girls", "θ (95% equal-tailed)": cb.interval_cell(), "Gap": "gap"}
    caption = "Invented batches, from a uniform prior. Gap: the normal approximation's worst error in probability."
    table = cb.Table("sequential", caption, rows, columns)
    caption = "The posterior narrows, and closes in on a normal distribution."
    figure = cb.Figure("closing_in", caption, lambda: Plot(panels, columns=3, height=2))
    return cb.Section("Each posterior is the next prior", [table, figure])


def under_hyperprior(settings: cb.Settings) -> tuple[list[cb.Section], list[cb.Check]]:
    """The hierarchy by NUTS and by Gibbs, with the diagnostics that the notes teach."""
    model, names = hierarchy(), ["theta", "a", "b"]
    engines, absent = cb.run_engines(model, settings.seed, CONDITIONALS, only=("NUTS", "Gibbs"))
    table = cb.engines_table(engines, names, settings, "hyperprior")
    statement: list[Any] = [cb.Code.of(hierarchy), cb.graphs.conditionals_table(model)]
    convergence = cb.diagnostics.diagnostics_section(engines.get("Gibbs", engines["NUTS"]), names)
    sections = [
        cb.Section(f"A beta(a, b) prior with a, b ~ {HYPERPRIOR}", [table]),
        cb.Section("That hierarchy, and its convergence", [*statement, *convergence.blocks], detail=True),
    ]
    return sections, [check.about("hyperprior") for check in (*absent, *cb.agreement(engines, names))]
