"""The PyMC model of historical control arms, and of the next one."""

from clinbayes.analyses.borrow.data import ControlArms
from clinbayes.workflow.fit import Model, Priors


def model(history: ControlArms, priors: Priors) -> Model:
    """Each arm's log odds, log rate or mean is drawn from one normal population, as the new trial's will be."""
    import pymc as pm

    with pm.Model(coords={"study": history.studies}) as exchangeable:
        mu = priors["mu"].to_pymc("mu")
        tau = priors["tau"].to_pymc("tau")
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="study"), dims="study")
        theta_new = pm.Deterministic("theta_new", mu + tau * pm.Normal("z_new"))
        if history.kind == "binary":
            pm.Binomial("events", history.size, logit_p=theta, observed=history.observed, dims="study")
            pm.Deterministic("prediction", pm.math.sigmoid(theta_new))
        elif history.kind == "count":
            pm.Poisson("events", history.size * pm.math.exp(theta), observed=history.observed, dims="study")
            pm.Deterministic("prediction", pm.math.exp(theta_new))
        else:
            pm.Normal("mean", theta, history.size, observed=history.observed, dims="study")
            pm.Deterministic("prediction", theta_new)
    return exchangeable
