"""The likelihood, priors and moderators of one analysis, with their defaults."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from clinbayes.analyses.meta.standardised import Standardised, as_odds_ratios
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.core.errors import InputError
from clinbayes.engines.normal_linear import Jeffreys, Model, OnPrecision, Pooled, TauPrior
from clinbayes.priors import HalfNormal, Normal, Prior, PriorLike, as_prior
from clinbayes.tables import Sheet

SPARSE = 5
LARGE_DIFFERENCE = 0.5  # beyond it, normal risk differences could pass -1 or 1
MAX_EXACT_STUDIES = 1000
MAX_SLOPES, MAX_EXACT_SLOPES = 30, 12
_RESERVED = ("mu", "tau", "prediction", "theta", "i2")


@dataclass(frozen=True, eq=False)
class Moderator:
    """A column as centred covariates. Each of the ``contrasts`` weighs their slopes into one reported effect."""

    name: str
    values: Array
    levels: tuple[str, ...]
    covariates: Array
    contrasts: Mapping[str, Array]
    prior: Normal
    slope_prior: Normal

    @classmethod
    def read(cls, table: Sheet, key: str, prior: PriorLike | None, sd: float) -> Self:
        """By default the change between two levels, or over two sds of a number, is normal with this ``sd``."""
        name, given = table.header(key), None if prior is None else as_prior(prior)
        if name in _RESERVED or "[" in name:
            raise InputError(f"A moderator cannot be called {name!r}, as a result is. Rename the column.")
        if not isinstance(given, Normal | None):
            raise InputError(f"The prior on a moderator's effect is normal, not {given}.")
        values, levels = (table.numbers(key), ()) if table.is_numeric(key) else table.labels(key)
        if np.ptp(values) == 0:
            raise InputError(f"The moderator {name!r} is the same in every study. Leave it out.")
        if not levels:
            if not 1e-30 < np.ptp(values) < 1e30:
                raise InputError(f"The values of the moderator {name!r} are too extreme. Change their units.")
            given = given or Normal(0, float(sd / (2 * values.std())))
            return cls(name, values, (), (values - values.mean())[:, None], {name: np.ones(1)}, given, given)
        if len(levels) > MAX_SLOPES:
            raise InputError(f"The moderator {name!r} has {len(levels)} levels. Merge them into {MAX_SLOPES} or fewer.")
        given = given or Normal(0, sd)
        if given.mean:
            raise InputError(
                f"No level of {name!r} is special, so its prior has mean 0. Or code the column as 0 and 1."
            )
        # Orthonormal contrasts give every pair of levels the same prior, whichever comes first.
        basis = np.linalg.svd(np.ones((1, len(levels))))[2][1:].T
        contrasts = {f"{name}[{level}]": row - basis[0] for level, row in zip(levels[1:], basis[1:], strict=True)}
        coded = basis[values.astype(int)]
        covariates = coded - coded.mean(axis=0)
        return cls(name, values, levels, covariates, contrasts, given, Normal(0, given.sd / np.sqrt(2)))


@dataclass(frozen=True, eq=False)
class Question:
    """Everything that one fit needs."""

    studies: Studies
    likelihood: str
    mu_prior: Prior
    tau_prior: TauPrior
    seed: int
    covariates: Array | None = None
    slope_priors: Sequence[Normal] = ()

    @cached_property
    def engine(self) -> Any:
        """The engine for this likelihood, which fits under any prior on tau."""
        return self._engine(self.mu_prior)

    def null_evidence(self) -> float:
        """The log marginal likelihood if mu is 0."""
        return self._engine(None).log_evidence(self.tau_prior)

    def _engine(self, mu_prior: Prior | None) -> Any:
        priors = mu_prior, self.covariates, self.slope_priors
        if self.likelihood == "normal":
            return Model(self.studies.estimate, self.studies.se, *priors)
        from clinbayes.analyses.meta.exact import Exact

        if self.standardised:
            return Standardised(Exact(as_odds_ratios(self.studies), *priors, self.seed), self.studies, self.seed)
        return Exact(self.studies, *priors, self.seed)

    @property
    def standardised(self) -> bool:
        """Whether risk differences are reported from a model, and priors, of log odds ratios."""
        return self.likelihood == "binomial" and self.studies.measure == "rd"

    @property
    def reported_prior(self) -> Distribution:
        """The prior on mu, on the scale that is reported."""
        return self.engine.difference(self.mu_prior) if self.standardised else self.mu_prior

    def fit(self) -> Pooled:
        """The posterior without the studies' own effects."""
        return self.engine.fit(self.tau_prior)

    def take(self, places: Array) -> Self:
        """The same question of some of the studies."""
        covariates = None if self.covariates is None else self.covariates[places]
        return replace(self, studies=self.studies.take(places), covariates=covariates)

    def adjusted(self, moderators: Sequence[Moderator]) -> tuple[Self, dict[str, Array]]:
        """The meta-regression, and each reported effect as a contrast of mu and the slopes."""
        if not moderators:
            return self, {}
        covariates = np.hstack([moderator.covariates for moderator in moderators])
        size, limit = covariates.shape[1], MAX_SLOPES if self.likelihood == "normal" else MAX_EXACT_SLOPES
        if size > limit:
            raise InputError(f"The moderators have {size} effects; the {self.likelihood} likelihood takes {limit}.")
        if np.linalg.matrix_rank(covariates / covariates.std(axis=0), 1e-7) < size:
            raise InputError("These studies cannot tell the moderators' effects apart. Leave a moderator out.")
        contrasts: dict[str, Array] = {}
        priors: list[Normal] = []
        for moderator in moderators:
            before = 1 + len(priors)
            priors += [moderator.slope_prior] * moderator.covariates.shape[1]
            contrasts |= {k: np.pad(row, (before, size - len(priors))) for k, row in moderator.contrasts.items()}
        return replace(self, covariates=covariates, slope_priors=priors), contrasts


