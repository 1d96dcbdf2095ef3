"""Which comparisons to split, and how (van Valkenhoef et al. 2016, Research Synthesis Methods 7:80)."""

from collections.abc import Iterator
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from clinbayes.analyses.network.arms import StudyArms, reachable
from clinbayes.core.arrays import Array


class NodeSplit(NamedTuple):
    """A comparison, the studies that have both its treatments, and the groups of arms that are each a study after it.

    A study's arms on the two treatments are ``direct`` evidence. Its other arms, if there are two or more, stay among
    the ``rest`` as a study of their own. Neither treatment has a special part, and no patient counts twice.
    """

    treatment: int
    comparator: int
    studies: Array
    direct: list[Array]
    rest: list[Array]


def node_splits(arms: StudyArms) -> Iterator[NodeSplit]:
    """Each comparison whose treatments are still connected without the studies that compare them."""
    for comparator, treatment in combinations(arms.by_evidence, 2):
        if not arms.compared[treatment, comparator]:
            continue
        both = arms.tested[:, treatment] & arms.tested[:, comparator]
        others = arms.tested[~both].astype(float)
        if not reachable(others.T @ others > 0)[treatment, comparator]:
            continue
        in_pair, divided = np.isin(arms.treatment, (treatment, comparator)), [*compress(arms.groups, both)]
        direct = [*filter(arms.are_informative, (places[in_pair[places]] for places in divided))]
        left = filter(arms.are_informative, (places[~in_pair[places]] for places in divided))
        if direct:
            yield NodeSplit(treatment, comparator, both, direct, [*left, *compress(arms.groups, ~both)])
