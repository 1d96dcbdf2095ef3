"""Whether a trial's outcomes depart from the model in a way that matters.

A randomised comparison of means holds in a large trial even where the model's distribution does not fit. So the
predictive check is shown, and the concern is an arm that is too small for its skewness, by Cochran's rule.
"""

from collections.abc import Iterator

import numpy as np

from clinbayes.analyses.trial.patients.outcomes import Averaged, Logistic, NegativeBinomial
from clinbayes.core.arrays import Array
from clinbayes.engines.regression import Values, in_chunks
from clinbayes.workflow.comparison.predictive import Repeats, number_of_repeats
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.predictive import FALSE_ALARM, PredictiveCheck
from clinbayes.workflow.randomised.terms import evenly_spread

COCHRAN = 25  # a mean is near enough normal with more patients than this times the squared skewness
_MOST_CHECKED = 2000  # patients in the predictive check
_FEW, _REPEATS = 40, 1000  # draws, for a prediction and for a p-value


def predictive_check(regression: Averaged, fit: Fit) -> PredictiveCheck:
    """Of the outcome that the arms are compared on."""

    def repeats(_: Fit) -> list[Repeats]:
        rows = evenly_spread(np.flatnonzero(~np.isnan(regression.final)), _MOST_CHECKED)
        rng = fit.settings.rng()
        values = fit.posterior.resample(number_of_repeats(4 * rows.size), rng)
        again = regression.simulate(regression.predictor_with(rows=rows).at(values), values, rows, rng)
        sets = np.vstack([regression.final[rows].astype(again.dtype), again])
        return [Repeats(regression.data.endpoint, regression.family, sets)]

    return PredictiveCheck(repeats=repeats, detail=True, judged=False)


def skewness_concerns(regression: Averaged, fit: Fit) -> Iterator[str]:
    """For the first arm whose residuals break Cochran's rule, and are more skewed than the model explains."""
    data = regression.data
    for code, arm in enumerate(() if isinstance(regression, Logistic) else data.arm.levels):
        rows = np.flatnonzero((data.arm.codes == code) & ~np.isnan(regression.final))
        residuals = _residuals(regression, fit, rows, _FEW)[0]
        if rows.size >= COCHRAN * (seen := abs(_skewness(residuals))) ** 2:
            continue
        if np.mean(np.abs(_residuals(regression, fit, rows, _REPEATS)[1]) >= seen) < FALSE_ALARM / len(data.arm.levels):
            extreme = regression.final[rows[np.abs(residuals).argmax()]]
            advice = "" if isinstance(regression, NegativeBinomial) else ", or analyse the outcome on another scale"
            when = f" at {data.visit_labels[-1]}" if data.visits else ""
            yield (
                f"On {arm}, {data.endpoint} is too skewed for an arm of this size, so a few patients weigh heavily "
                f"and the interval may mislead. The value furthest from its prediction{when} is {extreme:,.6g}. "
                f"Check it{advice}."
            )
            return


def _residuals(regression: Averaged, fit: Fit, rows: Array, count: int) -> tuple[Array, Array]:
    """Some patients' residuals, as the fit weighs them; and the skewness in each of ``count`` repeats."""
    predictor, rng = regression.predictor_with(rows=rows), fit.settings.rng()
    values = fit.posterior.resample(count, rng)

    def weighed(outcomes: Array, expected: Array) -> Array:
        if not isinstance(regression, NegativeBinomial):
            return outcomes - expected
        expected = expected * regression.exposure[rows]
        return (outcomes - expected) / (1 + expected / np.median(values["shape"]))

    def repeated(some: Values) -> Array:
        eta = predictor.at(some)
        return _skewness(weighed(regression.simulate(eta, some, rows, rng), regression.expected(eta, some, rows)))

    few = {name: each[:_FEW] for name, each in values.items()}
    expected = regression.expected(predictor.at(few), few, rows).mean(axis=0)
    return weighed(regression.final[rows], expected), in_chunks(repeated, values, rows.size)


@np.errstate(all="ignore")
def _skewness(residuals: Array) -> Array:
    centred = residuals - residuals.mean(axis=-1, keepdims=True)
    return np.nan_to_num((centred * centred * centred).mean(axis=-1) / centred.var(axis=-1) ** 1.5)
