"""The report on a test result."""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.diagnose import fast, figures
from clinbayes.analyses.diagnose.data import NEGATIVE, POSITIVE, Person, Tally
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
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
_AMONG_ALL = "What a result means among all the people who are tested."
DISEASE = Quantity("disease", "Disease (1 for present)", [0.5], ">")


def report(person: Person, fit: Fit, cross_check: bool) -> Report:
    """One person's probability, and the predictive values among all the people who are tested."""
    probabilities = {
        "disease": fast.disease_probability(person, person.tally),
        "disease before": Probability(person.pretest.mean),
        "disease | positive": fast.disease_probability(person, POSITIVE),
        "disease | negative": fast.disease_probability(person, NEGATIVE),
    }
    disease = _disease(fit.settings)
    inputs = fast.inputs_before_the_results(person, fit)
    shares = fast.predictive_values(inputs, person.tally)
    population = replace(fit, posterior=Posterior(fit.posterior.method, shares, np.ones_like(shares["ppv"])))
    post_test = Quantity("post_test", f"Share with {disease} after {_told(person)}", percent=True)
    ppv = Quantity("ppv", "Positive predictive value", percent=True)
    npv = Quantity("npv", "Negative predictive value", percent=True)

    headline = _headline(person, probabilities["disease"], disease)
    answer = f"{headline}; before testing it was {_percent(person.pretest.mean)}."
    answer += _out_of_many(person, disease)
    result: list[Block] = [
        f"The probability of {disease} is {_percent(probabilities['disease | positive'].value)} after one positive "
        f"result, and {_percent(probabilities['disease | negative'].value)} after one negative result."
    ]
    if fit.priors:
        answer += f" Among all people so tested, the share with {disease} is {post_test.text(population)}."
        result += [
            estimates_table(
                population, [ppv, npv] if person.tally == POSITIVE else [post_test, ppv, npv], caption=_AMONG_ALL
            ),
            "The intervals carry the uncertainty of the inputs. One person's probability is a single number: it "
            "averages over the inputs, giving more weight to values that make that person's results likely.",
        ]
    result += [_sequence(person, disease)] if len(person.results) > 1 else []
    sections = [
        Section("Result", [*result, _curve(person, inputs, fit.settings)]),
        Section(f"Out of {PEOPLE:,} people tested once", _people(person, fit.settings)),
        _inputs(person, fit),
    ]
    written = write_report(
        fit,
        _title(fit.settings),
        answer,
        [DISEASE],
        sections,
        description=["Bayes' theorem, with independent inputs."],
        predictive=None,
        cross_check=cross_check,
        values={"results": _words(person)},
        question=_question(person, disease),
        first_page=("people", "people"),
        methods=_methods(person, disease),
    )
    estimates = {quantity.name: quantity.summary(population) for quantity in (post_test, ppv, npv)}
    return replace(written, estimates=estimates, probabilities=probabilities, posterior=population.posterior)


def own_model_report(person: Person, fit: Fit) -> Report:
    """The person's probability alone, since the predictive values hold for the standard model only."""
    probability = fit.posterior.probability("disease", above=0.5)
    sections = [Section("Result", [probabilities_table(fit, [DISEASE])]), priors_section(fit)]
    disease = _disease(fit.settings)
    written = write_report(
        fit,
        _title(fit.settings),
        f"{_headline(person, probability, disease)}.",
        [DISEASE],
        sections,
        values={"results": _words(person)},
        question=_question(person, disease),
    )
    return replace(written, estimates={}, probabilities={"disease": probability})


def _disease(settings: Settings) -> str:
    return settings.outcome_name or "the disease"


def _title(settings: Settings) -> str:
    return f"Diagnostic test for {settings.outcome_name}" if settings.outcome_name else "Diagnostic test"


def _question(person: Person, disease: str) -> str:
    return f"How likely is {disease} after {_told(person)}?"


