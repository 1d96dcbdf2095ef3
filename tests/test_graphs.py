"""Graph answers against brute force on small discrete networks, and on PyMC models with known structure."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

import clinbayes as cb
from case_studies import coronary, laplace, meta_analysis, pumps, rats, surgical
from clinbayes import graphs
from clinbayes.engines.reference.gibbs import gibbs_sweeps

NAMES = "abcde"
seeds = st.integers(0, 2**32 - 1)


def network(seed, deterministic=False):
    """A random DAG on five binary nodes, and its joint table. Perhaps c is the parity of its parents."""
    rng, graph, joint = np.random.default_rng(seed), nx.empty_graph(NAMES, nx.DiGraph), np.ones((2,) * 5)
    cells = np.indices(joint.shape)
    for index, node in enumerate(NAMES):
        parents = [i for i in range(index) if rng.random() < 0.45]
        graph.add_edges_from((NAMES[i], node) for i in parents)
        chance = rng.uniform(0.05, 0.95, (2,) * len(parents))[tuple(cells[parents])]
        if deterministic and node == "c":
            chance, graph.nodes[node]["kind"] = cells[parents].sum(axis=0) % 2, "deterministic"
        joint = joint * np.where(cells[index], chance, 1 - chance)
    return graphs.dag(graph), joint


def holds(joint, first, second, known):
    def margin(*groups):
        return joint.sum(axis=tuple(i for i, n in enumerate(NAMES) if n not in "".join(groups)), keepdims=True)

    return (
        np.abs(margin(first, second, known) * margin(known) - margin(first, known) * margin(second, known)).max()
        < 1e-13
    )


def queries():
    for roles in product(range(4), repeat=5):
        sets = ["".join(n for n, role in zip(NAMES, roles, strict=True) if role == k) for k in range(3)]
        if "" < sets[0] < sets[1]:
            yield sets


@settings(max_examples=12)
@given(seeds)
def test_d_separation_and_moral_separation_match_brute_force(seed):
    graph, joint = network(seed)
    for first, second, known in queries():
        truth = holds(joint, first, second, known)
        assert graph.independent(list(first), list(second), list(known)) == truth
        assert truth or not graphs.separated(graph.moral, list(first), list(second), list(known))
    for a, b in combinations(NAMES, 2):
        assert (b in graph.blanket(a)) != holds(joint, a, b, NAMES.replace(a, "").replace(b, ""))


@given(seeds)
def test_no_false_independence_is_claimed_through_a_deterministic_node(seed):
    graph, joint = network(seed, deterministic=True)
    for sets in queries():
        assert holds(joint, *sets) or not graph.independent(*map(list, sets))


@given(seeds)
def test_separation_matches_brute_force_on_a_markov_field(seed):
    rng, joint = np.random.default_rng(seed), np.ones((2,) * 5)
    graph = nx.relabel_nodes(nx.gnp_random_graph(5, 0.4, seed=seed), dict(enumerate(NAMES)))
    for clique in graphs.cliques(graph):
        joint = joint * rng.uniform(0.1, 1, [2 if name in clique else 1 for name in NAMES])
    for sets in queries():
        assert graphs.separated(graph, *map(list, sets)) == holds(joint / joint.sum(), *sets)


@given(seeds, st.permutations(NAMES))
def test_the_five_properties_of_conditional_independence(seed, order):
    (graph, joint), (x, y, z, w, _) = network(seed), order
    for ci in (lambda *sets: holds(joint, *sets), lambda *sets: graph.independent(*map(list, sets))):
        assert ci(x, y, z) == ci(y, x, z)  # symmetry
        assert ci(x, y + w, z) <= ci(x, w, z)  # decomposition: w is a function of (y, w)
        assert ci(x, y + w, z) <= ci(x, y, z + w)  # weak union
        assert (ci(x, y, z) and ci(x, w, y + z)) <= ci(x, y + w, z)  # contraction
        assert (ci(x, y, z + w) and ci(x, z, y + w)) <= ci(x, y + z, w)  # intersection, as the table is positive


def hospitals():
    with pm.Model(coords={"hospital": list("ABC")}) as model:
        mu, precision = pm.Normal("mu"), pm.Gamma("precision", 1, 1)
        sigma = pm.Deterministic("sigma", precision**-0.5)
        b = pm.Normal("b", mu, sigma, dims="hospital")
        rate = pm.Deterministic("rate", pm.math.sigmoid(b), dims="hospital")
        pm.Binomial("y", 10, rate[pm.Data("site", [0, 0, 2, 1])], observed=pm.Data("deaths", [1, 2, 3, 4]))
    return model


def test_a_models_factors_look_through_deterministics():
    graph = graphs.dag(hospitals())
    assert graph.factorisation() == "p(mu) p(precision) p(b | mu, precision) p(y | b)"
    assert graph.full_conditional("precision") == ["p(precision)", "p(b | mu, precision)"]
    assert (graph.parents("y"), graph.children("precision"), graph.blanket("mu")) == ({"b"}, {"b"}, {"b", "precision"})
    assert graphs.cliques(graph.moral) == [("b", "mu", "precision"), ("b", "y")]
    assert "y ⊥ mu, precision | b" in graph.local_markov()
    assert graph.independent("mu", "precision") and not graph.independent("mu", "precision", "y")
    assert graph.independent("sigma", "y", "precision") and graph.independent("rate", "y", "b")
    assert graph.graph.nodes["b"]["plate"] == "hospital (3)"


def test_unrolled_plates_follow_the_indexing():
    graph = graphs.dag(hospitals(), elements=True)
    assert graph.blanket("b[A]") == {"mu", "precision", "y[0]", "y[1]"}
    assert graph.children("b[B]") == {"y[3]"}
    assert not graph.independent("b[A]", "b[B]")
    assert graph.independent("b[A]", "b[B]", ["mu", "precision", "y"])


def test_sums_multivariate_laws_and_potentials_join_elements():
    with pm.Model() as model:
        u, shares = pm.Normal("u", shape=(2, 2)), pm.Dirichlet("shares", np.ones(2))
        pm.Normal("y", u.sum(axis=1) * shares, observed=[0, 1])
        pm.Potential("close", -((pm.Normal("s") - pm.Normal("t")) ** 2))
    graph = graphs.dag(model, elements=True)
    assert graph.parents("y[1]") == {"u[1, 0]", "u[1, 1]", "shares"}
    assert not graph.independent("s", "t")
    assert graph.blanket("s") == {"t"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: graphs.dag([("a", "b"), ("b", "a")]), "cycle"),
        (lambda: graphs.dag([("a", "b")]).independent("a", "z"), "'z' is not in the graph"),
        (lambda: graphs.separated([("a", "b")], "a", "b", "a"), "only one of the sets"),
        (lambda: graphs.rank_decomposable(np.ones((2,) * 7), "abcdefg"), "2 to 6 axes"),
    ],
)
def test_bad_graphs_are_refused(call, cause):
    with pytest.raises(cb.InputError, match=cause):
        call()


def test_the_ranking_holds_the_chordal_graphs_with_their_closed_form_evidence():
    counts = np.random.default_rng(1).poisson(5, (2, 3, 2, 2))
    ranking = graphs.rank_decomposable(counts, "abcd", prior_weight=2)
    assert len(ranking.edges) == 61  # of 64: the three four-cycles are out
    assert all(nx.is_chordal(ranking.graph(rank)) for rank in range(61))
    orderings = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
    saturated = stats.dirichlet_multinomial.logpmf(counts.ravel(), np.full(24, 2 / 24), counts.sum()) - orderings
    assert ranking.log_evidence[ranking.edges.all(axis=1)] == pytest.approx(saturated)


def test_the_coronary_case_study():
    report = coronary.run()
    assert {check.status for check in report.checks} == {"pass"}
    assert report.tables["graphs"].cliques.tolist() == list(coronary.PUBLISHED)
    assert "0.7999994" in str(report)
    # In this graph the B-C log odds ratio is that of the two-way margin.
    margin = np.log(coronary.COUNTS.sum(axis=(0, 3, 4, 5)))
    assert 4 * report.estimates["effect[BC]"].median == pytest.approx(
        np.trace(margin) - np.trace(margin[::-1]), abs=0.02
    )
    assert report.to_html().count("<img") == 5  # the coins, two graphs, the predictive check and the model


def centred(*levels):
    """The edges of a hierarchy, each level a child and its parents."""
    return [(parent, child) for child, *parents in map(str.split, levels) for parent in parents]


SAMPLERS = {
    "laplace": lambda: (laplace.models.CONDITIONALS, laplace.models.hierarchy()),
    "pumps": lambda: (pumps.CONDITIONALS, pumps.model()),
    "surgical, beta": lambda: (surgical.conditionals.BETA_CONDITIONALS, surgical.models.beta_hierarchy()),
    "meta-analysis": lambda: (meta_analysis.by_hand(ENDPOINT)[0], meta_analysis.model(ENDPOINT)),
    # These two samplers work on the centred form of their models.
    "surgical, logit": lambda: (surgical.LOGIT_CONDITIONALS, centred("log_odds mu tau", "deaths log_odds")),
    "rats": lambda: (
        rats.CONDITIONALS,
        centred(
            "alpha alpha_c alpha_sd_precision", "beta beta_c beta_sd_precision", "weight alpha beta sigma_precision"
        ),
    ),
}
ENDPOINT = next(iter(meta_analysis.EVENTS))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_gibbs_conditional_depends_on_its_markov_blanket_and_nothing_else(sampler):
    conditionals, source = SAMPLERS[sampler]()
    graph = graphs.dag(source)
    state = {name: x[:, 0] for name, x in gibbs_sweeps(conditionals, 4, 1, 20, np.random.default_rng(1)).items()}
    for name, conditional in conditionals.laws.items():

        def log_ratio(given, name=name, conditional=conditional):
            return conditional(given).logpdf(state[name]) - conditional(given).logpdf(0.9 * state[name])

        others = set(state) - {name}
        matter = {
            other
            for other in others
            if not np.array_equal(log_ratio(state), log_ratio(state | {other: 0.8 * state[other]}))
        }
        assert matter <= graph.blanket(name)
        assert matter
