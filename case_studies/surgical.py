"""Surgical: do 12 hospitals differ in mortality after cardiac surgery on babies, and which are best and worst?

Six models of the same counts, from one rate for all to a rate for each. The data and the logit-normal model are
the BUGS example "Surgical"; the other models follow Green, Bayesian Modelling B (Bristol, 2006).
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm
from scipy.special import bdtrc, gammaln

import clinbayes as cb
from clinbayes.plots import Axis
from clinbayes.priors import Beta, Gamma, Normal

HOSPITALS = list("ABCDEFGHIJKL")
OPERATIONS = np.array([47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360])
DEATHS = np.array([0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24])
UNIFORM = Beta(1, 1)
VAGUE = Normal(0, 1000), Gamma(0.001, 0.001)  # BUGS's priors on the mean and precision of the log odds
MODERATE = Normal(0, 1.7), Gamma(1, 0.1)  # ours, for Bayes factors: near uniform on the rate, and sigma near 0.4


def common_rate() -> pm.Model:
    """One rate for every hospital."""
    with pm.Model(coords={"hospital": HOSPITALS}) as common:
        pm.Binomial("deaths", n=OPERATIONS, p=pm.Beta("p", 1, 1), observed=DEATHS, dims="hospital")
    return common


def independent_rates(prior: cb.Prior = UNIFORM) -> pm.Model:
    """A rate for each hospital, from a fixed prior: no hospital tells us anything about another."""
    with pm.Model(coords={"hospital": HOSPITALS}) as independent:
        pm.Binomial("deaths", n=OPERATIONS, p=prior.to_pymc("p", dims="hospital"), observed=DEATHS, dims="hospital")
    return independent


def beta_hierarchy() -> pm.Model:
    """The rates' beta law is learnt too, under the course's priors."""
    with pm.Model(coords={"hospital": HOSPITALS}) as hierarchy:
        a, b = pm.Exponential("a", lam=1), pm.Exponential("b", lam=1)
        pm.Deterministic("population", a / (a + b))
        pm.Binomial("deaths", n=OPERATIONS, p=pm.Beta("p", a, b, dims="hospital"), observed=DEATHS, dims="hospital")
    return hierarchy


def logit_normal(priors: tuple[cb.Prior, cb.Prior] = VAGUE) -> pm.Model:
    """Normal log odds. Written through standard scores z, without which NUTS misses small values of sigma."""
    with pm.Model(coords={"hospital": HOSPITALS}) as hierarchy:
        mu = priors[0].to_pymc("mu")
        sigma = pm.Deterministic("sigma", priors[1].to_pymc("tau") ** -0.5)
        pm.Deterministic("population", pm.math.sigmoid(mu))
        p = pm.Deterministic("p", pm.math.sigmoid(mu + sigma * pm.Normal("z", dims="hospital")), dims="hospital")
        pm.Binomial("deaths", n=OPERATIONS, p=p, observed=DEATHS, dims="hospital")
    return hierarchy


def log_odds_given(s: cb.State) -> cb.Unnormalised:
    """Binomial times normal has no name, so the log odds take a Metropolis step, sized by their information."""
    mu, tau = s["mu"][:, None], s["tau"][:, None]
    step = 2.4 / np.sqrt(tau + DEATHS + 1)
    return cb.Unnormalised(lambda x: DEATHS * x - OPERATIONS * np.log1p(np.exp(x)) - tau / 2 * (x - mu) ** 2, step)


def shape_given(other: Any, log_shares: Any) -> cb.Unnormalised:
    """The conditional of a (or of b) in the beta hierarchy."""
    total = log_shares.sum(axis=1)
    return cb.Unnormalised(lambda x: N * (gammaln(x + other) - gammaln(x)) + x * (total - 1), positive=True)


N = len(HOSPITALS)
LOGIT_CONDITIONALS = cb.Conditionals(
    {
        "log_odds": log_odds_given,
        "mu": lambda s: Normal(s["log_odds"].sum(axis=1) / (N + 1e-6 / s["tau"]), (N * s["tau"] + 1e-6) ** -0.5),
        "tau": lambda s: Gamma(0.001 + N / 2, 0.001 + ((s["log_odds"] - s["mu"][:, None]) ** 2).sum(axis=1) / 2),
    },
    start=lambda n, rng: {"log_odds": rng.normal(-2, 1, (n, N)), "mu": rng.normal(-2, 1, n), "tau": np.ones(n)},
    to_model=lambda s: (
        {"mu": s["mu"], "tau": s["tau"], "z": (s["log_odds"] - s["mu"][:, None]) * np.sqrt(s["tau"][:, None])},
        N / 2 * np.log(s["tau"]),
    ),
)
BETA_CONDITIONALS = cb.Conditionals(
    {
        "p": lambda s: Beta(s["a"][:, None] + DEATHS, s["b"][:, None] + OPERATIONS - DEATHS),
        "a": lambda s: shape_given(s["b"], np.log(s["p"])),
        "b": lambda s: shape_given(s["a"], np.log1p(-s["p"])),
    },
    start=lambda n, rng: {"p": rng.random((n, N)), "a": rng.uniform(0.5, 5, n), "b": rng.uniform(0.5, 20, n)},
)

# The BUGS manuals: posterior means of p, their Monte Carlo errors in millionths, and ranks (median, 2.5%, 97.5%).
PUBLISHED = {
    "Independent": (
        "0.02059 0.1265 0.07435 0.05782 0.04224 0.07053 0.06663 0.1478 0.07173 0.09062 0.1162 0.06897",
        [134, 181, 165, 52, 95, 131, 143, 164, 128, 199, 147, 97],
        "1,1,7 11,7,12 7,2,11 4,2,7 2,1,7 6,2,10 5,2,10 12,9,12 6,2,10 8,2,12 10,7,12 6,2,9",
    ),
    "Logit-normal": (
        "0.05298 0.1031 0.07048 0.05918 0.05152 0.06895 0.0668 0.1231 0.0698 0.0784 0.1023 0.06838",
        [233, 208, 134, 68, 156, 108, 127, 266, 118, 145, 175, 97],
        "2,1,10 10,6,12 6,1,11 4,1,8 2,1,8 6,1,10 5,1,10 12,9,12 6,1,10 8,2,11 10,7,12 6,1,10",
    ),
}
OPENBUGS = {"mu": ("-2.558", 0.002212), "sigma": ("0.4077", 0.004062), "population": ("0.07258", 0.000144)}
FINGERPRINT = -1090.02757674  # of those two models as published; after an edit, these checks are skipped


def published(fits: dict[str, cb.Posterior]) -> list[cb.Check]:
    """Compare with BUGS. A rank's quantile is a whole number, which Monte Carlo error can move by one."""
    source = "BUGS examples, Surgical."
    checks = cb.published.means(fits["Logit-normal"], OPENBUGS, source, "Logit-normal:")
    for model, (texts, errors, ranks) in PUBLISHED.items():
        printed = {f"p[{h}]": (text, e / 1e6) for h, text, e in zip(HOSPITALS, texts.split(), errors, strict=False)}
        checks += cb.published.means(fits[model], printed, source, f"{model}:")
        for h, theirs, ours in zip(
            HOSPITALS, ranks.split(), cb.comparison.rank_rows(fits[model].values["p"]), strict=False
        ):
            gap = max(abs(a - int(b)) for a, b in zip(ours.values(), theirs.split(","), strict=False))
            checks.append(cb.Check.close(f"{model}: rank of {h} and its limits, largest gap", gap, 0, 1, source))
    return cb.published.if_unchanged(checks, FINGERPRINT, independent_rates(), logit_normal())


