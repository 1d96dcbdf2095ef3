"""Do interleukin-2 receptor antagonists prevent rejection after a liver transplant in children?

Crins et al. (Pediatr Transplant 2014;18:839) found six controlled studies. So few say little about how much the
effect varies, which classical methods take as known. Röver (J Stat Softw 2020;93(6)) gave a Bayesian analysis.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb
from clinbayes.priors import HalfNormal, Normal

STUDIES = ["Heffron 2003", "Gibelli 2004", "Schuller 2005", "Ganschow 2005", "Spada 2006", "Gras 2008"]
PATIENTS = [(61, 20), (28, 28), (18, 12), (54, 54), (36, 36), (50, 34)]  # on the antagonist, and on control
EVENTS: dict[str, list[tuple[int, int] | None]] = {  # None: not reported
    "Acute rejection": [(14, 15), (16, 19), (3, 8), (9, 29), (4, 11), (0, 3)],
    "Steroid-resistant rejection": [(2, 4), None, None, (4, 6), None, (1, 4)],
    "Lymphoproliferative disease": [None, None, (0, 0), (1, 0), (1, 1), None],
    "Death": [(4, 3), None, None, (1, 3), (4, 3), (2, 3)],
}
MU_PRIOR, TAU_PRIOR = Normal(0, 4), HalfNormal(0.5)  # on the log odds ratio


def table(endpoint: str) -> dict[str, Any]:
    """The studies that report an endpoint, with metafor's column names."""
    rows = [(s, e[0], n[0], e[1], n[1]) for s, e, n in zip(STUDIES, EVENTS[endpoint], PATIENTS, strict=True) if e]
    return dict(zip(("study", "ai", "n1i", "ci", "n2i"), map(np.array, zip(*rows, strict=True)), strict=True))


def effects(endpoint: str) -> tuple[Any, Any, Any]:
    """Those studies' places, log odds ratios and standard errors."""
    labels, *counts = table(endpoint).values()
    return np.array([STUDIES.index(label) for label in labels]), *cb.effects.log_odds_ratio(*counts)[:2]


def common_model(endpoint: str) -> pm.Model:
    """One effect for all studies."""
    _, y, se = effects(endpoint)
    with pm.Model() as common:
        pm.Normal("y", MU_PRIOR.to_pymc("mu"), pm.Data("se", se), observed=pm.Data("estimate", y))
    return common


def model(endpoint: str) -> pm.Model:
    """An effect for each study. Those that do not report the endpoint are predicted."""
    places, y, se = effects(endpoint)
    with pm.Model(coords={"study": STUDIES}) as random_effects:
        mu, tau = MU_PRIOR.to_pymc("mu"), TAU_PRIOR.to_pymc("tau")
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="study"), dims="study")
        pm.Normal("y", theta[pm.Data("places", places)], pm.Data("se", se), observed=pm.Data("estimate", y))
    return random_effects


def by_hand(endpoint: str) -> tuple[cb.Conditionals, Any]:
    """The Gibbs sampler's conditionals, and the log density that the closed form assumes."""
    places, estimates, se = effects(endpoint)
    y, w = np.zeros((2, len(STUDIES)))  # a study that does not report has no weight
    y[places], w[places] = estimates, se**-2

    def fit(mu: Any, tau: Any, z: Any) -> Any:
        return -0.5 * (y - mu[:, None] - tau[:, None] * z) ** 2 @ w

    def z_given(s: cb.State) -> Normal:
        precision = 1 + w * s["tau"][:, None] ** 2
        return Normal(w * s["tau"][:, None] * (y - s["mu"][:, None]) / precision, precision**-0.5)

    laws: Any = {
        "z": z_given,
        "mu": lambda s: cb.normal_normal(MU_PRIOR, (y - s["tau"][:, None] * s["z"]) @ w / w.sum(), w.sum() ** -0.5)[0],
        "tau": lambda s: cb.Unnormalised(lambda t: TAU_PRIOR.logpdf(t) + fit(s["mu"], t, s["z"]), positive=True),
    }

    def start(n: int, rng: np.random.Generator) -> cb.State:
        return {"mu": rng.normal(size=n), "tau": TAU_PRIOR.sample(rng, n), "z": rng.normal(size=(n, len(STUDIES)))}

    def log_density(s: cb.State) -> Any:
        return MU_PRIOR.logpdf(s["mu"]) + TAU_PRIOR.logpdf(s["tau"]) - 0.5 * (s["z"] ** 2).sum(axis=1) + fit(**s)

    return cb.Conditionals(laws, start), log_density


# Röver's median, mean, sd and shortest 95% interval for acute rejection. His program is accurate to about 0.001.
ROEVER = {
    "tau": "0.3445023 0.3810562 0.2593672 0 0.8607193",
    "mu": "-1.5734819 -1.5764365 0.3295301 -2.2311251 -0.9263075",
    "prediction": "-1.5701653 -1.5764365 0.5671855 -2.7661319 -0.4072970",
    "theta[Heffron 2003]": "-1.7411356 -1.7778965 0.4229425 -2.6561049 -0.9920023",
    "theta[Gibelli 2004]": "-1.2821722 -1.2339736 0.4488759 -2.0455088 -0.3089461",
}
# Crins's risk ratios with 95% limits, in the order of EVENTS. The paper says REML, but they are DerSimonian-Laird.
CRINS = ["0.38 0.22 0.66", "0.33 0.12 0.89", "1.6 0.20 12.67", "0.61 0.27 1.37"]
FINGERPRINT = -470.10803374  # of the four models as published; after an edit, those checks are skipped


