"""The Monte Carlo toolbox, each piece beside its known answer.

It follows Hejblum, Bayesian Methods for Biomedical Research (2024), sections 3.1 to 3.3 and 3.5, and Green,
Bayesian Modelling B (2006), part 4. The hospitals are the BUGS "surgical" example.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm
from scipy import stats

import clinbayes as cb
from clinbayes import montecarlo as mc
from clinbayes.plots import Axis, Line, Panel, Plot, Points, Rule
from clinbayes.priors import Cauchy, Normal

SIZE = 1_000_000
STATES = ("sleep", "eat", "work out")
DOUDOU = [[0.9, 0.05, 0.05], [0.7, 0, 0.3], [0.8, 0, 0.2]]  # the hamster's moves, minute by minute
GIRLS, BIRTHS = 241_945, 493_472
DEATHS = np.array([0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24])
OPERATIONS = np.array([47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360])

type Part = tuple[list[Any], list[cb.Check]]  # figures and tables, and the checks that go with them


def births(simulator: bool = False) -> pm.Model:
    """Laplace's model, or the same with only a way to simulate it."""
    with pm.Model() as laplace:
        theta = pm.Uniform("theta", 0, 1)
        if simulator:
            pm.Simulator("girls", lambda rng, p, size: rng.binomial(BIRTHS, p, size), theta, epsilon=80, observed=GIRLS)
        else:
            pm.Binomial("girls", BIRTHS, theta, observed=GIRLS)
    return laplace


def model() -> pm.Model:
    """The hospitals, with priors of our own: ABC cannot work from the vague ones of BUGS."""
    with pm.Model() as surgical:
        mu, sigma = pm.Normal("mu", -2.5, 1), pm.HalfNormal("sigma", 1)
        pm.Binomial("deaths", OPERATIONS, logit_p=mu + sigma * pm.Normal("z", shape=len(DEATHS)), observed=DEATHS)
    return surgical


def integrals(rng: np.random.Generator) -> Part:
    """Pi, and the integral of g(x) = x² from 0 to 1, which is G = 1/3 under a box of height M = 1."""
    pi, crude, hits = mc.pi(SIZE, rng), mc.crude(np.square, SIZE, rng), mc.hit_or_miss(np.square, 1, SIZE, rng)
    x, y = rng.uniform(-1, 1, (2, 1000))
    inside, count = x**2 + y**2 < 1, np.arange(1, 1001)
    darts = Panel([Points(x[inside], y[inside], 5), Points(x[~inside], y[~inside], 8, "x", colour=1)])
    running = Panel([Rule(np.pi, vertical=False), Line(count, 4 * inside.cumsum() / count)], Axis("Points", log=True))
    figure = cb.Figure("pi", "Four times the share in the circle tends to π.", lambda: Plot([darts, running], 2))
    return [figure], [
        cb.Check.close("π", pi.value, np.pi, 4 * pi.error),
        cb.Check.close("crude integral", crude.value, 1 / 3, 4 * crude.error),
        cb.Check.close("hit-or-miss integral", hits.value, 1 / 3, 4 * hits.error),
        # A variance's relative error is near 1 / √SIZE for both.
        cb.Check.close("crude variance, ∫g² - G²", SIZE * crude.error**2, 4 / 45, 5 * 4 / 45 / SIZE**0.5),
        cb.Check.close("hit-or-miss variance, G(M - G)", SIZE * hits.error**2, 2 / 9, 5 * 2 / 9 / SIZE**0.5),
    ]


