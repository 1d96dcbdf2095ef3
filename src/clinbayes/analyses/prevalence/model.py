"""The PyMC model of a survey with an imperfect test."""

from clinbayes.analyses.prevalence.data import Survey
from clinbayes.workflow.fit import Model, Priors


def model(survey: Survey, priors: Priors) -> Model:
    """Validation counts enter as the beta distributions that they give from uniform priors."""
    import pymc as pm

    with pm.Model() as imperfect:
        prevalence = priors["prevalence"].to_pymc("prevalence")
        sensitivity = survey.sensitivity.to_pymc("sensitivity", priors)
        specificity = survey.specificity.to_pymc("specificity", priors)
        positive = prevalence * sensitivity + (1 - prevalence) * (1 - specificity)
        pm.Binomial("positives", survey.counts.total, positive, observed=survey.counts.events)
    return imperfect
