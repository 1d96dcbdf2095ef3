"""The report on a prior from historical control arms."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.borrow import figures
from clinbayes.analyses.borrow.data import ControlArms
from clinbayes.analyses.borrow.prior import Borrowed, borrowed
from clinbayes.analyses.borrow.scales import SCALES, each_alone, patient_sd, worth_unit
from clinbayes.core.text import capital, number
from clinbayes.priors.adjust import rescaled
from clinbayes.priors.conjugate import components
from clinbayes.reports.report import Block, Code, Later, Report, Row, Section, Table, interval_cell, number_cell
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import result_section
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.parts.priors import Parameter, priors_section
from clinbayes.workflow.parts.sensitivity import results_row, under_other_priors
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

_LIKELIHOODS = {"binary": "binomial", "count": "Poisson", "continuous": "normal, with known standard errors"}
_FACTORS = (0.5, 2)  # by which the prior on tau is stretched
_IN_CHARGE = 1.85  # that prior is, if the wider of those gives a prediction this many times as wide as the narrower
_FAR = 0.01  # a mixture that is further than this from the prediction, in probability, is a concern


def report(history: ControlArms, fit: Fit, robust: float, cross_check: bool, defaults: bool) -> Report:
    """``robust`` is the weight of the prior's vague component, and ``defaults`` is whether no prior was given."""
    scale = SCALES[history.kind]
    settings = fit.settings
    arm, quantity = f"{settings.control} arm", _quantity(history, fit)
    unit = settings.units if history.kind == "continuous" else ""
    prediction = Quantity(
        "prediction", f"{capital(quantity)} in a new {arm}", percent=history.kind == "binary", unit=unit
    )
    tau = Quantity("tau", f"Between-study SD of the {scale.link} (tau)", unit=unit)
    found = borrowed(history, fit, robust)
    parameters = [Parameter("mu", f"the typical {scale.link}"), Parameter("tau", "the between-study SD (tau)")]
    sections = [
        _prior_section(history, fit, found, prediction, robust),
        result_section(fit, [prediction, tau], drawn=[tau]),
        _studies_section(history, fit, prediction),
        priors_section(
            fit, parameters, *_assumed_sd(history), reasons="Both were chosen to be weakly informative." * defaults
        ),
        _sensitivity_section(history, fit, found, prediction, robust),
    ]
    values = {
        "prior": str(found.prior),
        "ess": found.ess,
        "ess_unit": worth_unit(history),
        "mixture": str(found.mixture),
        "mixture_ess": found.mixture_ess,
        "mixture_error": found.error,
        "robust": robust,
        "kind": history.kind,
        "unit_sd": history.unit_sd,
    }
    description = (
        f"Each {arm}'s {scale.link} is drawn from a normal distribution with mean mu and SD tau. So is the new "
        "trial's, whose posterior is the meta-analytic-predictive prior."
    )
    return write_report(
        fit,
        f"A prior from historical {arm}s" + f": {settings.outcome_name}" * bool(settings.outcome_name),
        _answer(history, fit, found, prediction, robust),
        [prediction, tau],
        sections,
        description=[] if fit.own else [description],
        predictive=PredictiveCheck(
            labels={"mean": capital(quantity), "events": capital(settings.outcome_name or "events")}
        ),
        cross_check=cross_check,
        values=values,
        reading=history.reading.replace("control arm", arm, 1),
        question=f"What {quantity} should a new trial expect in its {arm}, and how much are the earlier trials worth?",
        first_page=("forest", "studies"),
        methods="We derived a meta-analytic-predictive prior (Neuenschwander et al., Clin Trials 2010;7:5) for the "
        f"{quantity} in a new {arm} from {len(history.studies):,} earlier "
        f"{arm}{'s' * (len(history.studies) > 1)}. The likelihood was {_LIKELIHOODS[history.kind]}, and the "
        f"{scale.link} was normally distributed between studies.",
    )


def _quantity(history: ControlArms, fit: Fit) -> str:
    """Such as ``probability of relapse``."""
    quantity, outcome = SCALES[history.kind].quantity, fit.settings.outcome_name
    quantity = "probability" if outcome and history.kind == "binary" else quantity  # which may be of a good event
    return f"{quantity}{'' if history.kind == 'continuous' else ' of'} {outcome}" if outcome else quantity


