"""The PyMC model of one person's test results."""

from clinbayes.analyses.diagnose.data import Person
from clinbayes.workflow.fit import Model, Priors


def model(person: Person, priors: Priors) -> Model:
    """Results are independent, given whether the person has the disease."""
    import pymc as pm

    with pm.Model() as tested:
        disease = pm.Bernoulli("disease", person.pretest.to_pymc("pretest", priors))
        sensitivity = person.sensitivity.to_pymc("sensitivity", priors)
        specificity = person.specificity.to_pymc("specificity", priors)
        pm.Bernoulli("results", pm.math.switch(disease, sensitivity, 1 - specificity), observed=person.results)
    return tested