def _methods(person: Person, disease: str) -> str:
    repeats = " Results were taken as independent, given the person's true state." if person.results[1:] else ""
    return (
        f"We calculated the probability of {disease} after {_told(person)} by Bayes' theorem. The pre-test probability "
        f"{person.pretest.in_words}, the sensitivity {person.sensitivity.in_words}, and the specificity "
        f"{person.specificity.in_words}.{repeats}"
    )


def _out_of_many(person: Person, disease: str) -> str:
    """One result as natural frequencies."""
    if person.results[1:]:
        return ""
    ill, well = PEOPLE * np.array(fast.expected_chances(person, person.tally))
    return (
        f" Of {PEOPLE:,} people tested, about {figures.people_text(ill + well)} would have this result, and "
        f"{figures.people_text(ill)} of them would have {disease}."
    )


def _words(person: Person) -> list[str]:
    return ["positive" if result else "negative" for result in person.results]


def _told(person: Person) -> str:
    """Such as ``a positive result``, or ``2 positive results and 1 negative result``. Their order does not matter."""
    if len(person.results) == 1:
        return f"a {_words(person)[0]} result"
    counts = person.tally._asdict().items()
    return listing(f"{count} {word} result{'s' * (count > 1)}" for word, count in counts if count)


def _headline(person: Person, probability: Probability, disease: str) -> str:
    text = str(probability) if probability.error else _percent(probability.value)
    return f"After {_told(person)}, the probability of {disease} is {text}"


def _percent(value: float) -> str:
    """Three figures of the distance from 0, or two of that from 1."""
    return f"{100 - float(f'{100 * (1 - value):.2g}'):.12g}%" if value > 0.99 else f"{number(100 * value)}%"


def _sequence(person: Person, disease: str) -> Table:
    rows = [
        {"test": count, "result": word, "disease": fast.disease_probability(person, Tally.of(person.results[:count]))}
        for count, word in enumerate(_words(person), start=1)
    ]
    caption = (
        f"The probability of {disease} after each test. Results are taken as independent given the person's true "
        "state. If the cause of a wrong result persists, as a low viral load does, repeats say less than this."
    )
    columns: dict[str, Any] = {"Test": "test", "Result": "result"}
    columns[f"Probability of {disease}"] = lambda row: _percent(row["disease"].value)
    return Table("sequence", caption, rows, columns)


def _people(person: Person, settings: Settings) -> list[Block]:
    disease = _disease(settings)
    counts = PEOPLE * np.array([fast.expected_chances(person, tally) for tally in (POSITIVE, NEGATIVE)])
    rows = [
        {"result": result, "disease": ill, "no_disease": well, "total": ill + well}
        for result, (ill, well) in zip(("positive", "negative", "all"), [*counts, counts.sum(axis=0)], strict=True)
    ]
    columns: dict[str, Any] = {"Result": "result"}
    for heading, key in {f"With {disease}": "disease", "Without": "no_disease", "Total": "total"}.items():
        columns[heading] = lambda row, key=key: figures.people_text(row[key])
    caption = f"The expected numbers with each result, with and without {disease}, among {PEOPLE:,} people tested once."
    return [
        Table("people", caption, rows, columns),
        Figure("people", f"{caption} The two scales differ.", lambda: figures.people(counts, settings.outcome_name)),
    ]


def _curve(person: Person, inputs: fast.Inputs, settings: Settings) -> Figure:
    disease, level = _disease(settings), settings.level
    tallies = {"One positive": POSITIVE, "One negative": NEGATIVE}
    tallies |= {"These results": person.tally} if len(person.results) > 1 else {}
    caption = (
        f"The probability of {disease} at every pre-test probability; the dotted line is the one given. Any bands are "
        f"{100 * level:g}% credible intervals from the uncertainty in sensitivity and specificity."
    )
    return Figure("curve", caption, lambda: figures.curves(person, inputs, tallies, level, disease))


def _inputs(person: Person, fit: Fit) -> Section:
    labels = ("Pre-test probability", "Sensitivity", "Specificity")
    table = chances_table(dict(zip(labels, person.chances.values(), strict=True)), fit.settings)
    return Section("Inputs", [table], concerns=worse_than_chance(person.sensitivity, person.specificity))
