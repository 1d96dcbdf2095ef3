"""Rats: is the growth of 30 young rats linear or curving down, and what will they weigh in week 6?

Each rat has its own line. The data are from Gelfand et al. (JASA 1990;85:972); the model, the variant with missing
weights and the results are the BUGS example "Rats". The questions are Green's, in Bayesian Modelling B (2006).
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb
from clinbayes.plots import Axis, Band, Line, Panel, Plot, Points
from clinbayes.priors import Gamma, Normal

DAYS, CENTRE, WEEK_6 = np.array([8, 15, 22, 29, 36]), 22, 43
WEIGHTS = np.array([  # grams, five for each rat; np.nan for a missing one
    151, 199, 246, 283, 320,  145, 199, 249, 293, 354,  147, 214, 263, 312, 328,  155, 200, 237, 272, 297,
    135, 188, 230, 280, 323,  159, 210, 252, 298, 331,  141, 189, 231, 275, 305,  159, 201, 248, 297, 338,
    177, 236, 285, 350, 376,  134, 182, 220, 260, 296,  160, 208, 261, 313, 352,  143, 188, 220, 273, 314,
    154, 200, 244, 289, 325,  171, 221, 270, 326, 358,  163, 216, 242, 281, 312,  160, 207, 248, 288, 324,
    142, 187, 234, 280, 316,  156, 203, 243, 283, 317,  157, 212, 259, 307, 336,  152, 203, 246, 286, 321,
    154, 205, 253, 298, 334,  139, 190, 225, 267, 302,  146, 191, 229, 272, 302,  157, 211, 250, 285, 323,
    132, 185, 237, 286, 331,  160, 207, 257, 303, 345,  169, 216, 261, 295, 333,  157, 205, 248, 289, 316,
    137, 180, 219, 258, 291,  153, 200, 244, 286, 324,
], float).reshape(-1, len(DAYS))  # fmt: skip
RATS = [str(number + 1) for number in range(len(WEIGHTS))]
# The variant loses the last weight from rat 6 on, the last two from rat 12, three from 22 and four from 26.
LOST = np.searchsorted([6, 12, 22, 26], np.arange(len(RATS)) + 1, "right")
GAPPY = np.where(np.arange(len(DAYS)) < len(DAYS) - LOST[:, None], WEIGHTS, np.nan)
SEEN, Y, X = 1.0 * ~np.isnan(WEIGHTS), np.nan_to_num(WEIGHTS), DAYS - float(CENTRE)


def vague_sd(name: str, **_: Any) -> Any:
    """An sd whose precision has the manual's prior."""
    return pm.Deterministic(name, pm.Gamma(f"{name}_precision", alpha=0.001, beta=0.001) ** -0.5)


def model(weights: Any = WEIGHTS, days: Any = DAYS, curved: bool = False) -> pm.Model:
    """Independent intercepts (at day 22) and slopes. Slopes are written as scores, since gaps leave them vague."""
    rats, visits = np.nonzero(~np.isnan(weights))
    with pm.Model(coords={"rat": RATS}) as growth:
        rat, time = pm.Data("rat_index", rats), pm.Data("time", days[visits] - float(CENTRE))
        alpha_c, beta_c = pm.Normal("alpha_c", 0, sigma=1000), pm.Normal("beta_c", 0, sigma=1000)
        alpha = pm.Normal("alpha", alpha_c, vague_sd("alpha_sd"), dims="rat")
        beta = pm.Deterministic("beta", beta_c + vague_sd("beta_sd") * pm.Normal("z", dims="rat"), dims="rat")
        pm.Deterministic("alpha0", alpha_c - CENTRE * beta_c)
        bend = pm.Normal("curvature", 0, sigma=1000) * time**2 if curved else 0
        mean = alpha[rat] + beta[rat] * time + bend
        pm.Normal("weight", mean, vague_sd("sigma"), observed=pm.Data("grams", weights[rats, visits]))
    return growth


def bambi_model() -> pm.Model:
    """The same linear model from a formula. Bambi's (time|rat) has no correlation, which here is as wanted."""
    import bambi as bmb
    import pandas as pd

    rats, visits = SEEN.nonzero()
    data = pd.DataFrame({"weight": WEIGHTS[rats, visits], "time": X[visits], "rat": rats})
    wide, sd = bmb.Prior("Normal", mu=0, sigma=1000), bmb.Prior("Vague", dist=vague_sd)
    varying = bmb.Prior("Normal", mu=0, sigma=sd)
    priors = {"Intercept": wide, "time": wide, "1|rat": varying, "time|rat": varying, "sigma": sd}
    # With its predictors centred, Bambi would put the intercept's prior at another day than the one it reports.
    formula = bmb.Model("weight ~ time + (time|rat)", data, priors=priors, center_predictors=False)
    formula.build()
    return formula.backend.model


