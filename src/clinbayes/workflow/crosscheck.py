"""Engines side by side, judged by their Monte Carlo errors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from scipy.special import ndtri

from clinbayes.core.checks import Check
from clinbayes.core.distributions import Empirical, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import listing
from clinbayes.engines.reference.gibbs import BURN_IN, Conditionals
from clinbayes.reports.blocks import each_alone
from clinbayes.reports.report import Report, Section, Table, interval_cell

if TYPE_CHECKING:
    from clinbayes.engines.choice import Solved

ENGINES = ("integration", "NUTS", "Gibbs", "Metropolis")
_IMPORTANCE = "importance sampling"
_SECOND_ENGINE = "a second engine agrees"
FALSE_ALARM = 1e-4  # for each engine compared, over all its quantities
_GIBBS_THINNINGS = (1, 4, 16)  # a sampler that has not converged runs again, for longer
_LEAST_ERROR = 1e-4  # of a probability; a few replicates of an integral can understate an error as small as this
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
    """Fit the model again with a reference sampler, and compare the variables in ``names``, or else the free ones.

    Gibbs runs if there are conditionals. Metropolis runs if there are none, or if they are stale or mix too slowly.
    """
    from clinbayes.engines.tensor.density import Density

    density = Density.of(model)
    posteriors = {first.engine: first.posterior}
    notes = _add_gibbs(posteriors, density, conditionals, seed) if conditionals else []
    if "Gibbs" not in posteriors:
        notes += _add_metropolis(posteriors, density, seed)
    if len(posteriors) == 1:
        missing = _no_second_opinion(notes)
        own = [check.about(first.engine) for check in first.posterior.checks]
        return SecondOpinion(posteriors, [*own, *notes, missing], missing.note)
    names = _shared(posteriors, names) or _shared(posteriors, [rv.name for rv in density.model.free_RVs])
    return SecondOpinion(posteriors, [*notes, *agreement(posteriors, names)])


def _add_gibbs(posteriors: dict[str, Posterior], density: Any, conditionals: Conditionals, seed: int) -> list[Check]:
    """Add the Gibbs sampler's posterior, or return the checks that say why not."""
    from clinbayes.engines.reference.models import check_conditionals, gibbs

    if stale := [check for check in check_conditionals(density, conditionals, seed=seed) if check.status == "fail"]:
        return [check.about("Gibbs") for check in stale]
    for thin in _GIBBS_THINNINGS:
        posterior = gibbs(density, conditionals, seed=seed, burn_in=BURN_IN * thin, thin=thin)
        if posterior.ok:
            break
    return _add_if_converged(posteriors, "Gibbs", posterior)


def _add_metropolis(posteriors: dict[str, Posterior], density: Any, seed: int) -> list[Check]:
    """Add the Metropolis sampler's posterior, or return the checks that say why not."""
    from clinbayes.engines.choice import solve
    from clinbayes.engines.laplace import second_mode
    from clinbayes.engines.reference.guided import MAX_PARAMETERS, guided_metropolis

    if density.size > MAX_PARAMETERS:
        reason = f"The Metropolis sampler takes up to {MAX_PARAMETERS} parameters, and this model has {density.size:,}."
        return [Check("Metropolis: the model's size", "skip", note=reason)]
    free = [rv.name for rv in density.model.free_RVs]
    guides = [each for each in posteriors.values() if all(name in each.values for name in free)]
    guide = max(guides, key=lambda each: each.ok) if guides else solve(density, seed).posterior
    if second_mode(guide):
        reason = "The Metropolis sampler does not travel between a posterior's modes."
        return [Check("Metropolis: one mode", "skip", note=reason)]
    return _add_if_converged(posteriors, "Metropolis", guided_metropolis(density, guide, seed))


def _add_if_converged(posteriors: dict[str, Posterior], engine: str, posterior: Posterior) -> list[Check]:
    """A reference sampler that has not converged says nothing about another engine, so its checks are skipped."""
    if posterior.ok:
        posteriors[engine] = posterior
        return []
    reason = f"The {engine} sampler had not converged by the end of its longest run."
    return [check.skipped(reason).about(engine) for check in posterior.checks if check.status == "fail"]


def _no_second_opinion(notes: Sequence[Check]) -> Check:
    reasons = dict.fromkeys(check.note for check in notes if check.status == "skip")
    return Check(_SECOND_ENGINE, "skip", note=" ".join(["There is no second opinion.", *reasons]))


def _shared(posteriors: Mapping[str, Posterior], names: Sequence[str]) -> list[str]:
    """The scalar quantities in these variables of the first posterior that every other gives too."""
    first, *others = posteriors.values()
    known = [name for name in names if name.partition("[")[0] in first.variables]
    scalars = first.names(*known) if known else []
    for other in others:
        variables = dict.fromkeys(name.partition("[")[0] for name in scalars)
        theirs = {name for variable in variables if variable in other.variables for name in other.names(variable)}
        scalars = [name for name in scalars if name in theirs]
    return scalars


