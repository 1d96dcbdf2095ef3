"""The report on a test result."""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.diagnose import fast, figures
from clinbayes.analyses.diagnose.data import NEGATIVE, POSITIVE, Person, Tally
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.text import listing, number
from clinbayes.priors.chances import worse_than_chance
from clinbayes.reports.blocks import chances_table
from clinbayes.reports.report import Block, Figure, Report, Section, Table
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.estimates import estimates_table, probabilities_table
from clinbayes.workflow.parts.priors import priors_section
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.reporting import write_report

PEOPLE = 10_000
TITLE = "Diagnostic test"
DISEASE = Quantity("disease", "Disease (1 for present)", [0.5], ">")


def report(person: Person, fit: Fit, cross_check: bool) -> Report:
    """One person's probability, and the predictive values among all the people who are tested."""
    probabilities = {
        "disease": fast.disease_probability(person, person.tally),
        "disease before": Probability(person.pretest.mean),
        "disease | positive": fast.disease_probability(person, POSITIVE),
        "disease | negative": fast.disease_probability(person, NEGATIVE),
    }
    inputs = fast.inputs_before_the_results(person, fit)
    shares = fast.predictive_values(inputs, person.tally)
    population = replace(fit, posterior=Posterior(fit.posterior.method, shares, np.ones_like(shares["ppv"])))
    post_test = Quantity("post_test", f"Share with the disease after {_told(person)}", percent=True)
    ppv = Quantity("ppv", "Positive predictive value", percent=True)
    npv = Quantity("npv", "Negative predictive value", percent=True)

    answer = f"{_headline(person, probabilities['disease'])}; before testing it was {_percent(person.pretest.mean)}."
    result: list[Block] = [
        f"One positive result gives {_percent(probabilities['disease | positive'].value)}, and one negative result "
        f"{_percent(probabilities['disease | negative'].value)}."
    ]
    if fit.priors:
        answer += f" Among all people so tested, the share with the disease is {post_test.text(population)}."
        result += [
            estimates_table(population, [ppv, npv] if person.tally == POSITIVE else [post_test, ppv, npv]),
            "The intervals carry the uncertainty of the inputs. One person's probability is a single number: it "
            "averages over the inputs, giving more weight to values that make that person's results likely.",
        ]
    result += [_sequence(person)] if len(person.results) > 1 else []
    sections = [
        Section("Result", [*result, _curve(person, inputs, fit.settings.level)]),
        Section(f"Out of {PEOPLE:,} people tested once", _people(person)),
        _inputs(person, fit),
    ]
    written = write_report(
        fit,
        TITLE,
        answer,
        [DISEASE],
        sections,
        description=["Bayes' theorem, with independent inputs."],
        predictive=None,
        cross_check=cross_check,
        values={"results": _words(person)},
    )
    estimates = {quantity.name: quantity.summary(population) for quantity in (post_test, ppv, npv)}
    return replace(written, estimates=estimates, probabilities=probabilities, posterior=population.posterior)


def own_model_report(person: Person, fit: Fit) -> Report:
    """The person's probability alone, since the predictive values hold for the standard model only."""
    probability = fit.posterior.probability("disease", above=0.5)
    sections = [Section("Result", [probabilities_table(fit, [DISEASE])]), priors_section(fit)]
    answer, values = f"{_headline(person, probability)}.", {"results": _words(person)}
    written = write_report(fit, TITLE, answer, [DISEASE], sections, values=values)
    return replace(written, estimates={}, probabilities={"disease": probability})


def _words(person: Person) -> list[str]:
    return ["positive" if result else "negative" for result in person.results]


def _told(person: Person) -> str:
    words = _words(person)
    return f"a {words[0]} result" if len(words) == 1 else f"the results {listing(words)}"


def _headline(person: Person, probability: Probability) -> str:
    text = str(probability) if probability.error else _percent(probability.value)
    return f"After {_told(person)}, the probability of disease is {text}"


def _percent(value: float) -> str:
    """Three figures of the distance from 0, or two of that from 1."""
    return f"{100 - float(f'{100 * (1 - value):.2g}'):.12g}%" if value > 0.99 else f"{number(100 * value)}%"


def _sequence(person: Person) -> Table:
    rows = [
        {"test": count, "result": word, "disease": fast.disease_probability(person, Tally.of(person.results[:count]))}
        for count, word in enumerate(_words(person), start=1)
    ]
    caption = (
        "Results are taken as independent given the person's true state. If the cause of a wrong result "
        "persists, as a low viral load does, repeats say less than this."
    )
    columns: dict[str, Any] = {"Test": "test", "Result": "result"}
    columns["Probability of disease"] = lambda row: _percent(row["disease"].value)
    return Table("sequence", caption, rows, columns)


def _people(person: Person) -> list[Block]:
    counts = PEOPLE * np.array([fast.expected_chances(person, tally) for tally in (POSITIVE, NEGATIVE)])
    rows = [
        {"result": result, "disease": ill, "no_disease": well, "total": ill + well}
        for result, (ill, well) in zip(("positive", "negative", "all"), [*counts, counts.sum(axis=0)], strict=True)
    ]
    columns: dict[str, Any] = {"Result": "result"}
    for heading, key in {"With the disease": "disease", "Without": "no_disease", "Total": "total"}.items():
        columns[heading] = lambda row, key=key: figures.people_text(row[key])
    caption = f"Who gets each result, out of {PEOPLE:,} people. The two scales differ."
    return [
        Table("people", "Expected numbers.", rows, columns),
        Figure("people", caption, lambda: figures.people(counts)),
    ]


def _curve(person: Person, inputs: fast.Inputs, level: float) -> Figure:
    tallies = {"One positive": POSITIVE, "One negative": NEGATIVE}
    tallies |= {"These results": person.tally} if len(person.results) > 1 else {}
    caption = (
        "The probability of disease over every pre-test probability; the dotted line is the one given. Any bands are "
        f"{100 * level:g}% credible intervals from the uncertainty in sensitivity and specificity."
    )
    return Figure("curve", caption, lambda: figures.curves(person, inputs, tallies, level))


def _inputs(person: Person, fit: Fit) -> Section:
    labels = ("Pre-test probability", "Sensitivity", "Specificity")
    table = chances_table(dict(zip(labels, person.chances.values(), strict=True)), fit.settings)
    return Section("Inputs", [table], concerns=worse_than_chance(person.sensitivity, person.specificity))
