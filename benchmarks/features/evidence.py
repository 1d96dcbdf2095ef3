"""Evidence and elicitation"""

import time

import numpy as np

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from clinbayes.engines.tensor.density import Density
from validation.peers.evidence import hierarchical

# Both sides bridge the same draws, and each states its error.
BRIDGE = """
library(bridgesampling)
draws <- d$draws; colnames(draws) <- c("mu", "precision", paste0("theta", 1:20))
log_posterior <- function(s, data) {
  theta <- s[-(1:2)]
  sum(dnorm(data$y, theta, 1, log = TRUE), dnorm(theta, s[["mu"]], s[["precision"]]^-0.5, log = TRUE)) +
    dnorm(s[["mu"]], log = TRUE) + dgamma(s[["precision"]], 1, 1, log = TRUE)
}
lower <- setNames(c(-Inf, 0, rep(-Inf, 20)), colnames(draws)); upper <- setNames(rep(Inf, 22), colnames(draws))
runs <- replicate(3, {
  seconds <- system.time(fit <- bridge_sampler(draws, log_posterior = log_posterior, data = d["y"],
                                               lb = lower, ub = upper, silent = TRUE))[["elapsed"]]
  c(seconds, error_measures(fit)$cv)
})
apply(runs, 1, median)
"""


def measure():
    y = np.random.default_rng(1).normal(0, 1.5**0.5, 20)
    model = hierarchical(y)
    start = time.perf_counter()
    density = Density(model)
    density(density.start)
    yield Row("Compiling the density for bridge sampling", time.perf_counter() - start)
    values = cb.sample(model, draws=36_000).values
    points = density.unconstrain(values)

    def bridge():
        return cb.evidence.bridge_sampling(density, points, np.random.default_rng(1))

    draws = np.dstack([values["mu"], values["precision"], values["theta"]]).reshape(-1, 22)
    seconds, error = in_r(BRIDGE, y=y, draws=draws) if has_r("bridgesampling") else (None, np.nan)
    note = f"standard error {bridge().error:.4f} against {error:.4f}"
    yield Row(
        "Bridge sampling, hierarchical normal, 144,000 draws",
        in_process(bridge),
        None,
        "bridgesampling",
        seconds,
        10,
        note,
    )
    yield Row("`elicit` in Python, three families", in_process(lambda: cb.elicit(quartiles=(30, 35, 50))))
    many = np.random.default_rng(1).gamma(3, size=1000)
    yield Row("`elicit` in Python, 1,000 values", in_process(lambda: cb.elicit(values=many, support="positive")))
    yield Row("`elicit`", *whole_process([*CLINBAYES, "elicit", "--range", 0.02, 0.2, "--support", "proportion"]))
