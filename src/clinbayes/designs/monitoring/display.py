"""What the designs' reports share: chances with any Monte Carlo error, and the axis of true effects."""

from collections.abc import Callable

from clinbayes.core.distributions import Estimate
from clinbayes.core.settings import Settings
from clinbayes.core.text import number, percent
from clinbayes.designs.monitoring import wording
from clinbayes.designs.monitoring.scale import Measure
from clinbayes.designs.monitoring.truth import Pair
from clinbayes.plots import Axis, Rule
from clinbayes.reports.report import Row


def plus_or_minus(error: float) -> str:
    """Nothing for an exact number."""
    return f" ± {number(error, 1)}" if error > 1e-9 else ""


def share(chance: Estimate | float, is_fine: bool = True) -> str:
    """As a percentage. One that ``is_fine``, as a type I error must be, has a second decimal under 10%."""
    chance = chance if isinstance(chance, Estimate) else Estimate(chance)
    if not 0.001 <= chance.value <= 0.999:
        return percent(chance.value, min(0.03, max(0.001, 3 * chance.error)))
    return f"{100 * chance.value:.{2 if is_fine and chance.value < 0.1 else 1}f}%{plus_or_minus(100 * chance.error)}"


def chance_cell(key: str, is_fine: bool = True) -> Callable[[Row], str]:
    """A column of chances, with a dash where there is none."""
    return lambda row: "–" if row[key] is None else share(row[key], is_fine)


def count_cell(key: str) -> Callable[[Row], str]:
    """A column of sizes, with the thousands separated as in the text."""
    return lambda row: f"{row[key]:,}"


def false_success(error: Estimate | float, where: str = "") -> str:
    """The answer's sentence on the type I error."""
    return f"The chance of a false success (one-sided type I error) is {share(error)}{where}."


def largest_error(scale: Measure, plausible: Pair, error: Estimate | float, settings: Settings) -> str:
    """A clause on the type I error of a design that borrows."""
    return (
        f"Over plausible {scale.arm_noun}s on {settings.control}, {wording.span(scale, plausible, settings)}, it "
        f"reaches {share(error)}"
    )


def effect_axis(scale: Measure, settings: Settings) -> Axis:
    """For a curve over the true effect."""
    unit, sides = wording.unit(scale, settings), (settings.treatment, settings.control)
    label = f"True {scale.label}" + ("" if unit in ("", "%") else f", {unit}")
    favours = None if scale.is_one_arm else sides if scale.harmful else (sides[1], sides[0])
    return Axis(label, log=scale.is_ratio, percent=wording.factor(scale) > 1, favours=favours)


def margin_rule(scale: Measure, margin: float) -> Rule:
    """The line at the effect that success must beat."""
    if margin != scale.no_effect:
        return Rule(margin, label="Margin")
    return Rule(margin, label="Benchmark" if scale.is_one_arm else "No effect")