def published(exact: cb.Posterior) -> list[cb.Check]:
    """Röver's numbers by the closed form, and Crins's classical ones, which leave out studies with no events."""
    checks, source = [], "J Stat Softw 2020;93(6)."
    for name in set(ROEVER).intersection(exact.names()):
        summary = exact.summary(name, interval="hdi")
        for key, text in zip(("median", "mean", "sd", "lower", "upper"), ROEVER[name].split(), strict=True):
            checks.append(cb.published.printed(f"{name} {key}", getattr(summary, key) or 0, text, source, within=0.003))
    checks.append(cb.published.printed("P(tau > 1)", exact["tau"].sf(1), "0.02097488", source, within=1e-4))
    for endpoint, line in zip(EVENTS, CRINS, strict=False):
        data = table(endpoint)
        if (some := data["ai"] + data["ci"] > 0).sum() > 1:
            report = cb.meta({key: column[some] for key, column in data.items()}, measure="rr", likelihood="normal")
            row = report.tables["classical"].set_index("method").loc["DerSimonian-Laird"]
            for key, text in zip(("estimate", "lower", "upper"), line.split(), strict=True):
                name = f"{endpoint}: classical risk ratio, {key}"
                checks.append(cb.published.printed(name, np.exp(row[key]), text, "Pediatr Transplant 2014;18:839."))
    return sorted(checks, key=lambda check: check.name)


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit both models to each endpoint, and check the engines against each other and against the papers."""
    settings, first = cb.Settings(**options), next(iter(EVENTS))
    models, fits, closed, rows, checks = {}, {}, {}, [], []
    for endpoint in EVENTS:
        models[endpoint], (conditionals, log_density) = model(endpoint), by_hand(endpoint)
        engines, stale = cb.run_engines(models[endpoint], settings.seed, conditionals, only=("NUTS", "Gibbs"))
        at = conditionals.start(16, settings.rng())
        guard = cb.check_density("the closed form is the model's", models[endpoint], log_density, at)
        if guard.status == "pass" and isinstance(MU_PRIOR, Normal):
            priors: Any = {"mu_prior": MU_PRIOR, "tau_prior": TAU_PRIOR}
            closed[endpoint] = cb.meta(table(endpoint), likelihood="normal", **priors, **options)
            engines = {"closed form": closed[endpoint].posterior or engines["NUTS"]} | engines
        common = cb.integrate(common_model(endpoint), seed=settings.seed)
        shared = [name for name in ("mu", "tau", "theta") if name in engines["NUTS"].values]
        checks += [c.about(endpoint) for c in (guard, *stale, *cb.agreement(engines, shared), *common.checks)]
        fits[endpoint], best = engines, next(iter(engines.values()))
        rows.append(
            {"endpoint": endpoint, "studies": len(effects(endpoint)[0]), "below": best["mu"].probability(below=0)}
        )
        for prefix, law in (("common_", cb.Mapped.exp(common["mu"])), ("", cb.Mapped.exp(best["mu"]))):
            rows[-1] |= law.summary(settings.level, settings.interval).row(prefix)

    best, shown = next(iter(fits[first].values())), [name for name in shared if name != "theta"]
    printed = published(best) if first in closed else [cb.Check("published numbers", "skip", note=cb.published.EDITED)]
    columns: Any = {"Endpoint": "endpoint", "Studies": "studies", "Common effect": cb.interval_cell("common_")}
    columns |= {"Random effects": cb.interval_cell(), "P(OR < 1)": "below"}
    figures = [closed[first].blocks(cb.Figure)[name] for name in ("forest", "heterogeneity") if first in closed]
    return cb.Report(
        "Meta-analysis: IL-2 receptor antagonists after liver transplants in children",
        f"For {first.lower()} the pooled odds ratio is {cb.interval_cell()(rows[0])}, a median with its "
        f"{settings.label}, and the probability that it is below 1 is {rows[0]['below']}.",
        [
            cb.Section("Odds ratios, antagonist against control", [
                cb.Table("endpoints", f"Priors: mu ~ {MU_PRIOR} and tau ~ {TAU_PRIOR}.", rows, columns),
                "These models add 0.5 to each count of a table with a zero, and are rough for rare events. "
                "For those, 'clinbayes meta' uses the exact binomial likelihood."]),
            cb.Section(f"{first}, on the log scale", [cb.engines_table(fits[first], shown, settings), *figures]),
            cb.Section("Models", [cb.Code.of(common_model), cb.Code.of(model)], detail=True),
            cb.graphs.dag_section(models[first]),
            cb.diagnostics.diagnostics_section(fits[first]["NUTS"], shown),
        ],
        settings,
        " ".join(posterior.method for posterior in fits[first].values()),
        {n: best.summary(n, settings.level, settings.interval) for n in (*shown, "prediction") if n in best.names()},
        cb.blocks.either_side("mu", best["mu"], [0]),
        checks=[*checks, *cb.published.if_unchanged(printed, FINGERPRINT, *models.values())],
        posterior=best,
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
