"""Simulation-based calibration (Talts et al. 2018, arXiv 1804.06788).

If the truth is drawn from the prior and the analysis is right, the posterior probability below the truth is
uniform, and a 95% interval covers it 95% of the time.
"""

import pickle
import pkgutil
import zlib
from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import stats

from clinbayes.core.parallel import spread

FALSE_ALARM = 1e-4  # for each test; a full run makes about a hundred


@dataclass(frozen=True)
class Result:
    """One quantity of one scenario."""

    scenario: str
    quantity: str
    ranks: np.ndarray

    @property
    def covered(self):
        return int(np.sum(np.abs(self.ranks - 0.5) <= 0.475))

    @property
    def p_uniform(self):
        return stats.kstest(self.ranks, "uniform").pvalue

    @property
    def p_coverage(self):
        return stats.binomtest(self.covered, self.ranks.size, 0.95).pvalue

    @property
    def ok(self):
        return bool(self.p_uniform > FALSE_ALARM and self.p_coverage > FALSE_ALARM)


def modules(package):
    """The modules of one of this folder's packages, by name."""
    found = pkgutil.iter_modules([str(Path(__file__).parent / package)])
    return {each.name: import_module(f"validation.{package}.{each.name}") for each in found}


def calibrate(scenario, datasets, seed=1, jobs=1, scheduler=None):
    """Run a scenario. Each data set has a seed of its own, so the workers make no difference."""
    name = scenario.__name__
    tasks = [(scenario, [seed, zlib.crc32(name.encode()), index]) for index in range(datasets)]
    ranks = defaultdict(list)
    for found in spread(_one, tasks, jobs, scheduler):
        for quantity, rank in found.items():
            ranks[quantity].append(float(rank))
    return [Result(name, quantity, np.array(values)) for quantity, values in ranks.items()]


def kept(folder, name, job):
    """``job()``, or what it returned in an earlier run that used this folder, so that a long run can be resumed."""
    if folder is None:
        return job()
    path = Path(folder, f"{name}.pickle")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(job()))
    return pickle.loads(path.read_bytes())


def _one(task):
    scenario, seed = task
    return scenario(np.random.default_rng(seed))


def wrong_prior(rng):
    """Deliberately wrong: the truth comes from beta(2, 6), and the analysis assumes beta(4, 4)."""
    import clinbayes as cb

    p = rng.beta(2, 6)
    return {"p": cb.proportion((rng.binomial(20, p), 20), prior="beta(4, 4)").posterior["p"].cdf(p)}


def wrong_likelihood(rng):
    """Deliberately wrong: patients come in pairs that share an outcome, and the analysis takes them as independent."""
    import clinbayes as cb

    p = rng.random()
    return {"p": cb.proportion((2 * rng.binomial(20, p), 40)).posterior["p"].cdf(p)}