def direct(rng: np.random.Generator) -> Part:
    """Each sampler's largest error in cumulative probability, against Kolmogorov's bound at 1 in 10,000."""
    u, (normal, rate) = rng.random(SIZE), mc.accept_reject(Normal(0, 1), Cauchy(0, 1), SIZE, rng)
    samples = {
        "congruential generator": (mc.congruential(SIZE, int(rng.integers(1, 2**31 - 1))), stats.uniform),
        "binomial from Bernoulli": (mc.binomial(rng.random((SIZE, 10)), 0.3), stats.binom(10, 0.3)),
        "Box-Muller": (mc.box_muller(u, rng.random(SIZE))[0], stats.norm),
        "exponential by inversion": (mc.exponential(u, 0.78), stats.expon(scale=1 / 0.78)),
        "Cauchy by inversion": (mc.cauchy(rng.random(SIZE)), stats.cauchy),
        "discrete by inversion": (mc.discrete(rng.random(SIZE), [0.25, 0.5, 0.25]), stats.binom(2, 0.5)),
        "normal by accept-reject": (normal, stats.norm),
    }
    levels, best, x = (
        np.linspace(0.001, 0.999, 999),
        mc.best_envelope(Normal(0, 1), Cauchy(0, 1)),
        np.linspace(-5, 5, 300),
    )
    gaps = {
        name: cb.Empirical(d[None]).cdf(law.ppf(levels)) - law.cdf(law.ppf(levels))
        for name, (d, law) in samples.items()
    }
    checks = [cb.Check.close(name, np.abs(gap).max(), 0, 2.23 / SIZE**0.5) for name, gap in gaps.items()]
    checks.append(cb.Check.close("the best M, √(2π/e)", best, np.sqrt(2 * np.pi / np.e), 1e-9))
    checks.append(cb.Check.close("share accepted, 1/M", rate, 1 / best, 2 / SIZE**0.5))
    curves = [
        Line(x, stats.norm.pdf(x), label="Normal"),
        Line(x, best * stats.cauchy.pdf(x), "dashed", colour=1, label="M × Cauchy"),
    ]
    return [
        cb.Figure("envelope", "The best envelope just touches the target.", lambda: Plot([Panel(curves)], 1, 2.6))
    ], checks


def chains(rng: np.random.Generator) -> Part:
    """Doudou the hamster, then a walk between two modes with and without annealing."""
    doudou, checks = mc.MarkovChain(DOUDOU), []
    laws = {"after 2 minutes, from sleep": doudou.after(2, 0), "after 10, from working out": doudou.after(10, 2)}
    paths = doudou.simulate(10, 2, rng, chains=100_000)
    laws |= {"stationary": doudou.stationary(), "simulated, after 10": np.bincount(paths[:, -1], minlength=3) / 100_000}
    rows = [{"law": name, **dict(zip(STATES, law, strict=True))} for name, law in laws.items()]
    for name, printed in zip(laws, ("0.885 0.045 0.070", "0.884 0.044 0.072"), strict=False):
        checks += [
            cb.published.printed(f"{state} {name}", ours, text, "Hejblum 2024.")
            for state, ours, text in zip(STATES, laws[name], printed.split(), strict=True)
        ]
    if DOUDOU != [[0.9, 0.05, 0.05], [0.7, 0, 0.3], [0.8, 0, 0.2]]:
        checks = [check.skipped(cb.published.EDITED) for check in checks]
    gap = np.abs(laws["simulated, after 10"] - doudou.after(10, 2)).max()
    checks.append(cb.Check.close("simulation against the exact law", gap, 0, 2 / 100_000**0.5))
    about = (
        f"Irreducible: {doudou.irreducible}; recurrent states: {doudou.recurrent_classes}; period: {doudou.period()}."
    )

    target = cb.as_prior("0.05*normal(mean=-3, sd=0.5) + 0.95*normal(mean=3, sd=0.5)")
    start, step = np.full((200, 1), -3.0), cb.random_walk(0.5)
    cooled = mc.anneal(lambda x: target.logpdf(x[:, 0]), start, step, 10_000, rng)[..., 0]
    plain = cb.metropolis_hastings(lambda x: target.logpdf(x[:, 0]), start, step, 10_000, rng)[0][..., 0]
    found = [np.mean(each.max(axis=1) > 2) for each in (cooled, plain)]
    checks.append(
        cb.Check.that("share of annealed walks that reach the higher mode", found[0] > 0.9, found[0], "over 0.9")
    )
    checks.append(cb.Check.that("share of plain walks that do", found[1] < 0.05, found[1], "under 0.05"))
    best = cooled.flat[target.logpdf(cooled).argmax()]
    checks.append(cb.Check.close("the highest point visited", best, 3, 0.01))
    lines = [
        Line(np.arange(10_000), cooled[np.argmax(cooled[:, -1] > 0)], width=0.4, label="Annealed, T from 10 to 0.1")
    ]
    lines.append(Line(np.arange(10_000), plain[0], width=0.4, colour=1, label="Plain random walk"))
    caption = f"Heat lets a walk cross to the higher mode at 3; {np.mean(cooled[:, -1] > 0):.0%} also end there."
    figure = cb.Figure("annealing", caption, lambda: Plot([Panel(lines, Axis("Step"))], 1, 2.8))
    return [cb.Table("doudou", about, rows, {key.capitalize(): key for key in rows[0]}), figure], checks


