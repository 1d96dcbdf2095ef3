"""The PyMC model of one proportion."""

from clinbayes.tables.counts import Counts
from clinbayes.workflow.fit import Model, Priors


def model(counts: Counts, priors: Priors) -> Model:
    """The events are binomial."""
    import pymc as pm

    with pm.Model() as binomial:
        p = priors["p"].to_pymc("p")
        pm.Binomial("events", counts.total, p, observed=counts.events)
    return binomial
