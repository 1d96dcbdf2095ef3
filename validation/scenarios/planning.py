"""Calibration scenarios for `size`, `sequential` and `interim`: simulated trials, passed through the analysis commands.

Each look is analysed by `trial`, `proportion` or `vaccine`, and predictive futility by `interim`. A data set
is a batch of trials. If the stated chances of success are right, the number that succeed has a known distribution, and
its rank in that distribution, with ties broken at random, is uniform.
"""

from functools import cache, reduce

import numpy as np

import clinbayes as cb

MIXED = "0.7*normal(-0.4, sd=0.2) + 0.3*cauchy(0, 1)"
SCEPTICAL = "normal(0, sd=1)"
HISTORY = "0.8*beta(20, 20) + 0.2*beta(1, 1)"
UNEQUAL = {"treatment_prior": "beta(1.22, 1.22)", "control_prior": "beta(0.78, 0.78)"}  # the default for 2 to 1
CERTAINTY = 0.9

# The design's options, those of the analysis, the event that success concerns, and the risk ratio of the null.
BINARY = [
    ({}, UNEQUAL, "rr < 1", 1),
    ({"prior": MIXED}, {"prior": [MIXED, MIXED]}, "rr < 1", 1),
    ({"control_prior": HISTORY}, {"control_prior": HISTORY}, "rr < 1", 1),
    ({"noninferiority": 1.4}, UNEQUAL | {"threshold": 1.4}, "rr < 1.4", 1.4),
]


def _rank(rng, chances, successes):
    masses = reduce(np.convolve, ([1 - p, p] for p in np.broadcast_to(chances, len(successes))))
    return masses[: sum(successes)].sum() + rng.random() * masses[sum(successes)]


@cache
def _counts(case, treatment, control):
    """The posterior probability that `trial` gives."""
    _, analysis, event, _ = BINARY[case]
    return cb.trial(treatment, control, **analysis).probabilities[event].value


def _summaries(*arms):
    return {"means": [x.mean() for x in arms], "sds": [x.std(ddof=1) for x in arms], "sizes": [*map(len, arms)]}


def _means(treated, control):
    return cb.trial(**_summaries(treated, control), prior=[SCEPTICAL, SCEPTICAL]).probabilities["md < 0"].value


def _hazards(rng, ratio, looks):
    """Exponential survival times, the log-rank estimate at so many events, and what `trial` makes of it."""
    treated = np.arange(6 * looks[-1]) % 2
    order = np.argsort(rng.exponential(1 / np.where(treated, ratio, 1)))
    died = treated[order]
    at_risk = np.cumsum(died[::-1])[::-1] / np.arange(died.size, 0, -1)
    for events in looks:
        variance = (at_risk * (1 - at_risk))[:events].sum()
        estimate = (died - at_risk)[:events].sum() / variance
        limits = np.exp(estimate + 1.959964 * np.array([-1, 1]) / np.sqrt(variance))
        report = cb.trial(ratio=np.exp(estimate), ci=limits, measure="hr", prior=[MIXED, MIXED])
        yield np.exp(estimate), report.probabilities["hr < 1"].value


def _sequence(probabilities, superiority, futility):
    """Whether a trial with these probabilities at its looks stops for superiority."""
    return next((each > superiority for each in probabilities if not futility <= each <= superiority), False)


def size_binary(rng):
    case = rng.integers(len(BINARY))
    options, _, _, null = BINARY[case]
    design, belief = {"control": 0.5, "size": 24, "allocation": 2 / 3, "certainty": CERTAINTY}, cb.as_prior(MIXED)
    point, uncertain = (cb.size(**design, **options, **x).values for x in ({"expected": 0.5}, {"design_prior": belief}))

    def rank(chance, ratios):
        counts = zip(rng.binomial(16, np.minimum(0.5 * ratios, 1)), rng.binomial(8, 0.5, ratios.size), strict=True)
        return _rank(rng, chance, [_counts(case, (t, 16), (c, 8)) > CERTAINTY for t, c in counts])

    return {
        "type I error": rank(point["type_1_error"], np.full(500, null)),
        "power": rank(point["power"], np.full(500, 0.5)),
        "assurance": rank(uncertain["assurance"], np.exp(np.minimum(belief.sample(rng, 500), 10))),
    }


@cache
def _size_continuous():
    design = {"sd": [1.5, 1], "size": 16, "prior": SCEPTICAL, "certainty": CERTAINTY}
    return cb.size(**design, design_prior="normal(-1, sd=0.5)").values


def size_continuous(rng):
    def rank(key, effects):
        wins = [_means(rng.normal(effect, 1.5, 8), rng.normal(0, 1, 8)) > CERTAINTY for effect in effects]
        return _rank(rng, _size_continuous()[key], wins)

    return {"type I error": rank("type_1_error", [0] * 5), "assurance": rank("assurance", rng.normal(-1, 0.5, 5))}


