"""The moderators of a meta-regression, and their priors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.priors import Normal, PriorLike, as_prior
from clinbayes.tables import Sheet, terms
from clinbayes.tables.covariates import Block, Coding, design

MAX_SLOPES, MAX_EXACT_SLOPES = 30, 12
_RESERVED = ("mu", "tau", "prediction", "theta", "i2")


class Moderator(NamedTuple):
    """One term, with the prior on its slopes, and the change in it that its effects are of."""

    name: str
    block: Block
    prior: Normal
    change: str

    @property
    def linear(self) -> bool:
        """Whether it is one number with one slope."""
        return self.block.values is not None and not self.block.levels and self.block.x.shape[1] == 1


def read(
    sheet: Sheet, studies: Studies, texts: Sequence[str], prior: PriorLike | None, sd: float
) -> tuple[Studies, list[Moderator]]:
    """By default the change between two levels, or over two sds of a number, is normal with this ``sd``."""
    given = None if prior is None else as_prior(prior)
    if not isinstance(given, Normal | None):
        raise InputError(f"The prior on a moderator's effect is normal, not {given}.")
    limit = MAX_SLOPES if studies.likelihood == "normal" else MAX_EXACT_SLOPES
    parsed = terms.parse(sheet, texts)
    coding = Coding(contrast="{name}[{level}]", sds=2, two_values="number", limit=limit)
    coded = design(sheet, parsed, np.ones(len(sheet)), coding)
    for name in set(coded.effects).intersection(_RESERVED):
        raise InputError(f"A moderator cannot be called {name!r}, as a result is. Rename the column.")
    names = [" × ".join(str(variable.column) for variable in term) for term in parsed]
    moderators = [
        Moderator(name, block, _on_slopes(name, block, given) if given else Normal(0, sd), _change(sheet, term, block))
        for name, term, block in zip(names, parsed, coded.blocks, strict=True)
    ]
    return replace(studies, covariates=coded.x, contrasts=coded.effects), moderators


def _change(sheet: Sheet, term: terms.Term, block: Block) -> str:
    if block.values is None:
        return "interaction"
    if block.levels:
        return f"against {block.levels[0]}"
    if term[0].function != "bs":
        return "for each unit"
    first, *_ = design(sheet, [term], np.ones(len(sheet)), Coding(contrast="{level} against {reference}")).effects
    return first.partition(" ")[2]


def _on_slopes(name: str, block: Block, given: Normal) -> Normal:
    """The prior on the coded slopes that puts the ``given`` one on each reported effect."""
    lengths = np.linalg.norm([*block.effects.values()], axis=1)
    if not np.allclose(lengths, lengths[0], atol=0):
        raise InputError(f"The spline of {name!r} has no effect for each unit. Leave out --moderator-prior.")
    if given.mean and (block.levels or block.values is None):
        raise InputError(f"No level of {name!r} is special, so its prior has mean 0. Or code the column as 0 and 1.")
    return Normal(given.mean / lengths[0], given.sd / lengths[0])


def slopes_prior(moderators: Sequence[Moderator]) -> Normal:
    """The prior on all the slopes, as one vector."""
    each = [(one.prior.mean, one.prior.sd) for one in moderators for _ in one.block.effects]
    return Normal(*np.array(each, float).T)
