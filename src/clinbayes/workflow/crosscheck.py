"""Engines side by side, judged by their Monte Carlo errors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from scipy.special import ndtri

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import listing
from clinbayes.engines.reference.gibbs import Conditionals
from clinbayes.reports.report import Report, Section, Table, interval_cell

if TYPE_CHECKING:
    from clinbayes.engines.choice import Solved

ENGINES = ("integration", "NUTS", "Gibbs", "Metropolis")
FALSE_ALARM = 1e-4  # for each engine compared, over all its quantities
MAX_METROPOLIS_PARAMETERS = 20
_QUANTILES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


@dataclass(frozen=True)
class SecondOpinion:
    """The posteriors by engine, the first included; every engine's checks; and why there is no second, or ""."""

    posteriors: dict[str, Posterior]
    checks: list[Check]
    missing: str = ""


def second_opinion(
    model: Any, first: "Solved", names: Sequence[str], seed: int, conditionals: Conditionals | None = None
) -> SecondOpinion:
    """Fit the model again with a reference sampler, and compare the variables in ``names``."""
    others, stale = run_engines(model, seed, conditionals, only=("Gibbs", "Metropolis"))
    posteriors = {first.engine: first.posterior} | others
    missing = "" if others else "There is no second opinion, because the model has too many parameters."
    return SecondOpinion(posteriors, [*stale, *agreement(posteriors, names)], missing)


def agreement(posteriors: Mapping[str, Posterior], names: Sequence[str]) -> list[Check]:
    """Each engine's own checks, and its agreement with the first engine on the variables in ``names``.

    At five quantiles of the first engine's law, cumulative probabilities must differ by no more than their
    combined errors allow. Unlike means, these exist for every posterior and show a wrong spread or tail.
    """
    (first, reference), *others = posteriors.items()
    checks = [check.about(engine) for engine, posterior in posteriors.items() for check in posterior.checks]
    scalars = reference.names(*names)
    limit = -ndtri(FALSE_ALARM / 2 / (len(scalars) * len(_QUANTILES)))
    for engine, posterior in others:
        scores = {name: _disagreement(reference, posterior, name) for name in scalars}
        worst = max(scores, key=lambda name: np.nan_to_num(scores[name], nan=np.inf))
        source = f"The largest gap, in Monte Carlo errors, is in {worst}."
        checks.append(Check.close(f"{engine} agrees with {first}", scores[worst], 0, limit, source))
    return checks


def _disagreement(first: Posterior, second: Posterior, name: str) -> float:
    laws = first[name], second[name]
    if any(isinstance(law, Empirical) and np.ptp(law.values) == 0 for law in laws) and np.allclose(
        laws[0].ppf(_QUANTILES), laws[1].ppf(_QUANTILES), rtol=1e-9, atol=0
    ):
        return 0.0  # the same constant
    scores = []
    for cut in np.unique(laws[0].ppf(_QUANTILES)):
        both = [law.probability(below=np.nextafter(cut, np.inf)) for law in laws]
        # A sampler's binomial variance is taken at whichever probability makes it larger, or a chain that is
        # short of one tail by chance would understate its own error.
        variances = [p.value * (1 - p.value) for p in both]
        errors = [
            p.error * (np.sqrt(max(variances) / variance) if posterior.sampled and p.resolution < 6 * variance else 1)
            for p, variance, posterior in zip(both, variances, (first, second), strict=True)
        ]
        scores.append(abs(both[0].value - both[1].value) / max(np.hypot(errors[0], errors[1]), 1e-9))
    return float(np.max(scores))


