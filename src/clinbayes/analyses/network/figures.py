"""The figures of a network meta-analysis."""

from collections.abc import Sequence

import numpy as np

from clinbayes.analyses.network.effects import LIMITS, FittedNetwork, called
from clinbayes.core.arrays import Array
from clinbayes.core.text import capital, p_value
from clinbayes.plots import Axis, Heat, Panel, Plot
from clinbayes.plots.comparisons import Comparisons
from clinbayes.plots.forest import Entry, Forest
from clinbayes.reports.report import Figure, Row

_MOST_SPLITS = 16
_WIDEST_LOG = np.log(100)  # a ratio's axis reaches no further than this beyond the medians


def network_figure(network: FittedNetwork, patients: dict[str, int]) -> Figure:
    arms = network.arms
    sizes = [patients.get(name) or arms.compared[place, place] for place, name in enumerate(arms.treatments)]
    caption = (
        "The network. A line joins treatments that were compared directly, and its width follows the number of "
        f"studies. A circle's area follows the number of {'patients' if patients else 'studies'}."
    )
    return Figure("network", caption, lambda: Comparisons(arms.treatments, np.array(sizes), arms.compared))


def _bar(network: FittedNetwork, row: Row, prefix: str = "") -> Array:
    return network.shown(np.array([row[prefix + key] for key in LIMITS]))


def _axis(network: FittedNetwork, entries: Sequence[Entry], label: str, sides: tuple[str, str]) -> Axis:
    bars = np.array([entry.bar for entry in entries if entry.bar is not None])
    ratio = network.arms.ratio
    medians, lower, upper = (np.log(bars) if ratio else bars).T
    reach = _WIDEST_LOG if ratio else np.inf
    low, high = (
        min(max(lower.min(), np.median(medians) - reach), 0),
        max(min(upper.max(), np.median(medians) + reach), 0),
    )
    limits = network.shown(np.array([low, high]) + np.array([-0.05, 0.05]) * (high - low))
    return Axis(label, log=ratio, limits=tuple(limits), favours=network.favours(*sides))


def forest_figure(network: FittedNetwork, rows: Sequence[Row]) -> Figure:
    reference = called(network.reference)

    def content() -> Forest:
        entries = [
            Entry("pooled", [row["treatment"], str(row["studies"])], [network.cell()(row)], _bar(network, row))
            for row in rows
        ]
        label = f"{capital(network.arms.name)} against {reference}" + (f", {network.units}" if network.units else "")
        axis = _axis(network, entries, label, ("the row's treatment", reference))
        return Forest(entries, ["Treatment", "Direct\nstudies"], [network.heading.replace(" (", "\n(")], axis)

    caption = f"Each treatment against {reference}: the {network.measure}, from direct and indirect evidence together."
    caption += f" Each diamond spans a {network.fit.settings.label}."
    return Figure("forest", caption, content)


def ranks_figure(rows: Sequence[Row]) -> Figure:
    def content() -> Plot:
        ranks, shares = np.arange(1, len(rows) + 1), np.array([row["p_ranks"] for row in rows])
        x = Axis("Rank (1 is the best)", ticks={rank: str(rank) for rank in ranks[:: 1 + len(rows) // 26].tolist()})
        y = Axis(limits=(len(rows) + 0.5, 0.5), ticks={place: row["treatment"] for place, row in enumerate(rows, 1)})
        heat = Heat(ranks, ranks, 100 * shares, limits=(0, 100), label="Probability, %")
        return Plot([Panel([heat], x, y)], height=1.4 + 0.25 * len(rows))

    return Figure("ranks", "The probability that each treatment has each rank.", content)


def splits_figure(network: FittedNetwork, rows: Sequence[Row]) -> Figure:
    def content() -> Forest:
        entries = []
        for row in rows[:_MOST_SPLITS]:
            entries.append(
                Entry("heading", [f"{row['treatment']} against {row['comparator']}"], ["", p_value(row["p"])])
            )
            for source in ("direct", "indirect", "network"):
                texts, bar = [network.cell(f"{source}_")(row), ""], _bar(network, row, f"{source}_")
                entries.append(Entry("pooled" if source == "network" else "study", [f"    {source}"], texts, bar))
        note = f"These are the {_MOST_SPLITS} smallest p-values of {len(rows)}." * (len(rows) > _MOST_SPLITS)
        axis = _axis(network, entries, network.label, ("the first", "the second"))
        return Forest(entries, ["Comparison"], [network.heading.replace(" (", "\n("), "p"], axis, note)

    caption = f"The {network.measure} from direct evidence, from indirect evidence, and from the whole network."
    return Figure("splits", caption, content, technical=True)
