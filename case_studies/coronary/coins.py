"""Two coins: tosses are dependent until the coin is known, and their order never matters."""

import numpy as np
import pymc as pm

import clinbayes as cb

CHANCES = np.array([0.2, 0.8])  # of a head, by coin


def coins(heads: int = 10) -> pm.Model:
    """One of two coins, biased 0.8 or 0.2, is picked at random and gives ``heads`` in ten tosses."""
    with pm.Model() as pocket:
        chance = pm.Deterministic("chance", 0.2 + 0.6 * pm.Bernoulli("coin", 0.5))
        pm.Binomial("ten_tosses", 10, chance, observed=heads)
        pm.Bernoulli("next_toss", chance)
    return pocket


def probability(tosses: str) -> float:
    """That of a sequence such as ``"HHT"``, averaged over the coins."""
    return float(np.mean(CHANCES ** tosses.count("H") * (1 - CHANCES) ** tosses.count("T")))


def two_coins() -> tuple[list[cb.Section], cb.Check]:
    """The answers by Bayes' rule and by the graph, and a check of the PyMC model."""
    model = coins()
    graph = cb.graphs.dag(model)
    next_head = probability("H" * 11) / probability("H" * 10)
    alone = "yes" if graph.independent("ten_tosses", "next_toss") else "no"
    given_coin = "yes" if graph.independent("ten_tosses", "next_toss", "coin") else "no"
    orders = cb.text.listing(f"{probability(order):g}" for order in ("HHT", "HTH", "THH"))
    text = (
        f"A coin biased 0.8 or 0.2 is picked at random. A first toss is a head with probability {probability('H'):g}, "
        f"but after ten heads the next is one with probability {next_head:.7f}. Is it independent of those ten? By "
        f"the graph: {alone}; given the coin: {given_coin}. The tosses are exchangeable: HHT, HTH and THH have "
        f"probabilities {orders}."
    )
    sections = [
        cb.Section("Two coins", [text, cb.graphs.dag_figure(graph, "coins")]),
        cb.Section("The coins' model", [cb.Code.of(coins)], detail=True),
    ]
    found = cb.integrate(model, tolerance=1e-3).probability("next_toss", above=0.5)
    name = "two coins: the PyMC model's next toss"
    return sections, cb.Check.close(name, found.value, next_head, 4 * found.error, "Bayes' rule.")
