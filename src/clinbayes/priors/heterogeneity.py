"""Empirical priors for tau, the sd of the true effects between the studies of a meta-analysis."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Numeric
from clinbayes.core.distributions.base import Moments
from clinbayes.core.errors import InputError
from clinbayes.priors import cochrane
from clinbayes.priors.base import Prior
from clinbayes.priors.mixture import Mixture
from clinbayes.priors.unbounded import LogNormal, Normal, StudentT

_SCALES = {"or": "log odds ratios", "smd": "standardised mean differences"}
_SOURCES = {"turner": "Turner et al., Stat Med 2015;34:984", "rhodes": "Rhodes et al., J Clin Epidemiol 2015;68:52"}
_SYNONYMS = {"drug": "pharmacological", "nondrug": "nonpharmacological", "dichotomised": "dichotomized"}
_FILLERS = {"vs", "versus", "v", "against", "and", "or", "of", "outcome"}
_LARGEST_LOG = 300


@dataclass(frozen=True)
class EmpiricalTau(Prior):
    """The tau that was seen in Cochrane reviews of one ``measure``. ``logarithm`` is the distribution of log(tau)."""

    family: str
    setting: tuple[tuple[str, str], ...]
    measure: str
    logarithm: Normal | StudentT

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def logpdf(self, x: Numeric) -> Numeric:
        log = np.log(np.where(np.greater(x, 0), x, 1))
        return np.where(np.greater(x, 0), self.logarithm.logpdf(log) - log, -np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return self.logarithm.cdf(np.log(np.maximum(x, 0)))

    def sf(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return self.logarithm.sf(np.log(np.maximum(x, 0)))

    def ppf(self, p: Numeric) -> Numeric:
        log = self.logarithm.ppf(p)
        return np.exp(np.where(np.isfinite(log), np.clip(log, -_LARGEST_LOG, _LARGEST_LOG), log))

    def moments(self) -> Moments:
        log = self.logarithm
        return LogNormal(log.mean, log.sd).moments() if isinstance(log, Normal) else (None, None)

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        import pymc as pm

        log = self.logarithm
        if isinstance(log, Normal):
            variable = LogNormal(log.mean, log.sd).to_pymc(name, **keywords)
            return variable if name is None else self._tagged(variable)

        def log_t(df: Any, location: Any, scale: Any, size: Any) -> Any:
            return pm.math.exp(pm.StudentT.dist(nu=df, mu=location, sigma=scale, size=size))

        parameters = float(log.df), log.location, log.scale
        if name is None:
            return pm.CustomDist.dist(*parameters, dist=log_t, **keywords)
        keywords.setdefault("default_transform", pm.distributions.transforms.log)
        return self._tagged(pm.CustomDist(name, *parameters, dist=log_t, **keywords))

    def in_words(self) -> str:
        """A sentence for a manuscript, on the scale of log(tau²) as it was published."""
        log = self.logarithm
        if isinstance(log, Normal):
            shape = f"normal distribution with mean {2 * log.mean:.3g} and SD {2 * log.sd:.3g}"
        else:
            shape = (
                f"t distribution with {log.df:g} degrees of freedom, location {2 * log.location:.3g} and scale "
                f"{2 * log.scale:.3g}"
            )
        return f"The prior {self} gives log(tau²) a {shape}, as found in Cochrane reviews ({_SOURCES[self.family]})."

    def text(self, digits: int = 6) -> str:
        return f"{self.family}({', '.join(f'{key}={name!r}' for key, name in self.setting)})"


def turner(outcome: str | None = None, comparison: str | None = None) -> EmpiricalTau:
    """Turner's prior for the tau of log odds ratios. Without a setting, that for any review.

    A few words that pick out one of the published categories are enough.

    Examples
    --------
    >>> print(turner(outcome="all-cause mortality", comparison="drug vs placebo"))
    turner(outcome='all-cause mortality', comparison='pharmacological vs. placebo / control')
    """
    setting: dict[str, str] = {}
    mean, sd = cochrane.TURNER_GENERAL
    if outcome is not None or comparison is not None:
        row = _category("outcome", outcome, cochrane.TURNER_OUTCOMES)
        column = _category("comparison", comparison, cochrane.TURNER_COMPARISONS)
        setting = {"outcome": cochrane.TURNER_OUTCOMES[row], "comparison": cochrane.TURNER_COMPARISONS[column]}
        mean, sd = cochrane.TURNER[row][column]
    return EmpiricalTau("turner", tuple(setting.items()), "or", Normal(mean / 2, sd / 2))


def rhodes(outcome: str | None = None, comparison: str | None = None, area: str | None = None) -> EmpiricalTau:
    """Rhodes's prior for the tau of standardised mean differences. Without a setting, that for any review.

    The medical ``area`` is ``"cancer"``, ``"respiratory"`` or, by default, ``"other"``.

    Examples
    --------
    >>> print(rhodes(outcome="pain", comparison="drug vs placebo").ppf(0.5).round(3))
    0.206
    """
    setting: dict[str, str] = {}
    cell: tuple[float, float] | None = cochrane.RHODES_GENERAL
    if (outcome, comparison, area) != (None, None, None):
        row = _category("outcome", outcome, cochrane.RHODES_OUTCOMES)
        if "nonpharmacological" in _words(comparison or ""):  # whatever it is compared with
            comparison = cochrane.RHODES_COMPARISONS[-1]
        column = _category("comparison", comparison, cochrane.RHODES_COMPARISONS)
        areas = [*cochrane.RHODES]
        area = areas[_category("area", area or "other", areas)]
        setting = {"outcome": cochrane.RHODES_OUTCOMES[row], "comparison": cochrane.RHODES_COMPARISONS[column]}
        setting |= {} if area == "other" else {"area": area}
        cell = cochrane.RHODES[area][row][column]
    if cell is None:
        raise InputError(
            "Rhodes's value for this setting is left out, as the copies of it that are in use are in doubt. "
            "Use rhodes(), which is for any setting."
        )
    location, scale = cell
    return EmpiricalTau("rhodes", tuple(setting.items()), "smd", StudentT(cochrane.RHODES_DF, location / 2, scale / 2))


def general_tau_prior(measure: str) -> EmpiricalTau | None:
    """The empirical prior for a review of any outcome and comparison, if the measure has one."""
    return {"or": turner(), "smd": rhodes()}.get(measure)


def empirical_parts(prior: object) -> list[EmpiricalTau]:
    """The prior itself if it is empirical, or those of a mixture's components that are."""
    parts = prior.components if isinstance(prior, Mixture) else [prior]
    return [part for part in parts if isinstance(part, EmpiricalTau)]