def _size(ess: float) -> str:
    return number(ess, 2)


def _answer(history: ControlArms, fit: Fit, found: Borrowed, prediction: Quantity, robust: float) -> str:
    per = f" per unit of {history.unit!r}" if history.kind == "count" else ""
    arm, held = f"{fit.settings.control} arm", ""
    if history.patients and worth_unit(history) == "patients":
        held = f"; the earlier {arm}s had {history.patients:,}"
    doubt = f", and for a {100 * robust:g}% chance that the new one is unlike the rest" if robust else ""
    return (
        f"In a new {arm}, the {_quantity(history, fit)}{per} is predicted to be {prediction.text(fit)}. Allowing for "
        f"differences between trials{doubt}, this evidence is worth {_size(found.ess)} {worth_unit(history)}{held}."
    )


def _prior_section(history: ControlArms, fit: Fit, found: Borrowed, prediction: Quantity, robust: float) -> Section:
    size = len(components(found.mixture))
    parts = (
        "It" if not robust else "Its first component" if size == 1 else f"The mixture of its first {size} components"
    )
    words = (
        f"{parts} follows the prediction to within {found.error:.1g} in every cumulative probability, and has an "
        f"effective sample size (ELIR) of {_size(found.mixture_ess)}."
    )
    if robust:
        words += (
            f" The last component is vague, and takes over if the new {fit.settings.control} arm disagrees with "
            "history."
        )
    if history.kind != "continuous" and any(_has_shape_under_one(part) for _, part in components(found.prior)):
        words += " The ELIR needs shapes of 1 or more, so a smaller one counts as just above 1."
    blocks: list[Block] = [Code(str(found.prior)), words, _use(history), figures.mixture(fit, found, prediction)]
    methods = f"The prediction was approximated by a mixture of {size} conjugate distribution{'s' * (size > 1)}"
    if robust:
        methods += (
            f", and made robust by a vague component of weight {robust:g} (Schmidli et al., Biometrics 2014;70:1023)"
        )
    methods += (
        f". The result was {found.prior}. Its effective sample size was the expected local information ratio "
        "(Neuenschwander et al., Biometrics 2020;76:578)."
    )
    concerns = []
    if found.error > _FAR and not fit.own:
        concerns.append(
            f"The printed prior follows the prediction only to within {found.error:.2g} in probability. Narrower "
            "priors, with light tails, give a prediction that a mixture can follow."
        )
    return Section("The prior", blocks, concerns=concerns, methods=methods)


def _has_shape_under_one(component: Any) -> bool:
    return bool(min(getattr(component, name, 1) for name in ("a", "b", "shape")) < 1)


def _use(history: ControlArms) -> str:
    if history.kind == "binary":
        return (
            "Give it, in quotes, as --control-prior: to clinbayes sequential for the design's type I error and power, "
            "and to clinbayes trial for the result. Both must count the same event as these studies, and the new "
            "trial must not be among them."
        )
    update = "cb.gamma_poisson" if history.kind == "count" else "cb.normal_normal"
    commands = "The commands size, sequential and interim take it as --control-prior. " * (history.kind == "continuous")
    return f"{commands}In Python, cb.as_prior reads it, {update} updates it, and its to_pymc method puts it in a model."


def _assumed_sd(history: ControlArms) -> list[Block]:
    if history.kind != "continuous":
        return []
    uses = "It scales the default priors and the vague component, unless the means differ by over half of it."
    if history.unit_sd:
        return [f"One patient's SD is taken as {number(history.unit_sd)}; --unit-sd sets another. {uses}"]
    return [
        f"The table has no sizes or SDs, so one patient's SD is guessed at {number(patient_sd(history))}. {uses} "
        "Give --unit-sd to set it, and to have the prior's worth in patients."
    ]


