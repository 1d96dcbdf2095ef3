"""Whether growth curves, and whether the residuals are as the model expects."""

from dataclasses import replace

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.reports.report import Later, Section
from clinbayes.workflow.fit import Fit, ModelFunction
from clinbayes.workflow.parts.predictive import FALSE_ALARM, PredictiveCheck, predictive_section

_SLIGHT_BEND = 0.2  # a curve's root mean square distance from its best line, in SDs of the noise
_MOST_CHECKED = 10_000  # measurements that are simulated, to bound time and memory


def bend(quadratic: Posterior) -> tuple[str, Probability]:
    """The likelier way for growth to curve, and its probability."""
    down = quadratic.probability("curvature", below=0)
    return ("down", down) if down.value > 0.5 else ("up", quadratic.probability("curvature", above=0))


def line_misleads(visits: Visits, quadratic: Posterior) -> list[str]:
    """A concern if growth clearly curves, and by enough to matter beside the noise."""
    way, probability = bend(quadratic)
    _, time, squared = visits.powers(visits.time)
    off_line = np.std(squared - time * (time @ squared) / (time @ time))
    size = abs(quadratic["curvature"].ppf(0.5)) * off_line / quadratic["sigma"].ppf(0.5)
    if probability.value < 1 - FALSE_ALARM / 2 or size < _SLIGHT_BEND:
        return []
    return [f"Growth curves {way}, so a line misleads, most of all in its predictions: use --curve quadratic."]


def residuals_section(visits: Visits, fit: Fit, model: ModelFunction[Visits]) -> Section:
    """The predictive check of the standard ``model``. That of a large study is on subjects spread evenly through it."""
    step = min(-(-len(visits.time) // _MOST_CHECKED), len(visits.names))
    if step == 1:
        return predictive_section(fit, _check(visits))
    some, values = visits.every(step), fit.posterior.values
    own = {name: values[name][..., ::step] for name in ("subject_level", "subject_slope")}
    posterior = replace(fit.posterior.derive(**own), coords={"subject": some.names})
    section = predictive_section(replace(fit, posterior=posterior, build=lambda each: model(some, each)), _check(some))
    note = f"The check uses {len(some.names):,} of the subjects, spread evenly through the data."
    return replace(section, blocks=Later(lambda: [*section.blocks, note]))


def _check(visits: Visits) -> PredictiveCheck:
    follows = np.diff(visits.subject) == 0

    def serial_correlation(values: Array) -> float:
        """Of the residuals about each subject's own least-squares line."""
        residuals = visits.project(values)[2]
        return float((residuals[1:] * residuals[:-1]) @ follows / (residuals @ residuals))

    # With three measurements, a subject's residuals have one pattern whatever the data.
    statistics = {"correlation of successive residuals": serial_correlation} if visits.counts.max() > 3 else {}
    return PredictiveCheck(new=(), statistics=statistics)