def approximations(settings: cb.Settings) -> tuple[cb.Section, list[cb.Check], cb.Posterior]:
    """Near-exact on Laplace's half a million births; on twelve hospitals, rough, as their own checks say."""

    def spread(deaths: Any) -> Any:
        log_odds = np.log((deaths + 0.5) / (OPERATIONS - deaths + 0.5))
        mean = np.average(log_odds, axis=1, weights=OPERATIONS)
        return np.c_[mean, np.average((log_odds - mean[:, None]) ** 2, axis=1, weights=OPERATIONS) ** 0.5]

    seed, exact = settings.seed, cb.priors.Beta(GIRLS + 1, BIRTHS - GIRLS + 1)
    paris = {"exact": cb.Posterior("", marginals={"theta": exact})}
    hospitals = {"NUTS": cb.sample(model(), seed=seed)}
    for fits, each, summary in ((paris, births(), None), (hospitals, model(), spread)):
        fits |= {"normal": cb.normal_approximation(each, seed=seed), "ADVI": cb.variational(each, seed=seed)}
        fits["rejection ABC"] = cb.abc(each, summary, seed=seed, simulations=SIZE * (1 if summary else 4))
    paris["Simulator ABC"] = cb.abc(births(simulator=True), seed=seed)
    checks = [check.about(f"Laplace, {name}") for name, fit in paris.items() for check in fit.checks]
    for name, fit in list(paris.items())[1:]:
        gap = np.abs(fit["theta"].cdf(exact.ppf(np.array([0.1, 0.5, 0.9]))) - [0.1, 0.5, 0.9]).max()
        checks.append(
            cb.Check.close(f"Laplace, {name}: probabilities", gap, 0, 2 / 1000**0.5, "Four errors of 1,000 draws.")
        )
    verdicts = [
        f"{name}: "
        + ", ".join(f"{c.name} {cb.text.number(float(c.observed or 0), 2)} ({c.status})" for c in fit.checks)
        + "."
        for name, fit in list(hospitals.items())[1:]
    ]
    tables = (
        cb.engines_table(paris, ["theta"], settings, "laplace"),
        cb.engines_table(hospitals, ["mu", "sigma"], settings, "surgical"),
    )
    section = cb.Section("Approximations", [*tables, "On the hospitals each judges itself.", *verdicts])
    return section, [*checks, *hospitals["NUTS"].checks], hospitals["NUTS"]


def known(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.5g}"


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Run every piece."""
    settings = cb.Settings(**options)
    rng, sections, checks = settings.rng(), [], []
    for title, piece in {
        "Integrals": integrals,
        "Direct sampling": direct,
        "Markov chains and annealing": chains,
    }.items():
        blocks, own = piece(rng)
        rows = [{"piece": check.name, "ours": check.observed, "known": known(check.expected)} for check in own]
        columns: Any = {"": "piece", "Ours": lambda row: f"{row['ours']:.5g}", "Known": "known"}
        sections.append(cb.Section(title, [*blocks, cb.Table(piece.__name__, str(piece.__doc__), rows, columns)]))
        checks += own
    section, more, nuts = approximations(settings)
    checks += more
    return cb.Report(
        "The Monte Carlo toolbox",
        f"Of {len(checks)} comparisons with known answers, {sum(check.status == 'pass' for check in checks)} agree.",
        [
            *sections,
            section,
            cb.Section("Model", [cb.Code.of(model), cb.graphs.dag_figure(model)], True),
            cb.diagnostics.diagnostics_section(nuts, ["mu", "sigma"]),
        ],
        settings,
        f"Direct samplers use {SIZE:,} draws.",
        checks=checks,
        posterior=nuts,
    )


if __name__ == "__main__":
    cb.main(run)
