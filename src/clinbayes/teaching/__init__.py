"""The courses' toolbox: Monte Carlo methods, graph theory and approximate Bayesian computation."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["graphs", "montecarlo"])
