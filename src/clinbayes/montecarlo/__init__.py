"""The Monte Carlo toolbox, written to be read. The rest of clinbayes uses NumPy's generator, not these."""

from clinbayes.montecarlo.annealing import anneal
from clinbayes.montecarlo.direct import (
    accept_reject,
    best_envelope,
    binomial,
    box_muller,
    cauchy,
    congruential,
    discrete,
    exponential,
)
from clinbayes.montecarlo.integrals import crude, hit_or_miss, pi
from clinbayes.montecarlo.markov import MarkovChain

__all__ = [
    "MarkovChain",
    "accept_reject",
    "anneal",
    "best_envelope",
    "binomial",
    "box_muller",
    "cauchy",
    "congruential",
    "crude",
    "discrete",
    "exponential",
    "hit_or_miss",
    "pi",
]