N, SX, SXX, SY, SXY, SYY = SEEN.sum(axis=1), SEEN @ X, SEEN @ X**2, Y.sum(axis=1), Y @ X, (Y**2).sum()


def effect_given(s: cb.State, name: str, information: Any, score: Any) -> Normal:
    """A rat's intercept or slope: its own data and the population, each weighted by its precision."""
    noise, between = s["sigma_precision"][:, None], s[f"{name}_sd_precision"][:, None]
    precision = noise * information + between
    return Normal((noise * score + between * s[f"{name}_c"][:, None]) / precision, 1 / np.sqrt(precision))


def centre_given(effects: Any, between: Any) -> Normal:
    precision = len(RATS) * between + 1e-6
    return Normal(between * effects.sum(axis=1) / precision, precision**-0.5)


def precision_given(effects: Any, centre: Any) -> Gamma:
    return Gamma(0.001 + len(RATS) / 2, 0.001 + ((effects - centre[:, None]) ** 2).sum(axis=1) / 2)


def noise_given(a: Any, b: Any) -> Gamma:
    squares = SYY + a**2 @ N + b**2 @ SXX + 2 * ((a * b) @ SX - a @ SY - b @ SXY)
    return Gamma(0.001 + N.sum() / 2, 0.001 + squares / 2)


def start(n: int, rng: np.random.Generator) -> cb.State:
    state = {name: np.ones((n, len(RATS)) if name in ("alpha", "beta") else n) for name in CONDITIONALS.laws}
    return state | {"alpha_c": rng.normal(np.nanmean(WEIGHTS), 50, n), "beta_c": rng.normal(0, 5, n)}


CONDITIONALS = cb.Conditionals(
    {
        "alpha": lambda s: effect_given(s, "alpha", N, SY - s["beta"] * SX),
        "beta": lambda s: effect_given(s, "beta", SXX, SXY - s["alpha"] * SX),
        "alpha_c": lambda s: centre_given(s["alpha"], s["alpha_sd_precision"]),
        "beta_c": lambda s: centre_given(s["beta"], s["beta_sd_precision"]),
        "alpha_sd_precision": lambda s: precision_given(s["alpha"], s["alpha_c"]),
        "beta_sd_precision": lambda s: precision_given(s["beta"], s["beta_c"]),
        "sigma_precision": lambda s: noise_given(s["alpha"], s["beta"]),
    },
    start,
    to_model=lambda s: (
        {**s, "z": (s["beta"] - s["beta_c"][:, None]) * np.sqrt(s["beta_sd_precision"][:, None])},
        len(RATS) / 2 * np.log(s["beta_sd_precision"]),
    ),
)

