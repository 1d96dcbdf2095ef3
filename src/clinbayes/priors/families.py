"""The named families.

They call `scipy.special` directly, because importing `scipy.stats` takes longer than a whole closed-form
analysis. Parameters may be arrays, so the same classes serve as the full conditionals of a Gibbs sampler;
`as_prior` validates them.
"""

from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from scipy import special

from clinbayes.arrays import Numeric
from clinbayes.distributions.base import Distribution, Moments

type Size = int | tuple[int, ...] | None


class Prior(Distribution):
    """A distribution with a name and parameters. ``as_prior(str(prior))`` gives it back."""

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        """The PyMC class's name and keywords, unless `to_pymc` is overridden."""
        raise NotImplementedError

    def _written(self) -> tuple[str, dict[str, Any]]:
        """The family's name and the parameters, as a user types them."""
        own: Any = self
        return type(self).__name__.lower(), {field.name: getattr(self, field.name) for field in fields(own)}

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible values."""
        return -np.inf, np.inf

    @property
    def spread(self) -> float:
        """The sd of the normal law with the same central 68% interval. Every prior has one."""
        return float(self.ppf(special.ndtr(1)) - self.ppf(special.ndtr(-1))) / 2

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        """Add this prior to the current PyMC model or, with no name, make an unregistered ``dist``.

        The parameters are shared variables, so that other values reuse the compiled model.
        """
        import pymc as pm
        from pytensor import shared

        family, parameters = self._pymc()
        keywords |= {
            key: value if isinstance(value, list) else shared(np.asarray(value, float))
            for key, value in parameters.items()
        }
        return getattr(pm, family).dist(**keywords) if name is None else getattr(pm, family)(name, **keywords)

    def __str__(self) -> str:
        family, parameters = self._written()
        return f"{family}({', '.join(f'{key}={written(value)}' for key, value in parameters.items())})"


def written(value: float) -> str:
    """A typed number as it was typed, and a computed one to six significant figures."""
    return f"{value:.10g}" if float(f"{value:.10g}") == value else f"{value:.6g}"


@dataclass(frozen=True)
class Normal(Prior):
    """``normal(mean=0, sd=1)``."""

    mean: Numeric
    sd: Numeric

    def logpdf(self, x: Numeric) -> Numeric:
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - np.log(self.sd * np.sqrt(2 * np.pi))

    def cdf(self, x: Numeric) -> Numeric:
        return special.ndtr((x - self.mean) / self.sd)

    def sf(self, x: Numeric) -> Numeric:
        return special.ndtr((self.mean - x) / self.sd)

    def ppf(self, p: Numeric) -> Numeric:
        return self.mean + self.sd * special.ndtri(p)

    def sample(self, rng: np.random.Generator, size: Size = None) -> Numeric:
        shape = np.broadcast(self.mean, self.sd).shape if size is None else size
        return self.mean + self.sd * rng.standard_normal(shape)

    def moments(self) -> Moments:
        return float(self.mean), float(self.sd)

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Normal", {"mu": self.mean, "sigma": self.sd}


@dataclass(frozen=True)
class StudentT(Prior):
    """``studentt(df=3, location=0, scale=1)``; with one degree of freedom, ``cauchy(location=0, scale=1)``."""

    df: Numeric
    location: Numeric
    scale: Numeric

    def logpdf(self, x: Numeric) -> Numeric:
        constant = special.betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        return -(self.df + 1) / 2 * np.log1p(((x - self.location) / self.scale) ** 2 / self.df) - constant

    def cdf(self, x: Numeric) -> Numeric:
        return special.stdtr(self.df, (x - self.location) / self.scale)

    def sf(self, x: Numeric) -> Numeric:
        return special.stdtr(self.df, (self.location - x) / self.scale)

    def ppf(self, p: Numeric) -> Numeric:
        return self.location + self.scale * np.where(np.equal(p, 0), -np.inf, special.stdtrit(self.df, p))

    def sample(self, rng: np.random.Generator, size: Size = None) -> Numeric:
        shape = np.broadcast(self.df, self.location, self.scale).shape if size is None else size
        return self.location + self.scale * rng.standard_t(self.df, shape)

    def moments(self) -> Moments:
        sd = float(self.scale * np.sqrt(self.df / (self.df - 2))) if self.df > 2 else None
        return float(self.location) if self.df > 1 else None, sd

    def _written(self) -> tuple[str, dict[str, Any]]:
        return ("cauchy", {"location": self.location, "scale": self.scale}) if self.df == 1 else super()._written()

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "StudentT", {"nu": self.df, "mu": self.location, "sigma": self.scale}


def Cauchy(location: Numeric, scale: Numeric) -> StudentT:
    """``cauchy(location=0, scale=1)``."""
    return StudentT(1, location, scale)


class _Positive(Prior):
    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf


@dataclass(frozen=True)
class Half(_Positive):
    """The absolute value of a normal or t variable centred on zero."""

    whole: Normal | StudentT

    def logpdf(self, x: Numeric) -> Numeric:
        return np.where(np.less(x, 0), -np.inf, np.log(2) + self.whole.logpdf(x))

    def cdf(self, x: Numeric) -> Numeric:
        return 1 - self.sf(x)

    def sf(self, x: Numeric) -> Numeric:
        return 2 * self.whole.sf(np.maximum(x, 0))

    def ppf(self, p: Numeric) -> Numeric:
        return np.abs(self.whole.ppf((1 - np.asarray(p)) / 2))

    def moments(self) -> Moments:
        centre, sd = self.whole.moments()
        if centre is None:
            return None, None
        whole = self.whole
        factor = whole.sd**2 if isinstance(whole, Normal) else whole.scale**2 * whole.df / (whole.df - 1)
        mean = float(2 * factor * whole.pdf(0))
        return mean, None if sd is None else float(np.sqrt(sd**2 - mean**2))

    def _written(self) -> tuple[str, dict[str, Any]]:
        if isinstance(self.whole, Normal):
            return "halfnormal", {"scale": self.whole.sd}
        if self.whole.df == 1:
            return "halfcauchy", {"scale": self.whole.scale}
        return "halft", {"df": self.whole.df, "scale": self.whole.scale}

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        family, parameters = self.whole._pymc()
        return f"Half{family}", {key: value for key, value in parameters.items() if key != "mu"}


def HalfNormal(scale: Numeric) -> Half:
    """``halfnormal(scale=1)``."""
    return Half(Normal(0, scale))


def HalfT(df: Numeric, scale: Numeric) -> Half:
    """``halft(df=3, scale=1)``."""
    return Half(StudentT(df, 0, scale))


def HalfCauchy(scale: Numeric) -> Half:
    """``halfcauchy(scale=1)``."""
    return HalfT(1, scale)


@dataclass(frozen=True)
class LogNormal(_Positive):
    """``lognormal(meanlog=0, sdlog=1)``: the mean and sd of the logarithm."""

    meanlog: Numeric
    sdlog: Numeric

    def _score(self, x: Numeric) -> Numeric:
        with np.errstate(divide="ignore"):
            return (np.log(np.maximum(x, 0)) - self.meanlog) / self.sdlog

    def logpdf(self, x: Numeric) -> Numeric:
        return Normal(0, 1).logpdf(self._score(x)) - np.log(self.sdlog * np.where(np.greater(x, 0), x, 1))

    def cdf(self, x: Numeric) -> Numeric:
        return special.ndtr(self._score(x))

    def sf(self, x: Numeric) -> Numeric:
        return special.ndtr(-self._score(x))

    def ppf(self, p: Numeric) -> Numeric:
        return np.exp(self.meanlog + self.sdlog * special.ndtri(p))

    def moments(self) -> Moments:
        mean = np.exp(self.meanlog + self.sdlog**2 / 2)
        return float(mean), float(mean * np.sqrt(np.expm1(self.sdlog**2)))

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "LogNormal", {"mu": self.meanlog, "sigma": self.sdlog}


@dataclass(frozen=True)
class Gamma(_Positive):
    """``gamma(shape=2, rate=10)``; with shape 1, ``exponential(rate=10)``."""

    shape: Numeric
    rate: Numeric

    def logpdf(self, x: Numeric) -> Numeric:
        y = self.rate * np.maximum(x, 0)
        inside = special.xlogy(self.shape - 1, y) - y + np.log(self.rate) - special.gammaln(self.shape)
        return np.where(np.less(x, 0), -np.inf, inside)

    def cdf(self, x: Numeric) -> Numeric:
        return special.gammainc(self.shape, self.rate * np.maximum(x, 0))

    def sf(self, x: Numeric) -> Numeric:
        return special.gammaincc(self.shape, self.rate * np.maximum(x, 0))

    def ppf(self, p: Numeric) -> Numeric:
        return special.gammaincinv(self.shape, p) / self.rate

    def sample(self, rng: np.random.Generator, size: Size = None) -> Numeric:
        shape = np.broadcast(self.shape, self.rate).shape if size is None else size
        return rng.standard_gamma(self.shape, shape) / self.rate

    def moments(self) -> Moments:
        return float(self.shape / self.rate), float(np.sqrt(self.shape) / self.rate)

    def _written(self) -> tuple[str, dict[str, Any]]:
        return ("exponential", {"rate": self.rate}) if self.shape == 1 else super()._written()

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Gamma", {"alpha": self.shape, "beta": self.rate}


def Exponential(rate: Numeric) -> Gamma:
    """``exponential(rate=1)``."""
    return Gamma(1, rate)


@dataclass(frozen=True)
class Beta(Prior):
    """``beta(a, b)``."""

    a: Numeric
    b: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: Numeric) -> Numeric:
        y = np.clip(x, 0, 1)
        inside = special.xlogy(self.a - 1, y) + special.xlog1py(self.b - 1, -y) - special.betaln(self.a, self.b)
        return np.where(y == x, inside, -np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def sf(self, x: Numeric) -> Numeric:
        return special.betaincc(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, p: Numeric) -> Numeric:
        return special.betaincinv(self.a, self.b, p)

    def sample(self, rng: np.random.Generator, size: Size = None) -> Numeric:
        return rng.beta(self.a, self.b, size)

    def moments(self) -> Moments:
        mean = self.a / (self.a + self.b)
        return float(mean), float(np.sqrt(mean * (1 - mean) / (self.a + self.b + 1)))

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Beta", {"alpha": self.a, "beta": self.b}

    def __str__(self) -> str:
        return f"beta({written(self.a)}, {written(self.b)})"


@dataclass(frozen=True)
class ScaledBeta(Prior):
    """``scaledbeta(a=2, b=5, lower=0, upper=100)``: a beta law stretched between two limits."""

    a: Numeric
    b: Numeric
    lower: Numeric
    upper: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return float(self.lower), float(self.upper)

    def logpdf(self, x: Numeric) -> Numeric:
        width = self.upper - self.lower
        return Beta(self.a, self.b).logpdf((x - self.lower) / width) - np.log(width)

    def cdf(self, x: Numeric) -> Numeric:
        return Beta(self.a, self.b).cdf((x - self.lower) / (self.upper - self.lower))

    def ppf(self, p: Numeric) -> Numeric:
        return self.lower + (self.upper - self.lower) * Beta(self.a, self.b).ppf(p)

    def to_pymc(self, name: str | None = None, **keywords: Any) -> Any:
        import pymc as pm

        def stretched(a: Any, b: Any, lower: Any, upper: Any, size: Any) -> Any:
            return lower + (upper - lower) * pm.Beta.dist(a, b, size=size)

        parameters = map(float, astuple(self))
        if name is None:
            return pm.CustomDist.dist(*parameters, dist=stretched, **keywords)
        bounds = pm.distributions.transforms.Interval(*self.support)
        return pm.CustomDist(name, *parameters, dist=stretched, default_transform=bounds, **keywords)


@dataclass(frozen=True)
class Uniform(Prior):
    """``uniform(lower=0, upper=1)``."""

    lower: Numeric
    upper: Numeric

    @property
    def support(self) -> tuple[float, float]:
        return float(self.lower), float(self.upper)

    def logpdf(self, x: Numeric) -> Numeric:
        return np.where(np.clip(x, self.lower, self.upper) == x, -np.log(self.upper - self.lower), -np.inf)

    def cdf(self, x: Numeric) -> Numeric:
        return np.clip((x - self.lower) / (self.upper - self.lower), 0, 1)

    def ppf(self, p: Numeric) -> Numeric:
        return np.minimum(self.lower + np.multiply(p, self.upper - self.lower), self.upper)

    def moments(self) -> Moments:
        return float(self.lower + self.upper) / 2, float((self.upper - self.lower) / np.sqrt(12))

    def _pymc(self) -> tuple[str, dict[str, Any]]:
        return "Uniform", {"lower": self.lower, "upper": self.upper}
