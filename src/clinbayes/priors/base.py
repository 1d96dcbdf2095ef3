"""What the families of priors share.

They call `scipy.special` directly, because importing `scipy.stats` takes longer than a whole closed-form
analysis. Parameters may be arrays, so the same classes serve as the full conditionals of a Gibbs sampler;
`as_prior` validates them.
"""

from dataclasses import fields
from typing import Any

import numpy as np
from scipy import special

from clinbayes.core.distributions.base import Distribution

type Size = int | tuple[int, ...] | None

_LISTED = 6  # of the values of a parameter that differs between a variable's elements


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
        """The sd of the normal distribution with the same central 68% interval. Every prior has one."""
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
        if name is None:
            return getattr(pm, family).dist(**keywords)
        return self._tagged(getattr(pm, family)(name, **keywords))

    def _tagged(self, variable: Any) -> Any:
        """Mark a variable with this prior, so that it can be read back from the model as it was written."""
        variable.tag.prior = self
        return variable

    def text(self, digits: int = 6) -> str:
        """As a user would type it, with computed parameters to so many significant figures."""
        family, parameters = self._written()
        return f"{family}({', '.join(f'{key}={written(value, digits)}' for key, value in parameters.items())})"

    def __str__(self) -> str:
        return self.text()


def brief(prior: object) -> str:
    """A prior, or whatever stands in for one, for a reader: a computed parameter has three significant figures."""
    return prior.text(3) if isinstance(prior, Prior) else str(prior)


def written(value: Any, digits: int = 6) -> str:
    """A typed number as it was typed, and a computed one to so many significant figures."""
    if np.ndim(value):
        listed = ", ".join(written(each, digits) for each in np.ravel(value)[:_LISTED])
        return f"[{listed}{', …' * (np.size(value) > _LISTED)}]"
    if float(f"{value:.10g}") == value:
        return f"{value:.10g}"
    return f"{float(f'{value:.{digits}g}'):g}"  # written again, so that 1,234 is 1230 and has no exponent
