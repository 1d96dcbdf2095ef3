"""A second engine's opinion, and the chains' convergence."""

from collections.abc import Sequence
from dataclasses import replace

from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.engines.reference.gibbs import Conditionals
from clinbayes.reports.report import Block, Section
from clinbayes.workflow.crosscheck import SecondOpinion, agreement, engines_table, second_opinion
from clinbayes.workflow.fit import Fit

_MOST_COMPARED, _MOST_SHOWN = 200, 4


@stage("Asking a second engine")
def second_opinion_section(
    fit: Fit, names: Sequence[str], conditionals: Conditionals | None = None
) -> tuple[Section, list[Check]]:
    """Fit the PyMC model with another engine, and compare the numbers in ``names``. The checks include the fit's."""
    from clinbayes.engines.choice import Solved

    if fit.guard and not conditionals:
        opinion = _beside_fast_path(fit, names[:_MOST_COMPARED])
    else:
        first = Solved(fit.engine, fit.posterior)
        opinion = second_opinion(fit.model, first, names[:_MOST_COMPARED], fit.settings.seed, conditionals)
    if opinion.missing:
        return Section("Second opinion", [opinion.missing], technical=True), opinion.checks
    _, *others = opinion.posteriors.values()
    shown = [name for name in names if all(_has(other, name) for other in others)][:_MOST_SHOWN]
    blocks: list[Block] = [" ".join(f"The model was fitted again. {other.method}" for other in others)]
    blocks.append(engines_table(opinion.posteriors, shown, fit.settings))
    return Section("Second opinion", blocks, technical=True), opinion.checks


def _beside_fast_path(fit: Fit, names: Sequence[str]) -> SecondOpinion:
    """A general engine's opinion. The plain model may defeat it, which is no fault of the fast path."""
    from clinbayes.engines.choice import solve

    engine, general = solve(fit.model, fit.settings.seed)
    shared = [name for name in names if _has(general, name)]
    engine = f"{engine} of the PyMC model"
    posteriors = {fit.engine: fit.posterior, engine: replace(general, checks=())}
    *checks, agrees = agreement(posteriors, shared)
    if general.ok or agrees.status == "pass":
        return SecondOpinion(posteriors, [*checks, agrees])
    failed = ", ".join(check.name for check in general.checks if check.status == "fail")
    missing = f"There is no second opinion, because {engine} failed its own checks ({failed})."
    return SecondOpinion(posteriors, [*checks, agrees.skipped(missing)], missing)


def _has(posterior: Posterior, name: str) -> bool:
    variable = name if name in posterior.variables else name.partition("[")[0]
    return variable in posterior.variables and name in posterior.names(variable)