# The MultiBUGS manual: posterior means and their Monte Carlo errors, with all weights and in the variant.
PUBLISHED = {"alpha0": ("106.6", 0.0304), "beta_c": ("6.186", 0.000995), "sigma": ("6.093", 0.005058)}
PUBLISHED_GAPPY = {"beta_c": ("6.576", 0.002422), "rat 26, day 15": ("204.7", 0.079), "rat 26, day 22": ("250.1", 0.12)}
PUBLISHED_GAPPY |= {"rat 26, day 29": ("295.7", 0.1632), "rat 26, day 36": ("341.1", 0.2119)}
FINGERPRINT = -21611.66171028  # of both as published; after an edit, these checks and the one of Bambi are skipped


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit the line by NUTS, Gibbs and Bambi, then the curve and the variant with missing weights."""
    settings, compare = cb.Settings(**options), cb.comparison
    seed, main = settings.seed, ["alpha_c", "beta_c", "sigma", "alpha_sd", "beta_sd"]
    curves, grid = ("Linear", "Quadratic"), np.linspace(DAYS[0], WEEK_6, 11)
    models = {"Linear": model(), "Quadratic": model(curved=True), "Missing weights": model(GAPPY)}
    engines, stale = cb.run_engines(models["Linear"], seed, CONDITIONALS, only=("NUTS", "Gibbs"))
    checks = [*stale, *cb.agreement(engines, list(engines["NUTS"].values))]
    fits = {name: engines["NUTS"] if name == "Linear" else cb.sample(each, seed=seed) for name, each in models.items()}
    checks += [check.about(name) for name in ("Quadratic", "Missing weights") for check in fits[name].checks]
    formula = cb.sample(bambi_model(), seed=seed)
    formula = formula.derive(alpha_c=formula.values["Intercept"], beta_c=formula.values["time"])
    frozen = cb.agreement({"NUTS": fits["Linear"], "Bambi": formula}, main[:3])[len(fits["Linear"].checks) :]

    def predict(name: str, days: Any, new: tuple[str, ...] = ()) -> Any:
        """Every rat's weight on these days, shaped (draw, rat, day)."""
        blank = model(np.zeros((len(RATS), len(days))), np.array(days), name == "Quadratic")
        return compare.replicate(blank, fits[name], new=new, seed=seed)["weight"].reshape(-1, len(RATS), len(days))

    fresh = {name: predict(name, grid, ("alpha", "z"))[:, 0] for name in curves}
    ahead = {name: np.c_[fresh[name][:, -1], predict(name, [WEEK_6])[..., 0]] for name in curves}
    parts = (compare.summary_rows(ahead[name], settings, f"{name.lower()}_") for name in curves)
    week_6: list[Any] = [{"rat": rat, **a, **b} for rat, a, b in zip(["New", *RATS], *parts, strict=True)]
    rat, filled = min(25, len(RATS) - 1), predict("Missing weights", DAYS)
    lost = {f"rat {RATS[rat]}, day {day}": filled[None, :, rat, i] for i, day in enumerate(DAYS) if i}
    gappy = fits["Missing weights"].derive(**lost)
    frozen += cb.published.means(fits["Linear"], PUBLISHED, "MultiBUGS, Rats.", "All weights:")
    frozen += cb.published.means(gappy, PUBLISHED_GAPPY, "MultiBUGS, Rats.", "Missing weights:")

    def panel(name: str) -> Panel:
        middle, low, high, *_ = np.transpose([[*row.values()] for row in compare.summary_rows(fresh[name], settings)])
        seen = Points(np.tile(DAYS, len(RATS)), WEIGHTS.ravel(), size=6, colour="black", alpha=0.5)
        return Panel([Band(grid, low, high), Line(grid, middle), seen], Axis("Day"), Axis("Weight, g"), name)

    bend = {"curvature, against the line's": lambda grams: np.polyfit(DAYS[SEEN.nonzero()[1]], grams, 2)[0]}
    laws = {name: fits["Linear"][name] for name in (*main, "alpha0")} | {"curvature": fits["Quadratic"]["curvature"]}
    estimates = {name: law.summary(settings.level, settings.interval) for name, law in laws.items()}
    missing = {name: gappy.summary(name, settings.level, settings.interval) for name in ("beta_c", *lost)}
    down = fits["Quadratic"].probability("curvature", below=0)
    columns: Any = {"Rat": "rat"} | {name: cb.interval_cell(f"{name.lower()}_") for name in curves}
    return cb.Report(
        "Rats: growth curves",
        f"The rats gain {estimates['beta_c']} g a day, and the probability that growth curves down is {down}. "
        f"In week 6, a new rat will weigh {columns['Quadratic'](week_6[0])} g by the curve, and "
        f"{columns['Linear'](week_6[0])} g by the line.",
        [
            cb.Section("Linear, or curving down?", [
                "The mean line has height alpha_c at day 22 and alpha0 at birth. The curvature is the quadratic's.",
                cb.blocks.estimates_table(estimates),
                compare.criteria_table({k: compare.criteria(models[k], fits[k], seed=seed) for k in curves}),
                compare.predictive_check(models["Linear"], fits["Linear"], bend, **options),
                cb.Figure("curves", f"The weights, and a new rat's median and {settings.label}.",
                          lambda: Plot([panel(name) for name in curves], columns=2))]),
            cb.Section(f"Weight in week 6 (day {WEEK_6})", [
                cb.Table("week_6", f"Medians in grams, each with its {settings.label}.", week_6, columns)]),
            cb.Section(f"With {np.isnan(GAPPY).sum()} weights lost", [cb.blocks.estimates_table(missing, "gaps")]),
            cb.Section("Models, and the engines on the linear one", [
                cb.Code.of(vague_sd), cb.Code.of(model), cb.Code.of(bambi_model),
                cb.engines_table(engines | {"Bambi": formula}, main[:3], settings)], detail=True),
            cb.graphs.dag_section(models["Linear"]),
            cb.diagnostics.diagnostics_section(fits["Linear"], main),
        ],
        settings, " ".join(each.method for each in engines.values()), estimates, {"curvature < 0": down},
        checks=[*checks, *cb.published.if_unchanged(frozen, FINGERPRINT, models["Linear"], models["Missing weights"])],
        posterior=fits["Linear"],
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
