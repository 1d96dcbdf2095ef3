"""What one kind of outcome adds to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from clinbayes.reports.report import Block, Section
from clinbayes.workflow.parts.predictive import PredictiveCheck
from clinbayes.workflow.quantities import Quantity


@dataclass(frozen=True)
class Findings:
    """Its parts of the result, and its own sections.

    Attributes
    ----------
    quantities
        The estimates after the chosen measure.
    absolute
        The answer's sentences in absolute numbers.
    lead, blocks
        What comes before the estimates, and after them.
    missing
        What opens the section on missing outcomes.
    figure, methods
        The name of the first page's figure, and the sentences that follow the model in the methods paragraph.
    """

    quantities: Sequence[Quantity] = ()
    absolute: str = ""
    lead: Sequence[Block] = ()
    blocks: Sequence[Block] = ()
    concerns: Sequence[str] = ()
    sections: Sequence[Section] = ()
    missing: Sequence[Block] = ()
    values: Mapping[str, object] = field(default_factory=dict)
    predictive: PredictiveCheck | None = None
    figure: str = "posterior"
    methods: str = ""
