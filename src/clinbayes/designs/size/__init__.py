"""Power and assurance at a sample size, or the smallest size for a target."""

from typing import Literal, Unpack

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.designs.monitoring.slips import blaming, require_direction
from clinbayes.designs.monitoring.specification import (
    Numbers,
    allocation_of,
    endpoint_of,
    model_of,
    refuse,
    require_certainty,
    scale_of,
    sds_of,
)
from clinbayes.designs.size.assumptions import assumptions_of
from clinbayes.designs.size.design import FixedDesign, dropout_of
from clinbayes.designs.size.report import write
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report


@reproducible
def size(
    *,
    measure: Literal["rr", "or", "rd", "hr", "md"] | None = None,
    outcome: Literal["harmful", "desirable"] = "harmful",
    size: int | None = None,
    power: float | None = None,
    assurance: float | None = None,
    expected: float | None = None,
    design_prior: PriorLike | None = None,
    control: float | PriorLike | None = None,
    treatment: float | PriorLike | None = None,
    sd: Numbers | None = None,
    known_sd: bool = False,
    benchmark: float | None = None,
    certainty: float = 0.975,
    margin: float | None = None,
    noninferiority: float | None = None,
    relevant: float | None = None,
    relevant_certainty: float | None = None,
    prior: PriorLike | None = None,
    treatment_prior: PriorLike | None = None,
    control_prior: PriorLike | None = None,
    allocation: float | None = None,
    dropout: float | None = None,
    **options: Unpack[Options],
) -> Report:
    """Find a trial's chance of success at a size, or the smallest size for a target.

    Parameters
    ----------
    measure
        That of the effect. By default ``"md"`` if there is an ``sd``, and otherwise ``"rr"``.
    outcome
        Whether an event or a higher value is bad for the patient or good.
    size, power, assurance
        One of these. The size is in events for a hazard ratio, and otherwise in patients enrolled in all arms.
    expected, design_prior, treatment
        One of these: the true effect; a prior on it, or on a ratio's logarithm, from which the truth is drawn; or the
        treatment arm's true risk or mean, which may be a prior.
    control
        The control arm's true risk or mean, which may be a prior. With a hazard ratio, its risk of an event by the end
        of follow-up, which turns events into patients.
    sd, known_sd
        A patient's SD, for a continuous outcome, or that on treatment and that on control; and whether the analysis
        takes it as known, which it does anyway if an arm has its own prior.
    benchmark
        The risk or mean that a single arm must beat. The effect is then that arm's risk or mean.
    certainty, margin, noninferiority
        The trial succeeds if the posterior probability of beating the margin is above the certainty. The margin is no
        effect by default, or the loss that ``noninferiority`` allows.
    relevant, relevant_certainty
        A second effect that success must beat, and with what probability (by default 0.5).
    prior, treatment_prior, control_prior
        Those of the final analysis, as in `sequential`.
    allocation, dropout
        The share of patients given treatment (by default 0.5), and the share whose outcome will be missing.

    Examples
    --------
    >>> size(measure="hr", expected=0.75, power=0.8).values["size"]
    381
    """
    settings = Settings.of(options)
    if [size, power, assurance].count(None) != 2:
        raise InputError("Give one of --size, --power and --assurance.")
    if benchmark is not None and measure in ("rr", "or", "rd"):
        refuse("A single arm's risk is compared with the benchmark itself.", measure=measure)
    scale = scale_of(measure or ("rr" if sd is None else "md"), outcome, benchmark)
    require_direction(scale, settings)
    allocation = allocation_of(scale, allocation)
    has_arm_prior = treatment_prior is not None or control_prior is not None
    sds = sds_of(scale, sd, known_sd, has_arm_prior)
    model = model_of(scale, sds, prior, treatment_prior, control_prior, allocation)
    endpoint = endpoint_of(model, margin, noninferiority, relevant, relevant_certainty)
    assumed = assumptions_of(model, control, treatment, expected, design_prior)
    borrows = not scale.is_one_arm and has_arm_prior
    design = FixedDesign(
        endpoint, require_certainty(certainty), assumed, allocation, dropout_of(dropout, assumed), borrows
    )
    if size is not None:
        return write(design, design.require_size(size), None, settings)
    if power is not None and assumed.is_uncertain:
        raise InputError("Power is for one true effect, and a prior on the truth gives assurance. Use --assurance.")
    if assurance is not None and not assumed.is_uncertain:
        raise InputError("Assurance averages over a --design-prior. For one true effect, use --power.")
    target = require_fraction(power or assurance or 0, f"The {assumed.chance_name}")
    with blaming(design.slips):
        sizes = design.sizes_for(target)
    return write(design, sizes.smallest, (target, sizes), settings)
