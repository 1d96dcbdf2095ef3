"""What a table calls its arms and its outcome, for the report. Nothing here bears on a number."""

import re
from collections.abc import Sequence

from clinbayes.analyses.meta.data.columns import ARMS, both
from clinbayes.analyses.meta.data.table import StudyTable
from clinbayes.tables.headers import fold
from clinbayes.tables.measures import words
from clinbayes.tables.numerals import is_number, match_key
from clinbayes.tables.outcomes import outcome_named

_GENERIC = frozenset(
    {"treatment", "treated", "treat", "trt", "experimental", "exp", "intervention", "int", "active", "drug"}
    | {"control", "controls", "cont", "ctrl", "ctl", "con", "comparator", "group", "grp", "arm", "one", "two"}
)
_SHORTEST = 3  # letters, since a shorter word in a header is a code


def is_name(text: str) -> bool:
    """Whether a label says more than "Experimental" or "group 2" does."""
    return any(len(word) > 1 and word not in _GENERIC and not word.isdigit() for word in words(text))


def favoured_below(left: str, right: str, treatment: str, control: str) -> str:
    """The arm that RevMan's labels under the forest plot put on the left, or "" unless the two agree."""

    def arm(label: str) -> str:
        side = fold(re.sub(r"^\W*favou?rs?\b", "", label, flags=re.IGNORECASE))
        if side == fold(label):
            return ""  # such as "Lower with aspirin", which says nothing of benefit
        if side in (fold(treatment), "treatment", "experimental", "intervention"):
            return "treatment"
        return "control" if side in (fold(control), "control") else ""

    return arm(left) if {arm(left), arm(right)} == {*ARMS} else ""


def of_table(table: StudyTable, roles: Sequence[str], control: str | None) -> dict[str, str]:
    """Keywords for `Settings.named`. ``roles`` are those that were read, and ``control`` is the user's option."""
    spare = table.spare(roles)
    constant = {fold(header): cells[0] for header, cells in spare.items() if len({*cells}) == 1}
    constant = {header: text for header, text in constant.items() if is_name(text) and not is_number(text)}
    counted = [table.header(role) for role in roles if role.startswith("events")]
    chosen = any(table.sheet.is_chosen(role) for role in ("events", *both("events")))
    names = {"outcome_name": constant.get("outcome") or outcome_named(counted, chosen)}
    if control is None:
        return names | _in_headers(table, roles)
    arm = next((constant[header] for header in ("arm", "treatment", "intervention", "group") if header in constant), "")
    return names | {
        "treatment_name": "" if match_key(arm) == match_key(control) else arm,
        "control_name": control if is_name(control) else "",
    }


def _in_headers(table: StudyTable, roles: Sequence[str]) -> dict[str, str]:
    """An arm's name is the word that all its headers have and the other arm's lack, as in "Aspirin deaths"."""
    headers = {arm: [table.header(role) for role in roles if role.endswith(f"_{arm}")] for arm in ARMS}
    names = {}
    for arm, other in (ARMS, ARMS[::-1]):
        if len({*headers[arm]}) < 2:
            continue
        own = set.intersection(*({*words(header)} for header in headers[arm]))
        own -= {word for header in headers[other] for word in words(header)}
        name = " ".join(word for word in re.findall(r"[^\W_]+", headers[arm][0]) if word.casefold() in own)
        names[f"{arm}_name"] = name if len(name) >= _SHORTEST and name[0].isalpha() and is_name(name) else ""
    return names
