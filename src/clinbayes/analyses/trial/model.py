"""The PyMC models, for counts and for a published ratio."""

from clinbayes.analyses.trial.data import Arms, PublishedRatio, Trial
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.workflow.fit import Model, Priors


def model(data: Trial, priors: Priors) -> Model:
    """The model for whichever form the data and the priors have."""
    if isinstance(data, Arms) and "log_ratio" not in priors:
        return arms_model(data, priors)
    return counts_model(data, priors) if isinstance(data, Arms) else ratio_model(data, priors)


def counts_model(data: Arms, priors: Priors) -> Model:
    """The model for counts."""
    import pymc as pm

    with pm.Model() as two_arms:
        log_ratio = priors["log_ratio"].to_pymc("log_ratio")
        # The baseline is the pooled risk, which is uniform, so its logit is logistic. It belongs to neither arm.
        baseline_logit = pm.Logistic("baseline_logit", 0, 1)
        effect = log_ratio, baseline_logit, data.treatment_share
        if data.measure == "rr":
            treated, control = map(pm.math.exp, risk_ratio_logs(*effect, pm.math))
        else:
            treated, control = map(pm.math.sigmoid, odds_ratio_logits(*effect, pm.math))
        for name, risk, counts in (("treatment", treated, data.treatment), ("control", control, data.control)):
            pm.Binomial(name, counts.total, pm.Deterministic(f"risk_{name}", risk), observed=counts.events)
        pm.Deterministic("rr", treated / control)
        pm.Deterministic("or", treated / control * (1 - control) / (1 - treated))
        pm.Deterministic("rd", treated - control)
    return two_arms


def arms_model(data: Arms, priors: Priors) -> Model:
    """The model for counts, with a prior on each arm's risk."""
    import pymc as pm

    with pm.Model() as independent_arms:
        treated = priors["risk_treatment"].to_pymc("risk_treatment")
        control = priors["risk_control"].to_pymc("risk_control")
        pm.Binomial("treatment", data.treatment.total, treated, observed=data.treatment.events)
        pm.Binomial("control", data.control.total, control, observed=data.control.events)
        pm.Deterministic("rr", treated / control)
        pm.Deterministic("or", treated / control * (1 - control) / (1 - treated))
        pm.Deterministic("rd", treated - control)
    return independent_arms


def ratio_model(data: PublishedRatio, priors: Priors) -> Model:
    """The model for a published ratio."""
    import pymc as pm

    estimate, se = data.approximation()
    with pm.Model() as reported:
        log_ratio = priors["log_ratio"].to_pymc("log_ratio")
        pm.Normal("estimate", log_ratio, se, observed=estimate)
        pm.Deterministic(data.measure, pm.math.exp(log_ratio))
    return reported
