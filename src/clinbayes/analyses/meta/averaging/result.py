"""The weighed models of a meta-analysis, and the ways in which their numbers are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from clinbayes.analyses.meta.averaging import priors as plausible_priors
from clinbayes.analyses.meta.averaging.data import Literature
from clinbayes.analyses.meta.averaging.ensemble import COMPONENTS, Ensemble
from clinbayes.analyses.meta.averaging.forms import Form
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.distributions import Distribution, Summary
from clinbayes.workflow.fit import Fit, Priors

NOUNS = {"effect": "an effect", "heterogeneity": "heterogeneity", "bias": "publication bias"}


@dataclass(frozen=True, eq=False)
class Averaging:
    """The models' weights beside the usual ``result``.

    Attributes
    ----------
    studies
        On the scale of the ``priors``, whose defaults the sentence ``basis`` explains.
    weigh
        From other priors to their ensemble.
    literature, fits
        With publication bias: the data that its models are given, and each model's fit.
    """

    result: Result
    studies: Studies
    priors: Priors
    basis: str
    ensemble: Ensemble
    weigh: Callable[[Priors], Ensemble]
    literature: Literature | None = None
    fits: Mapping[Form, Fit] = field(default_factory=dict)

    @property
    def components(self) -> list[str]:
        return [name for name in COMPONENTS if self.literature or name != "bias"]

    @property
    def main(self) -> str:
        """The name of the estimate that answers the question."""
        return "mu_adjusted" if self.literature else "mu_averaged"

    @cached_property
    def estimates(self) -> dict[str, Summary]:
        """On the analysis scale. Those that end in ``if_effect`` leave out the models with no effect."""
        ensembles = {"mu_adjusted": self.ensemble} if self.literature else {}
        ensembles["mu_averaged"] = self.ensemble.among(lambda form: form.bias is None)
        ensembles |= {f"{name}_if_effect": each.among(COMPONENTS["effect"]) for name, each in ensembles.items()}
        return {name: self.summary(each.mu) for name, each in ensembles.items()}

    @cached_property
    def usual(self) -> Summary:
        """The pooled effect of the usual random-effects model, which the forest plot shows."""
        return self.summary(self.result.posterior["mu"])

    @cached_property
    def under_others(self) -> dict[str, Ensemble]:
        """By label, the ensembles under other priors."""
        return {label: self.weigh(each) for label, each in plausible_priors.others(self.studies, self.priors).items()}

    def summary(self, distribution: Distribution) -> Summary:
        return distribution.summary(self.result.settings.level, self.result.settings.interval)

    def text(self, name: str, kind: str = "") -> str:
        """An estimate and its interval, as they are shown."""
        return self.result.in_words(self.estimates[name], kind)
