"""Network meta-analysis: several treatments, compared directly and through one another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from clinbayes.analyses.network.data import read
from clinbayes.analyses.network.data.contrasts import Asked
from clinbayes.analyses.network.defaults import read_priors
from clinbayes.analyses.network.effects import FittedNetwork
from clinbayes.analyses.network.fast import Solver
from clinbayes.analyses.network.model import model as standard_model
from clinbayes.analyses.network.model import observe
from clinbayes.analyses.network.report import write
from clinbayes.analyses.network.results import read_baseline, typical_baseline
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.fit import fit_analysis
from clinbayes.workflow.time_to_event import require_harmful_hazard

__all__ = ["network", "standard_model"]

_BETTER = {"desirable": 1, "harmful": -1, None: 0}


@reproducible
def network(
    data: Source,
    *,
    reference: str | None = None,
    outcome: str | None = None,
    measure: str | None = None,
    scale: str | None = None,
    contrast_correlation: float | None = None,
    common_effect: bool = False,
    effect_prior: PriorLike | None = None,
    tau_prior: PriorLike | None = None,
    moderator: str | Sequence[str] = (),
    control: str | None = None,
    baseline_risk: float | PriorLike | None = None,
    cross_check: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Compare several treatments in a Bayesian network meta-analysis.

    Parameters
    ----------
    data
        A file or a DataFrame, with a row for each arm, for each contrast or for each study.
    reference
        The treatment that effects are reported against. By default a placebo, or else the most studied treatment.
    outcome
        ``"harmful"`` if less of it is better, or ``"desirable"``. Without it there are no ranks.
    measure
        ``"or"``, ``"rr"``, ``"hr"``, ``"irr"``, ``"md"`` or ``"smd"``.
    scale
        Whether estimates of a ratio are ``"log"`` or ``"ratio"``.
    contrast_correlation
        That of two contrasts which share an arm, for the studies whose covariance the table does not give.
    common_effect
        Take each effect to be the same in every study.
    effect_prior, tau_prior
        A normal prior on every contrast, and a prior on their sd between studies. For a ratio, of its logarithm.
    moderator, control
        Columns or terms that describe the studies, and the treatment against which they change the others' effects.
    baseline_risk
        The risk on the reference, as a fraction or a distribution such as ``"beta(10, 90)"``, for absolute risks.
        With events and totals, the default is the median risk in the reference's arms.
    cross_check
        Also fit the PyMC model with a general engine.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame(
    ...     {"treatment": ["B", "C"], "comparator": ["A", "B"], "log_or": [-0.5, -0.3], "se": [0.15, 0.2]}
    ... )
    >>> print(network(data, reference="A", common_effect=True).estimates["d[C]"])
    -0.80 (95% credible interval -1.29 to -0.31)
    """
    settings, moderators = Settings.of(options), [moderator] if isinstance(moderator, str) else list(moderator)
    if outcome not in _BETTER:
        raise InputError(f"The outcome is 'harmful' or 'desirable', not {outcome!r}.")
    if control is not None and not moderators:
        raise InputError("--control is for a --moderator. To choose what effects are against, use --reference.")
    asked = Asked(measure, scale, contrast_correlation)
    reading = read(data, asked, reference, control, moderators, file_options(options))
    arms, settings = reading.arms, settings.named(outcome_name=reading.outcome_name)
    require_harmful_hazard(arms.measure, settings.outcome_name, outcome == "desirable")
    baseline = typical_baseline(arms) if baseline_risk is None else read_baseline(baseline_risk, arms.measure)
    priors, solver = read_priors(arms, effect_prior, tau_prior, common_effect), Solver(arms, settings.seed)
    fit = fit_analysis(standard_model, arms, priors, settings, fast=solver.path(priors))
    fitted = FittedNetwork(solver, replace(fit, code=[*fit.code, observe]), _BETTER[outcome])
    return write(fitted, reading, baseline, cross_check)