def require_scale(prior: object, measure: str) -> None:
    """Refuse an empirical prior, alone or in a mixture, unless tau is an sd of the ``measure`` that it is for."""
    for part in empirical_parts(prior):
        if part.measure != measure:
            suited = general_tau_prior(measure)
            instead = f"Use {suited.family}(…) here" if suited else "Leave out the option to use the default"
            other_way = f", or give --measure {part.measure} if the data allow it" if measure else ""
            raise InputError(
                f"The prior {part.family}(…) describes how {_SCALES[part.measure]} differ between trials, and suits "
                f"no other scale. {instead}{other_way}."
            )


def _words(text: str) -> Counter[str]:
    """In the singular, without punctuation."""
    found = (word.removesuffix("s") for word in re.findall(r"[a-z]+", re.sub(r"\bnon[-_ ]", "non", text.lower())))
    return Counter(_SYNONYMS.get(word, word) for word in found if not {word, f"{word}s"} & _FILLERS)


def _category(kind: str, given: str | None, names: Sequence[str]) -> int:
    """The place of the one name that has all the words given."""
    words = _words(given or "")
    places = [place for place, name in enumerate(names) if words and words <= _words(name)]
    if len(places) == 1:
        return places[0]
    problem = f"the {kind} {given!r} {'could be several' if places else 'is unknown'}" if given else f"name the {kind}"
    choices = "; ".join(names[place] for place in places or range(len(names)))
    raise InputError(f"{problem}. Choose from: {choices}.")
