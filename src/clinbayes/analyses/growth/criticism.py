"""Whether growth curves, and whether the residuals are as the model expects."""

from dataclasses import replace

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution, Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import listing
from clinbayes.reports.report import Later, Section
from clinbayes.workflow.fit import Fit, ModelFunction
from clinbayes.workflow.parts.predictive import FALSE_ALARM, PredictiveCheck, predictive_section

_SLIGHT_BEND = 0.2  # a curve's root mean square distance from its best line, in SDs of the noise
_MOST_CHECKED = 10_000  # measurements that are simulated, to bound time and memory


def bend(curvature: Distribution) -> tuple[str, Probability]:
    """The likelier way for growth to curve, and its probability."""
    down = curvature.probability(below=0)
    return ("down", down) if down.value > 0.5 else ("up", curvature.probability(above=0))


def line_misleads(visits: Visits, quadratic: Posterior) -> list[str]:
    """A concern if growth clearly curves in any group, and by enough to matter beside the noise."""
    places, ways = [f" in {name}" for name in visits.titles] or [""], []
    for members, name, place in zip(visits.each_group, quadratic.names("curvature"), places, strict=True):
        way, probability = bend(quadratic[name])
        time = members.time - members.time.mean()
        off_line = np.std(time**2 - time * (time @ time**2) / (time @ time))
        size = abs(quadratic[name].ppf(0.5)) * off_line / quadratic["sigma"].ppf(0.5)
        if probability.value >= 1 - FALSE_ALARM / 2 / len(places) and size >= _SLIGHT_BEND:
            ways.append(way + place)
    advice = "so a line misleads, most of all in its predictions. A quadratic curve would fit better"
    return [f"Growth curves {listing(ways)}, {advice}."] if ways else []


def residuals_section(visits: Visits, fit: Fit, model: ModelFunction[Visits]) -> Section:
    """The predictive check of the standard ``model``. That of a large study is on subjects spread evenly through it."""
    step = min(-(-len(visits.time) // _MOST_CHECKED), len(visits.names))
    if step == 1:
        return predictive_section(fit, _check(visits))
    some, values = visits.only(np.arange(len(visits.names)) % step == 0), fit.posterior.values
    own = {name: values[name][..., ::step] for name in ("subject_level", "subject_slope")}
    posterior = replace(fit.posterior.derive(**own), coords=some.coords)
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
    return PredictiveCheck(new=(), statistics=statistics, labels={"value": visits.value_label})