@cache
def _size_survival():
    return cb.size(measure="hr", expected=0.7, power=0.7, prior=MIXED, certainty=CERTAINTY).values


def size_survival(rng):
    """At the number of events that the search finds."""
    stated = _size_survival()

    def succeeds(ratio):
        return next(_hazards(rng, ratio, [stated["size"]]))[1] > CERTAINTY

    return _error_and_power(rng, (stated["type_1_error"], stated["power"]), succeeds, (1, 0.7), 5)


@cache
def _stated(outcome, **design):
    return cb.sequential(outcome, **design).tables["scenarios"].superiority


def _error_and_power(rng, stated, succeeds, truths, trials):
    ranks = (_rank(rng, p, [succeeds(truth) for _ in range(trials)]) for p, truth in zip(stated, truths, strict=True))
    return dict(zip(("type I error", "power"), ranks, strict=True))


def sequential_binary(rng):
    case, rules = rng.integers(3), {"superiority": 0.93, "futility": 0.3}
    design = {"looks": (12, 24), "allocation": 2 / 3, "measure": "rr", "control": 0.5, "treatment": 0.25}

    def succeeds(risk):
        treated, control = rng.binomial(8, risk, 2).cumsum(), rng.binomial(4, 0.5, 2).cumsum()
        return _sequence((_counts(case, (treated[k], 8 * (k + 1)), (control[k], 4 * (k + 1))) for k in (0, 1)), **rules)

    return _error_and_power(rng, _stated("binary", **design, **rules, **BINARY[case][0]), succeeds, (0.5, 0.25), 500)


@cache
def _searched():
    design = {"control": 0.6, "treatment": 0.2, "measure": "rr", "predictive_futility": 0.2}
    return cb.sequential(looks=(1, 2), **design, calibrate=0.05, power=0.75)


@cache
def _uniform(treated, control, patients):
    """The probability of benefit from `trial`. The ``patients`` are those on treatment and on control."""
    priors = {"treatment_prior": "beta(1, 1)", "control_prior": "beta(1, 1)"}
    return cb.trial((treated, patients[0]), (control, patients[1]), **priors).probabilities["rr < 1"].value


@cache
def _is_hopeless(treated, control, so_far, final, certainty):
    report = cb.interim((treated, so_far), (control, so_far), final=[final, final], certainty=certainty)
    return report.values["predictive_probability"].value < 0.2


