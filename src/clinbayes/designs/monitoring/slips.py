"""Likely slips in stating a design. It has no data to contradict them, so the report must."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.designs.monitoring.scale import Measure, written
from clinbayes.priors import Prior
from clinbayes.priors.conjugate import components
from clinbayes.workflow.time_to_event import require_harmful_hazard

_FAR_HARM, _FAR_BENEFIT = 0.4, 1  # log ratios; few trials are planned on a ratio of 1.5 for harm, or 2.7 for benefit
_CONFIDENT = 0.95  # the prior probability of a ratio above 1


def require_direction(scale: Measure, settings: Settings) -> None:
    """Refuse a hazard ratio for survival whose direction is that of survival, and not of death."""
    require_harmful_hazard(scale.measure, settings.outcome_name, not scale.harmful)


def unlogged_ratios(scale: Measure, priors: Iterable[object]) -> list[str]:
    """A concern for each prior on a log ratio whose centre looks like the ratio itself. Non-priors are passed over."""
    stated = dict.fromkeys(prior for prior in priors if isinstance(prior, Prior) and scale.is_ratio)
    return [
        f"The prior {prior} is on the logarithm of the {scale.label}, so it is confident of a ratio near "
        f"{np.exp(centre):.3g}. Did you mean mean=log({centre:g})?"
        for prior in stated
        for centre in [float(part.ppf(0.5)) for _, part in components(prior) if _looks_unlogged(scale, part)][:1]
    ]


def _looks_unlogged(scale: Measure, prior: Prior) -> bool:
    """A centre with many decimals was computed as a logarithm. A large benefit may be one that was rounded to three."""
    centre = float(prior.ppf(0.5))
    far, decimals = (_FAR_HARM, 3) if scale.harmful else (_FAR_BENEFIT, 2)
    typed = round(centre, decimals)
    return bool(abs(centre - typed) < 1e-9 and typed >= far and prior.sf(0) > _CONFIDENT)


@contextmanager
def blaming(slips: Sequence[str]) -> Iterator[None]:
    """Open any refusal with the slips that probably caused it."""
    try:
        yield
    except InputError as refusal:
        if not slips:
            raise
        raise InputError(f"{' '.join(slips)} If not: {refusal}") from refusal


def other_way(scale: Measure, effect: float, option: str = "--outcome") -> str:
    """Advice on an effect that is no benefit: either it or the direction is the wrong way round."""
    turn = f"If benefit lies the other way, give {option} {'desirable' if scale.harmful else 'harmful'}."
    if scale.is_one_arm or not scale.is_better(scale.no_effect, effect):
        return turn
    mirrored = written(float(scale.unlink(-scale.link(effect))))
    return (
        f"An effect is treatment {'over' if scale.is_ratio else 'minus'} control, so if "
        f"{'lower' if scale.harmful else 'higher'} is better, a benefit of that size is {mirrored}. {turn}"
    )