def choose_likelihood(studies: Studies, asked: str, own_scale: bool = False) -> tuple[str, str]:
    """The likelihood, and a sentence that says why. ``own_scale`` is whether priors or moderators were given."""
    exact = {"counts": "binomial", "rates": "poisson"}.get(studies.form)
    if asked not in ("auto", "normal", exact):
        raise InputError(
            f"The likelihood for these data is auto{', normal or ' + exact if exact else ' or normal'}, not {asked!r}. "
            "The binomial needs counts of patients; the poisson needs events over person-time."
        )
    sparse = _sparse_studies(studies) if exact else 0
    counted = f"{sparse} of {len(studies)} studies {'has' if sparse == 1 else 'have'} a count under {SPARSE}"
    if asked != "auto":
        likelihood, why = asked, "as asked" + (f", although {counted}" if sparse and asked == "normal" else "")
    elif not exact:
        likelihood, why = "normal", f"as the data are {studies.form}"
    elif sparse:
        likelihood, why = exact, f"because {counted}"
    elif studies.measure == "rd" and not own_scale and np.abs(studies.estimate).max() > LARGE_DIFFERENCE:
        likelihood, why = exact, f"because a risk difference is beyond ±{LARGE_DIFFERENCE}"
    else:
        likelihood, why = "normal", f"because no count is under {SPARSE}"
    if likelihood != "normal" and len(studies) > MAX_EXACT_STUDIES:
        raise InputError(f"The {likelihood} likelihood takes {MAX_EXACT_STUDIES:,} studies. Use --likelihood normal.")
    name = {"normal": "normal", "binomial": "exact binomial", "poisson": "exact Poisson"}[likelihood]
    sentence = f"The likelihood is the {name}, {why}."
    if likelihood == "binomial" and studies.measure == "rd":
        if own_scale:
            raise InputError(
                f"{sentence} It models odds ratios, so it takes no prior or moderator on the risk difference. Leave "
                "those out, or use --measure or; --likelihood normal takes them, but is unreliable for rare events."
            )
        sentence += " It models odds ratios, which are turned into risk differences among all these patients."
    return likelihood, sentence


def _sparse_studies(studies: Studies) -> int:
    cells = studies.arms[::2]
    if studies.form == "counts":
        cells = np.vstack([cells, studies.arms[1::2] - cells])
    return int((cells < SPARSE).any(axis=0).sum())


def unit(studies: Studies, likelihood: str) -> tuple[float, str]:
    """The size of a large effect, on which the default priors are built, and what it is."""
    if studies.ratio or studies.measure == "smd" or likelihood == "binomial":
        return 1.0, "1 on this scale"
    if studies.form == "counts":
        risk = (studies.arms[::2].sum() + 0.5) / (studies.arms[1::2].sum() + 1)
        return float(risk * (1 - risk)), "p(1 − p) at the overall risk, which is like 1 in log odds"
    if studies.form == "means":
        pooled = np.average(studies.arms[1::3] ** 2, weights=studies.arms[2::3] - 1)
        return float(np.sqrt(pooled)), "the patients' pooled sd"
    size = max(4 * np.median(studies.se), 2 * studies.estimate.std())
    return float(size), "the larger of 4 median standard errors and 2 sds of the estimates"


def read_priors(
    studies: Studies, size: float, mu_prior: PriorLike | None, tau_prior: PriorLike | None
) -> tuple[Prior, Prior | Jeffreys]:
    """The priors given, or the defaults for effects of this ``size``."""
    largest = 0 if studies.ratio or studies.measure == "smd" else float(np.abs(studies.estimate).max())
    mu = Normal(0, 4 * max(size, largest)) if mu_prior is None else as_prior(mu_prior)
    tau = HalfNormal(size / 2) if tau_prior is None else _tau_prior(tau_prior)
    least, most = studies.se.min(), max(size, largest)
    if mu_prior is not None and not (1e-6 * least < mu.spread < 1e9 * most and abs(mu.ppf(0.5)) < 1e3 * most):
        raise InputError(f"The prior {mu} is out of all proportion to the data. It is on the {studies.scale}.")
    if (
        isinstance(tau, Prior)
        and tau_prior is not None
        and (tau.cdf(1e-9 * least) > 0.99 or tau.cdf(1e9 * most) < 1e-3)
    ):
        raise InputError(f"The prior {tau} is out of all proportion to the data. Tau is an sd of the {studies.scale}.")
    return mu, tau


def _tau_prior(given: PriorLike) -> Prior | Jeffreys:
    if isinstance(given, str | Jeffreys) and re.fullmatch(r"jeffreys'?(\(\))?", str(given).strip().lower()):
        return Jeffreys()
    text = str(given) if isinstance(given, OnPrecision) else given
    stem = re.sub(r"\s+on\s+precision\s*$", "", text) if isinstance(text, str) else text
    prior = as_prior(stem)
    if prior.support[0] < 0:
        raise InputError(f"The prior {prior} lets tau be negative. Use one such as halfnormal(scale=0.5).")
    return prior if stem == text else OnPrecision(prior)
