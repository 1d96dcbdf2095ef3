"""The Monte Carlo toolbox, written to be read. The rest of clinbayes uses NumPy's generator, not these."""

from clinbayes.teaching.montecarlo.annealing import anneal
from clinbayes.teaching.montecarlo.direct import (
    accept_reject,
    best_envelope,
    binomial,
    box_muller,
    cauchy,
    congruential,
    discrete,
    exponential,
)
from clinbayes.teaching.montecarlo.integrals import crude, hit_or_miss, pi
from clinbayes.teaching.montecarlo.markov import MarkovChain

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
