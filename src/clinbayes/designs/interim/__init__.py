"""The predictive probability that a trial will succeed, from its data so far."""

from typing import Literal, Unpack

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.designs.interim.data import read
from clinbayes.designs.interim.forecast import Forecast
from clinbayes.designs.interim.panel import panel_of
from clinbayes.designs.interim.report import write
from clinbayes.designs.monitoring.final import final_analysis
from clinbayes.designs.monitoring.slips import require_direction
from clinbayes.designs.monitoring.specification import Numbers, endpoint_of, model_of, require_certainty, sds_of
from clinbayes.priors import PriorLike, PriorsLike, named_priors
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables.counts import CountsLike
from clinbayes.workflow.direction import require_stated_direction


@reproducible
def interim(
    treatment: CountsLike | None = None,
    control: CountsLike | None = None,
    *,
    final: Numbers,
    ratio: float | None = None,
    events: int | None = None,
    allocation: float | None = None,
    means: Numbers | None = None,
    sds: Numbers | None = None,
    sizes: Numbers | None = None,
    known_sd: bool = False,
    measure: Literal["rr", "or", "rd", "hr", "md"] | None = None,
    outcome: Literal["harmful", "desirable"] | None = None,
    benchmark: float | None = None,
    certainty: float = 0.975,
    margin: float | None = None,
    noninferiority: float | None = None,
    relevant: float | None = None,
    relevant_certainty: float | None = None,
    prior: PriorsLike = (),
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    design_prior: PriorLike | None = None,
    expected: float | None = None,
    predictive_futility: float | None = None,
    **options: Unpack[Options],
) -> Report:
    """Predict whether a trial will succeed at its final analysis, for a data monitoring committee.

    Parameters
    ----------
    treatment, control
        For a binary outcome: the events and the patients with an outcome so far, as ``"10/50"`` or ``(10, 50)``.
    ratio, events, allocation
        For survival: the estimated hazard ratio, the events so far, and the share on treatment (by default 0.5).
    means, sds, sizes
        For a continuous outcome: each arm's summary so far, treatment first.
    known_sd
        Take those SDs as known, as happens anyway if an arm has its own prior.
    final
        The patients with an outcome in each arm at the end, treatment first; or the events in all.
    measure
        That of a binary outcome's effects, and of a prior on a log ratio. By default, the risk ratio.
    outcome, benchmark, certainty, margin, noninferiority, relevant, relevant_certainty
        The rule for success, as in `size`. With no ``outcome``, it is taken as harmful, and data that clearly favour
        the other direction raise a concern.
    prior, treatment_prior, control_prior
        Those of the final analysis, as in `sequential`. After the first ``prior``, others join the panel. Each may have
        a name, as in ``"Earlier trials: normal(mean=-0.2, sd=0.1)"``.
    design_prior
        A prior that predicts the remaining data, if the analysis prior should not.
    expected
        The effect that the trial was designed to detect. It adds a conditional power, and priors to the panel.
    predictive_futility
        The protocol's boundary, which the predictive probability is compared with.

    Examples
    --------
    >>> print(interim("10/50", "16/50", final=[100, 100]).values["predictive_probability"])
    47.2%
    """
    settings = Settings.of(options)
    continuous = {"means": means, "sds": sds, "sizes": sizes}
    survival = {"ratio": ratio, "events": events, "allocation": allocation}
    data = read(treatment, control, continuous, survival, final, measure, outcome or "harmful", benchmark)
    require_direction(data.scale, settings)
    require_stated_direction(data.scale.measure, settings.outcome_name, outcome)
    priors = list(named_priors(prior).items())
    patient_sds = sds_of(data.scale, sds, known_sd, treatment_prior is not None or control_prior is not None)
    analysis_prior = priors[0][1] if priors else None
    model = model_of(data.scale, patient_sds, analysis_prior, treatment_prior, control_prior, data.allocation)
    endpoint = endpoint_of(model, margin, noninferiority, relevant, relevant_certainty)
    if not endpoint.can_analyse(data.seen.patients):
        raise InputError("An arm's SD needs two patients or more.")
    if expected is not None:
        data.scale.require(expected, "The expected effect")
    if predictive_futility is not None:
        require_fraction(predictive_futility, "The futility boundary")
    forecast = Forecast(data, final_analysis(endpoint, require_certainty(certainty), data.final))
    panel = panel_of(model, data, patient_sds, design_prior, dict(priors[1:]), expected)
    name = next((name for name, each in priors[:1] if name not in ("given", str(each))), "")
    return write(forecast, panel, name, expected, predictive_futility, outcome is not None, settings)