def engines_table(
    posteriors: Mapping[str, Posterior], names: Sequence[str], settings: Settings, name: str = "engines"
) -> Table:
    """Each engine's summary of each quantity."""
    rows = []
    for quantity in next(iter(posteriors.values())).names(*names):
        for engine, posterior in posteriors.items():
            law = posterior[quantity]
            error = law.error_of_quantile(0.5) if isinstance(law, Empirical) else None
            summary = law.summary(settings.level, settings.interval)
            rows.append({"quantity": quantity, "engine": engine, **summary.row(), "median_error": error})
    columns: dict[str, Any] = {"Quantity": "quantity", "Engine": "engine", "Median (interval)": interval_cell()}
    columns |= {"Mean": "mean", "SD": "sd", "Error of median": "median_error"}
    return Table(name, f"Each interval is a {settings.label}.", rows, columns)


def run_engines(
    model: Any, seed: int, conditionals: Conditionals | None = None, only: Collection[str] = ENGINES
) -> tuple[dict[str, Posterior], list[Check]]:
    """Run those of the engines in ``only`` that apply, the most precise first.

    Also returns the failed checks of stale conditionals, in which case Gibbs is not run.
    """
    from clinbayes.engines.nuts import sample
    from clinbayes.engines.quadrature import MAX_PARAMETERS, integrate
    from clinbayes.engines.reference.models import check_conditionals, gibbs, metropolis
    from clinbayes.engines.tensor.density import Density

    density = Density.of(model)
    guard = check_conditionals(density, conditionals, seed=seed) if conditionals else []
    stale = [check.about("Gibbs") for check in guard if check.status == "fail"]
    posteriors = {}
    if "integration" in only and density.size <= MAX_PARAMETERS:
        posteriors["integration"] = integrate(density, seed=seed, tolerance=1e-3)  # ample beside a sampler
    if "NUTS" in only:
        posteriors["NUTS"] = sample(density, seed=seed)
    if "Gibbs" in only and conditionals and not stale:
        posteriors["Gibbs"] = gibbs(density, conditionals, seed=seed)
    if "Metropolis" in only and density.size <= (
        MAX_PARAMETERS if "Gibbs" in posteriors else MAX_METROPOLIS_PARAMETERS
    ):
        posteriors["Metropolis"] = metropolis(density, seed=seed)
    return posteriors, stale


def cross_check(
    model: Any,
    *,
    conditionals: Conditionals | None = None,
    others: Mapping[str, Posterior] | None = None,
    names: Sequence[str] = (),
    **options: Unpack[Options],
) -> Report:
    """Fit a PyMC model with every engine that applies, and check that they agree.

    Parameters
    ----------
    conditionals
        Full conditionals for the Gibbs sampler. Any that are not the model's fail a check and are not used.
    others
        Further posteriors of the same model to compare, by name.
    names
        The variables to compare; by default all that every engine gives.
    """
    from clinbayes.workflow.diagnostics import diagnostics_section

    settings = Settings(**options)
    posteriors, stale = run_engines(model, settings.seed, conditionals)
    posteriors |= others or {}
    first = next(iter(posteriors.values()))
    shared = set.intersection(*(set(posterior.names()) for posterior in posteriors.values()))
    names = first.names(*names) if names else [name for name in first.names() if name in shared]
    checks = [*stale, *agreement(posteriors, names)]
    if len(posteriors) == 1:
        checks.append(Check("engines agree", "skip", note="Only NUTS applies; give conditionals for a second engine."))
        answer = "Only NUTS applies to this model, so there is nothing to compare it with."
    elif any(check.status == "fail" for check in checks):
        answer = f"The comparison of {listing(posteriors)} found a fault; see the failed checks."
    else:
        answer = f"The engines ({listing(posteriors)}) agree within Monte Carlo error."
    return Report(
        "Cross-check of the engines",
        answer,
        [
            Section("Engines", [engines_table(posteriors, names, settings)]),
            diagnostics_section(posteriors["NUTS"], names),
        ],
        settings,
        " ".join(posterior.method for posterior in posteriors.values()),
        estimates={name: first.summary(name, settings.level, settings.interval) for name in names},
        checks=checks,
        posterior=first,
    )