def _studies_section(history: ControlArms, fit: Fit, prediction: Quantity) -> Section:
    view, settings = SCALES[history.kind].view, fit.settings

    def all_rows() -> Iterator[Row]:
        alone = each_alone(history, settings.level)
        precision = history.size ** (-2.0 if history.kind == "continuous" else 1)
        for place, study in enumerate(history.studies):
            row = {"study": study, "data": _data(history, place), "precision": precision[place]}
            row |= dict(zip(("estimate", "ci_lower", "ci_upper"), alone[place], strict=True))
            if not fit.own:
                row |= view(fit.posterior[f"theta[{study}]"]).summary(settings.level, settings.interval).row()
            yield row

    def blocks() -> list[Block]:
        rows, unit = list(all_rows()), prediction.heading.removeprefix(prediction.title)
        columns: dict[str, Any] = {"Study": "study", "Data": "data"}
        columns[f"Study alone{unit}"] = number_cell("estimate", prediction.scale)
        if not fit.own:
            columns[f"Shrunken{unit} ({settings.label})"] = interval_cell(scale=prediction.scale)
        caption = f"The {_quantity(history, fit)} in each earlier {settings.control} arm."
        caption += "" if fit.own else " The shrunken estimate also uses what the other studies show."
        typical = None if fit.own else view(fit.posterior["mu"]).summary(settings.level, settings.interval)
        forest = figures.forest(fit, rows, prediction, typical, positive=history.kind != "continuous")
        return [Table("studies", caption, rows, columns), *history.notes, *[forest] * (len(rows) <= figures.MAX_ROWS)]

    return Section(
        f"The earlier {settings.control} arms", Later(blocks), concerns=[*history.concerns, *_one_sided(history)]
    )


def _one_sided(history: ControlArms) -> list[str]:
    """With no events, or nothing else, the likelihood has no peak."""
    if history.kind == "continuous":
        return []
    none, every = not history.observed.any(), history.kind == "binary" and np.all(history.observed == history.size)
    if not (none or every):
        return []
    who, side = ("No", "an upper") if none else ("Every", "a lower")
    return [
        f"{who} patient had the event, so the studies set only {side} limit. The rest of the prediction, and its "
        "worth, come from the prior and not from the data."
    ]


def _data(history: ControlArms, place: int) -> str:
    observed, size = history.observed[place], history.size[place]
    if history.kind == "continuous":
        return f"SE {number(size)}"
    return f"{observed:.0f}{'/' if history.kind == 'binary' else ' in '}{size:.10g}"


def _sensitivity_section(
    history: ControlArms, fit: Fit, found: Borrowed, prediction: Quantity, robust: float
) -> Section:
    stated = fit.priors.get("tau")
    priors = [other for factor in _FACTORS if stated and (other := rescaled(stated, factor))]
    others = under_other_priors(fit, {str(prior): {"tau": prior} for prior in priors})

    def all_rows() -> Iterator[Row]:
        for each in (fit, *others):
            result = found if each is fit else borrowed(history, each, robust)
            yield results_row(each, [prediction, Quantity("tau")], fit) | {
                "ess": result.ess,
                "prior": str(result.prior),
            }

    rows = Later(all_rows)
    columns: dict[str, Any] = {
        "Prior on tau" if priors else "Prior": lambda row: row["name"] + ("" if row["accurate"] else " (unreliable)"),
        "Tau": interval_cell("tau_"),
        prediction.heading: interval_cell("prediction_", prediction.scale),
        "The prior's worth": lambda row: _size(row["ess"]),
    }
    caption = f"Medians, each with its {fit.settings.label}. The worth is in {worth_unit(history)}."
    methods = "As a sensitivity analysis, the prior on tau was made half and twice as wide." * bool(priors)
    table = Table("sensitivity", caption, rows, columns)
    return Section(
        "Results under other priors",
        [table],
        concerns=Later(lambda: _in_charge(history, others, rows)),
        methods=methods,
    )


def _in_charge(history: ControlArms, others: Sequence[Fit], rows: Sequence[Row]) -> Iterator[str]:
    """A concern if the prior on tau, and not the studies, decides how wide the prediction is."""
    if len(others) != len(_FACTORS):
        return
    link = SCALES[history.kind].family.link
    narrow, wide = (np.ptp(link(np.array(each.posterior["prediction"].interval()))) for each in others)
    if wide > _IN_CHARGE * narrow:
        count = len(history.studies)
        studies = "One study says nothing" if count == 1 else f"These {count} studies do not settle"
        yield (
            f"{studies}{' of' * (count == 1)} how much {others[0].settings.control} arms differ, so an assumption "
            f"about that decides how much is borrowed: {_size(rows[1]['ess'])} {worth_unit(history)} if the "
            f"differences are half as large as assumed, and {_size(rows[2]['ess'])} if they are twice as large. The "
            "assumption needs support from other evidence."
        )