def agreement(posteriors: Mapping[str, Posterior], names: Sequence[str]) -> list[Check]:
    """Each engine's own checks, and its agreement with the first engine on the variables in ``names``.

    At five quantiles of the first engine's distribution, cumulative probabilities must differ by no more than their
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
    """The largest gap between two cumulative probabilities of one quantity, in Monte Carlo errors."""
    both = first[name], second[name]
    cuts = both[0].ppf(_QUANTILES)
    constant = any(isinstance(each, Empirical) and np.ptp(each.values) == 0 for each in both)
    if constant and np.allclose(cuts, both[1].ppf(_QUANTILES), rtol=1e-9, atol=0):
        return 0.0
    scores = []
    for cut in np.unique(cuts):
        p, q = (each.probability(below=np.nextafter(cut, np.inf)) for each in both)
        error = np.hypot(_error_beside(p, q, first.sampled), _error_beside(q, p, second.sampled))
        scores.append(abs(p.value - q.value) / max(error, _LEAST_ERROR))
    return float(np.max(scores))


def _error_beside(own: Probability, other: Probability, sampled: bool) -> float:
    """A sampler's error, at whichever probability makes it larger.

    A chain that is short of one tail by chance would otherwise understate its own error.
    """
    variance, others = own.value * (1 - own.value), other.value * (1 - other.value)
    if not sampled or own.resolution >= 6 * variance:  # a count of none or all has its own error already
        return own.error
    return float(own.error * np.sqrt(max(variance, others) / variance))


def engines_table(
    posteriors: Mapping[str, Posterior], names: Sequence[str], settings: Settings, name: str = "engines"
) -> Table:
    """Each engine's summary of each quantity."""
    rows = []
    for quantity in next(iter(posteriors.values())).names(*names):
        for engine, posterior in posteriors.items():
            marginal = posterior[quantity]
            error = marginal.error_of_quantile(0.5) if isinstance(marginal, Empirical) else None
            summary = marginal.summary(settings.level, settings.interval)
            rows.append({"quantity": quantity, "engine": engine, **summary.row(), "median_error": error})
    columns: dict[str, Any] = {
        "Quantity": "quantity",
        "Engine": "engine",
        "Median (interval)": each_alone(interval_cell()),
    }
    columns |= {"Mean": "mean", "SD": "sd", "Error of median": "median_error"}
    return Table(name, f"Each interval is a {settings.label}.", rows, columns)


def run_engines(
    model: Any, seed: int, conditionals: Conditionals | None = None, only: Collection[str] = ENGINES
) -> tuple[dict[str, Posterior], list[Check]]:
    """Run those of the engines in ``only`` that apply, the most precise first.

    Also returns the checks that explain an engine's absence: failed ones for stale conditionals, and skipped ones for
    a reference sampler that did not converge. If Gibbs is lost in either way, Metropolis takes its place.
    """
    from clinbayes.engines.choice import QUICK_TOLERANCE
    from clinbayes.engines.quadrature import MAX_PARAMETERS, integrate
    from clinbayes.engines.tensor.density import Density

    density = Density.of(model)
    small = density.size <= MAX_PARAMETERS
    posteriors: dict[str, Posterior] = {}
    notes: list[Check] = []
    if "integration" in only and small:
        posteriors["integration"] = integrate(density, seed=seed, tolerance=QUICK_TOLERANCE)
    if "NUTS" in only:
        from clinbayes.engines.nuts import sample

        posteriors["NUTS"] = sample(density, seed=seed)
    if _IMPORTANCE in only:
        notes += _add_importance(posteriors, density, seed)
    gibbs_lost = False
    if "Gibbs" in only and conditionals:
        notes += _add_gibbs(posteriors, density, conditionals, seed)
        gibbs_lost = "Gibbs" not in posteriors
    if gibbs_lost or ("Metropolis" in only and (small or "Gibbs" not in posteriors)):
        notes += _add_metropolis(posteriors, density, seed)
    if len(posteriors) == 1 and len(only) > 1:
        notes.append(_no_second_opinion(notes))
    return posteriors, notes


def _add_importance(posteriors: dict[str, Posterior], density: Any, seed: int) -> list[Check]:
    """Add importance sampling where it passes its own checks. Of its failures, only a second mode concerns the rest."""
    from clinbayes.engines import laplace

    if not laplace.applies(density):
        return []
    posterior = laplace.importance(density, seed=seed)
    if posterior.ok:
        posteriors[_IMPORTANCE] = posterior
    return [check.about(_IMPORTANCE) for check in laplace.second_mode(posterior)]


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
    posteriors, notes = run_engines(model, settings.seed, conditionals, only=(*ENGINES, _IMPORTANCE))
    posteriors |= others or {}
    first = next(iter(posteriors.values()))
    names = first.names(*names) if names else _shared(posteriors, first.variables)
    checks = [check for check in notes if len(posteriors) == 1 or check.name != _SECOND_ENGINE]
    checks += agreement(posteriors, names)
    if len(posteriors) == 1:
        answer = f"Only NUTS fitted this model. {notes[-1].note}"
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
