"""One proportion: events out of a total."""

from collections.abc import Sequence
from typing import Unpack

from clinbayes.analyses.proportion.data import Hypotheses
from clinbayes.analyses.proportion.fast import fast_path
from clinbayes.analyses.proportion.model import model as standard_model
from clinbayes.analyses.proportion.report import report
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings
from clinbayes.priors import PriorsLike
from clinbayes.priors.chances import unit_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables.counts import Counts, CountsLike, as_counts
from clinbayes.workflow.fit import ModelFunction, fit_analysis
from clinbayes.workflow.parts.sensitivity import under_panel


@reproducible
def proportion(
    counts: CountsLike,
    *,
    prior: PriorsLike = (),
    threshold: float | Sequence[float] = (),
    null: float | None = None,
    margin: float | None = None,
    loss: Sequence[float] | None = None,
    bayes_factors: bool = False,
    model: ModelFunction[Counts] | None = None,
    cross_check: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Estimate a proportion.

    Parameters
    ----------
    counts
        Events and the total, as ``"9/20"`` or ``(9, 20)``.
    prior
        One or more priors between 0 and 1, or ``"jeffreys"``. The first is the primary one; by default, uniform.
        Name each before a colon, or by a mapping's key.
    threshold
        Values to give the probabilities either side of.
    null, margin
        A value to test by Bayes factors, and how far from it still counts as no difference.
    loss
        The costs of each unit by which an estimate is too low and too high. Gives the best estimate.
    bayes_factors
        Accepted as in other analyses. It needs a ``null``, which shows the Bayes factors anyway.
    model, cross_check
        A function of the counts and the priors that replaces the PyMC model, which needs a variable ``p``; and
        whether a second engine fits the model too.

    Examples
    --------
    >>> print(proportion("9/20", threshold=0.5).probabilities["p > 0.5"])
    33.2%
    """
    settings, data = Settings.of(options), as_counts(counts)
    question = Hypotheses.of(threshold, null, margin, loss, bayes_factors)
    if model and null is not None:
        raise InputError("The Bayes factors are derived for the standard model. With `model`, leave out `null`.")
    panel = list(unit_priors(prior).items())
    primary = panel[0][1]

    fit = fit_analysis(standard_model, data, {"p": primary}, settings, fast=fast_path(primary), own=model, needs=["p"])
    fit, others = under_panel(fit, "p", panel, given=bool(prior))
    return report(data, question, fit, others, cross_check)
