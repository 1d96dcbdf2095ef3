"""The posterior without a Markov chain, so that a model for every node split costs little."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinbayes.analyses.network.arms import StudyArms
from clinbayes.analyses.network.fast import counts, normal
from clinbayes.analyses.network.fast.coefficients import LinearPart, consistent, treatment_rows, with_gap
from clinbayes.analyses.network.fast.fits import LaplaceFits
from clinbayes.analyses.network.fast.reweighting import reweighted
from clinbayes.analyses.network.fast.solved import SolvedNetwork
from clinbayes.analyses.network.fast.tables import SmoothedArms
from clinbayes.analyses.network.loops import NodeSplit
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.normal_linear import OnPrecision
from clinbayes.priors import Normal
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import POINTS, same_model

DRAWS, FEWER_DRAWS = 20_000, 5000  # effective ones: for the answer, and under other priors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkPosterior(Posterior):
    """``d``, ``prediction``, ``effect`` and ``tau``. Any other contrast is read from ``solved``."""

    arms: StudyArms
    solved: SolvedNetwork

    def resample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        tau, beta = self.solved.draw(size, rng)
        d = beta @ _against_reference(self.arms).T
        errors = rng.standard_normal((size, d.shape[1] + 1)) * tau[:, None] / np.sqrt(2)
        drawn = {"d": d, "tau": tau, "prediction": d + errors[:, 1:] - errors[:, :1]}
        return drawn | ({"effect": beta @ _moderators(self.arms).T} if self.arms.effects else {})


@dataclass(frozen=True, eq=False)
class Solver:
    """Solves any linear model of one network's arms. The tables of their likelihoods serve them all."""

    arms: StudyArms
    seed: int

    @cached_property
    def smoothed(self) -> SmoothedArms:
        return SmoothedArms(self.arms)

    def solve(self, coefficients: LinearPart, priors: Priors, draws: int) -> SolvedNetwork:
        """The number of effective ``draws`` matters only for counts."""
        if self.arms.likelihood == "normal":
            return normal.solve(coefficients, priors["tau"] or None)
        return counts.solve(LaplaceFits(self.smoothed, coefficients), priors["tau"] or None, draws, self.seed)

    def split(self, fit: Fit, split: NodeSplit, draws: int, stretch: float = 1.0) -> SolvedNetwork:
        """A node split of a ``fit``, with the gap as its first coefficient. For ``stretch``, see `counts.solve`."""
        priors, whole = fit.priors, solved_of(fit)
        model = with_gap(consistent(self.arms, priors), split, priors["d"].sd)
        if not isinstance(whole, counts.WeightedDraws):
            return self.solve(model, priors, draws)
        return reweighted(whole, model, split, draws) or counts.solve(
            LaplaceFits(self.smoothed, model, whole.fits), priors["tau"] or None, draws, self.seed, whole.nodes, stretch
        )

    def posterior(self, priors: Priors, draws: int) -> NetworkPosterior:
        """That of the consistent model."""
        arms, solved = self.arms, self.solve(consistent(self.arms, priors), priors, draws)
        others = dict(zip((arms.treatments[place] for place in arms.others), _against_reference(arms), strict=True))
        marginals = {f"d[{name}]": solved.along(row) for name, row in others.items()} | {"tau": solved.tau}
        marginals |= {f"prediction[{name}]": solved.predicted(row) for name, row in others.items() if priors["tau"]}
        marginals |= {
            f"effect[{name}]": solved.along(row) for name, row in zip(arms.effects, _moderators(arms), strict=True)
        }
        tail = [solved.tail] if draws == DRAWS and isinstance(solved, counts.WeightedDraws) else []
        return NetworkPosterior(
            solved.method,
            marginals=marginals,
            dims={"d": ["treatment"], "prediction": ["treatment"], "effect": ["moderator"]},
            coords={"treatment": list(others), "moderator": list(arms.effects)},
            checks=(*solved.checks, *tail),
            arms=arms,
            solved=solved,
        )

    def path(self, stated: Priors) -> FastPath[StudyArms]:
        """The fast path. It takes fewer draws under other priors than the ``stated`` ones."""

        def solve(_: StudyArms, priors: Priors, __: Settings) -> Posterior:
            return self.posterior(priors, DRAWS if priors is stated else FEWER_DRAWS)

        name = "numerical integration" if self.arms.likelihood == "normal" else "importance sampler"
        return FastPath(name, solve, lambda _, fit: self._compare(fit))

    def _compare(self, fit: Fit) -> list[Check]:
        """The engines integrate the baselines and the errors out, so values are made up for those."""
        arms, rng, tau_prior = self.arms, fit.settings.rng(), fit.priors["tau"]
        coefficients, (tau, beta) = consistent(arms, fit.priors), solved_of(fit).draw(POINTS, rng)
        z = rng.standard_normal((POINTS, len(arms.study)))
        errors, effects = tau[:, None] / np.sqrt(2) * z, beta @ coefficients.design.T
        # Each baseline leaves all its arms a little under their own estimates, and so no risk above 1.
        baseline = np.minimum.reduceat(arms.estimate - effects - errors, arms.starts, axis=1)
        baseline -= arms.se[arms.starts] * rng.random(baseline.shape)
        d = beta @ _against_reference(arms).T
        # The model's levels are against the reference, and the engines' against the first treatment.
        stated = baseline + (beta @ treatment_rows(arms)[arms.reference])[:, None] - arms.estimate[arms.starts]
        points = {"d": d, "baseline": stated}
        if arms.effects:
            points |= {"slopes": beta[:, d.shape[1] :], "effect": beta @ _moderators(arms).T}

        if arms.likelihood == "normal":
            log = normal.log_density(coefficients, tau, beta, baseline, errors if tau_prior else None)
            log += len(arms.study) * np.log(tau) if tau_prior else 0
        else:
            log = self.smoothed.likelihood(baseline[:, arms.study] + effects + errors)[0].sum(axis=1)
            log += coefficients.log_prior(beta) - (bool(tau_prior) * z**2).sum(axis=1) / 2
        if tau_prior:
            z_new = rng.standard_normal(d.shape)
            new = z_new @ np.linalg.cholesky((1 + np.eye(d.shape[1])) / 2).T
            points |= {"tau": tau, "z": z, "z_new": z_new, "prediction": d + tau[:, None] * new}
            log += tau_prior.logpdf(tau) + Normal(0, 1).logpdf(z_new).sum(axis=1)
        if isinstance(tau_prior, OnPrecision):
            points["tau_precision"], log = tau**-2.0, log + 3 * np.log(tau)
        return same_model(fit, lambda _: log, points)


def solved_of(fit: Fit) -> SolvedNetwork:
    """The joint posterior behind a fit of the network."""
    assert isinstance(fit.posterior, NetworkPosterior)
    return fit.posterior.solved


def _against_reference(arms: StudyArms) -> Array:
    rows = treatment_rows(arms)
    return rows[arms.others] - rows[arms.reference]


def _moderators(arms: StudyArms) -> Array:
    count = len(arms.effects)
    return np.column_stack(
        [np.zeros((count, len(arms.treatments) - 1)), np.reshape([*arms.effects.values()], (count, count))]
    )
