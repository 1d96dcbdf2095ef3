"""A Markov chain with three states, and simulated annealing."""

from typing import Any

import numpy as np

import clinbayes as cb
from case_studies.monte_carlo.direct import Part
from clinbayes import montecarlo as mc
from clinbayes.plots import Axis, Line, Panel, Plot

STATES = ("sleep", "eat", "work out")
SLEEP, WORK_OUT = 0, 2
DOUDOU = [[0.9, 0.05, 0.05], [0.7, 0, 0.3], [0.8, 0, 0.2]]  # the hamster's moves, minute by minute
PUBLISHED = {"after 2 minutes, from sleep": "0.885 0.045 0.070", "after 10, from working out": "0.884 0.044 0.072"}
HAMSTERS = 100_000

LOWER_MODE, HIGHER_MODE = -3.0, 3.0
TWO_MODES = cb.as_prior(f"0.05*normal(mean={LOWER_MODE}, sd=0.5) + 0.95*normal(mean={HIGHER_MODE}, sd=0.5)")
WALKS, STEPS = 200, 10_000


def hamster(rng: np.random.Generator) -> tuple[cb.Table, list[cb.Check]]:
    """Where Doudou is after some minutes, exactly and by simulation."""
    chain = mc.MarkovChain(DOUDOU)
    last_states = chain.simulate(10, WORK_OUT, rng, chains=HAMSTERS)[:, -1]
    simulated = np.bincount(last_states, minlength=len(STATES)) / HAMSTERS
    distributions = {
        "after 2 minutes, from sleep": chain.after(2, SLEEP),
        "after 10, from working out": chain.after(10, WORK_OUT),
        "stationary": chain.stationary(),
        "simulated, after 10": simulated,
    }
    checks = [
        cb.published.printed(f"{state} {name}", ours, text, "Hejblum 2024.")
        for name, line in PUBLISHED.items()
        for state, ours, text in zip(STATES, distributions[name], line.split(), strict=True)
    ]
    gap = np.abs(simulated - chain.after(10, WORK_OUT)).max()
    checks.append(cb.Check.close("simulation against the exact distribution", gap, 0, 2 / HAMSTERS**0.5))

    rows = [{"law": name, **dict(zip(STATES, each, strict=True))} for name, each in distributions.items()]
    columns = {"Distribution": "law"} | {state.capitalize(): state for state in STATES}
    caption = (
        f"Irreducible: {chain.irreducible}; recurrent states: {chain.recurrent_classes}; period: {chain.period()}."
    )
    return cb.Table("doudou", caption, rows, columns), checks


def annealing(rng: np.random.Generator) -> tuple[cb.Figure, list[cb.Check]]:
    """Walks from the lower of two modes, with and without heat."""

    def log_density(x: Any) -> Any:
        return TWO_MODES.logpdf(x[:, 0])

    start, step = np.full((WALKS, 1), LOWER_MODE), cb.random_walk(0.5)
    annealed = mc.anneal(log_density, start, step, STEPS, rng)[..., 0]
    plain = cb.metropolis_hastings(log_density, start, step, STEPS, rng)[0][..., 0]
    annealed_share, plain_share = (np.mean(walks.max(axis=1) > HIGHER_MODE - 1) for walks in (annealed, plain))
    highest = annealed.flat[TWO_MODES.logpdf(annealed).argmax()]
    checks = [
        cb.Check.that(
            "share of annealed walks that reach the higher mode", annealed_share > 0.9, annealed_share, "over 0.9"
        ),
        cb.Check.that("share of plain walks that do", plain_share < 0.05, plain_share, "under 0.05"),
        cb.Check.close("the highest point visited", highest, HIGHER_MODE, 0.01),
    ]

    ends_higher = annealed[:, -1] > 0
    lines = [
        Line(np.arange(STEPS), annealed[ends_higher.argmax()], width=0.4, label="Annealed, T from 10 to 0.1"),
        Line(np.arange(STEPS), plain[0], width=0.4, colour=1, label="Plain random walk"),
    ]
    caption = f"Heat lets a walk cross to the higher mode at {HIGHER_MODE:g}; {ends_higher.mean():.0%} also end there."
    return cb.Figure("annealing", caption, lambda: Plot([Panel(lines, Axis("Step"))], height=2.8)), checks


def chains(rng: np.random.Generator) -> Part:
    """Doudou the hamster, then a walk between two modes with and without annealing."""
    table, hamster_checks = hamster(rng)
    figure, annealing_checks = annealing(rng)
    return [table, figure], [*hamster_checks, *annealing_checks]