def evidence(models: dict[str, pm.Model], fits: dict[str, cb.Posterior], seed: int) -> cb.Section:
    """Pooled against hierarchical, and what the course's priors do to the beta hierarchy."""
    rivals = {"Common rate": common_rate(), "Logit-normal, moderate priors": logit_normal(MODERATE)}
    found = {name: cb.log_evidence(each, seed=seed) for name, each in rivals.items()}
    found |= {k: cb.log_evidence(models[k], seed=seed, posterior=fits[k]) for k in ("Logit-normal", "Beta hierarchy")}
    beta = models["Beta hierarchy"]
    scaled = cb.evidence.power_scaling(beta, fits["Beta hierarchy"], ["population"], ["a", "b"], seed)
    words = f"The moderate priors are {MODERATE[0]} and {MODERATE[1]}. Vague ones cost a model much of its evidence."
    checked: Any = ["Checks of the beta hierarchy's priors:", scaled, cb.evidence.prior_predictive(beta, seed=seed)]
    return cb.Section("Bayes factors", [cb.evidence.models_table(found), words, *checked])


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit the six models, the two hierarchies by Gibbs too, and answer from the logit-normal one."""
    settings, compare = cb.Settings(**options), cb.comparison
    seed, crude, empirical = settings.seed, DEATHS / OPERATIONS, cb.priors.empirical_bayes(DEATHS, OPERATIONS)
    priors = {"Independent": UNIFORM, "Beta(4, 46)": Beta(4, 46), "Empirical Bayes": empirical}
    models = {"Common rate": common_rate()} | {name: independent_rates(prior) for name, prior in priors.items()}
    fits = {name: (cb.sample if name in priors else cb.integrate)(each, seed=seed) for name, each in models.items()}
    checks = [check.about(name) for name, fit in fits.items() for check in fit.checks]
    models |= {"Beta hierarchy": beta_hierarchy(), "Logit-normal": logit_normal()}
    for name, conditionals in (("Beta hierarchy", BETA_CONDITIONALS), ("Logit-normal", LOGIT_CONDITIONALS)):
        engines, stale = cb.run_engines(models[name], seed, conditionals, only=("NUTS", "Gibbs"))
        checks += [check.about(name) for check in (*stale, *cb.agreement(engines, list(engines["NUTS"].values)))]
        fits[name] = engines["NUTS"]
    own_effect = dict.fromkeys(models, "p") | {"Common rate": None, "Logit-normal": "z"}
    scores = {k: compare.criteria(models[k], fits[k], integrate_out=own_effect[k], seed=seed) for k in models}
    spread = {"sd of crude rates, weighted by size": lambda y: np.cov(y / OPERATIONS, aweights=OPERATIONS) ** 0.5}
    chance = compare.predictive_check(models["Common rate"], fits["Common rate"], spread, name="chance", **options)

    model, fit = models["Logit-normal"], fits["Logit-normal"]
    new = cb.Empirical(compare.replicate(model, fit, new=["z"], seed=seed)["p"][None, :, 0])
    laws = {"population": fit["population"], "sigma": fit["sigma"], "new_hospital": new}
    laws["next_year"] = cb.Empirical(compare.replicate(model, fit, seed=seed)["deaths"][None, :, -1] / OPERATIONS[-1])
    estimates = {name: law.summary(settings.level, settings.interval) for name, law in laws.items()}
    parts = compare.summary_rows(fit.values["p"], settings), compare.rank_rows(fit.values["p"], settings.level)
    rows: Any = [{"hospital": h, "crude": c, **a, **b} for h, c, a, b in zip(HOSPITALS, crude, *parts, strict=True)]
    best, worst = (max(rows, key=lambda row: row[key]) for key in ("p_lowest", "p_highest"))
    means = {"Crude": crude} | {k: f.values["p"].mean(axis=(0, 1)) for k, f in fits.items() if k != "Common rate"}
    by_model = [{"hospital": h} | {k: mean[i] for k, mean in means.items()} for i, h in enumerate(HOSPITALS)]
    pooled, top = DEATHS.sum() / OPERATIONS.sum(), crude.argmax()
    tail = bdtrc(DEATHS[top] - 1, OPERATIONS[top], pooled)
    columns: Any = {"Hospital": "hospital", "Crude, %": lambda row: f"{100 * row['crude']:.1f}"}
    columns |= {"Mortality, %": cb.interval_cell(scale=100), "Rank": compare.rank_cell}
    columns |= {f"P({end})": lambda row, end=end: cb.text.percent(row[f"p_{end}"]) for end in ("lowest", "highest")}
    return cb.Report(
        "Surgical: mortality in hospitals",
        f"The hospitals differ by {'more' if chance.rows[0]['p'] < 0.05 else 'no more'} than chance readily explains "
        f"(predictive p {cb.text.p_value(chance.rows[0]['p'])}). {best['hospital']} is the likeliest to be best "
        f"({best['p_lowest']:.0%}), and {worst['hospital']} to be worst ({worst['p_highest']:.0%}). In a new hospital, "
        f"expect a mortality of {estimates['new_hospital'].text(100, '%')}. Next year, over as many operations, expect "
        f"{HOSPITALS[-1]} to record {estimates['next_year'].text(100, '%')}.",
        [
            cb.Section("Could one common rate give these counts?", [
                f"At the pooled rate of {pooled:.2%}, the chance of {DEATHS[top]} or more deaths in {HOSPITALS[top]} "
                f"is {tail:.3g}. But it was picked for being the highest, so judge them all together.", chance]),
            cb.Section("The hospitals, by the logit-normal model", [
                cb.Table("hospitals", f"Medians, each with its {settings.label}; ranks' intervals are equal-tailed, "
                         "and rank 1 is the lowest mortality.", rows, columns),
                cb.Figure("ranks", "Each hospital's rank and its interval.",
                          lambda: compare.caterpillar(HOSPITALS, rows, Axis("Rank"), prefix="rank_")),
                cb.blocks.estimates_table(estimates), compare.predictive_check(model, fit, spread, **options)]),
            cb.Section("The six models", [
                cb.Table("means", "Posterior means.", by_model, {k[0].upper() + k[1:]: k for k in by_model[0]}),
                f"Empirical Bayes fits {empirical} to the crude rates, and so uses the data twice. The beta "
                f"hierarchy's population mean is {fits['Beta hierarchy'].values['population'].mean():.1%}, against "
                f"{pooled:.1%} seen. A wide gap is a conflict with its priors: Exponential(1) keeps a + b small.",
                cb.Figure("shrinkage", "Crude rates, and posterior means by each model.",
                          lambda: compare.shrinkage(HOSPITALS, means, Axis("Mortality", percent=True))),
                compare.criteria_table(scores),
                "DIC and WAIC judge predictions for the same hospitals; LOO, for one that the model has not seen."]),
            evidence(models, fits, seed),
            cb.Section("Models, and the engines on the logit-normal one", [
                *map(cb.Code.of, (common_rate, independent_rates, beta_hierarchy, logit_normal)),
                cb.engines_table(engines, ["mu", "sigma"], settings)], detail=True),
            cb.graphs.dag_section(model),
            cb.diagnostics.diagnostics_section(fit, ["mu", "sigma", "p"]),
        ],
        settings, " ".join(each.method for each in engines.values()), estimates,
        values={"pooled": pooled, "tail_of_highest": tail, "empirical_bayes": empirical},
        checks=[*checks, *published(fits)],
        posterior=fit,
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
