"""The model as equations, as a graph and as code."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from clinbayes.core.text import listing
from clinbayes.reports.report import Block, Code, Later, Section
from clinbayes.teaching.graphs import dag_figure
from clinbayes.workflow.fit import Fit


def model_section(fit: Fit, *description: Block, title: str = "Model", figure: str = "dag") -> Section:
    """The analysis's ``description`` is of its own model, so it is left out for the user's."""

    def blocks() -> Iterator[Block]:
        from clinbayes.engines.tensor.equations import equations

        yield from () if fit.own else description
        yield Code("\n".join(equations(fit.model)))
        yield dag_figure(lambda: fit.model, figure)
        for function in fit.code:
            with suppress(OSError, TypeError):  # a function typed at a prompt has no source
                yield Code.of(function)

    return Section(title, Later(blocks), detail=True, technical=True)


def model_in_words(fit: Fit) -> str:
    """The likelihood, any random effects and the priors, as read from the PyMC model, for a methods paragraph."""
    from clinbayes.engines.tensor.equations import distribution, likelihoods
    from clinbayes.engines.tensor.structure import family, top_level

    model, top = fit.model, top_level(fit.model)

    def briefly(rv: Any) -> str:
        whole = distribution(model, rv)
        return f"{rv.name} ~ {whole}" if whole.count("(") == 1 else f"{rv.name} ({family(rv).lower()})"

    sentences = [f"We fitted a Bayesian model with {listing(likelihoods(model) or ['no likelihood'])}."]
    if lower := [briefly(rv) for rv in model.free_RVs if rv.name not in top]:
        sentences.append(f"Its hierarchical term{'s were' if lower[1:] else ' was'} {listing(lower)}.")
    if priors := [f"{fit.priors.get(name) or distribution(model, model[name])} on {name}" for name in top]:
        sentences.append(f"The prior{'s were' if priors[1:] else ' was'} {listing(priors)}.")
    return " ".join(sentences)
