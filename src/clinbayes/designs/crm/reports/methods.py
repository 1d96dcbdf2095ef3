"""A design in the words of a protocol's or a manuscript's methods."""

from clinbayes.core.settings import Settings
from clinbayes.core.text import listing
from clinbayes.designs.crm import Boin, Clause, Design
from clinbayes.designs.crm.reports.describe import (
    DoseDesign,
    as_percent,
    clauses,
    goal,
    model_words,
    outcome_words,
    selection_words,
)

_BOIN = "the Bayesian optimal interval (BOIN) design"
_CRM = "the continual reassessment method"
_TWO_PARAMETERS = "a Bayesian logistic regression model"
_SOURCES = {
    _BOIN: "Liu and Yuan, J R Stat Soc Ser C 2015;64:507",
    _CRM: "O'Quigley et al., Biometrics 1990;46:33",
    _TWO_PARAMETERS: "Neuenschwander et al., Stat Med 2008;27:2420",
}
_TIME_TO_EVENT = (
    "A patient still in follow-up is weighted by the share of the window completed (Cheung and Chappell, Biometrics "
    "2000;56:1177)."
)


def method_name(design: DoseDesign) -> str:
    """The name that the literature gives the design."""
    return _BOIN if isinstance(design, Boin) else _TWO_PARAMETERS if design.model == "logistic2" else _CRM


def design_methods(design: DoseDesign, settings: Settings, timed: bool = False, with_levels: bool = True) -> str:
    """The method, the doses, the model and every rule in force. ``timed`` is whether follow-up is weighted."""
    method = method_name(design)
    sentences = [
        f"The {goal(design, settings)} is sought by {method} ({_SOURCES[method]}), with a target "
        f"{outcome_words(design).chance} of {as_percent(design.target)}."
    ]
    rules = clauses(design)
    if with_levels:
        unit = f" {design.dose_unit}" if design.dose_unit else ""
        doses = f" ({listing(f'{dose:g}' for dose in design.doses)}{unit})" if design.doses else ""
        sentences.append(f"There are {design.levels} dose levels{doses}.")
    else:
        del rules[Clause.START]
    if isinstance(design, Design):
        sentences += [model_words(design), *[_TIME_TO_EVENT] * timed]
    return " ".join(filter(None, [*sentences, *rules.values(), selection_words(design)]))
