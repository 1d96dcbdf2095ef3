"""`meta` against bayesmeta and metafor, on data sets of R's metadat."""

import numpy as np

import clinbayes as cb
from benchmarks.harness import has_r, in_r

TWO_BY_TWO = "ai=ai, n1i=n1i, ci=ci, n2i=n2i"
MEANS = "m1i=m1i, sd1i=sd1i, n1i=n1i, m2i=m2i, sd2i=sd2i, n2i=n2i"
RATES = "x1i=x1i, t1i=t1i, x2i=x2i, t2i=t2i"

# By data set: metafor's measure and the arguments of escalc.
SETS = {
    "bcg": ("RR", "ai=tpos, n1i=tpos+tneg, ci=cpos, n2i=cpos+cneg"),
    "cannon2006": ("OR", "ai=ep1t, n1i=nt, ci=ep1c, n2i=nc"),
    "collins1985b": ("OR", "ai=pre.xti, n1i=pre.nti, ci=pre.xci, n2i=pre.nci"),
    "damico2009": ("OR", "ai=xt, n1i=nt, ci=xc, n2i=nc"),
    "dorn2007": ("RR", "ai=x.a, n1i=n.a, ci=x.p, n2i=n.p"),
    "egger2001": ("OR", TWO_BY_TWO),
    "graves2010": ("RR", TWO_BY_TWO),
    "hahn2001": ("OR", TWO_BY_TWO),
    "hine1989": ("RD", TWO_BY_TWO),
    "laopaiboon2015": ("RR", TWO_BY_TWO),
    "lee2004": ("RD", TWO_BY_TWO),
    "nielweise2007": ("RD", TWO_BY_TWO),
    "viechtbauer2021": ("OR", "ai=xTi, n1i=nTi, ci=xCi, n2i=nCi"),
    "hart1999": ("IRR", RATES),
    "nielweise2008": ("IRR", RATES),
    "normand1999": ("MD", MEANS),
    "gibson2002": ("SMD", MEANS),
    "aloe2013": ("PCOR", "ti=tval, ni=n, mi=preds"),
    "bonett2010": ("ABT", "ai=ai, mi=mi, ni=ni"),
    "molloy2014": ("ZCOR", "ri=ri, ni=ni"),
    "nakagawa2007": ("ZCOR", "ri=Correlation, ni=SampleSize"),
    "pritz1997": ("PLO", "xi=xi, ni=ni"),
    "raudenbush1985": ("GEN", "yi=yi, vi=vi"),
    "michael2013": ("GEN", "yi=yi, vi=vi"),
}
# Taken in turn. The unit is the larger of the estimates' sd and the median standard error.
TAU_PRIORS = [
    ("function(t) dhalfnormal(t, scale=unit)", cb.priors.HalfNormal),
    ("function(t) dhalfcauchy(t, scale=unit)", cb.priors.HalfCauchy),
    ("function(t) dhalft(t, df=3, scale=unit)", lambda unit: cb.priors.HalfT(3, unit)),
    ("function(t) dlnorm(t, log(unit), 1)", lambda unit: cb.priors.LogNormal(float(np.log(unit)), 1)),
    ('"Jeffreys"', lambda unit: "jeffreys"),
]
LEVELS = np.array([0.025, 0.5, 0.975])
CODE = """
suppressMessages({{library(bayesmeta); library(metafor); library(metadat)}})
raw <- with(dat.{name}, data.frame({arguments})); raw <- raw[complete.cases(raw), ]
e <- do.call(escalc, c(list(measure="{measure}"), raw)); y <- as.numeric(e$yi); s <- sqrt(e$vi)
unit <- max(sd(y), median(s)); p <- c(0.025, 0.5, 0.975)
b <- bayesmeta(y, s, mu.prior.mean=0, mu.prior.sd=20 * unit, tau.prior={prior}, interval.type="central")
dl <- rma(y, s^2, method="DL"); reml <- rma(y, s^2, control=list(threshold=1e-10, maxiter=2000))
list(raw=as.list(raw), y=y, se=s, unit=unit, mu=b$qposterior(mu.p=p), tau=b$qposterior(tau.p=p),
     prediction=b$qposterior(theta.p=p, predict=TRUE), theta=b$theta[c("95% lower", "median", "95% upper"), ],
     bf=b$bayesfactor["actual", ], classical=c(dl$b, dl$se, sqrt(dl$tau2), reml$b, reml$se, sqrt(reml$tau2)))
"""


def answers(name):
    """What R says of one data set."""
    (measure, arguments), (prior, _) = SETS[name], TAU_PRIORS[list(SETS).index(name) % len(TAU_PRIORS)]
    return in_r(CODE.format(name=name, measure=measure, arguments=arguments, prior=prior))


def checks(name, theirs):
    """bayesmeta's grid is accurate in probability, so its quantiles are judged by our probabilities below them."""
    measure, unit = SETS[name][0].lower(), theirs["unit"]
    tau_prior = TAU_PRIORS[list(SETS).index(name) % len(TAU_PRIORS)][1](unit)
    own = measure in ("or", "rr", "rd", "irr", "md", "smd")
    report = cb.meta(
        theirs["raw"] if own else {"estimate": theirs["y"], "se": theirs["se"]},
        measure=measure if own else None,
        likelihood="normal",
        mu_prior=cb.priors.Normal(0, 20 * unit),
        tau_prior=tau_prior,
    )
    fit, table = report.posterior, report.tables["studies"]
    quantiles = {key: theirs[key] for key in ("mu", "tau", "prediction")}
    quantiles |= zip(fit.names("theta"), np.transpose(theirs["theta"]), strict=True)
    gap = max(np.abs(fit[key].cdf(np.array(values)) - LEVELS).max() for key, values in quantiles.items())
    classical = report.tables["classical"][["estimate", "se", "tau"]].to_numpy()[1:].ravel()
    gaps = {
        "quantiles": (gap, 2e-3, "bayesmeta"),
        "DerSimonian-Laird and REML": (np.abs(classical - theirs["classical"]).max() / unit, 1e-4, "metafor"),
    }
    if own:
        effects = np.abs(table[["estimate", "se"]].to_numpy().T - [theirs["y"], theirs["se"]]).max()
        gaps["effect sizes"] = (effects / unit, 1e-9, "metafor")
    if tau_prior != "jeffreys":
        factors = np.log(theirs["bf"]) + np.array([report.values["log_bf_heterogeneity"], report.values["log_bf10"]])
        gaps["log Bayes factors"] = (np.abs(factors).max(), 0.01, "bayesmeta")
    return [cb.Check.close(f"{name}: {what}", gap, 0, limit, peer) for what, (gap, limit, peer) in gaps.items()]


def compare() -> list[cb.Check]:
    if not has_r("bayesmeta", "metafor", "metadat"):
        return [cb.Check("meta", "skip", note="R with bayesmeta, metafor and metadat is not installed.")]
    return [check for name in SETS for check in checks(name, answers(name))]
