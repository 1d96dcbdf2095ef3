"""The subgroups' fast path: the hierarchy engine, once for each factor."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from clinbayes.analyses.vaccine.data import Subgroups
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.points import OnDemand
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import hierarchy
from clinbayes.engines.hierarchy import Hierarchy, Population
from clinbayes.engines.hierarchy.result import Marginals
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

_DRAWS = (4, 1000)
_DIMS = {
    "mu": ["factor"],
    "tau": ["factor"],
    "score": ["subgroup"],
    "log_ratio": ["subgroup"],
    "efficacy": ["subgroup"],
}


def _integrate(data: Subgroups, priors: Priors) -> list[Hierarchy]:
    """Each factor's posterior. Its subgroups are labelled by their rows in the table."""
    cases, log_times = data.strata.cases, np.log(data.strata.time_ratios)
    population = Population(priors["mu"], priors["tau"])
    return [
        hierarchy.fit(hierarchy.binomial(cases[rows, 0], cases[rows].sum(axis=1), log_times[rows]), population, rows)
        for rows in _rows(data)
    ]


def _rows(data: Subgroups) -> list[list[int]]:
    return [np.flatnonzero(data.factor == index).tolist() for index in range(len(data.factors))]


def _solve(data: Subgroups, priors: Priors, settings: Settings) -> Posterior:
    fits = _integrate(data, priors)
    makers: dict[str, Callable[[], Distribution]] = {
        f"{name}[{factor}]": partial(fitted.__getitem__, name)
        for name in ("mu", "tau")
        for factor, fitted in zip(data.factors, fits, strict=True)
    }
    for row, label in enumerate(data.labels):
        makers[f"log_ratio[{label}]"] = partial(fits[data.factor[row]].__getitem__, f"theta[{row}]")
        makers[f"efficacy[{label}]"] = partial(_efficacy, makers[f"log_ratio[{label}]"])
    worst = max((check for fitted in fits for check in fitted.checks), key=_error)
    return Posterior(
        "nested numerical integration.",
        OnDemand(_DIMS, partial(_draws, data, fits, settings)),
        marginals=Marginals(makers),
        dims=_DIMS,
        coords={"factor": data.factors, "subgroup": data.labels},
        checks=(worst.about("subgroups"),),
    )


def _error(check: Check) -> tuple[bool, float]:
    return check.status == "fail", float(check.observed or 0)


def _efficacy(log_ratio: Callable[[], Distribution]) -> Distribution:
    return Mapped(log_ratio(), lambda x: -np.expm1(x), lambda e: np.log1p(-np.minimum(e, 1)), increasing=False)


def _draws(data: Subgroups, fits: Sequence[Hierarchy], settings: Settings) -> dict[str, Array]:
    """Joint draws of every variable of the PyMC model."""
    rng = settings.rng()
    drawn = [fitted.resample(int(np.prod(_DRAWS)), rng) for fitted in fits]
    mu, tau = (np.column_stack([each[name] for each in drawn]).reshape(*_DRAWS, -1) for name in ("mu", "tau"))
    log_ratio = np.empty((*_DRAWS, len(data.names)))
    for rows, each in zip(_rows(data), drawn, strict=True):
        log_ratio[..., rows] = each["theta"].reshape(*_DRAWS, -1)
    score = (log_ratio - mu[..., data.factor]) / tau[..., data.factor]
    return {"mu": mu, "tau": tau, "score": score, "log_ratio": log_ratio, "efficacy": -np.expm1(log_ratio)}


def _guard(data: Subgroups, fit: Fit) -> list[Check]:
    def joint(draws: Mapping[str, Array]) -> Array:
        total = np.log(draws["tau"][:, data.factor]).sum(axis=1)  # the model states scores, not log ratios
        for index, (rows, fitted) in enumerate(zip(_rows(data), _integrate(data, fit.priors), strict=True)):
            at = {"mu": draws["mu"][:, index], "tau": draws["tau"][:, index], "theta": draws["log_ratio"][:, rows]}
            total += fitted.log_density(at)
        return total

    return same_model(fit, joint)


BY_FACTOR = FastPath("nested integration", _solve, _guard)
