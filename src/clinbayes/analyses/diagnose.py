"""The probability of disease after one or more results of an imperfect test."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import listing, number
from clinbayes.plots import Axis, Band, Bars, Line, Mark, Panel, Plot, Rule, Text
from clinbayes.priors import Prior
from clinbayes.priors.chances import Chance, ChanceLike, as_chance, worse_than_chance
from clinbayes.reports.blocks import chances_table, estimates_table
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Code, Figure, Report, Section, Table

PEOPLE = 10_000
MAX_RESULTS = 20
_WORDS = {"positive": True, "pos": True, "+": True, "negative": False, "neg": False, "-": False, "−": False}
_LATTICE = 1.2207440846057595 ** -np.arange(1, 4)  # steps that fill a cube evenly: powers of the root of x⁴ = x + 1

type Tally = tuple[int, int]  # positive and negative results


def model(pretest: Chance, sensitivity: Chance, specificity: Chance, results: Sequence[bool]) -> Any:
    """The model in PyMC."""
    import pymc as pm

    with pm.Model() as person:
        disease = pm.Bernoulli("disease", pretest.to_pymc("pretest"))
        positive = pm.math.switch(disease, sensitivity.to_pymc("sensitivity"), 1 - specificity.to_pymc("specificity"))
        pm.Bernoulli("results", positive, observed=results)
    return person


@reproducible
def diagnose(
    *,
    sensitivity: ChanceLike,
    specificity: ChanceLike,
    pretest: ChanceLike,
    results: str | Sequence[str | bool] = "positive",
    **options: Unpack[Options],
) -> Report:
    """Find the probability of disease after a test.

    Parameters
    ----------
    sensitivity, specificity, pretest
        Each a fraction, counts such as ``"103/122"``, or a prior such as ``"beta(9, 2)"``.
    results
        One person's results in order, as ``"positive,negative"``, ``"+-"`` or ``[True, False]``.

    Examples
    --------
    >>> print(diagnose(sensitivity=0.95, specificity=0.95, pretest=0.01).probabilities["disease"])
    16.1%
    """
    settings, seen = Settings.of(options), _read(results)
    inputs = {
        "Pre-test probability": as_chance(pretest, "The pre-test probability"),
        "Sensitivity": as_chance(sensitivity, "The sensitivity", certain=True),
        "Specificity": as_chance(specificity, "The specificity", certain=True),
    }
    before, *test = chances = list(inputs.values())
    if isinstance(pretest, str) and before.counts and before.counts.events == 1 and before.counts.total % 10 == 0:
        raise InputError(
            f"The pre-test probability {before.counts} is ambiguous. For a known one in {before.counts.total:,} write "
            f"{1 / before.counts.total:.6g}; for one case in a sample of that size, write '{before.law}'."
        )
    tallies = [(sum(seen[:count]), count - sum(seen[:count])) for count in range(1, len(seen) + 1)]
    if sum(_joint(chances, tallies[-1])) == 0:
        raise InputError("A test whose sensitivity and specificity are both exactly 1 cannot give mixed results.")
    uncertain = any(isinstance(chance.law, Prior) for chance in chances)
    cube = (np.arange(8192 if uncertain else 1)[:, None] * _LATTICE + settings.rng().random((8, 1, 3))) % 1
    points = [np.clip(chance.ppf(cube[..., i]), 1e-300, 1) for i, chance in enumerate(chances)]
    shares = {"post_test": _share(points, tallies[-1]), "ppv": _share(points, (1, 0))}
    shares["npv"] = 1 - _share(points, (0, 1))
    method = "Closed form" + (f"; intervals from {points[0].size:,} lattice points." if uncertain else ".")
    posterior = Posterior(method, shares, np.full(points[0].shape, 1 / points[0].size))
    estimates = {name: posterior.summary(name, settings.level, settings.interval) for name in shares}

    words = ["positive" if result else "negative" for result in seen]
    steps = [
        {"test": index, "result": word, "disease": _disease(chances, tally)}
        for index, (word, tally) in enumerate(zip(words, tallies, strict=True), start=1)
    ]
    probabilities = {"disease": _disease(chances, tallies[-1]), "disease before": Probability(before.mean)}
    probabilities |= {"disease | positive": _disease(chances, (1, 0)), "disease | negative": _disease(chances, (0, 1))}
    told = f"a {words[0]} result" if len(seen) == 1 else f"the results {listing(words)}"
    answer = f"After {told}, the probability of disease is {_percent(probabilities['disease'].value)}; "
    answer += f"before testing it was {_percent(before.mean)}."
    result: list[Block] = [
        f"One positive result gives {_percent(probabilities['disease | positive'].value)}, and one negative result "
        f"{_percent(probabilities['disease | negative'].value)}."
    ]
    if uncertain:
        answer += f" Among all people so tested, the share with the disease is {estimates['post_test'].text(100, '%')}."
        labels = {"post_test": f"Share with the disease after {told}"} if seen != [True] else {}
        labels |= {"ppv": "Positive predictive value", "npv": "Negative predictive value"}
        result += [
            estimates_table({label: estimates[name] for name, label in labels.items()}),
            "The intervals carry the uncertainty of the inputs. One person's probability is a single number: it "
            "averages over the inputs, giving more weight to values that make that person's results likely.",
        ]
    if len(seen) > 1:
        caption = (
            "Results are taken as independent given the person's true state. If the cause of a wrong result "
            "persists, as a low viral load does, repeats say less than this."
        )
        columns: Any = {"Test": "test", "Result": "result"}
        columns["Probability of disease"] = lambda row: _percent(row["disease"].value)
        result.append(Table("sequence", caption, steps, columns))
    curves = {"One positive": (1, 0), "One negative": (0, 1)} | ({"These results": tallies[-1]} if seen[1:] else {})
    return Report(
        "Diagnostic test",
        " ".join([answer, *worse_than_chance(*test)]),
        [
            Section("Result", [*result, _curve(chances, points, curves, settings)]),
            Section(f"Out of {PEOPLE:,} people tested once", _people(chances)),
            Section("Inputs", [chances_table(inputs, settings)]),
            Section("Model", ["Bayes' theorem, with independent inputs.", Code.of(model)], detail=True),
        ],
        settings,
        method,
        estimates,
        probabilities,
        {"results": words},
        posterior=posterior,
    )


def _read(results: str | Sequence[str | bool]) -> list[bool]:
    parts = [results] if isinstance(results, str | bool) else results
    texts = [("+" if part else "-") if isinstance(part, bool | np.bool_) else str(part).lower() for part in parts]
    words = re.findall(r"\w+|[^\s,]", " ".join(texts))
    if not 1 <= len(words) <= MAX_RESULTS or not set(words) <= set(_WORDS):
        raise InputError(f"The results {results!r}: give 1 to {MAX_RESULTS} of them, as in positive,negative.")
    return [_WORDS[word] for word in words]


def _percent(value: float) -> str:
    """Three figures of the distance from 0, or two of that from 1."""
    return f"{100 - float(f'{100 * (1 - value):.2g}'):.12g}%" if value > 0.99 else f"{number(100 * value)}%"


def _joint(chances: Sequence[Chance], tally: Tally) -> tuple[float, float]:
    """The chance of these results with the disease, and without it."""
    pretest, sensitivity, specificity = chances
    return pretest.mean * sensitivity.moment(*tally), (1 - pretest.mean) * specificity.moment(*tally[::-1])


def _disease(chances: Sequence[Chance], tally: Tally) -> Probability:
    ill, well = _joint(chances, tally)
    return Probability(ill / (ill + well))


def _share(points: Sequence[Array], tally: Tally) -> Array:
    """The share with the disease among people with these results, at each value of the inputs."""
    pretest, sensitivity, specificity = points
    ill = pretest * sensitivity ** tally[0] * (1 - sensitivity) ** tally[1]
    well = (1 - pretest) * (1 - specificity) ** tally[0] * specificity ** tally[1]
    return ill / np.maximum(ill + well, 1e-308)


def _people(chances: Sequence[Chance]) -> list[Block]:
    counts = PEOPLE * np.array([_joint(chances, (1, 0)), _joint(chances, (0, 1))])
    rows = [
        {"result": result, "disease": ill, "no_disease": well, "total": ill + well}
        for result, (ill, well) in zip(("positive", "negative", "all"), [*counts, counts.sum(axis=0)], strict=True)
    ]

    def people(count: float) -> str:
        return number(count, 2) if count < 10 else f"{count:,.0f}"

    def bars() -> Plot:
        panels = []
        for title, pair in zip(("Test positive", "Test negative"), counts, strict=True):
            marks: list[Mark] = [Bars(i, count, horizontal=True, colour=1 - i) for i, count in enumerate(pair)]
            marks += [Text(count, i, people(count), (4, 0)) for i, count in enumerate(pair)]
            y = Axis(limits=(1.6, -0.6), ticks={0: "Disease", 1: "No disease"})
            panels.append(Panel(marks, Axis("People", limits=(0, 1.2 * pair.max())), y, title))
        return Plot(panels, columns=2, height=1.7)

    headings = {"With the disease": "disease", "Without": "no_disease", "Total": "total"}
    columns: Any = {"Result": "result"} | {text: lambda row, k=key: people(row[k]) for text, key in headings.items()}
    return [
        Table("people", "Expected numbers.", rows, columns),
        Figure("people", f"Who gets each result, out of {PEOPLE:,} people. The two scales differ.", bars),
    ]


def _curve(
    chances: Sequence[Chance], points: Sequence[Array], tallies: Mapping[str, Tally], settings: Settings
) -> Figure:
    def content() -> Plot:
        here, panels = chances[0].mean, []
        grids = np.linspace(1e-6, 1 - 1e-6, 201), np.geomspace(min(here / 10, 1e-3), 1 - 1e-6, 201)
        for log, grid in enumerate(grids):
            marks: list[Mark] = [Rule(here)]
            for colour, (label, tally) in enumerate(tallies.items()):
                ill, well = chances[1].moment(*tally), chances[2].moment(*tally[::-1])
                shares = _share([grid[:, None], points[1][0], points[2][0]], tally)
                low, high = np.quantile(shares, [0.5 - settings.level / 2, 0.5 + settings.level / 2], axis=1)
                after = grid * ill / (grid * ill + (1 - grid) * well)
                marks += [Band(grid, low, high, colour=colour), Line(grid, after, colour=colour, label=label)]
            x = Axis(
                "Pre-test probability" + " (log scale)" * log, log=bool(log), percent=True, limits=(grid[0] * log, 1)
            )
            panels.append(Panel(marks, x, Axis("Probability of disease", percent=True, limits=(0, 1.01))))
        return Plot(panels, columns=2, height=3)

    caption = (
        "The probability of disease over every pre-test probability; the dotted line is the one given. Any bands are "
        f"{100 * settings.level:g}% equal-tailed intervals from the uncertainty in sensitivity and specificity."
    )
    return Figure("curve", caption, content)
