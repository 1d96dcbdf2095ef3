"""The model as equations, as a graph and as code."""

from collections.abc import Iterator
from contextlib import suppress

from clinbayes.reports.report import Block, Code, Later, Section
from clinbayes.teaching.graphs import dag_figure
from clinbayes.workflow.fit import Fit


def model_section(fit: Fit, *description: Block) -> Section:
    """The analysis's ``description`` is of its own model, so it is left out for the user's."""

    def blocks() -> Iterator[Block]:
        from clinbayes.engines.tensor.equations import equations

        yield from () if fit.own else description
        yield Code("\n".join(equations(fit.model)))
        yield dag_figure(lambda: fit.model)
        for function in fit.code:
            with suppress(OSError, TypeError):  # a function typed at a prompt has no source
                yield Code.of(function)

    return Section("Model", Later(blocks), detail=True)