def sequential_searched(rng):
    """The size and the threshold are those found for a power and a type I error, with a stop for predicted failure."""
    report = _searched()
    (first, last), threshold = (size // 2 for size in report.values["looks"]), report.values["superiority"][-1]

    def succeeds(risk):
        now = rng.binomial(first, [risk, 0.6])
        if _uniform(*now, (first, first)) > threshold:
            return True
        if _is_hopeless(*now, first, last, threshold):
            return False
        return _uniform(*(now + rng.binomial(last - first, [risk, 0.6])), (last, last)) > threshold

    return _error_and_power(rng, report.tables["scenarios"].superiority, succeeds, (0.6, 0.2), 500)


def sequential_adaptive(rng):
    design = {"looks": (8, 16), "control": 0.7, "treatment": 0.2, "adaptive": True, "trials": 400_000}

    def succeeds(risk):
        events = rng.binomial(4, [risk, 0.7])
        better = _uniform(*events, (4, 4))
        treated = rng.binomial(8, np.clip(better**0.5 / (better**0.5 + (1 - better) ** 0.5), 0.2, 0.8))
        events += rng.binomial([treated, 8 - treated], [risk, 0.7])
        return better > 0.93 or _uniform(*events, (4 + treated, 12 - treated)) > 0.93

    return _error_and_power(rng, _stated("binary", **design, superiority=0.93), succeeds, (0.7, 0.2), 200)


@cache
def _split(vaccinated, cases):
    """The probability from `vaccine` that efficacy is over 30%, with twice the person-time in the vaccine arm."""
    report = cb.vaccine((vaccinated, 2000), (cases - vaccinated, 1000), threshold=0.3)
    return report.probabilities["efficacy > 0.3"].value


def sequential_cases(rng):
    rules, looks = {"superiority": 0.97, "futility": 0.2}, (20, 40, 60)
    stated = _stated("cases", looks=looks, margin=0.3, efficacy=0.6, allocation=2 / 3, **rules)

    def succeeds(efficacy):
        share = 2 * (1 - efficacy) / (2 * (1 - efficacy) + 1)
        return _sequence(map(_split, rng.binomial(20, share, 3).cumsum(), looks), **rules)

    return _error_and_power(rng, stated, succeeds, (0.3, 0.6), 500)


@cache
def _one_arm(responses, patients):
    """The predictive probability at an interim look, and the posterior probability at the last."""
    if patients == 36:
        return cb.proportion((responses, 36), prior="beta(0.2, 0.8)", threshold=0.2).probabilities["p > 0.2"].value
    rule = {"final": 36, "benchmark": 0.2, "outcome": "desirable", "prior": "beta(0.2, 0.8)", "certainty": CERTAINTY}
    return cb.interim((responses, patients), **rule).values["predictive_probability"].value


def sequential_one_arm(rng):
    design = {
        "looks": (12, 24, 36),
        "benchmark": 0.2,
        "treatment": 0.4,
        "event": "desirable",
        "prior": "beta(0.2, 0.8)",
    }
    stated = _stated("binary", **design, superiority=CERTAINTY, success_at_end=True, predictive_futility=0.1)

    def succeeds(rate):
        first, second, last = map(_one_arm, rng.binomial(12, rate, 3).cumsum(), design["looks"])
        return min(first, second) >= 0.1 and last > CERTAINTY

    return _error_and_power(rng, stated, succeeds, (0.2, 0.4), 500)


def sequential_continuous(rng):
    rules = {"superiority": 0.95, "futility": 0.4}
    stated = _stated("continuous", looks=(20, 40), sd=1, difference=-0.6, prior=SCEPTICAL, **rules)

    def succeeds(effect):
        treated, control = rng.normal(effect, 1, 20), rng.normal(0, 1, 20)
        return _sequence((_means(treated[:n], control[:n]) for n in (10, 20)), **rules)

    return _error_and_power(rng, stated, succeeds, (0, -0.6), 4)


def sequential_survival(rng):
    rules = {"superiority": 0.98, "futility": 0.4}
    stated = _stated("survival", looks=(80, 160), hazard_ratio=0.7, prior=MIXED, **rules)

    def succeeds(ratio):
        return _sequence((probability for _, probability in _hazards(rng, ratio, (80, 160))), **rules)

    return _error_and_power(rng, stated, succeeds, (1, 0.7), 8)


@cache
def _predicted(treated, control):
    report = cb.interim((treated, 8), (control, 4), final=[16, 8], control_prior=HISTORY, certainty=CERTAINTY)
    return report.values["predictive_probability"].value


def interim_predictive(rng):
    """The truth is drawn from the prior."""
    risks = np.c_[rng.random(500), cb.as_prior(HISTORY).sample(rng, 500)]
    first, rest = rng.binomial([8, 4], risks), rng.binomial([8, 4], risks)
    binary = [
        (_predicted(*now), _counts(2, (end[0], 16), (end[1], 8)) > CERTAINTY)
        for now, end in zip(first, first + rest, strict=True)
    ]
    survival, belief = [], cb.priors.Normal(-0.2, 0.2)
    for log_ratio in belief.sample(rng, 6):
        (ratio, _), (_, final) = _hazards(rng, np.exp(log_ratio), (60, 160))
        report = cb.interim(ratio=ratio, events=60, final=160, prior=MIXED, design_prior=belief, certainty=CERTAINTY)
        survival.append((report.values["predictive_probability"].value, final > CERTAINTY))
    return {"binary": _rank_of_promising(rng, binary), "survival": _rank_of_promising(rng, survival)}


def interim_continuous(rng):
    belief, trials = cb.priors.Normal(-0.4, 0.3), []
    for effect in belief.sample(rng, 4):
        treated, control = rng.normal(effect, 1, 40), rng.normal(0, 1, 40)
        so_far = _summaries(treated[:20], control[:20])
        report = cb.interim(**so_far, final=[40, 40], prior=SCEPTICAL, design_prior=belief, certainty=CERTAINTY)
        trials.append((report.values["predictive_probability"].value, _means(treated, control) > CERTAINTY))
    return {"predictive probability": _rank_of_promising(rng, trials)}


def _rank_of_promising(rng, trials):
    """Only trials that look promising count, so that errors cannot cancel."""
    promising = [(0.0, False), *(each for each in trials if each[0] > 0.3)]
    return _rank(rng, *zip(*promising, strict=True))


# Each scenario, with the number of data sets in a full run.
SCENARIOS = {
    size_binary: 100,
    size_continuous: 40,
    size_survival: 100,
    sequential_binary: 100,
    sequential_searched: 100,
    sequential_adaptive: 100,
    sequential_cases: 100,
    sequential_one_arm: 100,
    sequential_continuous: 40,
    sequential_survival: 100,
    interim_predictive: 100,
    interim_continuous: 40,
}
