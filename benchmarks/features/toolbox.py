"""Graphs and the Monte Carlo toolbox"""

import numpy as np

import clinbayes as cb
from benchmarks.harness import Row, in_process
from case_studies.coronary import COUNTS
from clinbayes import montecarlo as mc


def measure():
    rng, size = np.random.default_rng(1), 10**6
    for name, job in {
        "congruential": lambda: mc.congruential(size),
        "Box-Muller": lambda: mc.box_muller(*rng.random((2, size // 2))),
        "inverse transform": lambda: mc.cauchy(rng.random(size)),
        "accept-reject": lambda: mc.accept_reject(cb.priors.Normal(0, 1), cb.priors.Cauchy(0, 1), size, rng),
    }.items():
        yield Row(f"A million draws, {name}", in_process(job))
    yield Row("Ranking 18,154 decomposable graphs", in_process(lambda: cb.graphs.rank_decomposable(COUNTS, "ABCDEF")))
