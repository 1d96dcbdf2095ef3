"""A methods paragraph for a manuscript or protocol, from what a report ran."""

import sys
from collections import Counter
from typing import TYPE_CHECKING

import clinbayes

if TYPE_CHECKING:
    from clinbayes.reports.report import Report

_PYMC = "Abril-Pla et al., PeerJ Comput Sci 2023;9:e1516"


def methods_paragraphs(report: "Report") -> list[str]:
    """The model; what each section did; and the summaries, the engine, the checks and the software."""
    settings, summaries = report.settings, ""
    if report.estimates:
        kind = "highest-density" if settings.interval == "hdi" else "equal-tailed"
        medians = "posterior medians" if report.build_model else "medians"
        summaries = f"Estimates are {medians} with {kind} {100 * settings.level:g}% credible intervals."
        if not report.shows_medians:
            summaries = f"Intervals are {kind} {100 * settings.level:g}% credible intervals."
    computation = (
        f"Computation: {report.method[0].lower()}{report.method[1:]}" if report.method[1:2].islower() else report.method
    )
    sections = dict.fromkeys(section.methods for section in report.sections)
    paragraphs = [[report.methods], sections, [summaries, computation, _checks(report), _software(report)]]
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]


def _checks(report: "Report") -> str:
    count = Counter(check.status for check in report.checks)
    if count["fail"]:
        return f"Of the numerical checks, {count['fail']} failed, so the results are not reliable."
    compared = any("agrees" in check.name and check.status == "pass" for check in report.checks)
    second = ", and a second algorithm gave the same results" if compared else ""
    return f"The numerical checks passed{second}." if count["pass"] else ""


def _software(report: "Report") -> str:
    """PyMC is named only if it took part, which a fast path that is not displayed does not ask of it."""
    used = report.build_model and not report.on_display and "pymc" in sys.modules
    pymc = f" with PyMC {sys.modules['pymc'].__version__} ({_PYMC})" if used else ""
    seed = f", with the random seed {report.settings.seed}" if report.seeded else ""
    return f"The software was clinbayes {clinbayes.__version__}{pymc}{seed}."
